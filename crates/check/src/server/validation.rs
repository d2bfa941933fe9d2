//! The few checks of the API server without which an object would pass here and fail there.

use itertools::Itertools;
use picket::pod_security::{CONTAINER_LISTS, WORKLOAD_KINDS};
use picket::{FieldError, FieldPath, Step, path};
use serde_json::Value;

use super::{GroupVersionKind, Object};
use super::{containers, pod_security_label};

/// Refuses a workload that would otherwise pass for lack of containers.
pub(crate) fn refuse_mistyped(object: &Object) -> Result<(), FieldError> {
    let GroupVersionKind { group, kind, .. } = &object.gvk;
    // The group of a custom kind has a dot, and those under k8s.io are Kubernetes' own.
    let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
    let meant = WORKLOAD_KINDS.iter().find(|it| it.kind.eq_ignore_ascii_case(kind));
    let Some(meant) = meant.filter(|_| is_built_in) else { return Ok(()) };
    if meant.kind != kind {
        let problem = format!("no API server serves {kind}; write {}", meant.kind);
        return Err(FieldError::new("kind", &problem));
    }
    if meant.group != group {
        let version = [meant.group, "v1"].into_iter().filter(|it| !it.is_empty()).join("/");
        let problem = format!("no current API server serves {kind} in this group; write {version}");
        return Err(FieldError::new("apiVersion", &problem));
    }
    let spec = FieldPath(meant.route.split_terminator('.').map(Step::from).collect()).key("spec");
    let proper = CONTAINER_LISTS.into_iter().chain(["volumes"]).map(|key| spec.clone().key(key));
    containers::first_outside(object, &Vec::from_iter(proper)).map_or(Ok(()), |path| {
        let problem = format!("is misplaced; a {kind} has its containers in {spec}");
        Err(FieldError { path, problem })
    })
}

/// Refuses what following a policy's advice could lead to.
pub(crate) fn validate(object: &Object) -> Result<(), FieldError> {
    for (path, container) in containers::of(object) {
        if let Some(problem) = escalation_conflict(&container["securityContext"]) {
            let path = path.join(&path!["securityContext", "allowPrivilegeEscalation"]);
            return Err(FieldError { path, problem });
        }
    }
    object.labels().filter(|_| object.is_namespace()).map_or(Ok(()), pod_security_label::validate)
}

/// The server knows the capability only by its name with the prefix.
fn escalation_conflict(context: &Value) -> Option<String> {
    let mut added = context["capabilities"]["add"].as_array().into_iter().flatten();
    let other = match context["allowPrivilegeEscalation"] == false {
        true if context["privileged"] == true => "`privileged` to true",
        true if added.any(|name| name == "CAP_SYS_ADMIN") => "`capabilities.Add` CAP_SYS_ADMIN",
        _ => return None,
    };
    Some(format!(
        "cannot set `allowPrivilegeEscalation` to false and {other}; remove it, and excuse the \
         control allowPrivilegeEscalation for this container"
    ))
}
