//! The exceptions of some policies, as their owners and auditors need to see them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use picket::pod_security::{Control, Entry, Exception, ExceptionSet, Reach, ValuePattern};
use picket::{FieldPath, Step, path};
use picket_yaml::{self as yaml, Edit, Source};
use rayon::prelude::*;
use serde::Serialize;

use super::evidence::{Evidence, State};
use super::usage::Usage;
use crate::policy::AdmissionPolicy;
use crate::{FilePosition, Note, NoteKind, ObjectName, Policies};

/// Every set, and every entry of an `exceptions` list, with what the evidence shows of it.
pub struct Inventory<'i> {
    /// The lists' entries first, and then the sets.
    pub exceptions: Vec<Listed<'i>>,
    usages: Vec<&'i Usage>,
}

/// A set, or an entry of an `exceptions` list.
pub struct Listed<'l> {
    /// The name of the policy whose settings have it.
    pub policy: &'l str,
    /// The set's name, or the entry's path in the settings.
    pub name: String,
    /// Where it is written.
    pub place: Option<FilePosition>,
    /// The set, if it is one.
    pub set: Option<&'l ExceptionSet>,
    /// Its entries.
    pub entries: Vec<Entry<'l>>,
    /// What excused nothing: all of it, or some entries of the set.
    pub idle: Vec<(Remark, State)>,
    /// The entries that excuse more than any one workload could need.
    pub wide: Vec<Remark>,
}

/// Something to say about a set or an entry.
#[derive(Serialize)]
pub struct Remark {
    /// Where the set or the entry is in the settings.
    pub path: FieldPath,
    /// Where it is written.
    #[serde(flatten)]
    pub place: Option<FilePosition>,
    /// The remark.
    pub message: String,
}

impl<'i> Inventory<'i> {
    /// Lists the exceptions of every pod-security policy.
    pub fn new(policies: &'i Policies, evidence: &'i Evidence<'_>) -> Self {
        let mut exceptions = Vec::new();
        for policy in policies.iter() {
            let Some(module) = policy.pod_security() else { continue };
            let never = module.never_matching().into_iter();
            let never = never.map(|error| (error.path.clone(), error.to_string())).collect();
            let mut by_set = module.entries().into_group_map_by(|it| it.set.map(|set| &set.name));
            let mut entries_of = |set| by_set.remove(&set).unwrap_or_default();
            let mut all = entries_of(None).into_iter().map(|it| (None, vec![it])).collect_vec();
            let sets = module.exception_sets().iter();
            all.extend(sets.map(|set| (Some(set), entries_of(Some(&set.name)))));
            let list = |(set, entries)| Listed::new(policy, set, entries, evidence, &never);
            exceptions.par_extend(all.into_par_iter().map(list));
        }
        Self { exceptions, usages: evidence.usages().collect() }
    }

    /// The objects in which a set or an entry excuses something.
    pub fn workloads(&self, listed: &Listed<'_>) -> BTreeSet<&'i ObjectName> {
        self.usages.iter().flat_map(|usage| usage.of(listed.policy, &listed.entries)).collect()
    }

    /// The sets and entries that the evidence proves to be needless, each after its policy's name.
    pub fn removable(&self) -> impl Iterator<Item = (&str, &Remark)> {
        self.exceptions.iter().flat_map(|Listed { policy, idle, .. }| {
            let proven =
                idle.iter().filter(|(_, state)| *state == State::Unused { obstacle: None });
            proven.map(|(remark, _)| (*policy, remark))
        })
    }

    /// The text of a file without what is [`Self::removable`] of `policy`, whose settings are at `root`.
    pub fn prune(
        &self,
        policy: &str,
        file: &Source,
        root: &FieldPath,
    ) -> Result<String, yaml::Error> {
        let document = yaml::single(&file.text)?.value;
        // Each file may have a part of a set, but a list's entries are all in one.
        let is_here = |unused: &Remark| match unused.path.last() {
            Some(Step::Key(_)) => root.join(&unused.path).get_in(&document).is_some(),
            _ => unused.place.as_ref().is_some_and(|place| place.file == file.name),
        };
        let own = self.removable().filter(|(name, unused)| *name == policy && is_here(unused));
        yaml::edit(&file.text, &own.map(|(_, it)| Edit::Remove(root.join(&it.path))).collect_vec())
    }

    /// A note for each exception that could never match, and for each that is proven to be unused.
    /// One that matches nothing in the input gets none, since other files may well use it.
    pub fn notes(policies: &Policies, evidence: &Evidence<'_>) -> Vec<Note> {
        let (inventory, mut notes) = (Inventory::new(policies, evidence), Vec::new());
        for policy in policies.iter() {
            let never = policy.pod_security().into_iter().flat_map(|it| it.never_matching());
            let never = never.map(|error| (error.path.clone(), error.to_string()));
            let unused = inventory.removable().filter(|(name, _)| *name == policy.name);
            let all = never.chain(unused.map(|(_, it)| (it.path.clone(), it.message.clone())));
            for (path, text) in all.unique_by(|(_, text)| text.clone()) {
                notes.push(policy.note(NoteKind::UnusedException, &path, &text));
            }
        }
        notes
    }
}

impl<'l> Listed<'l> {
    /// `never` says why an entry could never match, by the path of the key that is at fault.
    fn new(
        policy: &'l AdmissionPolicy,
        set: Option<&'l ExceptionSet>,
        entries: Vec<Entry<'l>>,
        evidence: &Evidence<'_>,
        never: &BTreeMap<FieldPath, String>,
    ) -> Self {
        let path = set.map_or_else(|| entries[0].path(), |set| path!["exceptionSets", &*set.name]);
        let remark = |path, message| Remark { place: policy.place(&path), path, message };
        let why_idle = |entry: Option<&Entry<'_>>, state: &State| {
            let fact = match state {
                State::Unmatched => "matches no workload in the input",
                _ => "excused nothing",
            };
            let Some(entry) = entry else { return format!("{path} {fact}") };
            match never.range(entry.path()..).next() {
                Some((key, error)) if key.starts_with(&entry.path()) => error.clone(),
                _ => format!("{} ({}) {fact}", entry.path(), entry.exception.control),
            }
        };
        let states = entries.iter().map(|entry| evidence.state(&policy.name, entry)).collect_vec();
        // Where all entries fare alike, the remark is about their set.
        let parts = if states.iter().all_equal() {
            let state = states.into_iter().next().unwrap_or(State::Unused { obstacle: None });
            vec![(path.clone(), entries.iter().exactly_one().ok(), state)]
        } else {
            entries.iter().zip(states).map(|(it, state)| (it.path(), Some(it), state)).collect()
        };
        let idle = parts.into_iter().filter(|(.., state)| *state != State::Used);
        let idle = idle.map(|(at, entry, state)| (remark(at, why_idle(entry, &state)), state));
        let wide = entries.iter().filter_map(|it| why_wide(it).map(|why| remark(it.path(), why)));
        let (idle, wide, place) = (idle.collect(), wide.collect(), policy.place(&path));
        let name = set.map_or_else(|| path.to_string(), |set| set.name.clone());
        Self { policy: &policy.name, name, place, set, entries, idle, wide }
    }

    /// Who answers for the set.
    pub fn owner(&self) -> Option<&str> {
        self.set?.owner.as_deref()
    }

    /// The date by which the set is to be reviewed, as YYYY-MM-DD.
    pub fn review_by(&self) -> Option<&str> {
        self.set?.review_by.as_deref()
    }

    /// Why it is needed, as the set or else its first entry says.
    pub fn reason(&self) -> Option<&str> {
        let of_entries = self.entries.iter().map(|entry| &entry.exception.reason);
        self.set.iter().map(|set| &set.reason).chain(of_entries).find_map(Option::as_deref)
    }

    /// How far its entries reach.
    pub fn reach(&self) -> Reach {
        self.entries.iter().map(|entry| entry.exception.reach()).max().unwrap_or(Reach::Baseline)
    }

    /// Whether it reaches beyond `baseline`, and serves anybody who may create its pods.
    pub fn is_open(&self) -> bool {
        self.reach() > Reach::Baseline && self.set.is_none_or(|set| set.deployers.is_none())
    }
}

/// A container's name does not narrow an entry, since whoever writes a pod can choose it.
fn why_wide(entry: &Entry<'_>) -> Option<String> {
    let exception @ Exception { control, values, fields, .. } = entry.exception;
    // `ALL` is every capability, and `/` holds every path.
    let is_anything =
        |it: &str| it == "ALL" || !it.is_empty() && it.trim_matches(['*', '/']).is_empty();
    let mut listed = values.iter().flatten().filter_map(ValuePattern::as_str);
    let has_any_value = values.is_none() || listed.any(is_anything);
    let only_drops = fields.as_ref().is_some_and(|all| all.iter().all(|it| it.ends_with(".drop")));
    let extent = match control {
        _ if !entry.narrows_namespaces() && !entry.narrows_images() => {
            format!("{control} for every image in every namespace")
        }
        Control::Capabilities if has_any_value && !only_drops => "every capability".into(),
        Control::HostPathVolumes if has_any_value => "every path on the node".into(),
        _ if exception.reach() == Reach::WholeNode => {
            format!("{control}, which hands over the node")
        }
        _ => return None,
    };
    Some(format!("{} excuses {extent}", entry.path()))
}
