//! Kyverno's `validate.podSecurity` rules, with the PolicyExceptions that name them.

use indexmap::IndexMap;
use picket::pod_security::{Controllers, Profile};
use serde_json::Value;

use super::exceptions::Exception;
use super::exclusions::{self, Scoped};
use super::kinds::KindSelector;
use super::profile_changes;
use super::rule::RuleInPolicy;
use super::schema::{PodSecurity, is_hollow};
use crate::account::{Carried, Changes, Refusal};
use crate::condition::{Condition, Field, Test};
use crate::filters::{MOST_POLICIES, too_many_policies};
use crate::output::Draft;
use crate::patterns::Patterns;
use crate::pod_security::{self, PodPolicy, WORKLOADS, writes};
use crate::target::Call;
use picket_yaml::objects::Object;

/// The kinds whose pods Kyverno can find.
fn workloads() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    WORKLOADS.into_iter().filter(|(.., kind)| *kind != "PodTemplate")
}

/// The controllers for which Kyverno copies a policy's rules. Any one rule can turn that off for
/// all, even a rule that is not understood, so this reads the raw fields.
pub fn generated_controllers(policy: &Object, rules: &[Value]) -> Vec<&'static str> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let blocks = rules.iter().flat_map(|rule| [&rule["match"], &rule["exclude"]]);
    let filters =
        blocks.flat_map(|block| [list(&block["any"]), list(&block["all"]), vec![block.clone()]]);
    let resources: Vec<Value> = filters
        .flatten()
        .map(|mut filter| filter.get_mut("resources").map_or(Value::Null, Value::take))
        .collect();
    let is_pod = |kind: &Value| {
        let selector = kind.as_str().and_then(|text| KindSelector::try_from(text.to_owned()).ok());
        selector.is_some_and(|selector| selector.kind == "Pod")
    };
    let prevents = |resources: &Value| {
        let kinds = list(&resources["kinds"]);
        ["selector", "annotations"].iter().any(|key| !resources[key].is_null())
            || resources["name"].as_str().is_some_and(|name| !name.is_empty())
            || !list(&resources["names"]).is_empty()
            || (kinds.len() > 1 && kinds.iter().any(is_pod))
    };
    let is_plain_workload = |kind: &Value| workloads().any(|(.., name)| kind == name);
    let patches = |mutate: &Value| !mutate["patchesJson6902"].is_null();
    let changes_objects = |rule: &Value| {
        !is_hollow(&rule["generate"])
            || patches(&rule["mutate"])
            || list(&rule["mutate"]["foreach"]).iter().any(patches)
    };
    if rules.iter().any(changes_objects)
        || resources.iter().any(prevents)
        || !resources.iter().any(|it| list(&it["kinds"]).iter().any(is_plain_workload))
    {
        return Vec::new();
    }
    let annotations = &policy.value["metadata"]["annotations"];
    let chosen =
        annotations["pod-policies.kyverno.io/autogen-controllers"].as_str().unwrap_or("all");
    let controllers = workloads().skip(1).map(|(.., kind)| kind);
    controllers.filter(|&kind| chosen == "all" || chosen.split(',').any(|it| it == kind)).collect()
}

/// A call that the rule judges.
struct Judged {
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
) -> Carried<Vec<Draft>> {
    let profile = Profile { level: wanted.level, version: wanted.version };
    let judged = judged(source, changes)?;
    let parts = parts(wanted, &judged, exceptions, changes)?;
    let mut grouped: IndexMap<&Condition, Vec<Call>> = IndexMap::new();
    for Judged { call, condition, .. } in &judged {
        grouped.entry(condition).or_default().push(call.clone());
    }
    let mut policies = Vec::new();
    for (part, entries) in parts {
        let exceptions = exclusions::convert(&entries, profile, changes)?;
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
    profile_changes::tell(source, profile, &drafts, changes);
    Ok(drafts)
}

fn judged(source: &RuleInPolicy<'_>, changes: &mut Changes) -> Carried<Vec<Judged>> {
    if let Some(other) = source.kinds().find(|it| !workloads().any(|(.., kind)| it.kind == kind)) {
        let because = format!("Kyverno's podSecurity cannot find the pods of {}", other.text);
        return Err(Refusal { because, instead: "list the kind under pod-security's `workloads`" });
    }
    let mut judged = Vec::new();
    for call in workloads().flat_map(writes) {
        for is_generated in [false, true] {
            let kind = call.target.kind.as_str();
            let is_listed = source.kinds().any(|selector| selector.kind == kind);
            if !(if is_generated { source.is_generated_for(kind) } else { is_listed }) {
                continue;
            }
            let condition = source.applies(&call, is_generated, changes)?.sound()?;
            if is_generated && condition.reads(Field::Name) {
                changes.looser("controllers are not judged, since the rule goes by a pod's name");
            } else if condition != Condition::FALSE {
                judged.push(Judged { call: call.clone(), is_generated, condition });
            }
        }
    }
    Ok(judged)
}

/// Divides the requests by the exclusions that hold for them. An exception for whole namespaces
/// fits in the settings; one that goes by more needs a policy of its own.
fn parts<'s, 'e: 's>(
    wanted: &'s PodSecurity,
    judged: &[Judged],
    exceptions: &[Exception<'e>],
    changes: &mut Changes,
) -> Carried<Vec<(Condition, Vec<Scoped<'s>>)>> {
    let mut shared = Scoped::all(&wanted.exclude, &Condition::TRUE, None);
    let (mut skipped, mut apart) = (Vec::new(), IndexMap::<Condition, Vec<Scoped<'_>>>::new());
    for exception in exceptions {
        let read =
            reach(exception, judged, changes).and_then(|reach| Ok((reach, exception.spec()?)));
        let (reach, spec) = exception.needed(read)?;
        let scoped =
            |place: &Condition| Scoped::all(&spec.pod_security, place, Some(exception.object));
        match &reach {
            _ if reach == Condition::FALSE => {
                changes.note(format!("as in Kyverno, {} matches nothing here", exception.object));
            }
            _ if spec.pod_security.is_empty() => skipped.push(reach),
            Condition::Is(Test::Matches(Field::Namespace, _), true) => {
                shared.extend(scoped(&reach))
            }
            _ if reach == Condition::TRUE => shared.extend(scoped(&reach)),
            _ => apart.entry(reach).or_default().extend(scoped(&Condition::TRUE)),
        }
    }
    if apart.len() >= MOST_POLICIES {
        return Err(too_many_policies());
    }
    let mut rest = !Condition::any(skipped);
    let mut parts = Vec::new();
    for (index, (reach, own)) in apart.iter().enumerate() {
        if apart
            .keys()
            .take(index)
            .any(|other| other.clone().and(reach.clone()) != Condition::FALSE)
        {
            changes.stricter(
                "an object that several PolicyExceptions pick by more than its namespace gets the \
                 exclusions of the first only",
            );
        }
        parts.push((rest.clone().and(reach.clone()), [shared.as_slice(), own].concat()));
        rest = rest.and(!reach.clone());
    }
    parts.insert(0, (rest, shared));
    Ok(parts)
}

/// When an exception applies, over all the kinds that the rule judges.
fn reach(
    exception: &Exception<'_>,
    judged: &[Judged],
    changes: &mut Changes,
) -> Carried<Condition> {
    let mut by_kind: IndexMap<&str, Condition> = IndexMap::new();
    for Judged { call, is_generated, .. } in judged {
        let reach = exception.reach(call, *is_generated, changes)?;
        if *by_kind.entry(&call.target.kind).or_insert(reach.clone()) != reach {
            return Err(Refusal::beyond("it applies to only some of the writes of one kind"));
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
    for (&kind, reach) in by_kind.iter().filter(|(_, reach)| **reach != Condition::FALSE) {
        kinds.entry(reach).or_default().push(kind);
    }
    if let Some((&only, listed)) = kinds.first().filter(|_| kinds.len() == 1) {
        let is_about_place = |(test, _): (&Test, bool)| {
            matches!(test, Test::NamespaceLabel(_) | Test::Matches(Field::Namespace, _))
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
    Ok(Condition::any(kinds.into_iter().map(|(reach, listed)| {
        reach.clone().and(Condition::matches(Field::Kind, listed.into_iter().collect()))
    })))
}
