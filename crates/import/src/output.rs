//! Finishes drafts as ClusterAdmissionPolicies, and keeps the account beside them.

use std::time::SystemTime;

use picket::Module;
use picket_deploy::{ClusterAdmissionPolicy, Mode, PolicySpec, Registry, check_settings};
use picket_yaml::objects::Object;

use crate::account::{Account, Outcome};
use crate::draft::{Conversion, Draft, PolicyOptions};
use crate::error::{Result, RuleError};
use crate::filters::{MOST_POLICIES, narrowed, selectable, too_many_policies};
use crate::names::Names;
use crate::target::webhook_rules;

/// Where the imported policies will run.
pub struct Options {
    /// Where Picket's modules are published.
    pub registry: Registry,
    /// The PolicyServer, unless it is the default one.
    pub policy_server: Option<String>,
    /// Patterns for further namespaces that pod-security leaves out.
    pub system_namespaces: Vec<String>,
    /// The present time, which decides whether a PolicyException has expired.
    pub now: SystemTime,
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
    names: Names,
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

    /// Adds all of a rule's policies or none.
    pub fn add(&mut self, Conversion { options, drafts, changes }: Conversion) -> Outcome {
        let specs = match self.specs(&options, &drafts) {
            Ok(specs) => specs,
            Err(error) => return Outcome::Failed(error),
        };
        let mut results = Vec::new();
        for (module, spec) in specs {
            let name = self.names.unused(&options.name);
            results.push(format!("{name} ({module}, {})", spec.mode.name()));
            self.policies.push(ClusterAdmissionPolicy::new(
                name,
                options.annotations.clone(),
                spec,
            ));
        }
        Outcome::imported(results, changes)
    }

    /// The specs that some drafts would become.
    pub fn specs(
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
}
