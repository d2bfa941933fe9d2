//! The Pods that a controller's templates would produce.

use picket::pod_security::built_in_route;
use picket::{FieldPath, GroupKind, Step};
use serde_json::{Value, json};

use super::object::RANDOM_SUFFIX;
use super::{Catalog, Object, Type};
use crate::Requester;

/// What creates the Pods of a built-in kind.
struct Controller {
    kinds: &'static [&'static str],
    service_account: &'static str,
    /// The kind that owns the Pods, if it is one in between.
    owner: Option<&'static str>,
    /// Labels that it adds, with values that no manifest can know.
    labels: &'static [&'static str],
}

const JOB_LABELS: &[&str] = &[
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
];

const CONTROLLERS: &[Controller] = &[
    Controller {
        kinds: &["Deployment"],
        service_account: "replicaset-controller",
        owner: Some("ReplicaSet"),
        labels: &["pod-template-hash"],
    },
    Controller {
        kinds: &["ReplicaSet"],
        service_account: "replicaset-controller",
        owner: None,
        labels: &[],
    },
    Controller {
        kinds: &["ReplicationController"],
        service_account: "replication-controller",
        owner: None,
        labels: &[],
    },
    Controller {
        kinds: &["DaemonSet"],
        service_account: "daemon-set-controller",
        owner: None,
        labels: &["controller-revision-hash", "pod-template-generation"],
    },
    Controller {
        kinds: &["StatefulSet"],
        service_account: "statefulset-controller",
        owner: None,
        labels: &[
            "apps.kubernetes.io/pod-index",
            "controller-revision-hash",
            "statefulset.kubernetes.io/pod-name",
        ],
    },
    Controller {
        kinds: &["Job", "CronJob"],
        service_account: "job-controller",
        owner: Some("Job"),
        labels: JOB_LABELS,
    },
];

/// A Pod that is not in the input, but would follow from it.
pub(crate) struct Offspring {
    pub pod: Object,
    /// The way to its template.
    pub template: FieldPath,
    pub creator: Requester,
}

impl Type {
    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind { group: self.group.as_str().into(), kind: self.kind.as_str().into() }
    }

    /// Where a built-in kind has its pod: empty for a Pod.
    pub fn built_in_route(&self) -> Option<&'static str> {
        built_in_route(&self.group_kind())
    }
}

/// One Pod for each template at the end of a route.
pub(crate) fn offspring(parent: &Object, routes: &[&str], catalog: &Catalog) -> Vec<Offspring> {
    let is_built_in = parent.of.built_in_route().is_some();
    let controller =
        CONTROLLERS.iter().find(|it| is_built_in && it.kinds.contains(&&*parent.of.kind));
    if is_built_in && controller.is_none() {
        return Vec::new();
    }
    let templates = routes.iter().flat_map(|route| follow(parent.value(), route));
    let templates = templates.filter(|(_, template)| template["spec"].is_object());
    let make = |(template, value): (Vec<Step>, &Value)| {
        let pod = manifest(parent, value, controller);
        Offspring {
            pod: Object::new(pod, Type::new("v1", "Pod"), catalog, parent.namespace()),
            template: FieldPath(template),
            creator: controller.map_or_else(Requester::default, Controller::requester),
        }
    };
    templates.map(make).collect()
}

fn follow<'v>(object: &'v Value, route: &str) -> Vec<(Vec<Step>, &'v Value)> {
    route.split('.').fold(vec![(Vec::new(), object)], |found, key| {
        let next = found.into_iter().flat_map(|(path, value)| {
            let children: Vec<(Step, &Value)> = match value {
                Value::Array(items) if key == "*" => (0..).map(Step::Index).zip(items).collect(),
                Value::Object(map) => {
                    let entries = map.iter().filter(|(name, _)| key == "*" || key == *name);
                    entries.map(|(name, child)| (Step::Key(name.clone()), child)).collect()
                }
                _ => Vec::new(),
            };
            children.into_iter().map(move |(step, child)| ([&path[..], &[step]].concat(), child))
        });
        next.collect()
    })
}

fn manifest(parent: &Object, template: &Value, controller: Option<&Controller>) -> Value {
    let name = parent.name();
    let owner = controller.and_then(|it| it.owner).unwrap_or(&parent.of.kind);
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {
        "generateName": format!("{name}-"),
        "ownerReferences": [
            {"apiVersion": parent.value()["apiVersion"], "kind": owner, "name": name, "controller": true},
        ],
    }});
    pod["spec"] = template["spec"].clone();
    for key in ["labels", "annotations"] {
        if let map @ Value::Object(_) = &template["metadata"][key] {
            pod["metadata"][key] = map.clone();
        }
    }
    for label in controller.map_or(&[][..], |it| it.labels) {
        pod["metadata"]["labels"][label] = RANDOM_SUFFIX.into();
    }
    pod
}

impl Controller {
    fn requester(&self) -> Requester {
        Requester::new(&format!("system:serviceaccount:kube-system:{}", self.service_account), &[])
    }
}
