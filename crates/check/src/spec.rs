//! The fields of a Kubewarden policy that decide a verdict.

use picket::{FieldError, FieldPath, Step};
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

/// The fields that exist, and have no bearing on a verdict.
const OTHER_FIELDS: &[&str] = &[
    "backgroundAudit",
    "contextAwareResources",
    "policyServer",
    "sideEffects",
    "timeoutEvalSeconds",
    "timeoutSeconds",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec {
    pub module: String,
    pub rules: Vec<Rule>,
    #[serde(default)]
    pub settings: Value,
    #[serde(default)]
    pub mutating: bool,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub failure_policy: FailurePolicy,
    #[serde(default)]
    pub match_policy: MatchPolicy,
    #[serde(default)]
    pub match_conditions: Vec<MatchCondition>,
    #[serde(default)]
    pub object_selector: Selector,
    #[serde(default)]
    pub namespace_selector: Selector,
    #[serde(default)]
    pub allow_inside_admission_controller_namespace: bool,
    #[serde(flatten)]
    others: serde_json::Map<String, Value>,
}

/// What a denial does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The request is refused.
    #[default]
    Protect,
    /// The request goes ahead, with a warning.
    Monitor,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(crate) enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(crate) enum MatchPolicy {
    #[default]
    Equivalent,
    Exact,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Rule {
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    pub resources: Vec<String>,
    pub operations: Vec<RuleOperation>,
    #[serde(default)]
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum RuleOperation {
    Create,
    Update,
    Delete,
    Connect,
    #[serde(rename = "*")]
    Any,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(crate) enum Scope {
    Cluster,
    Namespaced,
    #[default]
    #[serde(rename = "*")]
    Any,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MatchCondition {
    pub name: String,
    pub expression: String,
}

/// A label selector whose requirements are still apart.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Selector {
    pub match_labels: std::collections::BTreeMap<String, String>,
    pub match_expressions: Vec<Value>,
}

impl Spec {
    /// An error's path starts at the spec.
    pub fn read(spec: &Value) -> Result<Self, FieldError> {
        let mut spec = spec.clone();
        // Settings keep their nulls, which have a meaning in exceptions.
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        deserialize(&spec)
    }

    pub fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        self.others.keys().map(String::as_str).filter(|key| !OTHER_FIELDS.contains(key))
    }
}

pub(crate) fn deserialize<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T, FieldError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let steps = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(Step::Index(*index)),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(Step::Key(key.clone())),
            Segment::Unknown => None,
        });
        let path = FieldPath(steps.collect());
        FieldError { path, problem: error.into_inner().to_string() }
    })
}
