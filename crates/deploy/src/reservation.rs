//! Reserves the names of the system namespaces.
//!
//! pod-security never judges those namespaces, so whoever could create one that does not exist yet
//! could run anything in it. A ValidatingAdmissionPolicy closes that door. It runs inside the API
//! server, so a cluster can still boot without a policy server.

use picket::Operation;
use serde_json::{Value, json};

use crate::kinds::ADMISSION_GROUP;
use crate::{KUBEWARDEN_GROUP, MatchCondition, Mode, Rule, cel};

/// Lists the reserved patterns on the policy.
const ANNOTATION: &str = "picket/reserved-namespaces";

pub(crate) const MESSAGE: &str = "this name is reserved for a system namespace, where Picket's \
    pod-security judges nothing. Only a user who may update ClusterAdmissionPolicies, or a service \
    account of a system namespace, may create it";

/// CEL for whether the requester could switch pod-security off anyway.
pub(crate) fn may_edit_policies() -> String {
    let policies =
        format!(r#"authorizer.group("{KUBEWARDEN_GROUP}").resource("clusteradmissionpolicies")"#);
    cel::any(["update", "patch"].map(|verb| format!(r#"{policies}.check("{verb}").allowed()"#)))
}

/// A ValidatingAdmissionPolicy and its binding, both called `name`, for the namespaces that match
/// `patterns`. In monitor mode they only warn. Without patterns there is nothing to reserve.
pub fn objects(name: &str, patterns: &[String], mode: Mode) -> Vec<Value> {
    if patterns.is_empty() {
        return Vec::new();
    }
    let object = |kind: &str, spec: Value| {
        let api_version = format!("{ADMISSION_GROUP}/v1");
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    };
    let mut policy = object("ValidatingAdmissionPolicy", spec(patterns));
    policy["metadata"]["annotations"] = json!({ANNOTATION: patterns.join(",")});
    let actions = if mode == Mode::Protect { json!(["Deny"]) } else { json!(["Warn", "Audit"]) };
    let binding = json!({"policyName": name, "validationActions": actions});
    vec![policy, object("ValidatingAdmissionPolicyBinding", binding)]
}

/// The patterns that a ValidatingAdmissionPolicy reserves, if it is one that [`objects`] made.
pub fn reserved_by(policy: &Value) -> Option<Vec<String>> {
    let listed = policy["metadata"]["annotations"][ANNOTATION].as_str()?;
    let patterns = Vec::from_iter(listed.split(',').map(String::from));
    // The API server adds defaults to the other fields.
    let own = spec(&patterns);
    let is_unedited =
        ["matchConditions", "validations"].iter().all(|key| policy["spec"][key] == own[key]);
    is_unedited.then_some(patterns)
}

fn spec(patterns: &[String]) -> Value {
    // Calico's operator, for one, runs in a system namespace and creates another.
    let accounts = patterns.iter().map(|namespace| format!("system:serviceaccount:{namespace}:*"));
    let is_system = cel::present_and_matches("request.userInfo.username", accounts);
    let is_reserved = cel::matches(&cel::name("object"), patterns);
    json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [Rule::new("", "v1", ["namespaces"], &[Operation::Create])],
        },
        "matchConditions": [MatchCondition::new("reserved-name", is_reserved)],
        "validations": [{
            "expression": format!("{is_system} || {}", may_edit_policies()),
            "message": MESSAGE,
            "reason": "Forbidden",
        }],
    })
}
