//! The requests that pod-security is sent.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Controllers, Level, Profile, WORKLOAD_KINDS};
use picket::{LabelSelector, Operation, Operator, PodSecurity, Requirement, is_glob};

use crate::webhook::{Resource, WRITES, Webhook, rules, texts, unique};
use crate::{MatchCondition, NAMESPACE_NAME_LABEL, Rule, cel};

/// Where the things run that a cluster and its policy server need in order to start.
pub const SYSTEM_NAMESPACES: [&str; 6] = [
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "kube-flannel",
    "calico-system",
    "tigera-operator",
];

/// The most conditions that [`shortcuts`] gives.
pub const MOST_SHORTCUTS: usize = 1;

const IS_POD: &str = r#"request.kind.group == "" && request.kind.kind == "Pod""#;

/// The conditions that keep away only what the module would pass, whatever its other settings.
/// Such requests then pass in an outage too.
pub fn shortcuts(profile: Profile) -> Vec<MatchCondition> {
    if profile.level == Level::Privileged {
        return vec![MatchCondition::new("privileged-allows-everything", "false")];
    }
    // A pod must be able to lose its finalizers, or it cannot be deleted.
    let changes_pod_spec =
        format!(r#"!({IS_POD} && request.operation == "UPDATE" && object.spec == oldObject.spec)"#);
    vec![MatchCondition::new("not-only-pod-metadata", changes_pod_spec)]
}

pub(crate) fn exempt_namespaces(policy: &PodSecurity, system: &[String]) -> Vec<String> {
    let own = policy.exempt.namespaces.iter().map(|pattern| pattern.as_str().to_owned());
    unique(system.iter().cloned().chain(own))
}

pub(crate) fn webhook(
    policy: &PodSecurity,
    workloads: &[Resource],
    exempt_namespaces: &[String],
    selector: &LabelSelector,
) -> Webhook {
    let (globs, names): (Vec<_>, Vec<_>) =
        exempt_namespaces.iter().cloned().partition(|name| is_glob(name));
    let mut namespaces = selector.requirements();
    if !names.is_empty() {
        let key = NAMESPACE_NAME_LABEL.into();
        namespaces.insert(0, Requirement { key, operator: Operator::NotIn, values: names });
    }
    let mut conditions = shortcuts(policy.profile());
    if policy.level != Level::Privileged {
        conditions.extend(not_exempt(policy, &globs));
    }
    let mut all_rules = vec![
        Rule::new("", "v1", ["pods"], &WRITES),
        // The audit scanner gives up on a policy that has a subresource in a CREATE rule.
        Rule::new("", "v1", ["pods/ephemeralcontainers"], &[Operation::Update]),
    ];
    if policy.controllers != Controllers::Ignore {
        all_rules.extend(controller_rules());
        all_rules.extend(rules(workloads, &WRITES));
    }
    Webhook { rules: all_rules, namespaces, conditions, ..Webhook::default() }
}

/// One rule for each group of built-in kinds that hold a pod template.
pub(crate) fn controller_rules() -> Vec<Rule> {
    let mut plurals = BTreeMap::<_, BTreeSet<_>>::new();
    for workload in WORKLOAD_KINDS.iter().filter(|it| !it.route.is_empty()) {
        plurals.entry(workload.group).or_default().insert(workload.resource);
    }
    plurals.into_iter().map(|(group, plurals)| Rule::new(group, "v1", plurals, &WRITES)).collect()
}

fn not_exempt(policy: &PodSecurity, namespace_globs: &[String]) -> Vec<MatchCondition> {
    let mut conditions = Vec::new();
    let mut unless = |name: &str, test: String| {
        conditions.push(MatchCondition::new(format!("{name}-not-exempt"), format!("!{test}")));
    };
    let exempt = &policy.exempt;
    if !namespace_globs.is_empty() {
        unless("namespace", cel::present_and_matches("request.namespace", namespace_globs));
    }
    if !exempt.users.is_empty() || !exempt.groups.is_empty() {
        unless("requester", cel::requester(&texts(&exempt.users), &texts(&exempt.groups)));
    }
    if !exempt.runtime_classes.is_empty() {
        let class = "object.spec.runtimeClassName";
        let is_exempt = cel::matches(class, texts(&exempt.runtime_classes));
        unless("runtime-class", format!("({IS_POD} && has({class}) && {is_exempt})"));
    }
    conditions
}
