//! Joins stock rules into one pod-security policy for each mode and reach.
//!
//! Rules that differ only in the namespaces that they name share a policy, with exception
//! sets. A rule that is narrowed in any other way needs its own, since a set cannot go by a pod's
//! name, its labels or its creator.

use picket::Operation;
use picket::pod_security::{Level, Profile};
use picket_deploy::Mode;

use super::exception_sets::{Part, exception_sets};
use super::reach::Reach;
use super::violation::{VERSION, found_at};
use crate::Changes;
use crate::draft::{Draft, PolicyOptions, pod_security};
use crate::request::{Condition, Patterns};

/// Groups the reaches that can share a policy, with their rules' positions. The largest is first.
pub fn groups(reaches: Vec<(usize, Reach<'_>)>) -> Vec<(Vec<usize>, Vec<Reach<'_>>)> {
    let mut groups: Vec<(Vec<_>, Vec<_>)> = Vec::new();
    for (position, reach) in reaches {
        match groups.iter_mut().find(|(_, group)| fits(&reach, group)) {
            Some(group) => group.extend([(position, reach)]),
            None => groups.push((vec![position], vec![reach])),
        }
    }
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    groups
}

fn fits(reach: &Reach<'_>, group: &[Reach<'_>]) -> bool {
    let (own, first) = (&reach.draft, &group[0].draft);
    let has_wildcards = |it: &Reach<'_>| it.waivers.iter().any(|(names, _)| !names.are_literal());
    let overlaps = |other: &&Reach<'_>| other.denies.iter().any(|it| reach.denies.contains(it));
    (own.mode, &own.condition, &own.calls) == (first.mode, &first.condition, &first.calls)
        && reach.namespaces.is_empty() == group[0].namespaces.is_empty()
        && (own.mode == Mode::Monitor || reach.options.failure_policy == group[0].options.failure_policy)
        // A set and its entry can hold two lists with wildcards, but not a third.
        && (!has_wildcards(reach) || group.iter().filter(overlaps).filter(|it| has_wildcards(it)).count() < 2)
}

/// The policy that stands for a group, and the changes that its rules share.
pub fn merge(group: &[Reach<'_>]) -> (PolicyOptions, Draft, Changes) {
    // The policy need not be called at all for the namespaces that every rule itself leaves out.
    let excluded = in_all(group.iter().map(|reach| &reach.waivers[0].0));
    let listed = Patterns::from_iter(group.iter().flat_map(|reach| reach.namespaces.iter()));
    let baseline = found_at(Level::Baseline);
    let is_baseline = group.iter().flat_map(|reach| reach.denies).all(|it| baseline.contains(it));
    let level = if is_baseline { Level::Baseline } else { Level::Restricted };

    let mut draft = group[0].draft.clone();
    draft.condition = match listed.is_empty() {
        true => draft.condition.and_not(Condition::within(excluded.iter())),
        false => draft.condition.and(Condition::within(listed.iter())),
    };
    let profile = Profile { level, version: VERSION.parse().expect("a version") };
    draft.settings = pod_security::settings(profile, &draft.calls);
    draft.settings["exceptionSets"] = exception_sets(&parts(group, &listed, &excluded), level);

    let mut changes = Changes::default();
    if draft.denies(Operation::Update) {
        group.iter().for_each(|reach| changes.extend(&reach.updates));
    }
    changes.note(format!(
        "version {VERSION} has the lists of the stock rules, and a denial has Kubernetes' words"
    ));
    (options(group), draft, changes)
}

/// The rules' parts in a policy that is called for the `listed` namespaces, if there are any, and
/// otherwise for all but the `excluded` ones.
fn parts<'o>(group: &[Reach<'o>], listed: &Patterns, excluded: &Patterns) -> Vec<Part<'o>> {
    let mut parts: Vec<(Part<'_>, Patterns)> = Vec::new();
    for Reach { denies, waivers, namespaces, .. } in group {
        let waivers = waivers.iter().map(|(names, by)| (names.without(excluded), by.clone()));
        let waivers = Vec::from_iter(waivers.filter(|(names, _)| !names.is_empty()));
        // Copies of one rule in many namespaces are one part.
        let is_copy = |it: &Part<'_>| it.denies == *denies && it.waivers.is_empty();
        match parts.iter_mut().find(|(part, _)| waivers.is_empty() && is_copy(part)) {
            Some((_, earlier)) => earlier.extend(namespaces.clone()),
            None => parts.push((Part { denies, waivers }, namespaces.clone())),
        }
    }
    parts.iter_mut().for_each(|(part, own)| part.waivers.push((listed.without(own), None)));
    parts.into_iter().map(|(part, _)| part).collect()
}

fn in_all<'p>(lists: impl Iterator<Item = &'p Patterns>) -> Patterns {
    lists.cloned().reduce(|common, own| common.filter(|it| own.contains(it))).unwrap_or_default()
}

fn options(group: &[Reach<'_>]) -> PolicyOptions {
    let all = || group.iter().map(|reach| &reach.options);
    let mut options = group[0].options.clone();
    options.annotations.retain(|key, text| all().all(|it| it.annotations.get(key) == Some(text)));
    let suffix = if group[0].draft.mode == Mode::Monitor { "-audit" } else { "" };
    PolicyOptions {
        name: format!("pod-security-standards{suffix}"),
        skips_audit: all().all(|it| it.skips_audit),
        timeout_seconds: all().filter_map(|it| it.timeout_seconds).max(),
        exempt: in_all(all().map(|it| &it.exempt)),
        ..options
    }
}
