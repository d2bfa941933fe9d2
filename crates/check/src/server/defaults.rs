//! The API server's defaults, as far as they change a verdict.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::allowed::APPARMOR_PREFIX;
use picket::{FieldPath, path};
use serde_json::{Value, json};

use super::GroupVersionKind;
use super::containers::{self, maps};

const FROM_HOST_NETWORK: &str = "remove hostNetwork, which makes every container port a host port";
const FROM_ANNOTATION: &str = "remove the annotation, which the API server copies to the container";

/// The fields that the server added, by path.
pub(crate) type DefaultedFields = BTreeMap<FieldPath, Defaulted>;

/// A field of a Pod that the server copied from another.
pub(crate) struct Defaulted {
    /// The field that the manifest has.
    pub origin: FieldPath,
    /// The remedy, since the field itself is not there to be removed.
    pub remedy: &'static str,
}

/// To the server a null is an absent field, or an empty label or annotation.
pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|key, value| match (key.as_str(), value) {
            ("labels" | "annotations", Value::Object(texts)) => {
                texts.values_mut().filter(|text| text.is_null()).for_each(|text| *text = json!(""));
                !texts.is_empty()
            }
            (_, value) => {
                drop_nulls(value);
                !value.is_null()
            }
        }),
        _ => {}
    }
}

pub(super) fn apply(object: &mut Value, gvk: &GroupVersionKind) -> DefaultedFields {
    for (_, volume) in maps(gvk.pod_spec(object).and_then(|spec| spec.get_mut("volumes"))) {
        if volume.as_object().is_some_and(|volume| volume.keys().all(|key| key == "name")) {
            volume["emptyDir"] = json!({});
        }
    }
    let mut defaulted = DefaultedFields::new();
    if gvk.is("", "Pod") {
        open_host_ports(object, &mut defaulted);
        copy_app_armor_annotations(object, &mut defaulted);
    }
    defaulted
}

fn open_host_ports(pod: &mut Value, defaulted: &mut DefaultedFields) {
    if pod["spec"]["hostNetwork"] != true {
        return;
    }
    for (path, container) in containers::in_spec(&mut pod["spec"]) {
        for (index, port) in maps(container.get_mut("ports")) {
            let is_unset = port.get("hostPort").is_none_or(|number| number == 0);
            if let Some(number) = port.get("containerPort").filter(|_| is_unset) {
                port["hostPort"] = number.clone();
                let at = |key: &str| path.join(&path!["ports", index, key]);
                let field = Defaulted { origin: at("containerPort"), remedy: FROM_HOST_NETWORK };
                defaulted.insert(at("hostPort"), field);
            }
        }
    }
}

/// Only `unconfined` is copied here, since the other profiles pass with or without the field.
fn copy_app_armor_annotations(pod: &mut Value, defaulted: &mut DefaultedFields) {
    let annotations = pod["metadata"]["annotations"].as_object().into_iter().flatten();
    let unconfined = annotations.filter(|(_, profile)| *profile == "unconfined");
    let unconfined = BTreeSet::from_iter(unconfined.map(|(key, _)| key.clone()));
    let is_inherited = pod["spec"]["securityContext"]["appArmorProfile"]["type"] == "Unconfined";
    if unconfined.is_empty() || is_inherited || pod["spec"]["os"]["name"] == "windows" {
        return;
    }
    for (path, container) in containers::in_spec(&mut pod["spec"]) {
        let key = container["name"].as_str().map(|name| format!("{APPARMOR_PREFIX}{name}"));
        let Some(key) = key.filter(|key| unconfined.contains(key)) else { continue };
        let context = &mut container["securityContext"];
        if (context.is_object() || context.is_null()) && context.get("appArmorProfile").is_none() {
            context["appArmorProfile"] = json!({"type": "Unconfined"});
            let field = path.join(&path!["securityContext", "appArmorProfile", "type"]);
            let origin = path!["metadata", "annotations", &*key];
            defaulted.insert(field, Defaulted { origin, remedy: FROM_ANNOTATION });
        }
    }
}
