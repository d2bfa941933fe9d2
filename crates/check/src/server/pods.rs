//! The Pods that a controller's templates would produce.

use picket::FieldPath;
use picket_deploy::kinds::Catalog;
use serde_json::{Value, json};

use super::object::RANDOM_SUFFIX;
use super::{GroupVersionKind, Object};
use crate::Requester;

const JOB_LABELS: &str =
    "batch.kubernetes.io/controller-uid batch.kubernetes.io/job-name controller-uid job-name";
const STATEFUL_SET_LABELS: &str =
    "apps.kubernetes.io/pod-index controller-revision-hash statefulset.kubernetes.io/pod-name";

/// Each built-in kind that has Pods made: the kind that owns them, the controller that creates them,
/// and the labels which that adds, with values that no manifest can know.
const CONTROLLERS: [[&str; 4]; 7] = [
    ["CronJob", "Job", "job", JOB_LABELS],
    ["DaemonSet", "DaemonSet", "daemon-set", "controller-revision-hash pod-template-generation"],
    ["Deployment", "ReplicaSet", "replicaset", "pod-template-hash"],
    ["Job", "Job", "job", JOB_LABELS],
    ["ReplicaSet", "ReplicaSet", "replicaset", ""],
    ["ReplicationController", "ReplicationController", "replication", ""],
    ["StatefulSet", "StatefulSet", "statefulset", STATEFUL_SET_LABELS],
];

/// Who creates the Pods of a built-in kind, such as `ReplicaSet`. For any other it is unknown.
pub fn pod_creator(kind: &str) -> Option<Requester> {
    let [_, _, controller, _] = CONTROLLERS.iter().find(|row| row[0] == kind)?;
    Some(Requester::new(&format!("system:serviceaccount:kube-system:{controller}-controller"), &[]))
}

/// Whether the object or its owner is of a kind that is not one of Kubernetes' own workloads.
pub(crate) fn is_by_operator(object: &Object) -> bool {
    let owners = object.value()["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    owners.chain([object.value()]).any(|it| GroupVersionKind::of(it).built_in_route().is_none())
}

/// One Pod for each of the templates of `parent`, and who would create them.
pub(crate) fn of_templates(parent: &Object, catalog: &Catalog) -> (Vec<Object>, Requester) {
    let (kind, name) = (&*parent.gvk.kind, parent.name());
    let (owner, labels, creator) = match CONTROLLERS.iter().find(|row| row[0] == kind) {
        _ if parent.gvk.built_in_route().is_none() => (kind, "", None),
        Some(&[_, owner, _, labels]) => (owner, labels, pod_creator(kind)),
        None => return Default::default(),
    };
    let version = &parent.value()["apiVersion"];
    let make = |path: &FieldPath| {
        let template = path.get_in(parent.value()).filter(|it| it["spec"].is_object())?;
        let owner = json!({"apiVersion": version, "kind": owner, "name": name, "controller": true});
        let mut metadata = json!({"generateName": format!("{name}-"), "ownerReferences": [owner]});
        for key in ["labels", "annotations"] {
            if let map @ Value::Object(_) = &template["metadata"][key] {
                metadata[key] = map.clone();
            }
        }
        labels.split_whitespace().for_each(|key| metadata["labels"][key] = RANDOM_SUFFIX.into());
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod"});
        (pod["metadata"], pod["spec"]) = (metadata, template["spec"].clone());
        let mut pod = Object::new(pod, catalog, parent.namespace());
        pod.template = path.clone();
        Some(pod)
    };
    (parent.templates.iter().filter_map(make).collect(), creator.unwrap_or_default())
}
