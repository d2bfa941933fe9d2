//! Suggested exception sets, and how they are written into settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use picket::FieldPath;
use picket::pod_security::Suggestion;
use picket_yaml::{self as yaml, Edit, to_flow};
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::ObjectName;

/// The keys that confine an exception to some containers.
const NARROWING_KEYS: [&str; 3] = ["namespaces", "images", "containers"];

/// A sorted list for each of [`NARROWING_KEYS`]. An empty one is a key that is not given.
pub(super) type Narrowing = [Vec<String>; 3];

/// Without their set's keys, the entries of most workloads are the same few.
pub(super) type SharedEntries = BTreeSet<Arc<Suggestion>>;

/// Sets to add to the `exceptionSets` of one policy.
#[derive(Debug, Serialize)]
pub struct SuggestedSets {
    /// The policy's name.
    pub policy: String,
    /// The sets, by names that the policy does not have yet.
    #[serde(rename = "exceptionSets")]
    pub sets: BTreeMap<String, SuggestedSet>,
    /// How many findings the sets excuse.
    pub findings: usize,
    /// How many of those `picket fix` could remove instead.
    pub fixable: usize,
}

/// The exceptions that one workload needs, or several that are alike.
#[derive(Debug)]
pub struct SuggestedSet {
    /// The workloads that need them. Never empty.
    pub workloads: Vec<ObjectName>,
    pub(super) access: Access,
    pub(super) body: SetBody,
    /// The name and the keys of the workload's earlier set, if the entries may join that.
    pub(super) earlier: Option<(String, Narrowing)>,
}

/// Who may use a suggested set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// Anybody, since it stays inside `baseline`.
    Anybody,
    /// Administrators, and these users.
    Deployers(BTreeSet<String>),
    /// Anybody, although it reaches the node. The text says why, and what to do about it.
    LeftOpen(&'static str),
}

pub(super) fn narrowing_of(entry: &Suggestion) -> [&Vec<String>; 3] {
    [&entry.namespaces, &entry.images, &entry.containers]
}

fn narrowing_mut(entry: &mut Suggestion) -> [&mut Vec<String>; 3] {
    [&mut entry.namespaces, &mut entry.images, &mut entry.containers]
}

/// A set's keys and entries. A scan can hold these for 100,000 workloads, so they are kept small.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SetBody {
    pub narrowing: Narrowing,
    /// A list that is empty here is the set's.
    entries: Box<[Arc<Suggestion>]>,
}

impl SetBody {
    /// Entries that are in `shared` already are not stored again.
    pub fn new(keys: Narrowing, all: Vec<Suggestion>, shared: &mut SharedEntries) -> Self {
        let mut entries = Vec::with_capacity(all.len());
        for entry in all.into_iter().map(|entry| within(&keys, entry)) {
            let entry = shared.get(&entry).cloned().unwrap_or_else(|| Arc::new(entry));
            shared.insert(entry.clone());
            entries.push(entry);
        }
        Self { narrowing: keys, entries: entries.into() }
    }

    /// The entries, each with all its keys.
    pub fn entries(&self) -> impl Iterator<Item = Suggestion> {
        self.entries.iter().map(|entry| Suggestion::clone(entry)).update(|entry| {
            let lists = narrowing_mut(entry).into_iter().zip(&self.narrowing);
            lists.filter(|(own, _)| own.is_empty()).for_each(|(own, all)| own.clone_from(all));
        })
    }
}

/// `entry` without the keys that its set has already.
fn within(set: &Narrowing, mut entry: Suggestion) -> Suggestion {
    let lists = narrowing_mut(&mut entry).into_iter().zip(set);
    lists.filter(|(own, of_set)| own == of_set).for_each(|(own, _)| *own = Vec::new());
    entry
}

impl SuggestedSets {
    /// Settings that hold only these sets.
    pub fn to_yaml(&self) -> String {
        let sets = self.sets.iter().map(|(name, set)| (to_flow(name), set.lines().join("\n    ")));
        let sets = sets.map(|(name, set)| format!("  {name}:\n    {set}\n"));
        format!("exceptionSets:\n{}", sets.format(""))
    }

    /// `text` with these exceptions in the settings at `root`. Comments and layout are kept.
    pub fn add_to(&self, text: &str, root: &FieldPath) -> Result<String, yaml::Error> {
        let document = yaml::single(text)?.value;
        let set_at = |name: &str| root.clone().key("exceptionSets").key(name);
        let edits = self.sets.par_iter().flat_map_iter(|(name, set)| {
            if let Some((earlier, keys)) = &set.earlier
                && let list = set_at(earlier).key("exceptions")
                && list.get_in(&document).is_some_and(Value::is_array)
            {
                let entries = set.body.entries().map(|entry| flow(&within(keys, entry)));
                return entries.map(|entry| Edit::Push(list.clone(), entry)).collect();
            }
            vec![Edit::Set(set_at(name), set.lines().join("\n"))]
        });
        yaml::edit(text, &edits.collect::<Vec<_>>())
    }
}

/// A map's keys and values, in the order in which people read them.
type Fields = Vec<(&'static str, Value)>;

impl SuggestedSet {
    /// As YAML. Each list and each entry is on one line, so that a set fits on a screen.
    fn lines(&self) -> Vec<String> {
        let mut lines = self.head().into_iter().map(line).collect_vec();
        if let Access::LeftOpen(reason) = self.access {
            lines.push(format!("# Anybody may use this set: {reason}."));
        }
        lines.push("exceptions:".into());
        lines.extend(self.body.entries.iter().map(|entry| format!("  - {}", flow(entry))));
        lines
    }

    fn head(&self) -> Fields {
        let deployers = match &self.access {
            Access::Deployers(users) if users.is_empty() => Some(json!({"administrators": true})),
            Access::Deployers(users) => Some(json!({"administrators": true, "users": users})),
            Access::Anybody | Access::LeftOpen(_) => None,
        };
        let deployers = deployers.map(|deployers| ("deployers", deployers));
        given(self.body.narrowing.each_ref()).chain(deployers).collect()
    }
}

impl Serialize for SuggestedSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = self.body.entries.iter().map(|entry| Value::from_iter(fields(entry)));
        serializer.collect_map(self.head().into_iter().chain([("exceptions", entries.collect())]))
    }
}

fn given(lists: [&Vec<String>; 3]) -> impl Iterator<Item = (&'static str, Value)> {
    let lists = NARROWING_KEYS.into_iter().zip(lists).filter(|(_, list)| !list.is_empty());
    lists.map(|(key, list)| (key, json!(list)))
}

fn fields(entry: &Suggestion) -> Fields {
    let mut fields = vec![("control", json!(entry.control)), ("fields", json!(entry.fields))];
    fields.extend([("values", json!(entry.values)), ("appliesTo", json!(entry.applies_to))]);
    fields.extend(entry.read_only.then_some(("readOnly", json!(true))));
    fields.extend(given(narrowing_of(entry)));
    fields
}

fn line((key, value): (&str, Value)) -> String {
    format!("{key}: {}", to_flow(&value))
}

fn flow(entry: &Suggestion) -> String {
    format!("{{{}}}", fields(entry).into_iter().map(line).format(", "))
}
