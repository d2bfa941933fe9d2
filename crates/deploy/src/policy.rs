//! Kubewarden's policy object.

use std::collections::BTreeMap;

use picket::{FieldError, FieldPath, LabelSelector, Operation, Step};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

/// The API group of Kubewarden's policies.
pub const KUBEWARDEN_GROUP: &str = "policies.kubewarden.io";
/// The label in which the API server keeps a namespace's name.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// Names the policy on its webhook configuration, whose own name differs between Kubewarden's releases.
pub const POLICY_NAME_ANNOTATION: &str = "kubewardenPolicyName";
/// Names that policy's namespace. It is empty for a policy of the whole cluster.
pub const POLICY_NAMESPACE_ANNOTATION: &str = "kubewardenPolicyNamespace";
/// The PolicyServer of a policy that names none.
pub(crate) const DEFAULT_SERVER: &str = "default";
/// How many match conditions Kubernetes allows a webhook.
pub const MOST_MATCH_CONDITIONS: usize = 64;
/// How long Kubernetes allows a match condition to be.
pub const LONGEST_MATCH_CONDITION: usize = 100_000;

/// The fields of a spec that exist, and that have no bearing on which requests a policy is sent.
const OTHER_FIELDS: [&str; 2] = ["contextAwareResources", "sideEffects"];

/// A policy for the whole cluster.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAdmissionPolicy {
    api_version: &'static str,
    kind: &'static str,
    /// Its name and annotations.
    pub metadata: Metadata,
    /// What it does.
    pub spec: PolicySpec,
}

impl ClusterAdmissionPolicy {
    /// A policy in the API version that Kubewarden stores.
    pub fn new(name: String, annotations: BTreeMap<String, String>, spec: PolicySpec) -> Self {
        let (api_version, kind) = ("policies.kubewarden.io/v1", "ClusterAdmissionPolicy");
        Self { api_version, kind, metadata: Metadata { name, annotations }, spec }
    }
}

/// The metadata that Picket writes.
#[derive(Clone, Debug, Serialize)]
pub struct Metadata {
    /// The policy's name.
    pub name: String,
    /// Audit reports take their severity and category from these.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// The spec of a ClusterAdmissionPolicy or an AdmissionPolicy.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// Where the module is.
    pub module: String,
    /// What a denial does.
    #[serde(default)]
    pub mode: Mode,
    /// What happens when the policy server does not answer, or a match condition fails.
    #[serde(default)]
    pub failure_policy: FailurePolicy,
    /// Whether the module may change the object.
    #[serde(default)]
    pub mutating: bool,
    /// Whether the audit scanner runs the policy.
    #[serde(default = "yes")]
    pub background_audit: bool,
    /// The PolicyServer that runs the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy_server: Option<String>,
    /// How long the API server waits for an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    /// How long the policy server lets the module run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_eval_seconds: Option<u32>,
    /// Whether a rule covers its resource's other versions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_policy: MatchPolicy,
    /// The resources and operations that the policy is for.
    pub rules: Vec<Rule>,
    /// Narrows the rules by the namespace's labels. Kubewarden 1.36 discards its `matchLabels`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_selector: LabelSelector,
    /// Narrows the rules by the object's labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub object_selector: LabelSelector,
    /// The policy is called when all of these hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_conditions: Vec<MatchCondition>,
    /// Replaces the module's denial, unless it is empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Whether the webhook also covers Kubewarden's own namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_inside_admission_controller_namespace: bool,
    /// The module's settings.
    #[serde(default)]
    pub settings: Value,
    /// Every field that is not listed above.
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

fn yes() -> bool {
    true
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl PolicySpec {
    /// A spec that says only which requests its policy is sent.
    pub(crate) fn new(rules: Vec<Rule>, match_conditions: Vec<MatchCondition>) -> Self {
        Self { rules, match_conditions, ..Self::default() }
    }

    /// Reads a spec. An error's path starts at the spec.
    pub fn read(spec: &Value) -> Result<Self, FieldError> {
        let mut spec = spec.clone();
        // Settings keep their nulls, which have a meaning in exceptions.
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        deserialize(&spec)
    }

    /// The PolicyServer that runs the policy, even if it names none.
    pub fn server(&self) -> &str {
        self.policy_server.as_deref().unwrap_or(DEFAULT_SERVER)
    }

    /// The fields that Kubewarden does not know.
    pub fn unknown_fields(&self) -> impl Iterator<Item = &str> {
        self.others.keys().map(String::as_str).filter(|key| !OTHER_FIELDS.contains(key))
    }
}

/// What a denial does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The request is refused.
    #[default]
    Protect,
    /// The request goes ahead, with a warning.
    Monitor,
}

impl Mode {
    /// The word that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Protect => "protect",
            Self::Monitor => "monitor",
        }
    }

    /// The failure policy that suits the mode: what denies nothing must not deny in an outage.
    pub fn failure_policy(self) -> FailurePolicy {
        match self {
            Self::Protect => FailurePolicy::Fail,
            Self::Monitor => FailurePolicy::Ignore,
        }
    }
}

/// What the API server does when it gets no verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum FailurePolicy {
    /// It refuses the request.
    #[default]
    Fail,
    /// It lets the request go ahead.
    Ignore,
}

/// Which versions of a resource a rule covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum MatchPolicy {
    /// All of them.
    #[default]
    Equivalent,
    /// Only those that it names.
    Exact,
}

/// An entry of a webhook's `rules`. In each list, `*` stands for everything.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// The API groups; `""` is the core group.
    pub api_groups: Vec<String>,
    /// The API versions.
    pub api_versions: Vec<String>,
    /// The plurals, each with an optional subresource.
    pub resources: Vec<String>,
    /// The operations.
    pub operations: Vec<RuleOperation>,
    /// Whether the objects are in namespaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: Scope,
}

impl Rule {
    /// A rule for some resources of one group and version, in any scope.
    pub fn new(
        group: &str,
        version: &str,
        resources: impl IntoIterator<Item = impl Into<String>>,
        operations: &[Operation],
    ) -> Self {
        Self {
            api_groups: vec![group.into()],
            api_versions: vec![version.into()],
            resources: resources.into_iter().map(Into::into).collect(),
            operations: operations.iter().map(|&operation| operation.into()).collect(),
            scope: Scope::Any,
        }
    }
}

/// An operation as a rule names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum RuleOperation {
    /// `CREATE`
    Create,
    /// `UPDATE`
    Update,
    /// `DELETE`
    Delete,
    /// `CONNECT`
    Connect,
    /// All four.
    #[serde(rename = "*")]
    Any,
}

impl From<Operation> for RuleOperation {
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::Create => Self::Create,
            Operation::Update => Self::Update,
            Operation::Delete => Self::Delete,
            Operation::Connect => Self::Connect,
        }
    }
}

/// The objects that a rule covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum Scope {
    /// Those outside namespaces.
    Cluster,
    /// Those in namespaces.
    Namespaced,
    /// Both.
    #[default]
    #[serde(rename = "*")]
    Any,
}

/// A test that the API server makes before it calls a policy.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct MatchCondition {
    /// Names the condition in errors.
    pub name: String,
    /// CEL that is true if the policy is needed.
    pub expression: String,
}

impl MatchCondition {
    /// A named condition.
    pub fn new(name: impl Into<String>, expression: impl Into<String>) -> Self {
        Self { name: name.into(), expression: expression.into() }
    }
}

/// Reads a value, and names the field that does not fit.
pub fn deserialize<T: DeserializeOwned>(value: &Value) -> Result<T, FieldError> {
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
