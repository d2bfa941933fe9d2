//! A policy whose condition has not yet been turned into a webhook's selectors and CEL.

pub mod guards;
mod names;
pub mod pod_security;

use std::collections::BTreeMap;

use picket::{Module, Operation};
use picket_deploy::{FailurePolicy, MatchPolicy, Mode};
use picket_yaml::objects::Object;
use serde_json::Value;

use crate::request::{Call, Condition, Patterns};
pub use names::Names;

/// How many policies one rule may become.
pub const MOST_POLICIES: usize = 64;
pub const TOO_MANY_POLICIES: &str = "it would take more than 64 policies";

/// A module with its settings, and the requests that it is for.
#[derive(Clone, Debug)]
pub struct Draft {
    pub module: Module,
    pub settings: Value,
    pub mode: Mode,
    pub calls: Vec<Call>,
    pub condition: Condition,
}

impl Draft {
    /// Whether the policy may refuse this operation.
    pub fn denies(&self, operation: Operation) -> bool {
        self.mode == Mode::Protect && self.calls.iter().any(|call| call.operation == operation)
    }
}

/// What all the policies of one rule have in common.
#[derive(Clone, Debug, Default)]
pub struct PolicyOptions {
    pub name: String,
    pub annotations: BTreeMap<String, String>,
    pub failure_policy: FailurePolicy,
    pub match_policy: MatchPolicy,
    pub skips_audit: bool,
    pub timeout_seconds: Option<u32>,
    /// The namespaces in which a rule about pods judges nothing, in any mode.
    pub exempt: Patterns,
}

impl PolicyOptions {
    /// The default options, with the annotations of `source` that Kubewarden's reports show.
    pub fn new(name: String, source: &Object) -> Self {
        let written = &source.value["metadata"]["annotations"];
        let kept = ["category", "description", "severity", "title"].into_iter().filter_map(|key| {
            let own = format!("io.kubewarden.policy.{key}");
            let kyverno = written[format!("policies.kyverno.io/{key}")].as_str();
            written[&own].as_str().or(kyverno).map(|text| (own, text.to_owned()))
        });
        Self { name, annotations: kept.collect(), ..Self::default() }
    }
}
