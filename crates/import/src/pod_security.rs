//! Drafts a pod-security policy that is as safe in an outage as the chart's.

use picket::pod_security::{Controllers, Level, Profile};
use picket::{Module, Operation};
use serde_json::{Map, Value, json};

use super::account::{Carried, Changes, Refusal};
use super::condition::{Condition, Field};
use super::output::{Draft, Mode};
use super::patterns::Patterns;
use super::target::{Call, Target};

/// What a cluster and its policy server need in order to start. A test holds it to the chart's.
pub const SYSTEM_NAMESPACES: [&str; 6] = [
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "kube-flannel",
    "calico-system",
    "tigera-operator",
];

/// The group, plural and kind of Pod, then of the built-in kinds that hold a pod template.
pub const WORKLOADS: [(&str, &str, &str); 9] = [
    ("", "pods", "Pod"),
    ("", "podtemplates", "PodTemplate"),
    ("", "replicationcontrollers", "ReplicationController"),
    ("apps", "daemonsets", "DaemonSet"),
    ("apps", "deployments", "Deployment"),
    ("apps", "replicasets", "ReplicaSet"),
    ("apps", "statefulsets", "StatefulSet"),
    ("batch", "cronjobs", "CronJob"),
    ("batch", "jobs", "Job"),
];

/// So that a pod can lose its finalizers, and be deleted, while the server is down.
const NOT_ONLY_POD_METADATA: (&str, &str) = (
    "not-only-pod-metadata",
    r#"!(request.kind.group == "" && request.kind.kind == "Pod" && request.operation == "UPDATE" && object.spec == oldObject.spec)"#,
);
const NEVER: (&str, &str) = ("privileged-allows-everything", "false");

/// The writes of a workload.
pub fn writes((group, resource, kind): (&str, &str, &str)) -> [Call; 2] {
    let target = Target { is_namespaced: Some(true), ..Target::new(group, "v1", resource, kind) };
    [Operation::Create, Operation::Update]
        .map(|operation| Call { target: target.clone(), operation })
}

/// A policy, before the system namespaces are taken out of it.
pub struct PodPolicy {
    pub profile: Profile,
    pub controllers: Controllers,
    pub exceptions: Vec<Value>,
    pub mode: Mode,
    pub calls: Vec<Call>,
    pub condition: Condition,
}

/// The drafts of those `policies` that reach beyond the `system` namespaces.
pub fn drafts(
    policies: Vec<PodPolicy>,
    system: &Patterns,
    changes: &mut Changes,
) -> Carried<Vec<Draft>> {
    let policies: Vec<_> =
        policies.into_iter().filter(|it| it.condition != Condition::FALSE).collect();
    let is_wanted = !policies.is_empty();
    let drafts: Vec<Draft> =
        policies.into_iter().filter_map(|it| it.draft(system, changes)).collect();
    if is_wanted && drafts.is_empty() {
        return Err(Refusal {
            because: "it applies only to system namespaces, where a webhook can keep the cluster \
                      from starting"
                .into(),
            instead: "label those namespaces for Kubernetes' own Pod Security Admission",
        });
    }
    Ok(drafts)
}

impl PodPolicy {
    fn draft(mut self, system: &Patterns, changes: &mut Changes) -> Option<Draft> {
        let inside = |names: Patterns| Condition::matches(Field::Namespace, names);
        let lost = system.keeping(|name| {
            self.condition.clone().and(inside([name].iter().collect())) != Condition::FALSE
        });
        if !lost.is_empty() {
            changes.looser(format!(
                "system namespaces are left out, so that the cluster can start without the policy \
                 server: {}",
                lost.listed()
            ));
        }
        let condition = self.condition.and(!inside(system.clone()));
        if condition == Condition::FALSE {
            return None;
        }
        let is_pod_update =
            |call: &&Call| call.target.kind == "Pod" && call.operation == Operation::Update;
        if let Some(mut debug) = self.calls.iter().find(is_pod_update).cloned() {
            debug.target.resource.push_str("/ephemeralcontainers");
            self.calls.push(debug);
        }
        let mut settings = json!({
            "level": self.profile.level,
            "version": self.profile.version.to_string(),
            "controllers": self.controllers,
        });
        let exempt = exempt(&condition);
        if !exempt.is_empty() {
            settings["exempt"] = exempt.into();
        }
        if !self.exceptions.is_empty() {
            settings["exceptions"] = self.exceptions.into();
        }
        let is_privileged = self.profile.level == Level::Privileged;
        Some(Draft {
            module: Module::PodSecurity,
            settings,
            mode: self.mode,
            calls: self.calls,
            shortcut: Some(if is_privileged { NEVER } else { NOT_ONLY_POD_METADATA }),
            can_be_audited: can_be_audited(&condition, changes),
            condition,
        })
    }
}

/// The module gets the exemptions too, for the audit scanner.
fn exempt(condition: &Condition) -> Map<String, Value> {
    let keys = [
        ("namespaces", Field::Namespace),
        ("users", Field::User),
        ("groups", Field::UserGroup),
        ("runtimeClasses", Field::RuntimeClass),
    ];
    let entries = keys.into_iter().filter_map(|(key, field)| {
        Some((key.to_owned(), json!(condition.clause_on(field, false)?)))
    });
    entries.collect()
}

/// The scanner sees selectors and settings, but no match condition.
fn can_be_audited(condition: &Condition, changes: &mut Changes) -> bool {
    let is_unseen = |field: Field| condition.clause_on(field, true).is_some();
    let is_for_a_few = is_unseen(Field::Name)
        || is_unseen(Field::User)
        || is_unseen(Field::UserGroup)
        || condition.clause_on(Field::Namespace, true).is_some_and(|names| !names.are_literal());
    let has_alternatives = condition.clauses().iter().any(|it| matches!(it, Condition::Any(_)));
    if is_for_a_few {
        changes.note(
            "backgroundAudit is off for a policy that only matchConditions narrow, since \
             Kubewarden's audit scanner ignores them",
        );
    } else if has_alternatives || condition.reads(Field::Name) {
        changes.note(
            "Kubewarden's audit scanner ignores matchConditions, so its reports may list objects \
             that admission leaves alone",
        );
    }
    !is_for_a_few
}
