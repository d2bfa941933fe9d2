//! The narrowest exceptions that would let a report's objects pass.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::Suggestion;
use serde::Serialize;

use crate::Report;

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
struct Need {
    values: BTreeSet<Option<String>>,
    /// Indexes in the report's results.
    results: BTreeSet<usize>,
}

impl Report {
    /// Exceptions for all findings. Those that differ only in their value are joined, which
    /// excuses nothing more than they would apart.
    pub fn suggestions(&self) -> Vec<Suggestions> {
        let mut policies: BTreeMap<&str, BTreeMap<_, Need>> = BTreeMap::new();
        for (index, outcome) in self.results.iter().enumerate() {
            for finding in &outcome.findings {
                let Ok(exception) = &finding.exception else { continue };
                let mut scope = exception.clone();
                let values = std::mem::take(&mut scope.values);
                let Suggestion { namespaces, images, containers, .. } = exception;
                let key = ((namespaces, images, containers), scope, values.is_empty());
                let need = policies.entry(&outcome.policy).or_default().entry(key).or_default();
                need.values.extend(values);
                need.results.insert(index);
            }
        }
        let for_policy = |(policy, needs): (&str, BTreeMap<_, Need>)| Suggestions {
            policy: policy.to_owned(),
            exceptions: needs
                .into_iter()
                .map(|((_, scope, _), need)| self.entry(scope, need))
                .collect(),
        };
        policies.into_iter().map(for_policy).collect()
    }

    fn entry(&self, scope: Suggestion, need: Need) -> SuggestedException {
        let first = need.results.first().map(|&index| self.results[index].object());
        let mut reason = format!("needed by {}", first.unwrap_or_default());
        if need.results.len() > 1 {
            reason += &format!(" and {} more", need.results.len() - 1);
        }
        let values = need.values.into_iter().collect();
        SuggestedException { scope: Suggestion { values, ..scope }, reason }
    }
}
