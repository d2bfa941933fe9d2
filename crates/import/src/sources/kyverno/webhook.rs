//! What Kyverno's own webhook does for every kind of policy.

use picket::Operation;
use picket_deploy::kinds::ADMISSION_GROUP;
use picket_yaml::objects::Object;

use crate::advice::foreign::NO_WEBHOOK;
use crate::draft::Draft;
use crate::request::{Attribute, Call, Condition, Resource};
use crate::{Changes, Result, RuleError, require};

pub const DROPPED_COPIES: &str =
    "the copies of this rule that Kyverno generates for pod controllers are dropped";
pub const ONLY_IN_SCANS: &str = "it ran only in background scans, so it is in monitor mode";
const KUBELETS: &str = "system:nodes";

/// The only namespace to which a policy applies, unless it is for the whole cluster.
pub fn own_namespace(policy: &Object) -> Result<Option<&str>> {
    let is_local = matches!(policy.kind(), "Policy" | "NamespacedValidatingPolicy");
    match is_local.then(|| policy.namespace()) {
        Some("") => Err(RuleError::invalid("it applies to its own namespace, and names none")),
        namespace => Ok(namespace),
    }
}

/// When a call is the DELETE with which a kubelet ends the deletion of a pod. Denying that one would
/// leave the pod Terminating after a deletion that was allowed.
pub fn by_kubelet(call: &Call) -> Condition {
    Condition::matches(Attribute::UserGroup, deletes_pods(call).then_some(KUBELETS))
}

pub fn report_kubelets(drafts: &[Draft], changes: &mut Changes) {
    if drafts.iter().flat_map(|draft| &draft.calls).any(deletes_pods) {
        changes.note(format!("{KUBELETS} may delete, as under Kyverno's default configuration"));
    }
}

fn deletes_pods(call: &Call) -> bool {
    call.operation == Operation::Delete && call.resource.includes("", "pods")
}

/// Refuses a resource for which no webhook is called, since its policy would guard nothing.
pub fn check_seen(resource: &Resource) -> Result<()> {
    let advice = "take those kinds out of the rule; a ValidatingAdmissionPolicy can guard webhook \
                  configurations";
    require(resource.group != ADMISSION_GROUP, RuleError::new(NO_WEBHOOK, advice))
}
