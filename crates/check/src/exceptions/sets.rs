//! Suggested exception sets, and how they are written into settings.

use std::collections::{BTreeMap, BTreeSet};

use picket::path;
use picket::pod_security::{Control, Place};
use picket_yaml::{self as yaml, Edit, to_flow};
use serde::{Serialize, Serializer};

use super::inventory::Workload;
use crate::report::Scope;

/// Sets to add to the `exceptionSets` of one policy.
#[derive(Debug, Serialize)]
pub struct SuggestedSets {
    /// The policy's name.
    pub policy: String,
    /// One set for each workload, by a name that the policy does not have yet.
    #[serde(rename = "exceptionSets")]
    pub sets: BTreeMap<String, SuggestedSet>,
    /// How many findings the sets excuse.
    pub findings: usize,
    /// How many of those `picket fix` could remove instead.
    pub fixable: usize,
}

/// The exceptions that one workload needs.
#[derive(Debug)]
pub struct SuggestedSet {
    /// The workload that needs them.
    pub workload: Workload,
    pub(super) scope: Scope,
    pub(super) reason: String,
    pub(super) entries: Vec<SuggestedEntry>,
    /// The name and the scope of the workload's earlier set, if that covers these entries too.
    pub(super) earlier: Option<(String, Scope)>,
}

/// An exception with every narrowing key. One that a set has already is left out when it is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SuggestedEntry {
    pub control: Control,
    pub fields: BTreeSet<String>,
    pub values: BTreeSet<Option<String>>,
    pub applies_to: BTreeSet<Place>,
    #[serde(flatten)]
    pub scope: Scope,
}

impl SuggestedSets {
    /// Settings that hold only these sets.
    pub fn to_yaml(&self) -> String {
        let sets = self.sets.iter().map(|(name, set)| {
            let lines =
                set.to_yaml().lines().map(|line| format!("    {line}\n")).collect::<String>();
            format!("  {}:\n{lines}", to_flow(name))
        });
        format!("exceptionSets:\n{}", sets.collect::<String>())
    }

    /// The text of the policy's settings, with these exceptions. Comments and layout are kept.
    /// Where the text has a set for the same workload that covers its new entries, they go there.
    pub fn add_to(&self, settings: &str) -> Result<String, yaml::Error> {
        let present = yaml::single(settings)?.value;
        let edits = self.sets.iter().flat_map(|(name, set)| {
            let is_here =
                |(name, _): &&(String, _)| present["exceptionSets"][name]["exceptions"].is_array();
            let Some((earlier, scope)) = set.earlier.as_ref().filter(is_here) else {
                return vec![Edit::Set(path!["exceptionSets", &**name], set.to_yaml())];
            };
            let list = path!["exceptionSets", &**earlier, "exceptions"];
            set.entries_within(scope)
                .map(|entry| Edit::Push(list.clone(), entry.to_yaml()))
                .collect()
        });
        yaml::edit(settings, &edits.collect::<Vec<_>>())
    }
}

impl SuggestedSet {
    fn entries_within<'s>(&'s self, set: &'s Scope) -> impl Iterator<Item = SuggestedEntry> {
        self.entries.iter().map(|it| SuggestedEntry { scope: it.scope.within(set), ..it.clone() })
    }

    /// Each list and each entry is on one line, so that a set fits on a screen.
    fn to_yaml(&self) -> String {
        let head = scope_entries(&self.scope).chain([format!("reason: {}", to_flow(&self.reason))]);
        let entries = self.entries_within(&self.scope).map(|it| format!("  - {}", it.to_yaml()));
        head.chain(["exceptions:".into()]).chain(entries).collect::<Vec<_>>().join("\n")
    }
}

impl Serialize for SuggestedSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut set = serde_json::json!(self.scope);
        set["reason"] = self.reason.as_str().into();
        set["exceptions"] = serde_json::json!(Vec::from_iter(self.entries_within(&self.scope)));
        set.serialize(serializer)
    }
}

impl SuggestedEntry {
    fn to_yaml(&self) -> String {
        let Self { control, fields, values, applies_to, scope } = self;
        let (fields, values, places) = (to_flow(fields), to_flow(values), to_flow(applies_to));
        let scope: String = scope_entries(scope).map(|entry| format!(", {entry}")).collect();
        format!(
            "{{control: {control}, fields: {fields}, values: {values}, appliesTo: {places}{scope}}}"
        )
    }
}

fn scope_entries(scope: &Scope) -> impl Iterator<Item = String> {
    let given = scope.lists().into_iter().filter(|(_, list)| !list.is_empty());
    given.map(|(key, list)| format!("{key}: {}", to_flow(list)))
}
