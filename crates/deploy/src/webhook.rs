//! What the modules' webhooks are made of.

use itertools::Itertools;
use picket::{LabelSelector, Operation, Pattern, Requirement, is_glob};
use serde::Deserialize;

use crate::kinds::usual_plural;
use crate::{Rule, cel};

pub(crate) const WRITES: [Operation; 2] = [Operation::Create, Operation::Update];

/// What an entry of `rules` or `workloads` says about its resource.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resource {
    pub group: String,
    pub kind: String,
    pub resource: String,
    pub audit_version: Option<String>,
}

impl Resource {
    /// The given plural, and the usual one if that differs. A mistyped plural would guard nothing,
    /// while one too many matches nothing.
    pub fn plurals(&self) -> Vec<String> {
        let mut plurals = vec![self.resource.clone()];
        if !is_glob(&self.kind) && !is_glob(&self.resource) {
            plurals.push(usual_plural(&self.kind));
        }
        plurals.dedup();
        plurals
    }
}

/// Rules for every version of the resources. The audit scanner skips such a rule, so a resource
/// with an `auditVersion` gets a second one.
pub(crate) fn rules(resources: &[Resource], operations: &[Operation]) -> Vec<Rule> {
    let mut rules = Vec::new();
    for resource in resources {
        let group = if is_glob(&resource.group) { "*" } else { &resource.group };
        rules.push(Rule::new(group, "*", resource.plurals(), operations));
        if let Some(version) = &resource.audit_version {
            rules.push(Rule::new(group, version, [&resource.resource], &[Operation::Create]));
        }
    }
    rules.into_iter().unique().collect()
}

/// A namespace selector without `matchLabels`, which Kubewarden 1.36 would discard.
pub(crate) fn namespace_selector(match_expressions: Vec<Requirement>) -> LabelSelector {
    LabelSelector { match_expressions, ..LabelSelector::default() }
}

/// Patterns as they were written.
pub(crate) fn texts(patterns: &[Pattern]) -> Vec<&str> {
    patterns.iter().map(Pattern::as_str).collect()
}

/// CEL for whether a selector picks an object.
pub(crate) fn selects(object: &str, selector: &LabelSelector) -> String {
    cel::all(selector.requirements().iter().map(|it| cel::meets(object, it)))
}
