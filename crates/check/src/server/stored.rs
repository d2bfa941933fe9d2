//! An object with everything that the API server adds to it, as match conditions see it.
//!
//! The modules read few of these fields, so only conditions pay for them.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use picket::pod_security::ImageReference;
use picket_deploy::kinds::is_built_in_group;
use serde_json::{Map, Value, json};

use super::{Object, containers};

static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    picket_yaml::single(include_str!("stored.yaml")).expect("the table is valid YAML").value
});

/// The fields whose values depend on the cluster, or on rules that the table cannot state. Each
/// entry has a kind, where `*` is any, and some paths.
const UNPREDICTABLE: [(&str, &[&str]); 8] = [
    ("*", &["metadata.managedFields", "status"]),
    ("DaemonSet", &["spec.updateStrategy.rollingUpdate"]),
    ("Deployment", &["spec.strategy.rollingUpdate"]),
    ("Job", &["metadata.labels", "spec.selector", "spec.template.metadata.labels"]),
    ("Job", &["spec.completions", "spec.podReplacementPolicy"]),
    ("Pod", &["spec.imagePullSecrets", "spec.overhead", "spec.priority"]),
    ("ReplicationController", &["metadata.labels", "spec.selector"]),
    ("StatefulSet", &["spec.updateStrategy.rollingUpdate", "spec.volumeClaimTemplates"]),
];

/// The keys of maps from strings to strings, whose entries the server keeps as they are.
const STRING_MAPS: &[&str] =
    &["annotations", "binaryData", "data", "labels", "matchLabels", "nodeSelector", "stringData"];
/// The fields for which the server cannot tell false or 0 from absent.
const NEVER_ZERO: &str = "hostIPC hostNetwork hostPID hostPort initialDelaySeconds minReadySeconds \
    paused readOnly stdin stdinOnce tty";
const TOKEN_VOLUME: &str = "kube-api-access-xxxxx";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// How far a request has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    /// The mutating webhooks are asked about a new object.
    Mutating,
    /// The validating webhooks are asked about a new object.
    Validating,
    /// The object exists.
    Stored,
}

fn defaults_of(object: &Object) -> Option<&'static Value> {
    DEFAULTS.get(&object.gvk.kind).filter(|_| is_built_in_group(&object.gvk.group))
}

/// The object at `phase`. A value that no manifest can know, such as the UID, is a stand-in.
pub(crate) fn complete(object: &Object, phase: Phase) -> Value {
    let mut value = object.value().clone();
    if let Some(defaults) = defaults_of(object) {
        drop_empty_fields(&mut value);
        fill(&mut value, defaults);
        derive(object, &mut value);
    }
    let has_generation = value.get("spec").is_some() || !is_built_in_group(&object.gvk.group);
    let mut metadata = json!({"managedFields": [{"operation": "Update"}]});
    if phase >= Phase::Validating {
        metadata["uid"] = "00000000-0000-4000-8000-000000000000".into();
        metadata["creationTimestamp"] = "2000-01-01T00:00:00Z".into();
        if has_generation && !["Namespace", "Service"].contains(&&*object.gvk.kind) {
            metadata["generation"] = 1.into();
        }
    }
    if phase == Phase::Stored {
        metadata["resourceVersion"] = "1".into();
    }
    fill(&mut value["metadata"], &metadata);
    value
}

/// Whether the API server may have something else at `keys` than [`complete`] gave in `value`.
pub(crate) fn is_uncertain(object: &Object, value: &Value, keys: &[String]) -> bool {
    let of_kind = UNPREDICTABLE.iter().filter(|(kind, _)| ["*", &object.gvk.kind].contains(kind));
    let leads_there = |path: &&str| path.split('.').eq(keys.iter().take(path.split('.').count()));
    let has_all_defaults = defaults_of(object).is_some() && object.gvk.kind != "Service";
    let is_body = keys.first().is_some_and(|key| key != "metadata");
    // The items of a list may get defaults too.
    let may_get_default = || {
        let field = keys.iter().try_fold(value, |value, key| value.get(key));
        field.is_none_or(|field| field.get(0).is_some_and(Value::is_object))
    };
    of_kind.flat_map(|(_, paths)| *paths).any(leads_there)
        || !has_all_defaults && is_body && may_get_default()
}

/// The server reads a built-in kind into structs, and leaves their empty fields out.
fn drop_empty_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fields),
        Value::Object(map) => map.retain(|key, field| {
            if STRING_MAPS.contains(&&**key) {
                return field.as_object().is_none_or(|entries| !entries.is_empty());
            }
            drop_empty_fields(field);
            let is_zero =
                (*field == false || *field == 0) && NEVER_ZERO.split(' ').any(|it| it == key);
            !(is_zero || *field == "" || field.as_array().is_some_and(Vec::is_empty))
        }),
        _ => {}
    }
}

/// Gives `value` the fields of `defaults` that it lacks. The table says what a `?` after a key means.
pub(super) fn fill(value: &mut Value, defaults: &Value) {
    let Value::Object(defaults_by_key) = defaults else { return };
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, defaults)),
        Value::Object(map) => {
            for (key, default) in defaults_by_key {
                let field = match key.strip_suffix('?') {
                    Some(key) => map.get_mut(key),
                    None if default.is_object() => Some(map.entry(key).or_insert(json!({}))),
                    None => Some(map.entry(key).or_insert_with(|| default.clone())),
                };
                field.into_iter().for_each(|field| fill(field, default));
            }
        }
        _ => {}
    }
}

/// The defaults that depend on other fields.
fn derive(object: &Object, value: &mut Value) {
    if let Some(Value::Object(texts)) = value.as_object_mut().and_then(|it| it.remove("stringData"))
    {
        let encode = |text: &Value| BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
        let mut data = Value::from_iter(texts.iter().map(|(key, text)| (key, encode(text))));
        fill(&mut data, &value["data"]);
        value["data"] = data;
    }
    let is_pod = object.gvk.is("", "Pod");
    let Some(spec) = object.gvk.pod_spec(value).filter(|spec| spec.is_object()) else { return };
    // `serviceAccount` is the older name of the same field.
    let account = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned();
    if let Some(account) = account.or(is_pod.then(|| "default".into())) {
        (spec["serviceAccount"], spec["serviceAccountName"]) = (account.clone(), account);
    }
    let mounts_token = is_pod && spec.get("automountServiceAccountToken") != Some(&json!(false));
    if mounts_token {
        add_once(spec, "volumes", "name", json!({"name": TOKEN_VOLUME, "projected": {}}));
    }
    for taint in ["not-ready", "unreachable"].into_iter().filter(|_| is_pod) {
        let toleration = json!({
            "key": format!("node.kubernetes.io/{taint}"), "operator": "Exists",
            "effect": "NoExecute", "tolerationSeconds": 300,
        });
        add_once(spec, "tolerations", "key", toleration);
    }
    for (_, container) in containers::in_spec(spec) {
        derive_for_container(container, is_pod);
        if mounts_token {
            let mount = json!({"name": TOKEN_VOLUME, "mountPath": TOKEN_PATH, "readOnly": true});
            add_once(container, "volumeMounts", "mountPath", mount);
        }
    }
}

fn derive_for_container(container: &mut Value, is_in_pod: bool) {
    let image = ImageReference::parse(container["image"].as_str().unwrap_or_default());
    let is_latest = image.tag.map_or(image.digest.is_none(), |tag| tag == "latest");
    fill(container, &json!({"imagePullPolicy": if is_latest { "Always" } else { "IfNotPresent" }}));
    let Some(resources @ Value::Object(_)) = container.get_mut("resources") else { return };
    let lists = resources.as_object_mut().into_iter().flat_map(Map::values_mut);
    let amounts = lists.filter_map(Value::as_object_mut).flat_map(Map::values_mut);
    amounts.filter(|it| it.is_number()).for_each(|amount| *amount = amount.to_string().into());
    if let Some(limits) = resources.get("limits").filter(|_| is_in_pod) {
        fill(resources, &json!({"requests": limits}));
    }
}

/// Appends `item` to a list of `map`, unless another item has the same value at `key`.
fn add_once(map: &mut Value, list: &str, key: &str, item: Value) {
    fill(map, &json!({list: []}));
    if let Value::Array(items) = &mut map[list]
        && items.iter().all(|other| other[key] != item[key])
    {
        items.push(item);
    }
}
