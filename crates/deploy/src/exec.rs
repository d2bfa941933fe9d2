//! The execs and attaches that pod-security is sent: only those that a set's `deployers` may forbid.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{ExceptionSet, Level};
use picket::{AnyPolicy, Module, Operation, PodSecurity};
use serde_json::json;

use crate::RuleOperation::{Any, Connect};
use crate::reservation::may_edit_policies;
use crate::webhook::texts;
use crate::{LONGEST_MATCH_CONDITION, MatchCondition, PolicySpec, Rule, Validated, cel};

const NAME: &str = "exec-may-need-a-deployer";
const RESOURCES: [&str; 2] = ["pods/attach", "pods/exec"];
const START: &str = r#"request.operation != "CONNECT" || "#;

/// Whether it is the guard's condition, which holds for every write and delete.
pub fn is_only_for_execs(condition: &MatchCondition) -> bool {
    condition.name == NAME && condition.expression.starts_with(START)
}

/// A warning for the policy `name`, if it has sets with deployers and its rules leave out the execs.
pub fn missing_guard(name: &str, policy: &Validated) -> Option<String> {
    let Some((Module::PodSecurity, AnyPolicy::PodSecurity(settings))) = &policy.module else {
        return None;
    };
    let is_sent = |resource: &str| {
        let lists = |list: &[String], any: &[&str]| list.iter().any(|it| any.contains(&&**it));
        let of_any_kind = resource.replace("pods", "*");
        policy.spec.rules.iter().any(|rule| {
            [Connect, Any].iter().any(|it| rule.operations.contains(it))
                && lists(&rule.api_groups, &["", "*"])
                && lists(&rule.api_versions, &["v1", "*"])
                && lists(&rule.resources, &[resource, &of_any_kind, "pods/*", "*/*"])
        })
    };
    let set = settings.exception_sets().iter().find(|set| set.deployers.is_some())?;
    (settings.level != Level::Privileged && !RESOURCES.into_iter().all(is_sent)).then(|| {
        format!(
            "{name}: the set {} has deployers, but others can still exec into its pods; \
             add a CONNECT rule for pods/attach and pods/exec",
            set.name
        )
    })
}

/// Extends a webhook to the namespaces of the sets that have deployers. The API server itself passes
/// administrators and the deployers of all sets there, so that they can work in an outage.
pub(crate) fn add_guard(webhook: &mut PolicySpec, policy: &PodSecurity) {
    // The namespaces of the sets, by the CEL for their deployers.
    let mut guarded = BTreeMap::<_, BTreeSet<_>>::new();
    for set in policy.exception_sets() {
        if let Some(deployers) = &set.deployers {
            let is_named = cel::requester(&deployers.users, &deployers.groups);
            guarded.entry(is_named).or_default().extend(namespaces(set));
        }
    }
    if guarded.is_empty() || policy.level == Level::Privileged {
        return;
    }
    let is_in = |namespaces: &BTreeSet<&str>| cel::matches("request.namespace", namespaces);
    let condition = |is_guarded: String| format!("{START}{is_guarded} && !{}", may_edit_policies());
    let each = guarded.iter().map(|(is_named, list)| format!("{} && !{is_named}", is_in(list)));
    let mut expression = condition(cel::any(each));
    if expression.len() > LONGEST_MATCH_CONDITION {
        // The module still passes the named deployers, but no longer in an outage.
        expression = condition(is_in(&guarded.into_values().flatten().collect()));
    }
    webhook.rules.push(Rule::new("", "v1", RESOURCES, &[Operation::Connect]));
    webhook.match_conditions.push(MatchCondition::new(NAME, expression));
    let pods = json!([{"apiVersion": "v1", "kind": "Pod"}]);
    webhook.others.insert("contextAwareResources".into(), pods);
}

/// Patterns for at least the namespaces in which a set applies.
fn namespaces(set: &ExceptionSet) -> Vec<&str> {
    let of_entries = set.exceptions().iter().map(|entry| entry.namespaces.as_deref());
    let of_entries = of_entries.flat_map(|list| list.map_or(vec!["*"], texts));
    set.namespaces.as_deref().map_or_else(|| of_entries.collect(), texts)
}
