//! Says what each finding means for its request.

use super::controls::violations;
use super::exceptions::{Entry, Leeway, Matcher};
use super::settings::PodSecurity;
use super::templates::Template;
use super::violation::Violation;

/// What a finding means for its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It denies the request.
    Denies,
    /// It is a warning, because `controllers` is `warn`.
    Warns,
    /// It is in a template, and pod-defaults will fix it in the Pods.
    Defaulted,
    /// An exception excuses it.
    Excused,
    /// The namespace, user, group or runtime class is exempt.
    Exempt,
}

/// A finding with its standing.
pub(super) struct Rated<'p> {
    pub violation: Violation<'p>,
    pub standing: Standing,
    /// The entries that excuse it for some sender, up to the first that is open to anybody. Once
    /// the sender is known to be allowed, only the one that is used.
    pub entries: Vec<Entry<'p>>,
}

impl<'p> Rated<'p> {
    /// The name of the first of its entries' sets.
    pub fn set(&self) -> Option<&'p str> {
        Some(&self.entries.first()?.set?.name)
    }

    pub fn shares_pod(&self, other: &Self) -> bool {
        std::ptr::eq(self.violation.template, other.violation.template)
    }

    /// Whether an exception excuses it for somebody. No fix then removes it, whoever asks.
    pub fn is_excusable(&self) -> bool {
        !self.entries.is_empty()
    }
}

/// The findings of a request, and the exceptions that they were matched with.
pub(super) struct Rating<'p> {
    pub findings: Vec<Rated<'p>>,
    /// Absent if no finding needed the exceptions, which are then never parsed.
    pub matcher: Option<Matcher<'p>>,
}

impl<'p> Rating<'p> {
    /// Rates as if a deployer of every set had sent the request. `unexcused` is the standing of a
    /// finding that no exception excuses.
    pub fn new(
        policy: &PodSecurity,
        templates: &'p [Template<'p>],
        unexcused: Standing,
        is_exec: bool,
        entries: &dyn Fn() -> Vec<Entry<'p>>,
    ) -> Self {
        let (mut findings, mut matcher) = (Vec::new(), None);
        for template in templates {
            let is_exempt =
                unexcused == Standing::Exempt || policy.exempt.runtime_class(&template.pod);
            let violations = violations(policy.profile(), template);
            let leeway = || match templates {
                _ if is_exec => Leeway::Exec,
                [only] => Leeway::for_write(only.pod.spec(), &violations),
                _ => Leeway::Write(Vec::new()),
            };
            for &violation in &violations {
                let (standing, entries) = if is_exempt {
                    (Standing::Exempt, Vec::new())
                } else {
                    let matcher = matcher.get_or_insert_with(|| Matcher::new(entries(), leeway()));
                    let entries = matcher.excusing(&violation, |it| it.deployers().is_none());
                    (if entries.is_empty() { unexcused } else { Standing::Excused }, entries)
                };
                findings.push(Rated { violation, standing, entries });
            }
        }
        Self { findings, matcher }
    }

    pub fn with(&self, standing: Standing) -> Vec<&Violation<'p>> {
        self.findings.iter().filter(|it| it.standing == standing).map(|it| &it.violation).collect()
    }
}
