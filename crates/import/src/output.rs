//! Finishes drafts as ClusterAdmissionPolicies, and keeps the account beside them.

use std::collections::{BTreeMap, HashSet};

use picket::Module;
use serde::Serialize;
use serde_json::Value;

use super::account::{Account, Carried, Changes, Refusal, Status};
use super::condition::Condition;
use super::filters::{Filters, MOST_POLICIES, MatchCondition, selectable, too_many_policies};
use super::labels::selector;
use super::target::{Call, WebhookRule, webhook_rules};
use picket_yaml::objects::Object;

/// Kubewarden makes longer names from a policy's, and may put it in a label.
const LONGEST_NAME: usize = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Protect,
    Monitor,
}

/// A module with its settings, and the requests that it is for.
#[derive(Clone, Debug)]
pub struct Draft {
    pub module: Module,
    pub settings: Value,
    pub mode: Mode,
    pub calls: Vec<Call>,
    pub condition: Condition,
    /// The name and CEL of a match condition that keeps away what the module would pass anyway,
    /// so that it passes in an outage too.
    pub shortcut: Option<(&'static str, &'static str)>,
    /// False if the audit scanner, which ignores match conditions, would misjudge most objects.
    pub can_be_audited: bool,
}

/// What all the policies of one rule have in common.
#[derive(Clone, Debug)]
pub struct Origin {
    pub name: String,
    pub annotations: BTreeMap<String, String>,
    pub fails_open: bool,
    pub is_audited: bool,
    pub matches_exact_version: bool,
    pub timeout_seconds: Option<u32>,
}

impl Origin {
    pub fn new(name: String, source: &Object) -> Self {
        let kept = ["category", "description", "severity", "title"].into_iter().filter_map(|key| {
            let (own, kyverno) =
                (format!("io.kubewarden.policy.{key}"), format!("policies.kyverno.io/{key}"));
            let written = &source.value["metadata"]["annotations"];
            let text = written[&own].as_str().or(written[&kyverno].as_str())?;
            Some((own, text.to_owned()))
        });
        Self {
            name,
            annotations: kept.collect(),
            fails_open: false,
            is_audited: true,
            matches_exact_version: false,
            timeout_seconds: None,
        }
    }
}

/// A rule that can be carried over.
pub struct Conversion {
    pub origin: Origin,
    pub drafts: Vec<Draft>,
    pub changes: Changes,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Policy {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    module: String,
    mode: Mode,
    failure_policy: &'static str,
    mutating: bool,
    background_audit: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy_server: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    match_policy: Option<&'static str>,
    rules: Vec<WebhookRule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace_selector: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object_selector: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_conditions: Vec<MatchCondition>,
    settings: Value,
}

/// Everything that an import prints.
pub struct Output {
    registry: String,
    policy_server: Option<String>,
    policies: Vec<Policy>,
    names: HashSet<String>,
    pub account: Account,
}

impl Output {
    pub fn new(registry: String, policy_server: Option<String>) -> Self {
        let (policies, names, account) = Default::default();
        Self { registry, policy_server, policies, names, account }
    }

    /// Adds all of a rule's policies or none. Returns its status, if it was carried over.
    pub fn add(&mut self, subject: &str, conversion: Carried<Conversion>) -> Option<Status> {
        let finished = conversion.and_then(|Conversion { origin, drafts, changes }| {
            let specs = self.specs(&origin, drafts)?;
            Ok((origin, specs, changes))
        });
        let (origin, specs, changes) = match finished {
            Ok(finished) => finished,
            Err(refusal) => {
                self.account.refused(subject, &refusal);
                return None;
            }
        };
        let mut results = Vec::new();
        for (module, spec) in specs {
            let name = self.unused_name(&origin.name);
            let mode = if spec.mode == Mode::Protect { "protect" } else { "monitor" };
            results.push(format!("{name} ({}, {mode})", module.name()));
            self.policies.push(Policy {
                api_version: "policies.kubewarden.io/v1",
                kind: "ClusterAdmissionPolicy",
                metadata: Metadata { name, annotations: origin.annotations.clone() },
                spec,
            });
        }
        if results.is_empty() {
            results.push("no policy, since it denies nothing".into());
        }
        Some(self.account.carried(subject, &results, changes))
    }

    pub fn has_policies(&self) -> bool {
        !self.policies.is_empty()
    }

    pub fn yaml(&self) -> anyhow::Result<String> {
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let documents = self.policies.iter().map(|policy| {
            Ok(format!("---\n{}", serde_saphyr::to_string_with_options(policy, options.clone())?))
        });
        documents.collect()
    }

    fn specs(&self, origin: &Origin, drafts: Vec<Draft>) -> Carried<Vec<(Module, Spec)>> {
        let mut specs = Vec::new();
        for draft in drafts {
            draft.module.configure(&draft.settings.to_string()).map_err(|error| {
                Refusal::beyond(format!(
                    "{} would refuse the settings: {error}",
                    draft.module.name()
                ))
            })?;
            let object = if draft.module == Module::DeleteGuard { "oldObject" } else { "object" };
            let is_namespaced =
                draft.calls.iter().all(|call| call.target.is_namespaced == Some(true));
            for condition in selectable(draft.condition.clone())? {
                if let Some(filters) = Filters::new(&condition, object, is_namespaced)? {
                    specs.push((draft.module, self.spec(origin, &draft, filters)));
                }
            }
            if specs.len() > MOST_POLICIES {
                return Err(too_many_policies());
            }
        }
        Ok(specs)
    }

    fn spec(&self, origin: &Origin, draft: &Draft, mut filters: Filters) -> Spec {
        filters.match_conditions.extend(draft.shortcut.map(|(name, expression)| MatchCondition {
            name: name.into(),
            expression: expression.into(),
        }));
        let fails_open = origin.fails_open || draft.mode == Mode::Monitor;
        let (name, version) = (draft.module.name(), env!("CARGO_PKG_VERSION"));
        Spec {
            module: format!("registry://{}/{name}:v{version}", self.registry),
            mode: draft.mode,
            failure_policy: if fails_open { "Ignore" } else { "Fail" },
            mutating: false,
            background_audit: origin.is_audited && draft.can_be_audited,
            policy_server: self.policy_server.clone(),
            timeout_seconds: origin.timeout_seconds,
            match_policy: origin.matches_exact_version.then_some("Exact"),
            rules: webhook_rules(&draft.calls),
            namespace_selector: selector(&filters.namespace_selector),
            object_selector: selector(&filters.object_selector),
            match_conditions: filters.match_conditions,
            settings: draft.settings.clone(),
        }
    }

    /// A valid name as near to `wanted` as can be, numbered if it is taken.
    fn unused_name(&mut self, wanted: &str) -> String {
        let mut number = 1;
        loop {
            let suffix = if number == 1 { String::new() } else { format!("-{number}") };
            let name = valid_name(wanted, LONGEST_NAME - suffix.len()) + &suffix;
            if self.names.insert(name.clone()) {
                return name;
            }
            number += 1;
        }
    }
}

fn valid_name(wanted: &str, longest: usize) -> String {
    let letters = wanted.chars().take(longest).map(|letter| match letter.to_ascii_lowercase() {
        valid @ ('a'..='z' | '0'..='9' | '.') => valid,
        _ => '-',
    });
    let letters: String = letters.collect();
    let labels = letters.split('.').map(|label| label.trim_matches('-'));
    let name = labels.filter(|label| !label.is_empty()).collect::<Vec<_>>().join(".");
    if name.is_empty() { "imported".into() } else { name }
}
