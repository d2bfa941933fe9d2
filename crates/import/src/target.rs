//! The resources and operations that a policy is called for.

use indexmap::{IndexMap, IndexSet};
use picket::Operation;
use serde::Serialize;

use super::account::Changes;
use super::condition::{Condition, Field};

pub const ANY: &str = "*";
/// CONNECT is left out: only subresources have it.
pub const OPERATIONS: [Operation; 3] = [Operation::Create, Operation::Update, Operation::Delete];

/// One resource. Any part may be [`ANY`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub group: String,
    pub version: String,
    pub resource: String,
    pub kind: String,
    /// `Namespaced` or `Cluster`.
    pub scope: String,
    /// Whether its objects are in namespaces, if that is known.
    pub is_namespaced: Option<bool>,
}

impl Target {
    pub fn new(group: &str, version: &str, resource: &str, kind: &str) -> Self {
        let [group, version, resource, kind, scope] =
            [group, version, resource, kind, ANY].map(str::to_owned);
        Self { group, version, resource, kind, scope, is_namespaced: None }
    }

    pub fn is(&self, group: &str, resource: &str) -> bool {
        self.group == group && self.resource == resource
    }

    /// Whether it takes in a resource, by name or by wildcard.
    pub fn includes(&self, group: &str, resource: &str) -> bool {
        [ANY, group].contains(&self.group.as_str())
            && (self.resource == resource || self.resource == ANY && self.kind == ANY)
    }

    /// States what becomes of an `expression` that reads the namespace of objects that have none.
    pub fn tell_missing_namespace(&self, expression: &Condition, changes: &mut Changes) {
        let may_lack_one = self.scope == "Cluster"
            || self.is_namespaced == Some(false)
            || (self.scope == ANY && self.resource == ANY && self.kind == ANY);
        if may_lack_one && expression.reads(Field::Namespace) {
            changes.either_way(
                "a cluster-scoped object has no namespace field, which can make the source fail; \
                 its namespace now counts as \"\", and a Namespace's as its own name",
            );
        }
    }

    /// For a sentence.
    pub fn noun(&self) -> &str {
        let names = [&self.resource, &self.kind].into_iter();
        names.map(String::as_str).find(|&name| name != ANY).unwrap_or("every resource")
    }
}

/// An operation on a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub target: Target,
    pub operation: Operation,
}

/// When a source acts on a call.
#[derive(Clone, Debug)]
pub struct Case {
    pub call: Call,
    pub condition: Condition,
}

/// An entry of a webhook's `rules`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookRule {
    api_groups: [String; 1],
    api_versions: [String; 1],
    resources: Vec<String>,
    operations: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
}

/// Rules that cover just `calls`.
pub fn webhook_rules(calls: &[Call]) -> Vec<WebhookRule> {
    let mut operations: IndexMap<[&str; 4], IndexSet<&'static str>> = IndexMap::new();
    for Call { target, operation } in calls {
        let key = [&target.group, &target.version, &target.scope, &target.resource];
        operations.entry(key.map(String::as_str)).or_default().insert(operation.name());
    }
    let mut resources: IndexMap<_, Vec<String>> = IndexMap::new();
    for ([group, version, scope, resource], operations) in operations {
        // A wildcard may not share a list with other resources.
        let key = (group, version, scope, Vec::from_iter(operations), resource == ANY);
        resources.entry(key).or_default().push(resource.to_owned());
    }
    let rules = resources.into_iter().map(|((group, version, scope, operations, _), resources)| {
        WebhookRule {
            api_groups: [group.to_owned()],
            api_versions: [version.to_owned()],
            resources,
            operations,
            scope: (scope != ANY).then(|| scope.to_owned()),
        }
    });
    rules.collect()
}
