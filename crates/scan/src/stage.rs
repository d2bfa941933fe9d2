//! Tells what is in use from what has finished or is being replaced.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash};

use picket::pod_security::DEFAULTED_ANNOTATION;
use serde_json::Value;

use crate::object::{self, Reference, items, text};

/// Why a container waits, if it has crashed or could not start.
const FAILURES: [&str; 4] =
    ["CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

/// Where an object is in its life. Only one that is `InUse` counts as denied.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    InUse,
    /// A kubelet runs it from a file, whatever admission says.
    Static,
    /// A rollout is replacing it.
    Outgoing,
    /// A ReplicaSet that only a rollback would use again.
    ScaledToZero,
    /// A template that a DaemonSet or a StatefulSet keeps for a rollback.
    Revision,
    Finished,
}

/// Follows the rollouts of one cluster. It must see an owner before what that owns.
#[derive(Default)]
pub struct Rollouts {
    /// By UID, the revision that each controller is moving to.
    targets: HashMap<String, u64>,
    /// The UIDs of ReplicaSets whose Pods are on their way out.
    old_sets: HashSet<String>,
}

impl Rollouts {
    pub fn stage(&self, object: &Value, status: &Value, owner: Option<&Reference>) -> Stage {
        let target = owner.and_then(|owner| self.targets.get(&owner.uid)).copied();
        let has_ended = |condition: &Value| {
            condition["status"] == "True"
                && matches!(text(&condition["type"]), "Complete" | "Failed")
        };
        match type_of(object) {
            ("v1", "Pod") => {
                let label = object["metadata"]["labels"].get(match owner {
                    Some(owner) if owner.kind == "DaemonSet" => "pod-template-generation",
                    _ => "controller-revision-hash",
                });
                let is_old = label.zip(target).is_some_and(|(it, to)| self.revision(it) != to)
                    || owner.is_some_and(|owner| self.old_sets.contains(&owner.uid));
                match text(&status["phase"]) {
                    _ if object::is_static_pod(object) => Stage::Static,
                    "Succeeded" | "Failed" => Stage::Finished,
                    _ if is_old => Stage::Outgoing,
                    _ => Stage::InUse,
                }
            }
            ("apps/v1", "ReplicaSet") if object["spec"]["replicas"] == 0 => Stage::ScaledToZero,
            ("apps/v1", "ReplicaSet")
                if target.is_some_and(|it| it != self.of_template(object)) =>
            {
                Stage::Outgoing
            }
            ("apps/v1", "ControllerRevision") => Stage::Revision,
            ("batch/v1", "Job") if items(&status["conditions"]).iter().any(has_ended) => {
                Stage::Finished
            }
            _ => Stage::InUse,
        }
    }

    /// The revision that a controller is moving to. The old pods of a rollout that is paused, stuck
    /// or partitioned are there to stay, so it has none.
    pub fn target(&self, object: &Value, status: &Value) -> Option<u64> {
        let (annotations, spec) = (&object["metadata"]["annotations"], &object["spec"]);
        let number = |value: &Value| value.as_u64().unwrap_or(0);
        let is_stuck = |condition: &Value| condition["reason"] == "ProgressDeadlineExceeded";
        let name = match type_of(object) {
            ("apps/v1", "Deployment") if spec["paused"] != true => {
                let is_moving = !items(&status["conditions"]).iter().any(is_stuck);
                return is_moving.then(|| self.of_template(object));
            }
            ("apps/v1", "StatefulSet") => {
                let partition = number(&spec["updateStrategy"]["rollingUpdate"]["partition"]);
                status.get("updateRevision").filter(|_| partition == 0)
            }
            // A rollback raises the generation and keeps the pods, so the counts must agree.
            ("apps/v1", "DaemonSet") => {
                let updated = number(&status["updatedNumberScheduled"]);
                let is_rolling = updated < number(&status["desiredNumberScheduled"]);
                annotations.get("deprecated.daemonset.template.generation").filter(|_| is_rolling)
            }
            _ => None,
        };
        name.map(|name| self.revision(name))
    }

    /// Takes note of an object that may own others.
    pub fn add(&mut self, uid: &str, stage: Stage, target: Option<u64>) {
        self.targets.extend(target.map(|target| (uid.to_owned(), target)));
        if matches!(stage, Stage::Outgoing | Stage::ScaledToZero) {
            self.old_sets.insert(uid.to_owned());
        }
    }

    /// As the Deployment controller does, this compares templates without the label that it adds.
    fn of_template(&self, object: &Value) -> u64 {
        let template = &object["spec"]["template"];
        let labels = template["metadata"]["labels"].as_object().into_iter().flatten();
        let labels = Vec::from_iter(labels.filter(|(key, _)| *key != "pod-template-hash"));
        self.revision((labels, &template["metadata"]["annotations"], &template["spec"]))
    }

    fn revision(&self, name_or_template: impl Hash) -> u64 {
        self.targets.hasher().hash_one(name_or_template)
    }
}

fn type_of(object: &Value) -> (&str, &str) {
    (text(&object["apiVersion"]), text(&object["kind"]))
}

/// Whether it is a Pod that pod-defaults has changed, and one of whose containers does not stay up.
pub fn crashes_with_defaults(object: &Value, status: &Value) -> bool {
    let is_defaulted = object["metadata"]["annotations"].get(DEFAULTED_ANNOTATION).is_some();
    let has_failed =
        |state: &Value| state["terminated"]["exitCode"].as_i64().is_some_and(|it| it != 0);
    let crashes = |it: &Value| {
        FAILURES.contains(&text(&it["state"]["waiting"]["reason"]))
            || has_failed(&it["state"])
            || it["ready"] != true
                && it["restartCount"].as_u64() > Some(1)
                && has_failed(&it["lastState"])
    };
    // The containers of a Pod that is evicted or deleted are killed from outside.
    let is_stopped = status.get("reason").or(object["metadata"].get("deletionTimestamp")).is_some();
    let mut containers =
        ["initContainerStatuses", "containerStatuses"].iter().flat_map(|key| items(&status[key]));
    object["kind"] == "Pod" && is_defaulted && !is_stopped && containers.any(crashes)
}
