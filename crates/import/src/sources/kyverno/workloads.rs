//! The Pods and controllers that a Kyverno rule about pods judges, and that its exceptions excuse.

use indexmap::IndexMap;
use picket::pod_security::{WORKLOAD_KINDS, WorkloadKind};
use picket_yaml::objects::Object;
use serde_json::Value;

use super::exceptions::{Exception, ONLY_SOME_WRITES, blame};
use super::kinds::KindSelector;
use super::matching::Owner;
use super::rule::RuleInPolicy;
use super::schema::{Rule, is_empty_block};
use crate::cel::Reader;
use crate::draft::Draft;
use crate::draft::pod_security::{self, is_judged, writes};
use crate::fields::{items, text};
use crate::request::{Attribute, Case, Condition, Test};
use crate::{Changes, Result, RuleError, grouped, require};

/// The kinds whose pods Kyverno can find.
fn workloads() -> impl Iterator<Item = WorkloadKind> {
    WORKLOAD_KINDS.into_iter().filter(|it| it.kind != "PodTemplate")
}

/// The controllers for which Kyverno copies a policy's rules. Any one rule can turn that off for
/// all, even a rule that is not understood, so this reads the raw fields.
pub fn generated_controllers(policy: &Object, rules: &[Value]) -> Vec<&'static str> {
    let blocks = rules.iter().flat_map(|rule| [&rule["match"], &rule["exclude"]]);
    let filters =
        blocks.flat_map(|it| items(&it["any"]).iter().chain(items(&it["all"])).chain([it]));
    let resources = Vec::from_iter(filters.map(|filter| &filter["resources"]));
    let is_pod = |it| KindSelector::try_from(text(it).to_owned()).is_ok_and(|it| it.kind == "Pod");
    let prevents = resources.iter().any(|it| {
        let kinds = items(&it["kinds"]);
        let is_narrowed = !it["selector"].is_null() || !it["annotations"].is_null();
        let is_named = !text(&it["name"]).is_empty() || !items(&it["names"]).is_empty();
        is_narrowed || is_named || (kinds.len() > 1 && kinds.iter().any(is_pod))
    });
    let changes_objects = rules.iter().any(|rule| {
        let mut mutations = items(&rule["mutate"]["foreach"]).iter().chain([&rule["mutate"]]);
        !is_empty_block(&rule["generate"]) || mutations.any(|it| !it["patchesJson6902"].is_null())
    });
    let mut kinds = resources.iter().flat_map(|it| items(&it["kinds"]));
    if changes_objects || prevents || !kinds.any(|kind| workloads().any(|it| kind == it.kind)) {
        return Vec::new();
    }
    let annotations = &policy.value["metadata"]["annotations"];
    let chosen =
        annotations["pod-policies.kyverno.io/autogen-controllers"].as_str().unwrap_or("all");
    let controllers = workloads().skip(1).map(|it| it.kind);
    controllers.filter(|&kind| chosen == "all" || chosen.split(',').any(|it| it == kind)).collect()
}

/// Drafts for the requests that a rule judges, and when each of its exceptions applies.
pub fn judged(source: &mut RuleInPolicy<'_, '_>) -> Result<(Vec<Draft>, Vec<Condition>)> {
    let Rule { r#match, cel_preconditions, .. } = source.rule;
    let listed = || r#match.kinds();
    if let Some(other) = listed().find(|it| !workloads().any(|known| it.kind == known.kind)) {
        let reason = format!("Kyverno's podSecurity cannot find the pods of {}", other.text);
        return Err(RuleError::new(reason, "list the kind under pod-security's `workloads`"));
    }
    let mut cases = Vec::new();
    for call in workloads().flat_map(writes) {
        let own = listed().any(|it| it.kind == call.resource.kind).then_some(Owner::Rule);
        let copy = source.is_generated_for(&call.resource.kind).then_some(Owner::GeneratedRule);
        for owner in own.into_iter().chain(copy) {
            let called = Reader::new(call.operation, &[]).all(cel_preconditions)?;
            let condition = source.applies(&call, owner)?.and(called).infallible()?;
            if is_judged(&condition, owner == Owner::GeneratedRule, &mut source.changes) {
                cases.push(((call.clone(), condition), owner));
            }
        }
    }
    let scopes =
        source.exceptions.iter().map(|it| exception_scope(it, &cases, &mut source.changes));
    let scopes = scopes.collect::<Result<_>>()?;
    // All workloads are in namespaces, so they share their modes.
    let modes = cases.first().map(|((call, _), _)| source.modes(&call.resource));
    let modes = modes.transpose()?.map_or(Vec::new(), Vec::from);
    Ok((pod_security::drafts(cases.into_iter().map(|(case, _)| case), &modes), scopes))
}

/// When an exception applies, over all the kinds that the rule judges.
fn exception_scope(
    exception: &Exception<'_>,
    cases: &[(Case, Owner)],
    changes: &mut Changes,
) -> Result<Condition> {
    let object = exception.object;
    let mut by_kind: IndexMap<&str, Condition> = IndexMap::new();
    for ((call, _), owner) in cases {
        let scope = exception.scope(call, *owner, changes)?;
        let earlier = by_kind.insert(&call.resource.kind, scope.clone());
        blame(object, require(earlier.is_none_or(|it| it == scope), ONLY_SOME_WRITES))?;
    }
    if let Some(deployments) = by_kind.get("Deployment").filter(|it| it.can_hold()).cloned()
        && let Some(sets) = by_kind.get_mut("ReplicaSet").filter(|it| !it.can_hold())
    {
        // Kyverno's usual configuration filters them out, so exceptions seldom list them.
        changes.looser(format!("{object} excuses ReplicaSets as it does Deployments"));
        *sets = deployments;
    }
    let kinds =
        grouped(by_kind.iter().map(|(kind, scope)| (scope, *kind)).filter(|it| it.0.can_hold()));
    if let Some((&only, listed)) = kinds.first().filter(|_| kinds.len() == 1) {
        let is_about_place = |(test, _): (&Test, bool)| {
            matches!(test, Test::NamespaceLabel(_) | Test::Matches(Attribute::Namespace, _))
        };
        if listed.len() == by_kind.len() {
            return Ok(only.clone());
        }
        if listed.contains(&"Pod") && only.tests().all(is_about_place) {
            changes.looser(format!("{object} excuses every controller as it does pods"));
            return Ok(only.clone());
        }
    }
    let of_kinds = |kinds| Condition::matches(Attribute::Kind, kinds);
    Ok(Condition::any(kinds.into_iter().map(|(scope, kinds)| scope.and(of_kinds(kinds)))))
}
