//! Finishes drafts as ClusterAdmissionPolicies, and keeps the account beside them.

mod filters;
mod match_conditions;
mod pod_security;
mod rules;

use std::time::SystemTime;

use picket::{AnyPolicy, Module};
use picket_deploy::guards::not_being_deleted;
use picket_deploy::pod_security::shortcuts;
use picket_deploy::reservation::Reservation;
use picket_deploy::{ClusterAdmissionPolicy, Mode, PolicySpec, Registry, SYSTEM_NAMESPACES};
use picket_deploy::{check_settings, check_size};
use picket_yaml::to_string;

use crate::draft::{Draft, MOST_POLICIES, Names, PolicyOptions, TOO_MANY_POLICIES};
use crate::request::Patterns;
use crate::{Account, Changes, Result, require};
use filters::{narrowed, selectable, webhook_rules};
pub use rules::{Conversion, SourceRule};

/// From this many exception sets on, their form decides what a request costs.
const MANY_SETS: usize = 100;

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
    /// The new policies, and what reserves the names of the namespaces that they leave out.
    pub yaml: String,
    /// What became of each rule.
    pub account: Account,
}

/// An import that is under way.
pub struct Output<'o> {
    options: &'o Options,
    system: Patterns,
    names: Names,
    /// The name and mode of each policy that needs namespaces reserved, with its exempt ones.
    reserving: Vec<(String, Mode, Patterns)>,
    pub policies: Vec<ClusterAdmissionPolicy>,
    pub account: Account,
}

impl<'o> Output<'o> {
    pub fn new(options: &'o Options) -> Self {
        let further = options.system_namespaces.iter().map(String::as_str);
        let system = SYSTEM_NAMESPACES.into_iter().chain(further).collect();
        let (policies, names, reserving, account) = Default::default();
        Self { options, system, policies, names, reserving, account }
    }

    /// Adds the policies of all the drafts or of none, and describes each.
    fn add(
        &mut self,
        options: &PolicyOptions,
        drafts: &[Draft],
        changes: &mut Changes,
    ) -> Result<Vec<String>> {
        let specs = self.specs(options, drafts, changes)?;
        for (_, spec) in specs.iter().filter(|(draft, _)| draft.module == Module::PodSecurity) {
            pod_security::check_room(&options.name, spec)?;
        }
        let mut results = Vec::new();
        for (draft, spec) in specs {
            let name = self.names.unused(&options.name);
            results.push(format!("{name} ({}, {})", draft.module, draft.mode.name()));
            if pod_security::reserves(draft, &self.system, &options.exempt, changes) {
                self.reserving.push((name.clone(), draft.mode, options.exempt.clone()));
            }
            let annotations = options.annotations.clone();
            self.policies.push(ClusterAdmissionPolicy::new(name, annotations, spec));
        }
        Ok(results)
    }

    /// The specs that some drafts would become.
    fn specs<'d>(
        &self,
        options: &PolicyOptions,
        drafts: &'d [Draft],
        changes: &mut Changes,
    ) -> Result<Vec<(&'d Draft, PolicySpec)>> {
        let mut specs = Vec::new();
        for written in drafts {
            let Some(draft) = pod_security::finish(written, &self.system, changes) else {
                continue;
            };
            let Draft { module, settings, mode, calls, condition } = draft;
            let condition = condition.infallible()?;
            let policy = check_settings(module, &settings)
                .map_err(|error| format!("{module} would refuse the settings: {error}"))?;
            let can_be_audited =
                module != Module::PodSecurity || pod_security::can_be_audited(&condition, changes);
            let spec = PolicySpec {
                module: self.options.registry.module(module),
                mode,
                failure_policy: match mode {
                    Mode::Protect => options.failure_policy,
                    Mode::Monitor => mode.failure_policy(),
                },
                background_audit: !options.skips_audit && can_be_audited,
                policy_server: self.options.policy_server.clone(),
                // The nearest that Kubewarden allows.
                timeout_seconds: options.timeout_seconds.map(|seconds| seconds.clamp(2, 30)),
                match_policy: options.match_policy,
                rules: webhook_rules(&calls),
                // These keep away what the module would pass, so that it passes in an outage.
                match_conditions: match policy {
                    AnyPolicy::PodSecurity(policy) => shortcuts(policy.profile()),
                    AnyPolicy::SingletonName(_) => vec![not_being_deleted()],
                    _ => Vec::new(),
                },
                settings,
                ..PolicySpec::default()
            };
            for condition in selectable(condition)? {
                specs.extend(narrowed(spec.clone(), written, &condition)?.map(|it| (written, it)));
            }
            require(specs.len() <= MOST_POLICIES, TOO_MANY_POLICIES)?;
        }
        Ok(specs)
    }

    /// Ends the import. Policies that are too large together are still printed, since each fits a
    /// server of its own.
    pub fn finish(mut self) -> Imported {
        let named = || self.policies.iter().map(|it| (it.metadata.name.as_str(), &it.spec));
        let crowded = named().filter_map(|(name, spec)| {
            let count = spec.settings["exceptionSets"].as_object()?.len();
            (count >= MANY_SETS).then(|| {
                format!(
                    "warning: {name} has {count} exception sets, which the policy server copies \
                     for each request. They cost far less in the values of Picket's Helm chart."
                )
            })
        });
        let too_large = check_size(named()).err();
        let too_large =
            too_large.map(|it| format!("warning: this cannot be installed as it is: {it}"));
        self.account.remarks.extend(crowded.chain(too_large));
        let reservation = self.reservation();
        let documents =
            self.policies.iter().map(to_string).chain(reservation.iter().map(to_string));
        Imported { yaml: documents.map(|it| format!("---\n{it}")).collect(), account: self.account }
    }

    /// It is named after a policy, so that those of separate imports do not replace each other. If
    /// it denies, it leaves out what only a monitoring policy exempts, since that denies nothing.
    fn reservation(&self) -> Vec<serde_json::Value> {
        let strictest = self.reserving.iter().min_by_key(|(_, mode, _)| *mode != Mode::Protect);
        let Some((name, mode, _)) = strictest else { return Vec::new() };
        let exempt = self.reserving.iter().filter(|it| it.1 == *mode).flat_map(|it| it.2.iter());
        let names = Patterns::from_iter(self.system.iter().chain(exempt));
        let [names, system] =
            [&names, &self.system].map(|it| it.iter().map(String::from).collect());
        let reservation = Reservation { names, system, aks_labels: true };
        reservation.objects(&format!("{name}-system-namespaces"), *mode)
    }
}
