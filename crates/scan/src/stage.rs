//! Tells what is in use from what has finished or is being replaced.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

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
    pub fn stage(&mut self, object: &Value, status: &Value, owner: Option<&Reference>) -> Stage {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let (uid, labels) = (text(&metadata["uid"]), &metadata["labels"]);
        let hasher = self.targets.hasher().clone();
        let target = owner.and_then(|owner| self.targets.get(&owner.uid)).copied();
        // As the Deployment controller does, this compares templates without the label that it adds.
        let of_template = || {
            let (metadata, spec) = (&spec["template"]["metadata"], &spec["template"]["spec"]);
            let labels = metadata["labels"].as_object().into_iter().flatten();
            let labels = Vec::from_iter(labels.filter(|(key, _)| *key != "pod-template-hash"));
            hasher.hash_one((labels, &metadata["annotations"], spec))
        };
        let revision = match (text(&object["apiVersion"]), text(&object["kind"])) {
            ("v1", "Pod") => {
                let label = match owner.map(|owner| owner.kind.as_str()) {
                    Some("DaemonSet") => labels.get("pod-template-generation"),
                    _ => labels.get("controller-revision-hash"),
                };
                let is_old = label.zip(target).is_some_and(|(it, to)| hasher.hash_one(it) != to)
                    || owner.is_some_and(|owner| self.old_sets.contains(&owner.uid));
                return match text(&status["phase"]) {
                    _ if object::is_static_pod(object) => Stage::Static,
                    "Succeeded" | "Failed" => Stage::Finished,
                    _ if is_old => Stage::Outgoing,
                    _ => Stage::InUse,
                };
            }
            ("apps/v1", "ReplicaSet")
                if spec["replicas"] == 0 || target.is_some_and(|it| it != of_template()) =>
            {
                self.old_sets.insert(uid.to_owned());
                return if spec["replicas"] == 0 { Stage::ScaledToZero } else { Stage::Outgoing };
            }
            ("apps/v1", "ControllerRevision") => return Stage::Revision,
            ("batch/v1", "Job") => {
                let met = items(&status["conditions"]).iter().filter(|it| it["status"] == "True");
                let has_ended =
                    met.map(|it| &it["type"]).any(|it| it == "Complete" || it == "Failed");
                return if has_ended { Stage::Finished } else { Stage::InUse };
            }
            // The old pods of a rollout that is paused or stuck are there to stay.
            ("apps/v1", "Deployment") if spec["paused"] != true => {
                let is_stuck = |it: &Value| it["reason"] == "ProgressDeadlineExceeded";
                (!items(&status["conditions"]).iter().any(is_stuck)).then(of_template)
            }
            ("apps/v1", "StatefulSet") => {
                let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64();
                let revision = status.get("updateRevision").map(|it| hasher.hash_one(it));
                revision.filter(|_| partition.unwrap_or(0) == 0)
            }
            // A rollback raises the generation and keeps the pods, so the counts must agree.
            ("apps/v1", "DaemonSet") => {
                let count = |key: &str| status[key].as_u64().unwrap_or(0);
                let is_rolling = count("updatedNumberScheduled") < count("desiredNumberScheduled");
                let generation =
                    metadata["annotations"].get("deprecated.daemonset.template.generation");
                generation.filter(|_| is_rolling).map(|it| hasher.hash_one(it))
            }
            _ => None,
        };
        self.targets.extend(revision.map(|revision| (uid.to_owned(), revision)));
        Stage::InUse
    }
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
    is_defaulted && !is_stopped && containers.any(crashes)
}
