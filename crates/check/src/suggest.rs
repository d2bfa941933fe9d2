//! The narrowest exceptions that would let a report's objects pass.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::Suggestion;
use serde::Serialize;

use crate::report::Report;

/// Entries to add to the `exceptions` of one policy.
#[derive(Debug, Serialize)]
pub struct Suggestions {
    /// The policy's name.
    pub policy: String,
    /// The entries, those for the same containers together.
    pub exceptions: Vec<SuggestedException>,
}

/// An entry for `exceptions`.
#[derive(Debug, Serialize)]
pub struct SuggestedException {
    /// What it excuses.
    #[serde(flatten)]
    pub scope: Suggestion,
    /// Who needs it.
    pub reason: String,
}

#[derive(Default)]
struct Group {
    values: BTreeSet<Option<String>>,
    /// Indexes in the report's results.
    results: BTreeSet<usize>,
}

impl Report {
    /// Exceptions for all findings. Those that differ only in their value are joined, which
    /// excuses nothing more than they would apart.
    pub fn suggestions(&self) -> Vec<Suggestions> {
        let mut policies: BTreeMap<&str, BTreeMap<_, Group>> = BTreeMap::new();
        for (index, outcome) in self.results.iter().enumerate() {
            for finding in &outcome.findings {
                let Ok(exception) = &finding.exception else { continue };
                let mut scope = exception.clone();
                let values = std::mem::take(&mut scope.values);
                let Suggestion { namespaces, images, containers, .. } = exception;
                let key = ((namespaces, images, containers), scope, values.is_empty());
                let group = policies.entry(&outcome.policy).or_default().entry(key).or_default();
                group.values.extend(values);
                group.results.insert(index);
            }
        }
        let for_policy = |(policy, groups): (&str, BTreeMap<_, Group>)| Suggestions {
            policy: policy.to_owned(),
            exceptions: groups
                .into_iter()
                .map(|((_, scope, _), group)| self.entry(scope, group))
                .collect(),
        };
        policies.into_iter().map(for_policy).collect()
    }

    fn entry(&self, scope: Suggestion, group: Group) -> SuggestedException {
        let first = group.results.first().map(|&index| self.results[index].object());
        let mut reason = format!("needed by {}", first.unwrap_or_default());
        if group.results.len() > 1 {
            reason += &format!(" and {} more", group.results.len() - 1);
        }
        let values = group.values.into_iter().collect();
        SuggestedException { scope: Suggestion { values, ..scope }, reason }
    }
}
