//! The resources and operations that a policy is called for.

use picket::Operation;
use picket_deploy::Scope;

use super::condition::{Attribute, Condition};
use crate::Changes;

pub const ANY: &str = "*";
/// CONNECT is left out: only subresources have it.
pub const OPERATIONS: [Operation; 3] = [Operation::Create, Operation::Update, Operation::Delete];

/// One resource. Any part may be [`ANY`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub kind: String,
    pub scope: Scope,
    /// Whether its objects are in namespaces, if that is known.
    pub is_namespaced: Option<bool>,
}

/// An operation on a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub resource: Resource,
    pub operation: Operation,
}

/// A call, and when a source acts on it.
pub type Case = (Call, Condition);

impl Resource {
    pub fn new(group: &str, version: &str, plural: &str, kind: &str) -> Self {
        let [group, version, plural, kind] = [group, version, plural, kind].map(str::to_owned);
        Self { group, version, plural, kind, scope: Scope::Any, is_namespaced: None }
    }

    pub fn call(&self, operation: Operation) -> Call {
        Call { resource: self.clone(), operation }
    }

    pub fn is(&self, group: &str, resource: &str) -> bool {
        self.group == group && self.plural == resource
    }

    /// Whether this takes in a resource, by name or by wildcard.
    pub fn includes(&self, group: &str, resource: &str) -> bool {
        [ANY, group].contains(&self.group.as_str())
            && (self.plural == resource || self.plural == ANY && self.kind == ANY)
    }

    /// States what becomes of an `expression` that reads the namespace of objects that have none.
    pub fn report_missing_namespace(&self, expression: &Condition, changes: &mut Changes) {
        let may_lack_one = self.scope == Scope::Cluster
            || self.is_namespaced == Some(false)
            || (self.scope == Scope::Any && self.plural == ANY && self.kind == ANY);
        if may_lack_one && expression.reads(Attribute::Namespace) {
            changes.either_way(
                "a cluster-scoped object has no namespace field, which can make the source fail; \
                 its namespace now counts as \"\", and a Namespace's as its own name",
            );
        }
    }

    /// How a sentence names the resource.
    pub fn noun(&self) -> &str {
        let names = [self.plural.as_str(), &self.kind];
        names.into_iter().find(|&name| name != ANY).unwrap_or("every resource")
    }
}
