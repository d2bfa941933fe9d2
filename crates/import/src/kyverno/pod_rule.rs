//! Kyverno's `validate.podSecurity` rules, with the PolicyExceptions that name them.

use indexmap::IndexMap;
use picket::pod_security::{Controllers, Profile, WORKLOAD_KINDS, WorkloadKind};
use picket_yaml::objects::Object;
use serde_json::Value;

use super::exceptions::Exception;
use super::exclusions::{self, ScopedExclusion};
use super::kinds::KindSelector;
use super::rule::RuleInPolicy;
use super::schema::{PodSecurity, is_empty_block};
use super::{interference, profile_changes};
use crate::account::Changes;
use crate::condition::{Attribute, Condition, Test};
use crate::draft::Draft;
use crate::error::{Result, RuleError};
use crate::fields::items;
use crate::filters::{MOST_POLICIES, too_many_policies};
use crate::patterns::Patterns;
use crate::pod_security::{self, PodPolicy, writes};
use crate::target::Call;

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
    let is_pod = |kind: &Value| {
        let selector = kind.as_str().and_then(|text| KindSelector::try_from(text.to_owned()).ok());
        selector.is_some_and(|selector| selector.kind == "Pod")
    };
    let prevents = |resources: &&Value| {
        let kinds = items(&resources["kinds"]);
        ["selector", "annotations"].iter().any(|key| !resources[key].is_null())
            || resources["name"].as_str().is_some_and(|name| !name.is_empty())
            || !items(&resources["names"]).is_empty()
            || (kinds.len() > 1 && kinds.iter().any(is_pod))
    };
    let is_plain_workload = |kind: &Value| workloads().any(|it| kind == it.kind);
    let patches = |mutate: &Value| !mutate["patchesJson6902"].is_null();
    let changes_objects = |rule: &Value| {
        !is_empty_block(&rule["generate"])
            || patches(&rule["mutate"])
            || items(&rule["mutate"]["foreach"]).iter().any(patches)
    };
    if rules.iter().any(changes_objects)
        || resources.iter().any(prevents)
        || !resources.iter().any(|it| items(&it["kinds"]).iter().any(is_plain_workload))
    {
        return Vec::new();
    }
    let annotations = &policy.value["metadata"]["annotations"];
    let chosen =
        annotations["pod-policies.kyverno.io/autogen-controllers"].as_str().unwrap_or("all");
    let controllers = workloads().skip(1).map(|it| it.kind);
    controllers.filter(|&kind| chosen == "all" || chosen.split(',').any(|it| it == kind)).collect()
}

/// A call that the rule judges.
struct JudgedCall {
    call: Call,
    is_generated: bool,
    condition: Condition,
}

pub fn drafts(
    source: &RuleInPolicy<'_>,
    wanted: &PodSecurity,
    exceptions: &[Exception<'_>],
    system: &Patterns,
    changes: &mut Changes,
) -> Result<Vec<Draft>> {
    let profile = Profile { level: wanted.level, version: wanted.version };
    let judged = judged(source, changes)?;
    let parts = parts(wanted, &judged, exceptions, changes)?;
    let mut grouped: IndexMap<&Condition, Vec<Call>> = IndexMap::new();
    for JudgedCall { call, condition, .. } in &judged {
        grouped.entry(condition).or_default().push(call.clone());
    }
    let mut policies = Vec::new();
    for (part, entries) in parts {
        let exceptions = exclusions::convert(&entries, profile, changes)?;
        interference::report(&entries, profile, changes);
        for (&condition, calls) in &grouped {
            let has_controllers = calls.iter().any(|call| call.target.kind != "Pod");
            for (mode, place) in source.modes(&calls[0].target, changes)? {
                policies.push(PodPolicy {
                    profile,
                    controllers: if has_controllers {
                        Controllers::Deny
                    } else {
                        Controllers::Ignore
                    },
                    exceptions: exceptions.clone(),
                    mode,
                    calls: calls.clone(),
                    condition: Condition::all([condition.clone(), place, part.clone()]),
                });
            }
        }
    }
    let drafts = pod_security::drafts(policies, system, changes)?;
    profile_changes::report(source, profile, &drafts, changes);
    Ok(drafts)
}

fn judged(source: &RuleInPolicy<'_>, changes: &mut Changes) -> Result<Vec<JudgedCall>> {
    if let Some(other) = source.kinds().find(|it| !workloads().any(|known| it.kind == known.kind)) {
        let reason = format!("Kyverno's podSecurity cannot find the pods of {}", other.text);
        return Err(RuleError::new(reason, "list the kind under pod-security's `workloads`"));
    }
    let mut judged = Vec::new();
    for call in workloads().flat_map(writes) {
        for is_generated in [false, true] {
            let kind = call.target.kind.as_str();
            let is_listed = source.kinds().any(|selector| selector.kind == kind);
            if !(if is_generated { source.is_generated_for(kind) } else { is_listed }) {
                continue;
            }
            let condition = source.applies(&call, is_generated, changes)?.infallible()?;
            if is_generated && condition.reads(Attribute::Name) {
                changes.looser("controllers are not judged, since the rule goes by a pod's name");
            } else if condition != Condition::FALSE {
                judged.push(JudgedCall { call: call.clone(), is_generated, condition });
            }
        }
    }
    Ok(judged)
}

/// Divides the requests by the exclusions that hold for them. An exception for whole namespaces
/// fits in the settings; one that goes by more needs a policy of its own.
fn parts<'s, 'e: 's>(
    wanted: &'s PodSecurity,
    judged: &[JudgedCall],
    exceptions: &[Exception<'e>],
    changes: &mut Changes,
) -> Result<Vec<(Condition, Vec<ScopedExclusion<'s>>)>> {
    let mut shared = ScopedExclusion::all(&wanted.exclude, &Condition::TRUE, None);
    let (mut skipped, mut apart) =
        (Vec::new(), IndexMap::<Condition, Vec<ScopedExclusion<'_>>>::new());
    for exception in exceptions {
        let read = exception_scope(exception, judged, changes)
            .and_then(|scope| Ok((scope, exception.spec()?)));
        let (scope, spec) = exception.blame(read)?;
        let scoped = |place: &Condition| {
            ScopedExclusion::all(&spec.pod_security, place, Some(exception.object))
        };
        match &scope {
            _ if scope == Condition::FALSE => {
                changes.note(format!("as in Kyverno, {} matches nothing here", exception.object));
            }
            _ if spec.pod_security.is_empty() => skipped.push(scope),
            Condition::Is(Test::Matches(Attribute::Namespace, _), true) => {
                shared.extend(scoped(&scope))
            }
            _ if scope == Condition::TRUE => shared.extend(scoped(&scope)),
            _ => apart.entry(scope).or_default().extend(scoped(&Condition::TRUE)),
        }
    }
    if apart.len() >= MOST_POLICIES {
        return Err(too_many_policies());
    }
    let mut rest = !Condition::any(skipped);
    let mut parts = Vec::new();
    for (index, (scope, own)) in apart.iter().enumerate() {
        if apart
            .keys()
            .take(index)
            .any(|other| other.clone().and(scope.clone()) != Condition::FALSE)
        {
            changes.stricter(
                "an object that several PolicyExceptions pick by more than its namespace gets the \
                 exclusions of the first only",
            );
        }
        parts.push((rest.clone().and(scope.clone()), [shared.as_slice(), own].concat()));
        rest = rest.and(!scope.clone());
    }
    parts.insert(0, (rest, shared));
    Ok(parts)
}

/// When an exception applies, over all the kinds that the rule judges.
fn exception_scope(
    exception: &Exception<'_>,
    judged: &[JudgedCall],
    changes: &mut Changes,
) -> Result<Condition> {
    let mut by_kind: IndexMap<&str, Condition> = IndexMap::new();
    for JudgedCall { call, is_generated, .. } in judged {
        let scope = exception.scope(call, *is_generated, changes)?;
        if *by_kind.entry(&call.target.kind).or_insert(scope.clone()) != scope {
            return Err(RuleError::unsupported(
                "it applies to only some of the writes of one kind",
            ));
        }
    }
    if let (Some(deployments), Some(sets)) =
        (by_kind.get("Deployment").cloned(), by_kind.get_mut("ReplicaSet"))
        && *sets == Condition::FALSE
        && deployments != Condition::FALSE
    {
        // Kyverno's usual configuration filters them out, so exceptions seldom list them.
        changes.looser(format!("{} excuses ReplicaSets as it does Deployments", exception.object));
        *sets = deployments;
    }
    let mut kinds: IndexMap<&Condition, Vec<&str>> = IndexMap::new();
    for (&kind, scope) in by_kind.iter().filter(|(_, scope)| **scope != Condition::FALSE) {
        kinds.entry(scope).or_default().push(kind);
    }
    if let Some((&only, listed)) = kinds.first().filter(|_| kinds.len() == 1) {
        let is_about_place = |(test, _): (&Test, bool)| {
            matches!(test, Test::NamespaceLabel(_) | Test::Matches(Attribute::Namespace, _))
        };
        if listed.len() == by_kind.len() {
            return Ok(only.clone());
        }
        if listed.contains(&"Pod") && only.tests().all(is_about_place) {
            changes
                .looser(format!("{} excuses every controller as it does pods", exception.object));
            return Ok(only.clone());
        }
    }
    Ok(Condition::any(
        kinds
            .into_iter()
            .map(|(scope, listed)| scope.clone().and(Condition::matches(Attribute::Kind, listed))),
    ))
}
