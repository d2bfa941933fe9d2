//! Parts of workloads, such as a patch that no Kustomization uses or the input of a server-side merge.

use serde_json::json;

use super::stored::fill;
use super::{Object, containers};

pub(crate) const NOTE: &str = "the rest of workloads that have no selector, no container, or one \
    without an image; such a fragment is denied only for what it sets, and is never edited";

/// Whether the object is a workload that lacks its selector, its containers or one of their images.
pub(crate) fn is_fragment(object: &Object) -> bool {
    let (value, is_built_in) = (object.value(), object.gvk.built_in_route().is_some());
    let mut pods = object.templates.iter().filter_map(|path| path.get_in(value));
    let has_containers = pods.any(|pod| pod["spec"]["containers"].get(0).is_some());
    is_built_in && object.gvk.group == "apps" && value["spec"].get("selector").is_none()
        || (is_built_in || !object.templates.is_empty()) && !has_containers
        || containers::of(object).any(|(_, it)| it["image"].as_str().is_none_or(str::is_empty))
}

/// Gives a fragment compliant values for what it leaves unset, since the whole may set that.
pub(crate) fn complete(object: &mut Object) {
    let Some(spec) = object.gvk.clone().pod_spec(object.value_mut()) else { return };
    let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    fill(spec, &json!({"securityContext": context}));
    let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    containers::in_spec(spec).for_each(|(_, it)| fill(it, &json!({"securityContext": context})));
}
