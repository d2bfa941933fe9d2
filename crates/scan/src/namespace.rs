//! What a scan says of each namespace.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Control, Level};
use picket_check::{Answer, ENFORCE_LABEL, Enforcer, Judge, Judgement, Requester};
use serde_json::{Value, json};

use crate::caveat::Caveat;
use crate::object::text;
use crate::workload::Workload;

/// The workloads of one namespace, counted.
#[derive(Default)]
pub struct Namespace {
    /// How many top-level owners it has.
    pub workloads: usize,
    /// How many of them would be denied. In a system namespace they do not count.
    pub denied: usize,
    /// How many of them an exception excuses something in.
    pub excused: usize,
    /// How many of them each control denies.
    pub controls: BTreeMap<Control, usize>,
    /// The value of `pod-security.kubernetes.io/enforce`.
    pub label: Option<String>,
    /// Whether the label refuses something that a policy, or an exception, could allow.
    pub label_is_stricter: bool,
    /// Whether the chart's policy would spare it, while a module on its own does not.
    pub is_system: bool,
    /// Whether no pod-security policy applies to it.
    pub is_exempt: bool,
    /// Why it is not ready even if nothing is denied.
    pub caveats: BTreeSet<Caveat>,
    /// The strictest level that all workloads pass. Unknown after an incomplete scan.
    pub level: Option<Level>,
}

impl Namespace {
    /// Fills in what holds before any workload is known. `judge` must have learned the Namespace.
    pub(crate) fn describe(&mut self, metadata: &Value, judge: &Judge<'_>) {
        let name = text(&metadata["name"]);
        let enforced = enforced_level(name, judge);
        let label = judge.pod_security_label(name).map(|profile| profile.level);
        self.label = metadata["labels"][ENFORCE_LABEL].as_str().map(String::from);
        self.label_is_stricter = enforced.is_some() && label > enforced;
        (self.is_system, self.is_exempt) = (judge.is_system(name), enforced.is_none());
    }

    /// Takes note of the judgement on something in use.
    pub(crate) fn add(&mut self, judgement: &Judgement) {
        // A policy that picks objects by their labels is seen only in the workloads.
        self.is_exempt &= !judgement.of_policies().any(Answer::has_findings);
        let mut denials = judgement.denials();
        self.label_is_stricter |= denials.any(|it| it.enforcer == Enforcer::PodSecurityAdmission);
    }

    pub(crate) fn count(&mut self, workload: &Workload) {
        self.workloads += 1;
        self.denied += usize::from(workload.is_denied);
        self.excused += usize::from(workload.is_excused);
        workload.controls().into_iter().for_each(|it| *self.controls.entry(it).or_default() += 1);
    }

    /// Whether it was read completely, a policy applies to it, and nothing in use would be denied.
    pub fn passes(&self) -> bool {
        self.level.is_some() && self.denied == 0 && !self.is_system && !self.is_exempt
    }

    /// Whether it passes, and has no caveat.
    pub fn is_ready(&self) -> bool {
        self.passes() && self.caveats.is_empty()
    }
}

/// The strictest level that a policy enforces in a namespace. Selectors, conditions and exemptions
/// all bear on that, so it asks who would object to a privileged pod.
fn enforced_level(namespace: &str, judge: &Judge<'_>) -> Option<Level> {
    let container =
        json!({"name": "probe", "image": "probe", "securityContext": {"privileged": true}});
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "probe", "namespace": namespace}, "spec": {"containers": [container]},
    });
    let judgement = judge.judge(pod, &Requester::default()).ok()?;
    let objects = |name| judgement.answer_of(name).is_some_and(Answer::has_findings);
    judge.policies.pod_security().filter(|(name, _)| objects(name)).map(|(_, it)| it.level).max()
}
