//! The requests that pod-security and pod-defaults are sent.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Controllers, CustomWorkload, Level, Profile, WORKLOAD_KINDS};
use picket::{LabelSelector, Operation, Operator, PodSecurity, Requirement, is_glob};

use crate::compliant::NOT_AN_UPDATE;
use crate::webhook::{Resource, WRITES, namespace_selector, rules};
use crate::{MatchCondition, NAMESPACE_NAME_LABEL, PolicySpec, Rule, cel, compliant};

/// Where the things run that a cluster and its policy server need in order to start.
pub const SYSTEM_NAMESPACES: [&str; 6] = [
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "kube-flannel",
    "calico-system",
    "tigera-operator",
];

const ALLOWS_EVERYTHING: &str = "privileged-allows-everything";
const IS_POD: &str = r#"request.kind.group == "" && request.kind.kind == "Pod""#;

/// The conditions that keep away only what the module would pass, whatever its other settings.
/// Such requests then pass in an outage too.
pub fn shortcuts(profile: Profile) -> Vec<MatchCondition> {
    let name = if profile.level == Level::Privileged { ALLOWS_EVERYTHING } else { compliant::NAME };
    vec![MatchCondition::new(name, compliant::condition(profile))]
}

/// Whether a condition is a shortcut for another profile, and hides pods that `profile` denies.
pub(crate) fn is_stale(condition: &MatchCondition, profile: Profile) -> bool {
    // Under a name of the user's own, `false` switches a policy off on purpose.
    let is_for_privileged = [ALLOWS_EVERYTHING, compliant::NAME].contains(&condition.name.as_str())
        && condition.expression == "false";
    (is_for_privileged && profile.level != Level::Privileged)
        || compliant::is_too_lax(&condition.expression, profile)
}

/// Like [`compliant::template_changed`], for the kinds in `workloads`, whose objects may have any shape.
fn custom_template_changed(workloads: &[CustomWorkload]) -> String {
    let is_kind = |workload: &CustomWorkload| cel::is_kind(&workload.group, &workload.kind);
    let changed = workloads.iter().map(|workload| {
        let differs = |route: &String| {
            format!("{} != {}", found_at("object", route), found_at("oldObject", route))
        };
        cel::all([is_kind(workload), cel::any(workload.templates.iter().map(differs))])
    });
    let is_custom = cel::any(workloads.iter().map(is_kind));
    format!("{NOT_AN_UPDATE} || !{is_custom} || {}", cel::any(changed))
}

/// A list that holds what a route leads to before its first `*`, and is empty if nothing is there.
fn found_at(object: &str, route: &str) -> String {
    let (mut value, mut steps) = (object.to_owned(), Vec::new());
    for key in route.split('.').take_while(|&key| key != "*").map(cel::literal) {
        steps.push(format!("type({value}) == map && {key} in {value}"));
        value = format!("{value}[{key}]");
    }
    format!("({} ? [{value}] : [])", cel::all(steps))
}

/// The webhook for Pods alone.
pub(crate) fn webhook(
    policy: &PodSecurity,
    exempt: Vec<String>,
    selector: &LabelSelector,
) -> PolicySpec {
    let (globs, names): (Vec<_>, Vec<_>) = exempt.into_iter().partition(|name| is_glob(name));
    let mut namespaces = selector.requirements();
    if !names.is_empty() {
        let key = NAMESPACE_NAME_LABEL.into();
        namespaces.insert(0, Requirement { key, operator: Operator::NotIn, values: names });
    }
    let mut conditions = shortcuts(policy.profile());
    if policy.level != Level::Privileged {
        conditions.extend(not_exempt(policy, &globs));
    }
    let rules = vec![
        Rule::new("", "v1", ["pods"], &WRITES),
        // The audit scanner gives up on a policy that has a subresource in a CREATE rule.
        Rule::new("", "v1", ["pods/ephemeralcontainers"], &[Operation::Update]),
    ];
    let namespace_selector = namespace_selector(namespaces);
    PolicySpec { namespace_selector, ..PolicySpec::new(rules, conditions) }
}

/// Extends a webhook to the kinds that hold pod templates, unless the policy ignores them.
pub(crate) fn add_controllers(
    webhook: &mut PolicySpec,
    policy: &PodSecurity,
    workloads: &[Resource],
) {
    if policy.controllers == Controllers::Ignore {
        return;
    }
    webhook.rules.extend(controller_rules());
    webhook.rules.extend(rules(workloads, &WRITES));
    if policy.level != Level::Privileged && !workloads.is_empty() {
        let changed = custom_template_changed(&policy.workloads);
        webhook.match_conditions.push(MatchCondition::new("custom-template-changed", changed));
    }
}

/// One rule for each group of built-in kinds that hold a pod template.
pub fn controller_rules() -> Vec<Rule> {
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
        unless("requester", cel::requester(&exempt.users, &exempt.groups));
    }
    if !exempt.runtime_classes.is_empty() {
        let class = "object.spec.runtimeClassName";
        let is_exempt = cel::matches(class, exempt.runtime_classes.iter());
        unless("runtime-class", format!("({IS_POD} && has({class}) && {is_exempt})"));
    }
    conditions
}
