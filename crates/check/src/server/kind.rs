//! The type of an object.

use picket::GroupKind;
use picket::pod_security::built_in_route;
use serde::Serialize;
use serde_json::Value;

/// An `apiVersion` and a `kind`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct GroupVersionKind {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl GroupVersionKind {
    pub fn of(object: &Value) -> Self {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.into(), version: version.into(), kind: kind.into() }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind { group: self.group.as_str().into(), kind: self.kind.as_str().into() }
    }

    /// Where a built-in kind has its pod: empty for a Pod.
    pub fn built_in_route(&self) -> Option<&'static str> {
        built_in_route(&self.group_kind())
    }
}
