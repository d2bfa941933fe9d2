//! The kinds that `apply` installs, and what it checks of them before it connects.

use picket::syntax::DNS_SUBDOMAIN;
use picket::{FieldPath, path};
use picket_deploy::KUBEWARDEN_GROUP;
use picket_deploy::kinds::ADMISSION_GROUP;
use picket_yaml::objects::{Fault, Object, Use};
use serde_json::Value;

/// A kind of admission object.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub group: &'static str,
    pub name: &'static str,
    pub is_namespaced: bool,
}

pub static KINDS: [Kind; 8] = [
    Kind::global(KUBEWARDEN_GROUP, "ClusterAdmissionPolicy"),
    Kind::global(KUBEWARDEN_GROUP, "ClusterAdmissionPolicyGroup"),
    Kind { group: KUBEWARDEN_GROUP, name: "AdmissionPolicy", is_namespaced: true },
    Kind { group: KUBEWARDEN_GROUP, name: "AdmissionPolicyGroup", is_namespaced: true },
    Kind::global(ADMISSION_GROUP, "ValidatingAdmissionPolicy"),
    Kind::global(ADMISSION_GROUP, "MutatingAdmissionPolicy"),
    Kind::global(ADMISSION_GROUP, "ValidatingAdmissionPolicyBinding"),
    Kind::global(ADMISSION_GROUP, "MutatingAdmissionPolicyBinding"),
];

impl Kind {
    const fn global(group: &'static str, name: &'static str) -> Self {
        Self { group, name, is_namespaced: false }
    }

    pub fn find(group: &str, name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == name && kind.group == group)
    }

    pub fn is_kubewardens(&self) -> bool {
        self.group == KUBEWARDEN_GROUP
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
    let Some(kind) = Kind::find(object.group(), object.kind()) else { return Ok(Use::Other) };
    let require = |holds: bool, path: FieldPath, problem: &str| match holds {
        true => Ok(()),
        false => Err((path.clone(), format!("{path} {problem}"))),
    };
    let metadata = &object.value["metadata"];
    // The name and the namespace go into a URL.
    let is_name =
        |name: &Value| name.as_str().is_some_and(|it| DNS_SUBDOMAIN.exact("", it).is_ok());
    let problem = "must be lower-case letters, digits, dashes and dots";
    require(is_name(&metadata["name"]), path!["metadata", "name"], problem)?;
    let namespace = &metadata["namespace"];
    let is_usable = namespace.is_null() || namespace == "" || is_name(namespace);
    require(is_usable, path!["metadata", "namespace"], "is not the name of a namespace")?;
    for key in ["labels", "annotations"] {
        let is_map = metadata[key].as_object().is_some_and(|it| it.values().all(Value::is_string));
        require(
            is_map || metadata[key].is_null(),
            path!["metadata", key],
            "must be a map of strings",
        )?;
    }
    require(object.value["spec"].is_object(), path!["spec"], "must be a map")?;
    if kind.is_kubewardens() {
        picket_deploy::validate(&object.value).map_err(|it| (it.path.clone(), it.to_string()))?;
    }
    Ok(Use::Wanted)
}
