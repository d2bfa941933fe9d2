//! The narrowest exceptions that would let some objects pass, as one set for each workload.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;

use itertools::Itertools;
use picket::pod_security::{Controllers, Deployers, ExceptionSet, Reach, Suggestion};

use super::evidence::guessed_identity;
use super::sets::{
    Access, Narrowing, SetBody, SharedEntries, SuggestedSet, SuggestedSets, narrowing_of,
};
use crate::{Judged, Note, NoteKind, ObjectName, Objection, Policies};

/// Leaves room for a number within the 253 characters of a set's name.
const LONGEST_NAME: usize = 240;

const BY_OPERATOR: &str = "an operator writes these pods; give it deployers, with the operator's service account in users";
const NOT_ENFORCED: &str = "deployers need controllers: deny";

/// The exceptions that some objects need, by policy and workload. It does not keep their judgements.
#[derive(Default)]
pub struct Needs {
    workloads: BTreeMap<String, BTreeMap<ObjectName, Need>>,
    /// Why some findings get no suggestion.
    notes: BTreeMap<String, Note>,
    entries: SharedEntries,
}

#[derive(Default)]
struct Need {
    /// Its keys are those of all the workload's findings, whichever are chosen.
    body: SetBody,
    findings: usize,
    fixable: usize,
    is_by_operator: bool,
    /// The accounts of the GitOps tools that deploy the workload.
    deployers: BTreeSet<String>,
}

impl Need {
    fn access(&self, controllers_deny: bool) -> Access {
        if self.body.entries().all(|entry| entry.reach() == Reach::Baseline) {
            Access::Anybody
        } else if !controllers_deny {
            Access::LeftOpen(NOT_ENFORCED)
        } else if self.is_by_operator {
            Access::LeftOpen(BY_OPERATOR)
        } else {
            Access::Deployers(self.deployers.clone())
        }
    }
}

impl Needs {
    /// Adds what the objections of one object need, as far as `is_chosen` picks them.
    pub fn add(&mut self, judged: &Judged, is_chosen: impl Fn(&Objection) -> bool) {
        let mut reasons = BTreeSet::new();
        for answer in judged.judgement.answers.iter().filter(|it| !it.objections.is_empty()) {
            let workloads = self.workloads.entry(answer.policy.clone()).or_default();
            let need = workloads.entry(judged.judgement.object.clone()).or_default();
            need.is_by_operator |= answer.is_by_operator;
            need.deployers.extend(judged.origin.deployer.clone());
            let mut entries = Vec::from_iter(need.body.entries());
            let mut narrowing = take(&mut need.body.narrowing);
            for objection in &answer.objections {
                let entry = answer.suggestion(objection).map_err(|why| reasons.insert(why));
                let Ok(entry) = entry else { continue };
                for (all, own) in narrowing.iter_mut().zip(narrowing_of(entry)) {
                    all.extend_from_slice(own);
                }
                if is_chosen(objection) {
                    entries.push(entry.clone());
                    need.findings += 1;
                    need.fixable += usize::from(objection.fix.is_some());
                }
            }
            narrowing.iter_mut().for_each(tidy);
            need.body = SetBody::new(narrowing, joined(entries), &mut self.entries);
        }
        reasons.into_iter().for_each(|reason| self.pass_over(judged, reason));
    }

    /// As [`Self::add`], for sets that nobody reads before they are written. None rests on a guess.
    pub fn add_if_known(&mut self, judged: &Judged) {
        let has_objection = judged.judgement.of_policies().any(|it| !it.objections.is_empty());
        match guessed_identity(judged).filter(|_| has_objection) {
            Some(reason) => self.pass_over(judged, reason.into()),
            None => self.add(judged, |_| true),
        }
    }

    fn pass_over(&mut self, judged: &Judged, reason: String) {
        let note =
            Note::new(NoteKind::NoException, reason.clone()).at(judged.origin.written_at.clone());
        self.notes.entry(reason).or_insert(note).objects += 1;
    }

    /// The sets, under names that none of `policies` has yet, and notes on what they leave out or open.
    pub fn into_sets(self, policies: &[&Policies]) -> (Vec<SuggestedSets>, Vec<Note>) {
        let all =
            self.workloads.into_iter().map(|(policy, needs)| sets_of(policy, needs, policies));
        let all = all.filter(|it| !it.sets.is_empty()).collect_vec();
        let mut notes = self.notes.into_values().collect_vec();
        for (name, set) in all.iter().flat_map(|it| &it.sets) {
            if let Access::LeftOpen(reason) = set.access {
                let message = format!("anybody may use set {name}: {reason}");
                notes.push(Note::new(NoteKind::OpenException, message));
            }
        }
        (all, notes)
    }
}

fn sets_of(policy: String, needs: BTreeMap<ObjectName, Need>, all: &[&Policies]) -> SuggestedSets {
    let modules = || all.iter().flat_map(|it| it.pod_security()).filter(|it| it.0 == policy);
    let controllers_deny = modules().all(|(_, module)| module.controllers == Controllers::Deny);
    let present = modules().flat_map(|(_, module)| module.exception_sets());
    let present: HashMap<_, _> = present.map(|set| (&set.name, set)).collect();
    let (mut sets, mut findings, mut fixable) = (BTreeMap::new(), 0, 0);
    // Equal sets would each excuse all of their workloads, so one is enough.
    let mut alike = BTreeMap::new();
    for (workload, need) in needs.into_iter().filter(|(_, need)| need.findings > 0) {
        (findings, fixable) = (findings + need.findings, fixable + need.fixable);
        let workloads = alike.entry((need.access(controllers_deny), need.body));
        workloads.or_insert_with(|| Vec::with_capacity(1)).push(workload);
    }
    for ((access, body), workloads) in alike.into_iter().sorted_by(|one, two| one.1.cmp(&two.1)) {
        let (mut name, mut earlier, mut number) = (set_name(&workloads[0]), None, 1);
        // A set of the same name would replace the entries of the one that is there.
        while present.contains_key(&name) || sets.contains_key(&name) {
            let keys = present.get(&name).and_then(|set| joinable(set, &body, &access));
            (earlier, number) = (keys.map(|keys| (name, keys)).or(earlier), number + 1);
            name = format!("{}-{number}", set_name(&workloads[0]));
        }
        sets.insert(name, SuggestedSet { workloads, access, body, earlier });
    }
    SuggestedSets { policy, sets, findings, fixable }
}

/// The keys of `set`, if it may take the entries of `body`. A set that somebody has signed is never stretched,
/// and what reaches the node joins only a set that has the very deployers which it would get.
fn joinable(set: &ExceptionSet, body: &SetBody, access: &Access) -> Option<Narrowing> {
    fn texts(patterns: &Option<Vec<impl AsRef<str>>>) -> Vec<String> {
        patterns.iter().flatten().map(|it| it.as_ref().to_owned()).sorted().dedup().collect()
    }
    let keys = [texts(&set.namespaces), texts(&set.images), texts(&set.containers)];
    let within =
        |(own, new): (&Vec<_>, &Vec<_>)| own.is_empty() || new.iter().all(|it| own.contains(it));
    let covers = body.entries().all(|entry| keys.iter().zip(narrowing_of(&entry)).all(within));
    let has_deployers = match (access, &set.deployers) {
        (Access::Anybody, _) => true,
        (Access::Deployers(wanted), Some(Deployers { administrators: true, users, groups })) => {
            groups.is_empty() && *wanted == users.iter().map(|it| it.as_str().to_owned()).collect()
        }
        _ => false,
    };
    (covers && has_deployers && !set.is_signed()).then_some(keys)
}

fn tidy<T: Ord>(list: &mut Vec<T>) {
    list.sort_unstable();
    list.dedup();
    list.shrink_to_fit();
}

/// Entries that differ in one list alone are joined, which excuses nothing more than they do apart.
fn joined(entries: Vec<Suggestion>) -> Vec<Suggestion> {
    let entries = join(entries, |entry| &mut entry.values);
    let entries = join(entries, |entry| &mut entry.fields);
    let mut entries = join(entries, |entry| &mut entry.containers);
    entries.sort_by(|one, other| (one.control, &one.fields).cmp(&(other.control, &other.fields)));
    entries
}

fn join<T: Ord>(all: Vec<Suggestion>, list: fn(&mut Suggestion) -> &mut Vec<T>) -> Vec<Suggestion> {
    let mut lists: BTreeMap<_, Vec<T>> = BTreeMap::new();
    for mut entry in all {
        let items = take(list(&mut entry));
        lists.entry(entry).or_default().extend(items);
    }
    let entries = lists.into_iter().map(|(mut entry, mut items)| {
        tidy(&mut items);
        *list(&mut entry) = items;
        entry
    });
    entries.collect()
}

/// The name depends on nothing but the workload, so that it is the same in every run.
fn set_name(ObjectName { namespace, kind, name }: &ObjectName) -> String {
    let name = format!("{namespace}-{}-{name}", kind.to_lowercase());
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
    name[..name.len().min(LONGEST_NAME)].trim_matches(['-', '.']).to_owned()
}
