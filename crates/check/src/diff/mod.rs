//! Says what new settings or values allow that the old ones do not, and the other way round.
//!
//! Both lists answer one question, with the sides swapped: what does this side allow that the other
//! is not proven to allow too?

mod allowance;
mod grants;
mod guards;
mod patterns;
mod pod_security;
mod side;
mod words;

pub use words::describe;

use itertools::Itertools;
use picket::pod_security::Level;
use picket::quote::printable;
use picket::{AnyPolicy, FieldPath, LabelSelector, Pattern, Requirement, path};
use picket_yaml::{InputError, Source, to_flow};
use serde::Serialize;
use serde_json::Value;

use patterns::{AllOf, contains};
use side::{ComparedPolicy, Side};

const LEAVE_UNSET: &str = "leave fields unset, for pod-defaults to fill in";

/// How two sets of files differ in what they allow.
#[derive(Debug)]
pub struct Diff {
    /// What the new files allow, unless the old ones are proven to allow it too.
    pub widened: Vec<Difference>,
    /// What only the old files allow.
    pub narrowed: Vec<Difference>,
}

/// One thing that only one side allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// A sentence without its full stop, safe to print.
    pub message: String,
    /// The key that allows it, or that no longer forbids it.
    pub setting: FieldPath,
    /// The namespaces that it is confined to.
    namespaces: Vec<AllOf>,
    /// The strictest level that allows it. What is not about pods has none.
    pub level: Option<Level>,
}

/// The widenings that may pass. With neither bound given, none may.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// Patterns for the namespaces. Without any, a widening may be anywhere.
    pub within: Vec<String>,
    /// The level that must allow it. Without one, it may allow pods anything.
    pub up_to: Option<Level>,
}

impl Bounds {
    /// Whether a widening may pass.
    pub fn admit(&self, difference: &Difference) -> bool {
        let is_inside =
            |it: &AllOf| self.within.iter().any(|bound| AllOf::glob(bound).contains(it));
        let is_confined = self.within.is_empty() || difference.namespaces.iter().all(is_inside);
        let is_mild = difference.level >= Some(self.up_to.unwrap_or(Level::Privileged));
        (!self.within.is_empty() || self.up_to.is_some()) && is_confined && is_mild
    }
}

impl Difference {
    fn up_to(&mut self, level: Level) -> &mut Self {
        self.level = Some(level);
        self
    }

    fn within(&mut self, namespaces: &[AllOf]) {
        self.namespaces = namespaces.to_vec();
    }
}

impl Diff {
    /// Compares two sides. Each is settings files or values files, which are merged.
    pub fn new(old: &[Source], new: &[Source]) -> Result<Self, InputError> {
        let (old, new) = Side::read_both(old, new)?;
        let (mut widened, mut narrowed) = (Comparison::new("now"), Comparison::new("no longer"));
        rayon::join(|| widened.of_sides(&old, &new), || narrowed.of_sides(&new, &old));
        widened.of_unknown(&FieldPath::default(), &old.unknown, &new.unknown);
        for policy in &new.policies {
            if let Some(before) = old.policy(&policy.key) {
                widened.of_unknown(&policy.key, &before.unknown, &policy.unknown);
            }
        }
        if let (Some(old), Some(new)) = (&old.helm_release, &new.helm_release) {
            widened.of_unknown(&path!["spec"], old, new);
        }
        Ok(Self { widened: widened.finish(), narrowed: narrowed.finish() })
    }
}

/// Collects what the `other` side allows beyond the `base`.
struct Comparison {
    /// What follows "may" in a sentence.
    tense: &'static str,
    /// Where the settings are that are being compared.
    root: FieldPath,
    all: Vec<Difference>,
}

impl Comparison {
    fn new(tense: &'static str) -> Self {
        Self { tense, root: path![], all: Vec::new() }
    }

    fn finish(self) -> Vec<Difference> {
        let identity = |it: &Difference| (it.message.clone(), it.setting.clone(), it.level);
        self.all.into_iter().unique_by(identity).collect()
    }

    fn key(&self, name: &str) -> FieldPath {
        self.root.clone().key(name)
    }

    /// Until the caller says otherwise, the difference is not about pods, and holds everywhere.
    fn say(&mut self, setting: FieldPath, sentence: &str) -> &mut Difference {
        let (message, namespaces) = (printable(sentence, usize::MAX), vec![AllOf::ANY]);
        self.all.push(Difference { message, setting, level: None, namespaces });
        self.all.last_mut().expect("just pushed")
    }

    fn may(&mut self, setting: FieldPath, who: &str, deed: &str) -> &mut Difference {
        self.say(setting, &format!("{who} may {} {deed}", self.tense))
    }

    fn of_sides(&mut self, base: &Side, other: &Side) {
        for policy in &base.policies {
            let between = |counterpart: &ComparedPolicy| {
                let mut comparison =
                    Self { root: counterpart.root.clone(), ..Self::new(self.tense) };
                comparison.of_policies(policy, counterpart, &other.system_namespaces);
                comparison.all
            };
            // Every policy must admit a request, so one that is as strict under a new name will do.
            let is_renamed = |it: &ComparedPolicy| {
                let is_new = it.module == policy.module && base.policy(&it.key).is_none();
                is_new && it.unknown == policy.unknown && between(it).is_empty()
            };
            if other.policies.iter().any(is_renamed) {
                continue;
            } else if let Some(counterpart) = other.policy(&policy.key) {
                self.all.extend(between(counterpart));
            } else {
                let deed = format!("go unjudged by {}", policy.module);
                self.may(policy.key.clone(), "Requests", &deed);
            }
        }
        if other.fills_in_defaults && !base.fills_in_defaults {
            self.may(path!["podDefaults"], "Pods", LEAVE_UNSET).up_to(Level::Baseline);
        }
        self.of_reservations(base, other);
    }

    fn of_policies(&mut self, base: &ComparedPolicy, other: &ComparedPolicy, system: &[String]) {
        use AnyPolicy::{DeleteGuard, HelmChartBlock, PodSecurity, SingletonName};
        let (key, module) = (|name: &str| other.key.clone().key(name), other.module);
        if other.only_monitors && !base.only_monitors {
            let who = format!("Requests that {module} objects to");
            self.may(key("mode"), &who, "go ahead with a warning");
        }
        if other.ignores_failure && !base.ignores_failure {
            let deed = format!("go ahead unjudged while {module} is down");
            self.may(key("failurePolicy"), "Requests", &deed);
        }
        for unmet in unimplied(&base.selector, &other.selector) {
            let who = format!("Pods in namespaces whose labels do not meet {unmet}");
            self.may(key("namespaceSelector"), &who, "go unjudged").up_to(Level::Privileged);
        }
        match (&base.settings, &other.settings) {
            (PodSecurity(base), PodSecurity(other)) => self.of_pod_security(base, other, system),
            (HelmChartBlock(base), HelmChartBlock(other)) => self.of_helmchart_block(base, other),
            (SingletonName(base), SingletonName(other)) => self.of_singleton_name(base, other),
            (DeleteGuard(base), DeleteGuard(other)) => self.of_delete_guard(base, other),
            _ => {}
        }
    }

    fn of_reservations(&mut self, base: &Side, other: &Side) {
        let key = |name: &str| path!["podSecurity", name];
        // Only a name that is still spared gives its creator anything.
        let exempt = other.policies.iter().flat_map(|policy| match &policy.settings {
            AnyPolicy::PodSecurity(settings) => &*settings.exempt.namespaces,
            _ => &[],
        });
        for name in exempt.map(Pattern::as_str).filter(|name| !covers(&other.reserved, name)) {
            if base.reserved.iter().any(|it| AllOf::glob(it).overlaps(&AllOf::glob(name))) {
                let is_system = covers(&other.system_namespaces, name);
                let flag =
                    if is_system { "reserveSystemNamespaces" } else { "reserveExemptNamespaces" };
                let deed = format!("create the namespace {name}, where nothing is judged");
                self.may(key(flag), "Anybody who may create namespaces", &deed);
            }
        }
        if base.reserves_aks_labels && !other.reserves_aks_labels {
            let deed = "add the labels that keep every webhook out of one on AKS";
            self.may(key("reserveAksLabels"), "Anybody who may write namespaces", deed);
        }
        let Some(trusted) = &base.trusted else { return };
        for name in other.trusted.iter().flatten().filter(|name| !covers(trusted, name)) {
            let who = format!("Service accounts of {name}");
            self.may(key("systemNamespaces"), &who, "create reserved namespaces");
        }
    }

    /// What there is no rule for counts as wider, whichever way it changes. Most such values are
    /// not shown, since they could be anything.
    fn of_unknown(&mut self, path: &FieldPath, old: &Value, new: &Value) {
        let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        let keys = keys.sorted().dedup().collect_vec();
        for key in &keys {
            self.of_unknown(&path.clone().key(key), &old[key], &new[key]);
        }
        let is_blank = |it: &Value| it.is_null() || it.as_object().is_some_and(|it| it.is_empty());
        if !keys.is_empty() || old == new || is_blank(old) && is_blank(new) {
            return;
        }
        let names_modules = ["registry", "tag", "digests"].map(Into::into);
        let sentence = if path.first().is_some_and(|it| names_modules.contains(it)) {
            format!("Other modules run: {path} was {}, and is {}", to_flow(old), to_flow(new))
        } else {
            format!("{path} changes, which cannot be shown to allow no more")
        };
        self.say(path.clone(), &sentence);
    }
}

/// Whether one of the patterns matches all that `pattern` does.
fn covers(patterns: &[impl AsRef<str>], pattern: impl AsRef<str>) -> bool {
    patterns.iter().any(|it| contains(it.as_ref(), pattern.as_ref()))
}

/// The requirements of `other` that something which `base` selects could fail, in words.
fn unimplied(base: &LabelSelector, other: &LabelSelector) -> Vec<String> {
    let given = base.requirements();
    let could_fail = |asked: &Requirement| {
        let given = || given.iter().filter(|it| it.key == asked.key);
        let listed = given().chain([asked]).flat_map(|it| &it.values).map(|it| Some(&**it));
        let mut labels = listed.chain([None, Some("any other value")]);
        labels.any(|label| given().all(|it| it.holds_for(label)) && !asked.holds_for(label))
    };
    other.requirements().into_iter().filter(could_fail).map(|it| words::requirement(&it)).collect()
}
