//! What a scan says of each namespace.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Control, Level};
use picket_check::{ENFORCE_LABEL, Enforcer, Judge, Policies};
use serde::Serialize;
use serde_json::{Value, json};

use super::verdict::Verdict;
use super::workload::Workload;

/// One row of the table, and one entry of the JSON's `namespaces`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub context: String,
    pub name: String,
    pub workloads: usize,
    pub denied: usize,
    /// The strictest level that all workloads pass. Unknown after an incomplete scan.
    pub level: Option<Level>,
    /// The value of `pod-security.kubernetes.io/enforce`.
    pub pod_security_label: Option<String>,
    /// How many workloads each control denies.
    pub controls: BTreeMap<Control, usize>,
    /// Whether it is a system namespace, whose workloads do not count.
    pub system: bool,
    /// The workloads of a system namespace that would be denied anywhere else.
    pub uncounted: usize,
    /// Whether no pod-security policy applies to it.
    pub exempt: bool,
    /// Whether the label refuses something that a policy, or an exception, could allow.
    pub label_is_stricter: bool,
}

impl Row {
    /// The row of a Namespace that `judge` has learned, before any workload is known.
    pub fn new(namespace: &Value, judge: &Judge<'_>, policies: &Policies) -> Self {
        let metadata = &namespace["metadata"];
        let name = metadata["name"].as_str().unwrap_or_default();
        let enforced = enforced_level(name, judge, policies);
        let label = judge.pod_security_label(name).map(|profile| profile.level);
        Self {
            name: name.to_owned(),
            pod_security_label: metadata["labels"][ENFORCE_LABEL].as_str().map(String::from),
            exempt: enforced.is_none(),
            label_is_stricter: enforced.is_some() && label > enforced,
            ..Self::default()
        }
    }

    pub fn count(&mut self, workload: &Workload) {
        self.workloads += 1;
        if workload.denials().next().is_some() {
            *if self.system { &mut self.uncounted } else { &mut self.denied } += 1;
        }
        // A policy that picks objects by their labels is seen only in the workloads.
        let mut of_policies =
            workload.verdicts.iter().filter(|it| it.outcome.enforcer == Enforcer::Policy);
        self.exempt &= !of_policies.any(Verdict::has_findings);
        self.label_is_stricter |=
            workload.denials().any(|it| it.outcome.enforcer == Enforcer::PodSecurityAdmission);
        for control in controls_of(workload.denials()) {
            *self.controls.entry(control).or_default() += 1;
        }
    }

    /// Whether a policy could protect it today, and deny nothing that runs there.
    pub fn is_ready(&self) -> bool {
        self.denied == 0 && self.level.is_some() && !self.system && !self.exempt
    }
}

pub fn controls_of<'v>(verdicts: impl Iterator<Item = &'v Verdict>) -> BTreeSet<Control> {
    verdicts.flat_map(|verdict| &verdict.faults).map(|fault| fault.control).collect()
}

/// The strictest level that a policy enforces in a namespace. Selectors, conditions and exemptions
/// all bear on that, so it asks who would object to a privileged pod.
fn enforced_level(namespace: &str, judge: &Judge<'_>, policies: &Policies) -> Option<Level> {
    let container =
        json!({"name": "probe", "image": "probe", "securityContext": {"privileged": true}});
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "probe", "namespace": namespace}, "spec": {"containers": [container]},
    });
    let outcomes = judge.review(pod).ok()?.outcomes.into_iter();
    let verdicts = Vec::from_iter(outcomes.map(|outcome| Verdict::new(outcome, false)));
    let objects =
        |name: &str| verdicts.iter().any(|it| it.outcome.policy == name && it.has_findings());
    policies.pod_security().filter(|(name, _)| objects(name)).map(|(_, it)| it.level).max()
}
