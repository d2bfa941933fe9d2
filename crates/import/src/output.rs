//! Finishes drafts as ClusterAdmissionPolicies, and keeps the account beside them.

use std::collections::HashSet;

use picket::Module;
use picket_deploy::{ClusterAdmissionPolicy, Mode, PolicySpec, Registry, check_settings};
use picket_yaml::objects::Object;

use crate::account::{Account, Outcome, Status};
use crate::draft::{Conversion, Draft, PolicyOptions};
use crate::error::{Result, RuleError};
use crate::filters::{MOST_POLICIES, narrowed, selectable, too_many_policies};
use crate::target::webhook_rules;

/// Kubewarden makes longer names from a policy's, and may put it in a label.
const LONGEST_NAME: usize = 63;

/// Where the imported policies will run.
pub struct Options {
    /// Where Picket's modules are published.
    pub registry: Registry,
    /// The PolicyServer, unless it is the default one.
    pub policy_server: Option<String>,
    /// Patterns for further namespaces that pod-security leaves out.
    pub system_namespaces: Vec<String>,
}

/// The result of an import.
pub struct Imported {
    /// The new policies.
    pub policies: Vec<ClusterAdmissionPolicy>,
    /// What became of each rule.
    pub account: Account,
}

/// An import that is under way.
pub struct Output<'o> {
    options: &'o Options,
    names: HashSet<String>,
    pub policies: Vec<ClusterAdmissionPolicy>,
    pub account: Account,
}

/// How the account names an object.
pub fn located(object: &Object) -> String {
    format!("{object} ({})", object.place)
}

impl<'o> Output<'o> {
    pub fn new(options: &'o Options) -> Self {
        let (policies, names, account) = Default::default();
        Self { options, policies, names, account }
    }

    /// Adds all of a rule's policies or none. Returns its status, if it was carried over.
    pub fn add(&mut self, subject: String, conversion: Result<Conversion>) -> Option<Status> {
        let outcome = conversion.and_then(|Conversion { options, drafts, changes }| {
            let specs = self.specs(&options, &drafts)?;
            let mut results = Vec::new();
            for (module, spec) in specs {
                let name = self.unused_name(&options.name);
                results.push(format!("{name} ({module}, {})", spec.mode.name()));
                let annotations = options.annotations.clone();
                self.policies.push(ClusterAdmissionPolicy::new(name, annotations, spec));
            }
            if results.is_empty() {
                results.push("no policy, since it denies nothing".into());
            }
            Ok((changes.status(), results, changes))
        });
        let status = outcome.as_ref().ok().map(|(status, ..)| *status);
        let imported = |(status, results, changes)| Outcome::Imported { status, results, changes };
        self.account.entries.push((subject, outcome.map_or_else(Outcome::Failed, imported)));
        status
    }

    fn specs(
        &self,
        options: &PolicyOptions,
        drafts: &[Draft],
    ) -> Result<Vec<(Module, PolicySpec)>> {
        let mut specs = Vec::new();
        for draft in drafts {
            let Draft { module, mode, .. } = *draft;
            check_settings(module, &draft.settings).map_err(|error| {
                RuleError::unsupported(format!("{module} would refuse the settings: {error}"))
            })?;
            let spec = PolicySpec {
                module: self.options.registry.module(module),
                mode,
                failure_policy: match mode {
                    Mode::Protect => options.failure_policy,
                    Mode::Monitor => mode.failure_policy(),
                },
                background_audit: !options.skips_audit && draft.can_be_audited,
                policy_server: self.options.policy_server.clone(),
                timeout_seconds: options.timeout_seconds,
                match_policy: options.match_policy,
                rules: webhook_rules(&draft.calls),
                settings: draft.settings.clone(),
                ..PolicySpec::default()
            };
            for condition in selectable(draft.condition.clone())? {
                specs.extend(narrowed(spec.clone(), draft, &condition)?.map(|it| (module, it)));
            }
            if specs.len() > MOST_POLICIES {
                return Err(too_many_policies());
            }
        }
        Ok(specs)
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
