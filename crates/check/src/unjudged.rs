//! Finds containers that no policy has looked at, by their shape, and says why none has.

use picket::pod_security::WORKLOAD_KINDS;
use picket::{FieldPath, Step};
use serde_json::{Map, Value};

use crate::server::kind::GroupVersionKind;
use crate::server::object::Object;

/// Beside an image, any of these shows that a map describes something to run.
const CONTAINER_KEYS: [&str; 4] = ["args", "command", "script", "securityContext"];
/// How SOPS starts a value that it has encrypted.
const CIPHERTEXT: &str = "ENC[";

/// Whether SOPS has encrypted the object's kind, or anything in the spec of a workload.
pub(crate) fn is_encrypted(object: &Value) -> bool {
    fn has_ciphertext(value: &Value) -> bool {
        match value {
            Value::String(text) => text.starts_with(CIPHERTEXT),
            Value::Array(items) => items.iter().any(has_ciphertext),
            // No control reads the environment.
            Value::Object(map) => map.iter().any(|(key, it)| key != "env" && has_ciphertext(it)),
            _ => false,
        }
    }
    let is_workload = || GroupVersionKind::of(object).built_in_route().is_some();
    has_ciphertext(&object["kind"])
        || object.get("sops").is_some() && is_workload() && has_ciphertext(&object["spec"])
}

pub(crate) const ENCRYPTED: &str =
    "objects that SOPS has encrypted; decrypt them, and pipe the result into picket check";

/// What to say of an object that has a controller fetch and deploy manifests which are not in the input.
pub(crate) fn unrendered(object: &Object) -> Option<&'static str> {
    Some(match (&*object.gvk.group, &*object.gvk.kind) {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => {
            "Flux HelmReleases, whose charts are not rendered"
        }
        ("argoproj.io", "Application" | "ApplicationSet") => {
            "Argo CD Applications, whose sources are not rendered"
        }
        ("helm.cattle.io", "HelmChart") => {
            "HelmCharts of K3s or RKE2, whose charts are not rendered"
        }
        _ => return None,
    })
}

pub(crate) const FLUX_OVERLAY: &str = "the patches, components, images, variables and target namespaces of Flux Kustomizations, which are not applied";

/// Whether the object is a Flux Kustomization that changes the manifests at its path.
pub(crate) fn is_flux_overlay(object: &Object) -> bool {
    let keys = ["components", "images", "patches", "postBuild", "targetNamespace"];
    object.gvk.is("kustomize.toolkit.fluxcd.io", "Kustomization")
        && keys.iter().any(|key| object.value()["spec"].get(key).is_some())
}

pub(crate) const INJECTED: &str =
    "containers that a webhook adds later, such as a mesh's sidecars, are not in the manifests";

/// Whether a Pod or a Namespace has a label or an annotation of the sort that turns on a sidecar.
pub(crate) fn asks_for_injection(object: &Object) -> bool {
    let metadata = &object.value()["metadata"];
    let mut entries =
        ["labels", "annotations"].into_iter().filter_map(|it| metadata[it].as_object()).flatten();
    (object.gvk.is("", "Pod") || object.is_namespace())
        && entries.any(|(key, value)| {
            let is_switch =
                key.contains("inject") || ["dapr.io/enabled", "istio.io/rev"].contains(&&**key);
            is_switch && !matches!(value.as_str(), Some("false" | "disabled"))
        })
}

/// Why the containers of an object were not judged, if it has any
/// outside the pod templates at `judged`.
pub(crate) fn reason(object: &Object, judged: &[&FieldPath]) -> Option<String> {
    let mut path = Vec::new();
    let is_new = |path: &[Step<&str>]| {
        let path = FieldPath(path.iter().cloned().map(Step::from).collect());
        !judged.iter().any(|template| path.starts_with(template))
    };
    if !find_container(object.value(), &mut path, &is_new) {
        return None;
    }
    let GroupVersionKind { group, kind, .. } = &object.gvk;
    let subject = format!("{kind} in group \"{group}\"");
    // A custom group always has a dot, so any other can only be one of Kubernetes' own.
    let built_in = WORKLOAD_KINDS.iter().find(|it| it.kind == kind && !group.contains('.'));
    Some(if let Some(template) = object.gvk.built_in_route() {
        format!(
            "the containers of a {kind} at {}; the API server wants them in {template}.spec",
            route(&path)
        )
    } else if let Some(built_in) = built_in {
        let version = [built_in.group, "v1"].join("/");
        format!(
            "{subject}, which no current API server serves; change its apiVersion to {}",
            version.trim_start_matches('/'),
        )
    } else if let Some(inner) = embedded_object(object.value(), &path) {
        format!(
            "the objects that {subject} holds at {}; check them as they would be created",
            route(inner),
        )
    } else if let [template @ .., Step::Key("spec"), Step::Key(_), Step::Index(_)] = &path[..]
        && !template.is_empty()
        && is_pod_list(&path[path.len() - 2])
    {
        format!(
            "the Pods of {subject}; name it in the workloads setting, with the template {}",
            route(template),
        )
    } else {
        format!(
            "the containers of {subject} at {}, which are in no pod template; the cluster judges \
             the Pods that its controller builds from them",
            route(&path),
        )
    })
}

/// Leaves the way to the first container that `is_wanted` in `path`.
fn find_container<'v>(
    value: &'v Value,
    path: &mut Vec<Step<&'v str>>,
    is_wanted: &impl Fn(&[Step<&str>]) -> bool,
) -> bool {
    if value.as_object().is_some_and(|map| is_container(map, path)) {
        return is_wanted(path);
    }
    let items = value.as_array().into_iter().flatten().enumerate();
    let entries = value.as_object().into_iter().flatten();
    let entries = entries.filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
    let items = items.map(|(index, item)| (Step::Index(index), item));
    items.chain(entries.map(|(key, child)| (Step::Key(&**key), child))).any(|(step, child)| {
        path.push(step);
        find_container(child, path, is_wanted) || {
            path.pop();
            false
        }
    })
}

fn is_container(map: &Map<String, Value>, path: &[Step<&str>]) -> bool {
    let has_text = |key: &str| map.get(key).is_some_and(Value::is_string);
    match path {
        [.., list, Step::Index(_)] if is_pod_list(list) => has_text("name") || has_text("image"),
        [.., Step::Key("container" | "script")] => has_text("image"),
        [.., Step::Index(_)] if has_text("name") => has_text("image"),
        _ => has_text("image") && CONTAINER_KEYS.iter().any(|key| map.contains_key(*key)),
    }
}

fn is_pod_list(step: &Step<&str>) -> bool {
    matches!(step, Step::Key("containers" | "initContainers"))
}

/// The start of `path` that leads to a whole object inside this one, if it passes one.
fn embedded_object<'p>(object: &Value, path: &'p [Step<&'p str>]) -> Option<&'p [Step<&'p str>]> {
    let mut values = path.iter().scan(object, |value, step| {
        *value = match step {
            Step::Key(key) => &value[*key],
            Step::Index(index) => &value[*index],
        };
        Some(*value)
    });
    let depth = values.position(|it| it["apiVersion"].is_string() && it["kind"].is_string())?;
    Some(&path[..=depth])
}

/// A path as the `workloads` setting writes it.
fn route(path: &[Step<&str>]) -> String {
    let keys = path.iter().map(|step| if let Step::Key(key) = step { key } else { "*" });
    keys.collect::<Vec<_>>().join(".")
}
