//! The type of an object.

use picket::GroupKind;
use picket::pod_security::built_in_route;
use picket::syntax::split_api_version;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Serialize)]
pub(crate) struct GroupVersionKind {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl GroupVersionKind {
    pub fn of(object: &Value) -> Self {
        let text = |key: &str| object[key].as_str().unwrap_or_default();
        let (group, version) = split_api_version(text("apiVersion"));
        Self { group: group.into(), version: version.into(), kind: text("kind").into() }
    }

    /// Whether it is this kind, in any version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind { group: self.group.as_str().into(), kind: self.kind.as_str().into() }
    }

    /// Where a built-in workload has its pod: empty for a Pod.
    pub fn built_in_route(&self) -> Option<&'static str> {
        built_in_route(&self.group_kind())
    }

    /// The pod spec of such a workload.
    pub fn pod_spec<'v>(&self, object: &'v mut Value) -> Option<&'v mut Value> {
        let mut keys = self.built_in_route()?.split_terminator('.').chain(["spec"]);
        keys.try_fold(object, |value, key| value.get_mut(key))
    }
}
