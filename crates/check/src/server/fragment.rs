//! Parts of workloads, such as a patch that no Kustomization uses or the input of a server-side merge.

use serde_json::json;

use super::stored::fill;
use super::{Object, containers};

pub(crate) const NOTE: &str = "the rest of workloads that have no selector, or a container without \
    an image; such a fragment is denied only for what it sets, and is never edited";

/// Whether the object is a controller without a selector, or has a container without an image.
pub(crate) fn is_fragment(object: &Object) -> bool {
    let needs_selector = object.gvk.group == "apps" && object.gvk.built_in_route().is_some();
    needs_selector && object.value()["spec"].get("selector").is_none()
        || containers::of(object).any(|(_, it)| it["image"].as_str().is_none_or(str::is_empty))
}

/// Gives a fragment compliant values for what it leaves unset, since the whole may set that. It is
/// false for a custom kind, which the API server takes without an image, and the policy judges as it is.
pub(crate) fn complete(object: &mut Object) -> bool {
    let Some(spec) = object.gvk.clone().pod_spec(object.value_mut()) else { return false };
    let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    fill(spec, &json!({"securityContext": context}));
    let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    containers::in_spec(spec).for_each(|(_, it)| fill(it, &json!({"securityContext": context})));
    true
}
