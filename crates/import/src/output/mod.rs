//! Finishes drafts as ClusterAdmissionPolicies, and keeps the account beside them.

mod filters;
mod match_conditions;
pub mod rules;

use std::time::SystemTime;

use picket::syntax::has_placeholder;
use picket_deploy::reservation::Reservation;
use picket_deploy::{ClusterAdmissionPolicy, Mode, PolicySpec, Registry, check_settings};
use picket_yaml::to_string;

use crate::account::{Account, Fate};
use crate::draft::{Conversion, Draft, MOST_POLICIES, Names, PolicyOptions, too_many_policies};
use crate::error::{Result, RuleError};
use crate::request::{Condition, Patterns, Test, webhook_rules};
use filters::{narrowed, selectable};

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
    /// The new policies, and what reserves the names of any system namespaces that they leave out.
    pub yaml: String,
    /// What became of each rule.
    pub account: Account,
}

/// An import that is under way.
pub struct Output<'o> {
    options: &'o Options,
    names: Names,
    /// The name and mode of each policy that needs the system namespaces reserved.
    reserving: Vec<(String, Mode)>,
    pub policies: Vec<ClusterAdmissionPolicy>,
    pub account: Account,
}

impl<'o> Output<'o> {
    pub fn new(options: &'o Options) -> Self {
        let (policies, names, reserving, account) = Default::default();
        Self { options, policies, names, reserving, account }
    }

    /// Adds all of a rule's policies or none.
    pub fn add(&mut self, Conversion { options, drafts, changes }: Conversion) -> Fate {
        let specs = match self.specs(&options, &drafts) {
            Ok(specs) => specs,
            Err(error) => return Fate::Failed(error),
        };
        let mut results = Vec::new();
        for (draft, spec) in specs {
            let name = self.names.unused(&options.name);
            results.push(format!("{name} ({}, {})", draft.module, spec.mode.name()));
            self.reserving.extend(draft.needs_reservation.then(|| (name.clone(), spec.mode)));
            self.policies.push(ClusterAdmissionPolicy::new(
                name,
                options.annotations.clone(),
                spec,
            ));
        }
        Fate::imported(results, changes)
    }

    /// Ends the import. The reservation is named after a policy, so that those of separate imports
    /// do not replace each other.
    pub fn finish(self, system: &Patterns) -> Imported {
        let patterns = Vec::from_iter(system.iter().map(String::from));
        let strictest = self.reserving.iter().min_by_key(|(_, mode)| *mode != Mode::Protect);
        let reservation = strictest.map(|(name, mode)| {
            Reservation { names: patterns.clone(), system: patterns, aks_labels: true }
                .objects(&format!("{name}-system-namespaces"), *mode)
        });
        let reservation = reservation.iter().flatten().map(to_string);
        let documents = self.policies.iter().map(to_string).chain(reservation);
        Imported { yaml: documents.map(|it| format!("---\n{it}")).collect(), account: self.account }
    }

    /// The specs that some drafts would become.
    pub fn specs<'d>(
        &self,
        options: &PolicyOptions,
        drafts: &'d [Draft],
    ) -> Result<Vec<(&'d Draft, PolicySpec)>> {
        let mut specs = Vec::new();
        for draft in drafts {
            let Draft { module, mode, .. } = *draft;
            refuse_placeholders(&draft.condition)?;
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
                specs.extend(narrowed(spec.clone(), draft, &condition)?.map(|it| (draft, it)));
            }
            if specs.len() > MOST_POLICIES {
                return Err(too_many_policies());
            }
        }
        Ok(specs)
    }
}

/// Flux and Helm fill in such a name before a cluster sees it. Taken as text it matches nothing, so
/// the new policy would have another scope than the rule that is in force.
fn refuse_placeholders(condition: &Condition) -> Result<()> {
    let placeholder = condition.tests().find_map(|(test, _)| match test {
        // The accounts of Windows machines end in a dollar sign.
        Test::Matches(_, names) => {
            names.iter().find(|it| has_placeholder(it.trim_end_matches('$')))
        }
        _ => None,
    });
    placeholder.map_or(Ok(()), |name| {
        let advice = "fill it in, or export the rule from the cluster, and import again";
        Err(RuleError::new(format!("it goes by {name:?}, which is a placeholder"), advice))
    })
}
