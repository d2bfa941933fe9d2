//! The fields of Kyverno's policies that the importer understands. Any other loses the rule.

use picket::pod_security::{Level, Version};
use picket_deploy::FailurePolicy;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::exclusions::Exclusion;
use super::matching::Match;
use crate::cel::{Named, Validation};

/// Fields that have no bearing on a validation's verdict.
pub const IGNORED_IN_SPEC: [&str; 7] = [
    "emitWarning",
    "generateExisting",
    "generateExistingOnPolicyUpdate",
    "mutateExistingOnPolicyUpdate",
    "rules",
    "schemaValidation",
    "useServerSideApply",
];
pub const IGNORED_IN_RULE: [&str; 4] =
    ["imageExtractors", "name", "reportProperties", "skipBackgroundRequests"];

/// Whether a part of a rule holds nothing. Older releases store absent parts as empty maps.
pub fn is_empty_block(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_empty_block),
        Value::Array(list) => list.is_empty(),
        other => other.is_null(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    pub apply_rules: Option<ApplyRules>,
    pub admission: Option<bool>,
    pub background: Option<bool>,
    pub failure_policy: Option<FailurePolicy>,
    pub validation_failure_action: Option<Action>,
    pub validation_failure_action_overrides: Vec<Override>,
    pub webhook_timeout_seconds: Option<u32>,
    pub webhook_configuration: Webhook,
}

#[derive(PartialEq, Deserialize)]
pub enum ApplyRules {
    All,
    One,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Action {
    #[serde(alias = "audit")]
    Audit,
    #[serde(alias = "enforce")]
    Enforce,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Override {
    pub action: Action,
    pub namespaces: Option<Vec<String>>,
    pub namespace_selector: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Webhook {
    pub failure_policy: Option<FailurePolicy>,
    pub timeout_seconds: Option<u32>,
    pub match_conditions: Vec<Named>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    pub r#match: Match,
    #[serde(default)]
    pub exclude: Match,
    #[serde(default)]
    pub preconditions: Value,
    #[serde(default)]
    pub cel_preconditions: Vec<Named>,
    pub validate: Validate,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Validate {
    pub failure_action: Option<Action>,
    pub failure_action_overrides: Vec<Override>,
    pub allow_existing_violations: Option<bool>,
    pub message: Option<String>,
    pub deny: Option<Deny>,
    pub pattern: Value,
    pub pod_security: Option<PodSecurity>,
    pub cel: Option<Cel>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deny {
    pub conditions: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PodSecurity {
    pub level: Level,
    #[serde(default)]
    pub version: Version,
    #[serde(default)]
    pub exclude: Vec<Exclusion>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cel {
    pub expressions: Vec<Validation>,
    pub variables: Vec<Named>,
    #[serde(rename = "generate")]
    _generate: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ExceptionSpec {
    pub r#match: Match,
    #[serde(default)]
    pub conditions: Value,
    #[serde(default)]
    pub pod_security: Vec<Exclusion>,
}
