//! Says which containers no policy has looked at, and why none has.

use itertools::Itertools;
use picket::pod_security::CONTAINER_LISTS;
use picket::{FieldPath, Step, path};
use picket_deploy::kinds::is_built_in_group;
use serde_json::Value;

use crate::gitops::{CIPHERTEXT, Deployer};
use crate::server::{GroupVersionKind, Object, containers};
use crate::{ANYWHERE, Gap, GapKind, Judgement, Policies};

const ENCRYPTED: &str =
    "objects that SOPS has encrypted; decrypt them, and pipe the result into picket check";
const INJECTED: &str =
    "containers that a webhook adds later, such as a mesh's sidecars, are not in the manifests";
const RESERVED: &str = "whether the user may create a namespace whose name the policies reserve";

/// The gap, if SOPS has encrypted the object's kind or anything in the spec of a workload.
pub(crate) fn encrypted(object: &Value) -> Option<Gap> {
    let is_workload = || GroupVersionKind::of(object).built_in_route().is_some();
    let is_encrypted = has_ciphertext(&object["kind"])
        || object.get("sops").is_some() && is_workload() && has_ciphertext(&object["spec"]);
    is_encrypted.then(|| Gap::new(GapKind::Encrypted, ENCRYPTED).hiding(ANYWHERE))
}

fn has_ciphertext(value: &Value) -> bool {
    match value {
        Value::String(text) => text.starts_with(CIPHERTEXT),
        Value::Array(items) => items.iter().any(has_ciphertext),
        // No control reads the environment.
        Value::Object(map) => map.iter().any(|(key, it)| key != "env" && has_ciphertext(it)),
        _ => false,
    }
}

/// Tells `judgement` what no policy has judged of `object`, whose `pods` would be in `namespace`.
pub(crate) fn add_gaps(
    policies: &Policies,
    object: &Object,
    pods: &[Object],
    namespace: &str,
    judgement: &mut Judgement,
) {
    let Judgement { answers, unasked, gaps, is_partial, unseen_pods, .. } = judgement;
    if object.is_namespace() && policies.reserved.iter().any(|it| it.matches(object.name())) {
        gaps.push(Gap::new(GapKind::NotJudged, RESERVED));
    }
    let names = policies.pod_security().map(|(name, _)| name).collect_vec();
    let Some(&first) = names.first() else { return };
    let is_workload = object.gvk.built_in_route().is_some();
    let has_reason = gaps.iter().any(|gap| gap.kind == GapKind::NotJudged);
    let is_judged = answers.iter().any(|it| names.contains(&&*it.policy));
    if (is_workload || !pods.is_empty()) && !is_judged && !has_reason {
        let unasked = unasked.iter().find(|it| names.contains(&&*it.policy));
        let (policy, reason) =
            unasked.map_or((first, "its rules do not cover them"), |it| (&it.policy, &it.reason));
        let message = format!("workloads that {policy} is not asked about, since {reason}");
        gaps.push(Gap::new(GapKind::NotJudged, message));
    }
    // A stored object is from a cluster, which has the injected Pods too.
    let is_stored = object.value()["metadata"].get("uid").is_some();
    if !is_stored && pods.iter().chain([object]).any(asks_for_injection) {
        gaps.push(Gap::new(GapKind::NotJudged, INJECTED).hiding(namespace));
    }
    if !is_workload && Deployer::of(object.value()).is_none() {
        if pods.is_empty() && !is_built_in_group(&object.gvk.group) {
            let namespace = if object.is_namespaced { namespace } else { ANYWHERE };
            let images = images(&object.value()["spec"], false).into_iter();
            unseen_pods.extend(images.map(|image| (namespace.to_owned(), image.to_owned())));
        }
        let mut known = pods.iter().map(|pod| pod.template.clone()).collect_vec();
        // Kyverno's patterns look like pods, and make none.
        let rules = object.value()["spec"]["rules"].as_array();
        let rules = rules.filter(|_| object.gvk.group == "kyverno.io").map_or(0, Vec::len);
        known.extend((0..rules).map(|index| path!["spec", "rules", index, "validate"]));
        if let Some(container) = containers::first_outside(object, &known) {
            gaps.push(Gap::new(GapKind::NotJudged, reason(object, &container)).hiding(namespace));
            *is_partial |= is_judged;
        }
    }
    if answers.iter().any(|it| it.is_unreadable) {
        unseen_pods.push((namespace.to_owned(), String::new()));
    }
}

/// The texts at or below the keys that are named like `image`, from which an operator may make pods.
fn images(value: &Value, is_below_key: bool) -> Vec<&str> {
    let is_key = |key: &str| is_below_key || key.contains("image") || key.contains("Image");
    match value {
        Value::String(text) if is_below_key && !text.is_empty() => vec![text],
        Value::Array(items) => items.iter().flat_map(|it| images(it, is_below_key)).collect(),
        Value::Object(map) => map.iter().flat_map(|(key, it)| images(it, is_key(key))).collect(),
        _ => Vec::new(),
    }
}

/// Whether a Pod or a Namespace has a label or an annotation of the sort that turns on a sidecar.
fn asks_for_injection(object: &Object) -> bool {
    let maps = ["labels", "annotations"].map(|key| object.value()["metadata"][key].as_object());
    let is_switched_on = |(key, value): (&String, &Value)| {
        (key.contains("inject") || key == "dapr.io/enabled" || key == "istio.io/rev")
            && !matches!(value.as_str(), Some("false" | "disabled"))
    };
    (object.gvk.is("", "Pod") || object.is_namespace())
        && maps.into_iter().flatten().flatten().any(is_switched_on)
}

/// Why the container that a custom kind has at `path` was not judged.
fn reason(object: &Object, path: &[Step]) -> String {
    let subject = format!("{} in group \"{}\"", object.gvk.kind, object.gvk.group);
    let is_object = |start: &&[Step]| {
        let inner = FieldPath(start.to_vec()).get_in(object.value());
        inner.is_some_and(|it| it["apiVersion"].is_string() && it["kind"].is_string())
    };
    if let Some(inner) = (1..=path.len()).map(|depth| &path[..depth]).find(is_object).map(route) {
        format!("the objects that {subject} holds at {inner}; check them as they would be created")
    } else if let [template @ .., Step::Key(spec), Step::Key(list), Step::Index(_)] = path
        && !template.is_empty()
        && spec == "spec"
        && CONTAINER_LISTS.contains(&&**list)
    {
        let route = route(template);
        format!(
            "the Pods of {subject}; name it in the workloads setting, with the template {route}"
        )
    } else {
        format!(
            "the containers of {subject} at {}, which are in no pod template; the cluster judges \
             the Pods that its controller builds from them",
            route(path),
        )
    }
}

/// A path as the `workloads` setting writes it.
fn route(path: &[Step]) -> String {
    path.iter().map(|step| if let Step::Key(key) = step { key } else { "*" }).join(".")
}
