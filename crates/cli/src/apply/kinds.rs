//! The kinds that `apply` installs, and what it checks of them before it connects.

use serde_json::Value;

use crate::import::objects::{Fault, Object, Use};

pub const KUBEWARDEN: &str = "policies.kubewarden.io";
pub const KUBERNETES: &str = "admissionregistration.k8s.io";

/// A kind of admission object.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub group: &'static str,
    pub name: &'static str,
    pub is_namespaced: bool,
}

pub static KINDS: [Kind; 8] = [
    Kind::global(KUBEWARDEN, "ClusterAdmissionPolicy"),
    Kind::global(KUBEWARDEN, "ClusterAdmissionPolicyGroup"),
    Kind { group: KUBEWARDEN, name: "AdmissionPolicy", is_namespaced: true },
    Kind { group: KUBEWARDEN, name: "AdmissionPolicyGroup", is_namespaced: true },
    Kind::global(KUBERNETES, "ValidatingAdmissionPolicy"),
    Kind::global(KUBERNETES, "MutatingAdmissionPolicy"),
    Kind::global(KUBERNETES, "ValidatingAdmissionPolicyBinding"),
    Kind::global(KUBERNETES, "MutatingAdmissionPolicyBinding"),
];

impl Kind {
    const fn global(group: &'static str, name: &'static str) -> Self {
        Self { group, name, is_namespaced: false }
    }

    pub fn of(object: &Object) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == object.kind() && kind.group == object.group())
    }

    /// For a binding, the kind of its policy.
    pub fn binds(&self) -> Option<&'static str> {
        self.name.strip_suffix("Binding")
    }
}

/// Whether a skipped object may be an admission object with a slip in its `apiVersion` or `kind`.
pub fn is_near_miss(object: &Object) -> bool {
    KINDS.iter().any(|kind| kind.name == object.kind() || kind.group == object.group())
}

/// Wants admission objects, and refuses those that must not reach a cluster.
pub fn inspect(object: &Object) -> Result<Use, Fault> {
    let Some(kind) = Kind::of(object) else {
        return Ok(Use::Other);
    };
    // Both go into a URL.
    if !is_dns_name(object.name()) {
        return Err(fault("metadata.name", "must be lower-case letters, digits, dashes and dots"));
    }
    let namespace = &object.value["metadata"]["namespace"];
    if !(namespace.is_null() || namespace == "" || is_dns_name(object.namespace())) {
        return Err(fault("metadata.namespace", "is not the name of a namespace"));
    }
    for key in ["labels", "annotations"] {
        let map = &object.value["metadata"][key];
        if !map.is_null() && !map.as_object().is_some_and(|map| map.values().all(Value::is_string))
        {
            return Err(fault(&format!("metadata.{key}"), "must be a map of strings"));
        }
    }
    let spec = &object.value["spec"];
    if !spec.is_object() {
        return Err(fault("spec", "must be a map"));
    }
    if kind.group == KUBEWARDEN {
        check_settings("spec", spec)?;
        for (member, policy) in spec["policies"].as_object().into_iter().flatten() {
            check_settings(&format!("spec.policies.{member}"), policy)?;
        }
    }
    Ok(Use::Wanted)
}

fn check_settings(path: &str, policy: &Value) -> Result<(), Fault> {
    let Some(module) = policy["module"].as_str().and_then(picket_check::module_of) else {
        return Ok(());
    };
    module.configure(&policy["settings"].to_string()).map(drop).map_err(|error| {
        let problem = format!("the settings of {} are not valid: {error}", module.name());
        (format!("{path}.settings.{}", error.path), problem)
    })
}

fn fault(path: &str, problem: &str) -> Fault {
    (path.to_owned(), format!("{path} {problem}"))
}

fn is_dns_name(name: &str) -> bool {
    let is_letter = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || matches!(c, '-' | '.'))
}
