//! Reserves the names and labels that put a namespace out of a policy's reach.
//!
//! pod-security never judges system or exempt namespaces, so whoever could create one that does not
//! exist yet could run anything in it. On AKS, two labels have the same effect on every webhook. A
//! ValidatingAdmissionPolicy closes these doors. It runs inside the API server, so a cluster can
//! still boot without a policy server.

use picket::Operation;
use serde_json::{Value, json};

use crate::kinds::ADMISSION_GROUP;
use crate::webhook::WRITES;
use crate::{KUBEWARDEN_GROUP, MatchCondition, Mode, Rule, cel};

/// Lists the reserved patterns on the policy.
const RESERVED_ANNOTATION: &str = "picket/reserved-namespaces";
/// Lists those of the system namespaces. Without it, all reserved ones are.
const SYSTEM_ANNOTATION: &str = "picket/system-namespaces";

/// AKS edits every webhook so that it skips a namespace with one of these labels.
const AKS_LABELS: [(&str, &str); 2] =
    [("control-plane", "true"), ("kubernetes.azure.com/managedby", "aks")];

const WHO: &str = "Only a user who may update ClusterAdmissionPolicies, or a service account of a \
    system namespace, may";

/// What only administrators and the service accounts of system namespaces may give a namespace.
#[derive(Clone, Debug)]
pub struct Reservation {
    /// Patterns for the reserved names: those of the system namespaces and of the exempt ones.
    pub names: Vec<String>,
    /// Patterns for the system namespaces. An exempt namespace's service accounts gain no rights.
    pub system: Vec<String>,
    /// Whether the labels are reserved too that take a namespace out of every webhook on AKS.
    pub aks_labels: bool,
}

impl Reservation {
    /// A ValidatingAdmissionPolicy and its binding, both called `name`, unless there is nothing to
    /// reserve. In monitor mode they only warn.
    pub fn objects(&self, name: &str, mode: Mode) -> Vec<Value> {
        if self.names.is_empty() && !self.aks_labels {
            return Vec::new();
        }
        let object = |kind: &str, spec: Value| {
            let api_version = format!("{ADMISSION_GROUP}/v1");
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
        };
        let mut policy = object("ValidatingAdmissionPolicy", self.spec());
        policy["metadata"]["annotations"] = json!({
            RESERVED_ANNOTATION: self.names.join(","), SYSTEM_ANNOTATION: self.system.join(","),
        });
        let actions =
            if mode == Mode::Protect { json!(["Deny"]) } else { json!(["Warn", "Audit"]) };
        let binding = json!({"policyName": name, "validationActions": actions});
        vec![policy, object("ValidatingAdmissionPolicyBinding", binding)]
    }

    /// The spec of the ValidatingAdmissionPolicy.
    pub fn spec(&self) -> Value {
        // Calico's operator, for one, runs in a system namespace and creates another.
        let accounts = self.system.iter().map(|it| format!("system:serviceaccount:{it}:*"));
        let is_system = cel::present_and_matches("request.userInfo.username", accounts);
        let mut validation = json!({
            "expression": format!("{is_system} || {}", may_edit_policies()),
            "reason": "Forbidden",
        });
        let for_name = format!(
            "this name is reserved for a system namespace or an exempt one, where Picket's \
             pod-security judges nothing. {WHO} create it"
        );
        let is_reserved = cel::matches(&cel::name("object"), &self.names);
        let (rule, condition) = if self.aks_labels {
            let labels = AKS_LABELS.map(|(key, value)| format!("{key}={value}")).join(" and ");
            let for_label = format!(
                "the labels {labels} are reserved, because AKS keeps every webhook out of a \
                 namespace that has one. {WHO} add them"
            );
            let [for_label, for_name] = [&for_label, &for_name].map(|it| cel::literal(it));
            validation["messageExpression"] =
                format!("{} ? {for_label} : {for_name}", adds_aks_label()).into();
            // A write of either subresource can change the labels too.
            let resources = ["namespaces", "namespaces/status", "namespaces/finalize"];
            let either = format!("oldObject == null && {is_reserved} || {}", adds_aks_label());
            (Rule::new("", "v1", resources, &WRITES), MatchCondition::new("reserved", either))
        } else {
            validation["message"] = for_name.into();
            let rule = Rule::new("", "v1", ["namespaces"], &[Operation::Create]);
            (rule, MatchCondition::new("reserved-name", is_reserved))
        };
        json!({
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [rule]},
            "matchConditions": [condition],
            "validations": [validation],
        })
    }
}

/// CEL for whether the requester could switch the policies off anyway.
pub fn may_edit_policies() -> String {
    let policies =
        format!(r#"authorizer.group("{KUBEWARDEN_GROUP}").resource("clusteradmissionpolicies")"#);
    cel::any(["update", "patch"].map(|verb| format!(r#"{policies}.check("{verb}").allowed()"#)))
}

/// CEL for whether a namespace gains such a label. Anybody may update one that has it already.
pub fn adds_aks_label() -> String {
    cel::any(AKS_LABELS.map(|(key, value)| {
        let has = |object: &str| {
            cel::has_entry(&format!("{object}.metadata.labels"), key, &[value.into()])
        };
        format!("{} && (oldObject == null || !{})", has("object"), has("oldObject"))
    }))
}

/// The patterns that a ValidatingAdmissionPolicy reserves, if it is one that Picket made.
pub fn reserved_by(policy: &Value) -> Option<Vec<String>> {
    let listed = |key: &str| {
        let patterns = policy["metadata"]["annotations"][key].as_str()?.split_terminator(',');
        Some(Vec::from_iter(patterns.map(String::from)))
    };
    let names = listed(RESERVED_ANNOTATION)?;
    let system = listed(SYSTEM_ANNOTATION).unwrap_or_else(|| names.clone());
    // Messages differ between releases, and the API server adds defaults to the other fields.
    let expressions = |spec: &Value| {
        let tests = ["matchConditions", "validations"].map(|key| spec[key].as_array());
        Vec::from_iter(tests.into_iter().flatten().flatten().map(|it| it["expression"].clone()))
    };
    let is_unedited = [true, false].into_iter().any(|aks_labels| {
        let own = Reservation { names: names.clone(), system: system.clone(), aks_labels };
        expressions(&own.spec()) == expressions(&policy["spec"])
    });
    is_unedited.then_some(names)
}
