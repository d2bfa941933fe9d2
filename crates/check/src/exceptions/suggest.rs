//! The narrowest exceptions that would let a report's objects pass, as one set for each workload.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use picket::pod_security::Suggestion;

use super::inventory::Workload;
use super::sets::{SuggestedEntry, SuggestedSet, SuggestedSets};
use crate::report::{Finding, Note, NoteKind, Outcome, Report, Scope};

/// Leaves room for a number within the 253 characters of a set's name.
const LONGEST_NAME: usize = 240;

/// Each of several equal sets excuses all their workloads, so the work grows with their square.
const MOST_EQUAL_SETS: usize = 8;

/// The findings of one workload that an exception can excuse.
#[derive(Default)]
struct Needs<'r> {
    /// What all of them need, so that a set has the same scope whichever of them are chosen.
    scope: Scope,
    chosen: Vec<(&'r Finding, &'r Suggestion)>,
}

impl Report {
    /// Sets for the findings that `is_chosen` picks by the index of their result and their own.
    pub fn suggested_sets(&self, is_chosen: impl Fn(usize, usize) -> bool) -> Vec<SuggestedSets> {
        let mut policies: BTreeMap<&str, BTreeMap<Workload, Needs<'_>>> = BTreeMap::new();
        for (result, outcome) in self.results.iter().enumerate() {
            let findings = outcome.findings.iter().enumerate();
            let findings =
                findings.filter_map(|(index, it)| Some((index, it, it.exception.as_ref().ok()?)));
            for (index, finding, exception) in findings {
                let workloads = policies.entry(&outcome.policy).or_default();
                let needs = workloads.entry(Workload::of(outcome)).or_default();
                needs.scope.extend(Scope::of(exception));
                needs.chosen.extend(is_chosen(result, index).then_some((finding, exception)));
            }
        }
        let all = policies.into_iter().map(|(policy, workloads)| self.sets_of(policy, workloads));
        all.filter(|it| !it.sets.is_empty()).collect()
    }

    /// Adds a note for each reason why [`Self::suggested_sets`] leaves a finding out.
    pub fn note_missing_suggestions(&mut self) {
        let of_outcome = |outcome: &Outcome| {
            let reasons = outcome.findings.iter().filter_map(|it| it.exception.as_ref().err());
            let reasons: BTreeSet<_> = reasons.map(ToString::to_string).collect();
            let origin = outcome.origin.clone();
            reasons.into_iter().map(move |reason| Note {
                origin: origin.clone(),
                objects: 1,
                ..Note::new(NoteKind::NoException, reason)
            })
        };
        self.add_notes(self.results.iter().flat_map(of_outcome).collect());
    }

    fn sets_of(&self, policy: &str, workloads: BTreeMap<Workload, Needs<'_>>) -> SuggestedSets {
        let mut all =
            SuggestedSets { policy: policy.into(), sets: BTreeMap::new(), findings: 0, fixable: 0 };
        // For each list of entries, how many workloads need it, and the last set that has it.
        let mut twins: BTreeMap<Vec<SuggestedEntry>, (usize, String)> = BTreeMap::new();
        let present = |name: &str| self.exception_sets.get(policy)?.get(name);
        for (workload, Needs { scope, chosen }) in
            workloads.into_iter().filter(|(_, it)| !it.chosen.is_empty())
        {
            let fixable = chosen.iter().filter(|(finding, _)| finding.fix.is_some()).count();
            let entries = joined(chosen.iter().map(|(_, exception)| entry(exception)));
            all.findings += chosen.len();
            all.fixable += fixable;
            let (workloads, last_name) = twins.entry(entries.clone()).or_default();
            *workloads += 1;
            if *workloads > MOST_EQUAL_SETS {
                continue;
            }
            let (mut name, mut earlier) = (set_name(&workload), None);
            // A set of the same name would replace the entries of the one that is there.
            for number in 2.. {
                match present(&name) {
                    None if !all.sets.contains_key(&name) => break,
                    Some(set) if entries.iter().all(|it| set.covers(&it.scope)) => {
                        earlier = Some((name, set.clone()));
                    }
                    _ => {}
                }
                name = format!("{}-{number}", set_name(&workload));
            }
            last_name.clone_from(&name);
            let reason = reason(&workload, &chosen, fixable);
            all.sets.insert(name, SuggestedSet { workload, scope, reason, entries, earlier });
        }
        for (workloads, name) in twins.into_values().filter(|it| it.0 > MOST_EQUAL_SETS) {
            let more = format!("; also for {} more like it", workloads - MOST_EQUAL_SETS);
            all.sets.entry(name).and_modify(|set| set.reason += &more);
        }
        all
    }
}

fn entry(exception: &Suggestion) -> SuggestedEntry {
    SuggestedEntry {
        control: exception.control,
        fields: exception.fields.iter().cloned().collect(),
        values: exception.values.iter().cloned().collect(),
        applies_to: exception.applies_to.iter().copied().collect(),
        scope: Scope::of(exception),
    }
}

/// Entries that differ in one list alone are joined, which excuses nothing more than they do apart.
fn joined(entries: impl Iterator<Item = SuggestedEntry>) -> Vec<SuggestedEntry> {
    let entries = join(entries.collect(), |entry| &mut entry.values);
    let entries = join(entries, |entry| &mut entry.fields);
    join(entries, |entry| &mut entry.scope.containers)
}

fn join<T: Ord>(
    entries: Vec<SuggestedEntry>,
    list: fn(&mut SuggestedEntry) -> &mut BTreeSet<T>,
) -> Vec<SuggestedEntry> {
    let mut lists: BTreeMap<_, BTreeSet<T>> = BTreeMap::new();
    for mut entry in entries {
        let items = take(list(&mut entry));
        lists.entry(entry).or_default().extend(items);
    }
    let entries = lists.into_iter().map(|(mut entry, items)| {
        *list(&mut entry) = items;
        entry
    });
    entries.collect()
}

/// The name depends on nothing but the workload, so that it is the same in every run.
fn set_name(Workload { namespace, kind, name }: &Workload) -> String {
    let name = format!("{namespace}-{}-{name}", kind.to_lowercase());
    let allowed =
        |letter: char| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '-' };
    let name: String = name.chars().map(allowed).take(LONGEST_NAME).collect();
    name.trim_matches(['-', '.']).to_owned()
}

/// A workload needs what somebody has set. It does not need a field to be left out.
fn reason(workload: &Workload, findings: &[(&Finding, &Suggestion)], fixable: usize) -> String {
    let is_set = |(finding, _): &&(&Finding, _)| finding.value.is_some();
    let needed: BTreeSet<_> =
        findings.iter().filter(is_set).map(|(it, _)| it.control.name()).collect();
    let mut reason = match Vec::from_iter(needed).join(", ") {
        needed if needed.is_empty() => format!("{workload} leaves fields unset"),
        _ if findings.iter().all(|it| is_set(&it)) => format!("needed by {workload}"),
        needed => format!("{needed} needed by {workload}"),
    };
    if fixable > 0 {
        reason += &format!("; picket fix could remove {fixable} of {} findings", findings.len());
    }
    reason
}
