//! Whether an exception is still needed. Absence is no evidence: that a workload was not seen does
//! not show that it is gone.

use std::collections::HashMap;
use std::sync::OnceLock;

use itertools::Itertools;
use picket::pod_security::{Entry, ExceptionSet, Finding, ImageReference, Place};
use picket::{is_glob, syntax};

use super::usage::Usage;
use crate::variables::Variable;
use crate::{Answer, Coverage, Fact, Judged, ObjectName, Policies, Report};

/// What is known of an exception.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// It excuses something.
    Used,
    /// Something that was not judged, or only on an assumption, may need it. The text says what.
    Unconfirmed(String),
    /// No workload in the manifests has its namespace and images.
    Unmatched,
    /// It excuses nothing in the workloads that it matches. Unless there is an `obstacle`, that is
    /// proof enough to remove it.
    Unused {
        /// Why it may be needed all the same.
        obstacle: Option<String>,
    },
}

impl State {
    /// Its word in reports.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::Unconfirmed(_) => "unconfirmed",
            Self::Unmatched => "unmatched",
            Self::Unused { .. } => "unused",
        }
    }

    /// Why an exception that excused nothing is not removed, unless that goes without saying.
    pub fn why_kept(&self) -> Option<&str> {
        match self {
            Self::Unconfirmed(why) | Self::Unused { obstacle: Some(why) } => Some(why),
            Self::Unmatched => Some("only a scan can show that its workload is gone"),
            Self::Used | Self::Unused { obstacle: None } => None,
        }
    }
}

/// What manifests and clusters show about the use of exceptions.
#[derive(Default)]
pub struct Evidence<'e> {
    manifests: Option<ManifestEvidence<'e>>,
    /// What the repository holds beyond the input.
    rest: Option<ManifestEvidence<'e>>,
    scans: Vec<(&'e Usage, &'e Coverage)>,
    /// Why the workloads were not judged as the cluster would judge them, if a flag has that effect.
    pub distortion: Option<&'static str>,
}

impl<'e> Evidence<'e> {
    /// The evidence of some clusters' scans.
    pub fn of_scans(scans: impl IntoIterator<Item = (&'e Usage, &'e Coverage)>) -> Self {
        Self { scans: Vec::from_iter(scans), ..Self::default() }
    }

    /// The evidence of the manifests that the user has named.
    #[must_use]
    pub fn with_manifests(self, report: &'e Report) -> Self {
        Self { manifests: Some(ManifestEvidence::new(report)), ..self }
    }

    /// The rest of their repository. It can show that an exception is needed, but not that it is not.
    #[must_use]
    pub fn with_rest(self, report: &'e Report) -> Self {
        Self { rest: Some(ManifestEvidence::new(report)), ..self }
    }

    fn files(&self) -> impl Iterator<Item = &ManifestEvidence<'e>> {
        self.manifests.iter().chain(&self.rest)
    }

    pub(super) fn usages(&self) -> impl Iterator<Item = &Usage> {
        self.files().map(|it| &it.usage).chain(self.scans.iter().map(|(usage, _)| *usage))
    }

    /// Whether it proves any entry of `policies` to be needless.
    pub fn proves_any_unused(&self, policies: &Policies) -> bool {
        let is_proven = |name, entry| self.state(name, &entry) == State::Unused { obstacle: None };
        policies.pod_security().any(|(name, it)| it.entries().any(|entry| is_proven(name, entry)))
    }

    /// What is known of an entry of `policy`.
    pub(super) fn state(&self, policy: &str, entry: &Entry<'_>) -> State {
        if self.usages().any(|usage| !usage.lists_with(policy, entry).is_empty()) {
            return State::Used;
        }
        if entry.exception.applies_to.as_deref() == Some(&[Place::Ephemeral]) {
            return State::Unconfirmed("it is for containers that kubectl debug adds".into());
        }
        if let Some(doubt) = self.files().find_map(|files| files.doubt(policy, entry)) {
            return State::Unconfirmed(doubt);
        }
        if self.scans.iter().any(|(_, coverage)| hiding(coverage, entry).is_some()) {
            return State::Unconfirmed("a scan could not see every pod that may need it".into());
        }
        let wanting = || self.manifests.as_ref()?.wanting(policy, entry);
        let obstacle = match &self.manifests {
            _ if !self.scans.is_empty() => wanting(),
            None => Some("nothing was read".into()),
            Some(manifests) if let Some(hint) = hiding(&manifests.report.coverage, entry) => {
                return State::Unconfirmed(format!("input that was not judged may need it{hint}"));
            }
            Some(manifests) if !manifests.have_all_of(entry, |_| true) => return State::Unmatched,
            Some(manifests) => self.shortfall(manifests, policy, entry).or_else(wanting),
        };
        State::Unused { obstacle: self.distortion.map(String::from).or(obstacle) }
    }

    /// Why `manifests`, which have the entry's workloads, do not prove by themselves that none needs it.
    fn shortfall(
        &self,
        manifests: &ManifestEvidence<'_>,
        policy: &str,
        entry: &Entry<'_>,
    ) -> Option<String> {
        let is_firm = |judged: &Judged| {
            let is_judged = |it: &Answer| !it.is_exempt && it.assumptions.is_empty();
            !has_assumed_fact(judged) && judged.judgement.answer_of(policy).is_some_and(is_judged)
        };
        if !names_images(entry) {
            Some("it names no image, so only a scan can show that no pod needs it".into())
        } else if !manifests.have_all_of(entry, is_firm) {
            Some("its workload is exempt, or was judged on an assumption".into())
        } else if let Some(hint) =
            self.rest.iter().find_map(|it| hiding(&it.report.coverage, entry))
        {
            Some(format!("a part of the repository that could not be judged may need it{hint}"))
        } else {
            let names = entry.images().flatten().map(|it| short_name(it.as_str())).chain([UNKNOWN]);
            let filed =
                names.flat_map(|name| self.files().flat_map(move |it| it.unseen_pods.get(name)));
            let (_, object) =
                filed.flatten().find(|(namespace, _)| may_apply_in(entry, namespace))?;
            Some(format!("{object} may have pods that only a scan can show"))
        }
    }
}

/// What the workloads in some manifests show.
struct ManifestEvidence<'w> {
    report: &'w Report,
    usage: Usage,
    /// The pods that no judgement shows, by their image's short name: each one's namespace and object.
    unseen_pods: HashMap<&'w str, Vec<(&'w str, &'w ObjectName)>>,
    /// Built for the first entry that excused nothing, of which most settings have none.
    by_repository: OnceLock<HashMap<String, Vec<&'w Judged>>>,
}

/// In the index, the repository of every workload, and that of one whose images are not known.
const ANY: &str = "*";
const UNKNOWN: &str = "";

impl<'w> ManifestEvidence<'w> {
    fn new(report: &'w Report) -> Self {
        let (mut usage, mut unseen_pods) = (Usage::default(), HashMap::<_, Vec<_>>::new());
        for Judged { judgement, .. } in &report.objects {
            usage.add(&judgement.object, judgement);
            for (namespace, image) in &judgement.unseen_pods {
                unseen_pods
                    .entry(short_name(image))
                    .or_default()
                    .push((&**namespace, &judgement.object));
            }
        }
        Self { report, usage, unseen_pods, by_repository: OnceLock::new() }
    }

    fn with_repository(&self, name: &str) -> &[&'w Judged] {
        let index = self.by_repository.get_or_init(|| {
            let workloads = self
                .report
                .objects
                .iter()
                .filter(|it| it.judgement.is_fragment || !it.judgement.containers.is_empty());
            let filed = workloads.flat_map(|judged| {
                let known = judged.judgement.containers.iter().map(|(_, image)| repository(image));
                let others = [ANY].into_iter().chain(has_unknown_image(judged).then_some(UNKNOWN));
                known.chain(others.map(String::from)).map(move |key| (key, judged))
            });
            filed.into_group_map()
        });
        index.get(if is_glob(name) { ANY } else { name }).map_or(&[], Vec::as_slice)
    }

    /// The workloads with a container that the entry names, in any namespace.
    fn running(&self, entry: &Entry<'_>) -> impl Iterator<Item = &'w Judged> {
        let lists = match entry.images().next().filter(|_| names_images(entry)) {
            Some(images) => {
                images.iter().map(|it| self.with_repository(&repository(it.as_str()))).collect()
            }
            None => vec![self.with_repository(ANY)],
        };
        lists.into_iter().flatten().copied().filter(|it| covered_images(it, entry).next().is_some())
    }

    /// Those of them in the entry's namespaces.
    fn matching(&self, entry: &Entry<'_>) -> impl Iterator<Item = &'w Judged> {
        self.running(entry).filter(|it| entry.applies_in(&it.judgement.object.namespace))
    }

    /// Whether each of the entry's namespaces has workloads that `counts`, with each of its images.
    fn have_all_of(&self, entry: &Entry<'_>, counts: impl Fn(&Judged) -> bool) -> bool {
        let matched = self.matching(entry).filter(|it| counts(it)).collect_vec();
        // An entry's own list comes first, and is the narrower one.
        let namespaces = entry.namespaces().next().unwrap_or_default();
        let have_images = |in_namespace: &dyn Fn(&str) -> bool| {
            let here = matched.iter().filter(|it| in_namespace(&it.judgement.object.namespace));
            let images = Vec::from_iter(here.flat_map(|it| covered_images(it, entry)));
            let mut patterns = entry.images().next().into_iter().flatten();
            !images.is_empty()
                && patterns.all(|pattern| images.iter().any(|it| pattern.matches_text(it)))
        };
        have_images(&|_| true) && namespaces.iter().all(|it| have_images(&|name| it.matches(name)))
    }

    /// Names a workload that would use the entry if an assumption about it were wrong, or whose
    /// findings do not name all the entries that they use.
    fn doubt(&self, policy: &str, entry: &Entry<'_>) -> Option<String> {
        let may_need = |judged @ Judged { judgement, origin }: &Judged| {
            let answer = judgement.answer_of(policy);
            let is_uncertain = has_assumed_fact(judged) || answer.is_some_and(|it| it.is_abridged);
            is_uncertain
                && (origin.namespace == Fact::Assumed
                    || may_apply_in(entry, &judgement.object.namespace))
                && (origin.variables.iter().any(Variable::may_cause_finding)
                    || answer.is_none_or(|it| it.findings().any(|it| is_for(entry, it))))
        };
        let unknown = self.with_repository(UNKNOWN).iter().copied();
        let Judged { judgement, origin } =
            self.running(entry).chain(unknown).find(|it| may_need(it))?;
        let fact = if origin.namespace == Fact::Assumed { "namespace" } else { "final form" };
        Some(format!("{} may need it, and its {fact} is not known", judgement.object))
    }

    /// Names a workload that still has a finding which the entry is meant for. That happens when it
    /// gains a container, say. Once another set excuses the finding, only an approval is worth keeping.
    fn wanting(&self, policy: &str, entry: &Entry<'_>) -> Option<String> {
        let is_signed = entry.set.is_some_and(ExceptionSet::is_signed);
        let has_finding = |answer: &Answer| {
            let count = if is_signed { usize::MAX } else { answer.objections.len() };
            answer.findings().take(count).any(|finding| is_for(entry, finding))
        };
        let mut judgements = self.matching(entry).map(|judged| &judged.judgement);
        let judgement = judgements.find(|it| it.answer_of(policy).is_some_and(has_finding))?;
        Some(format!("{} still has the finding that it is meant for", judgement.object))
    }
}

fn is_for(entry: &Entry<'_>, finding: &Finding) -> bool {
    let is_unknown = finding.value.as_deref().is_some_and(syntax::has_placeholder);
    entry.exception.control == finding.control && (is_unknown || entry.exception.is_about(finding))
}

fn covered_images<'j>(judged: &'j Judged, entry: &Entry<'_>) -> impl Iterator<Item = &'j str> {
    let containers = judged.judgement.containers.iter();
    containers.filter(|(name, image)| entry.covers_container(name, image)).map(|it| &*it.1)
}

fn repository(image: &str) -> String {
    ImageReference::parse(image).repository.into_owned()
}

/// A wildcard in a repository stands for images that nobody has seen.
fn names_images(entry: &Entry<'_>) -> bool {
    entry.images().any(|list| list.iter().all(|image| !is_glob(&repository(image.as_str()))))
}

fn has_unknown_image(Judged { judgement, origin }: &Judged) -> bool {
    // A fragment may be a patch for a pod with further containers.
    judgement.is_fragment
        || origin.variables.iter().any(|variable| variable.is_in_identity)
        || judgement.containers.iter().any(|(_, image)| is_stand_in(image))
}

/// The last part of an image's repository. A custom resource may give the rest in other fields.
fn short_name(image: &str) -> &str {
    image.rsplit('/').next().and_then(|name| name.split([':', '@']).next()).unwrap_or(image)
}

/// Whether no registry could serve an image of this name, so that some tool is meant to replace it.
fn is_stand_in(image: &str) -> bool {
    let ImageReference { registry, repository, .. } = ImageReference::parse(image);
    let is_legal = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-');
    let is_part = |part: &str| !part.is_empty() && part.bytes().all(is_legal);
    syntax::has_placeholder(registry) || !repository.split('/').all(is_part)
}

/// Which of the facts by which a set would name this workload is only a guess, if any is.
pub(super) fn guessed_identity(judged @ Judged { judgement, origin }: &Judged) -> Option<&str> {
    if origin.namespace == Fact::Assumed || !is_name(&judgement.object.namespace) {
        Some("the namespace is not known; write it in the manifest, or name it with --namespace")
    } else if has_unknown_image(judged) {
        Some("the workload is a fragment, or a variable stands for its image")
    } else {
        None
    }
}

fn has_assumed_fact(judged: &Judged) -> bool {
    let mut variables = judged.origin.variables.iter();
    guessed_identity(judged).is_some() || variables.any(Variable::may_cause_finding)
}

/// If the entry may apply to pods that were not judged: a clause that names a file, or else no text.
fn hiding(coverage: &Coverage, entry: &Entry<'_>) -> Option<String> {
    let (_, file) = coverage.hidden().find(|(namespace, _)| may_apply_in(entry, namespace))?;
    Some(file.map(|it| format!("; see {it}")).unwrap_or_default())
}

/// A namespace that is no valid name is a placeholder, and may become any.
fn may_apply_in(entry: &Entry<'_>, namespace: &str) -> bool {
    !is_name(namespace) || entry.applies_in(namespace)
}

fn is_name(namespace: &str) -> bool {
    syntax::DNS_LABEL.exact("", namespace).is_ok()
}
