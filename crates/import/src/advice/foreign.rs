//! Policies of the kinds that are never imported, and what to do with each.

use picket_deploy::KUBEWARDEN_GROUP;
use picket_deploy::kinds::ADMISSION_GROUP;
use serde_json::Value;

use super::replacements::psp_advice;
use crate::RuleError;

pub const NO_WEBHOOK: &str =
    "the API server calls no webhook for the kinds of admissionregistration.k8s.io";
pub const KEEP_AND_APPLY: &str = "keep it; `picket apply` installs it beside the imported policies";
pub const FOR_MUTATION: &str =
    "keep it in Kyverno, or write a MutatingAdmissionPolicy for `picket apply`";
pub const FOR_GENERATION: &str =
    "keep it in Kyverno; picket-ca-sync covers copying a CA to namespaces";
pub const FOR_IMAGES: &str =
    "keep it in Kyverno, or use Kubewarden's verify-image-signatures module";
const FOR_DEFAULTS: &str = "use pod-defaults (podDefaults in Picket's Helm chart), which fills in \
    the unset fields that restricted asks for; only other changes still need this rule";

/// The advice for a mutation, if it is one of security contexts.
pub fn for_defaults(mutation: &Value) -> Option<&'static str> {
    mutation.to_string().contains("securityContext").then_some(FOR_DEFAULTS)
}

/// Why an object of this group and kind is not imported, if it belongs to a policy engine.
pub fn error(group: &str, kind: &str, object: &Value) -> Option<RuleError> {
    let advice = match (group, kind) {
        (KUBEWARDEN_GROUP, _) => return kubewarden(&object["spec"]),
        ("mutations.gatekeeper.sh", _)
        | (ADMISSION_GROUP, "MutatingAdmissionPolicy")
        | ("policies.kyverno.io", "MutatingPolicy" | "NamespacedMutatingPolicy")
            if let Some(advice) = for_defaults(&object["spec"]) =>
        {
            advice
        }
        _ if group.ends_with(".gatekeeper.sh") => return Some(gatekeeper(kind, object)),
        (ADMISSION_GROUP, "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding") => {
            KEEP_AND_APPLY
        }
        (ADMISSION_GROUP, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            "keep it for as long as its webhook is needed"
        }
        (ADMISSION_GROUP, _)
        | ("kyverno.io", "ValidatingPolicy" | "NamespacedValidatingPolicy")
        | ("policies.kyverno.io", "ClusterPolicy" | "Policy") => {
            return Some(RuleError::invalid(format!("the group {group} has no kind {kind}")));
        }
        ("policy" | "extensions", "PodSecurityPolicy")
        | ("security.openshift.io" | "", "SecurityContextConstraints") => {
            "use pod-security, with `picket check --suggest-exceptions`"
        }
        ("kyverno.io" | "policies.kyverno.io", _) => match kind.trim_start_matches("Namespaced") {
            "MutatingPolicy" => FOR_MUTATION,
            "GeneratingPolicy" => FOR_GENERATION,
            "ImageValidatingPolicy" => FOR_IMAGES,
            _ => "keep it in Kyverno",
        },
        _ => return None,
    };
    Some(RuleError::new(format!("objects of the kind {kind} are not imported"), advice))
}

fn gatekeeper(kind: &str, object: &Value) -> RuleError {
    let template = object["metadata"]["name"].as_str().filter(|_| kind == "ConstraintTemplate");
    let reason = "Gatekeeper's templates, parameters and settings are not read".into();
    RuleError { reason, advice: psp_advice(template.unwrap_or(kind)) }
}

/// Only the PSP policies count: any other runs on as it is, beside the imported ones.
fn kubewarden(spec: &Value) -> Option<RuleError> {
    let members = spec["policies"].as_object().into_iter().flat_map(|members| members.values());
    let modules = members.chain([spec]).filter_map(|policy| {
        let file = policy["module"].as_str()?.rsplit('/').next()?;
        let name = file.split([':', '@', '.']).next()?;
        Some((name, psp_advice(name)?))
    });
    let (names, advice): (Vec<_>, Vec<_>) =
        modules.map(|(name, advice)| (name, format!("for {name}, {advice}"))).unzip();
    let reason = format!("the settings of Kubewarden's {} are not read", names.join(" and "));
    (!names.is_empty()).then(|| RuleError::new(reason, advice.join("; ")))
}
