//! Kyverno's ValidatingPolicy and NamespacedValidatingPolicy: a ValidatingAdmissionPolicy and its
//! binding in one object, with copies for pod controllers and with PolicyExceptions.

use std::time::SystemTime;

use itertools::Itertools;
use picket_deploy::Mode;
use picket_deploy::kinds::Catalog;
use picket_yaml::objects::Object;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::cel_exceptions::CelException;
use super::webhook::{self, DROPPED_COPIES, ONLY_IN_SCANS};
use crate::account::located;
use crate::draft::PolicyOptions;
use crate::fields::{items, parse, text, without};
use crate::output::{Conversion, SourceRule};
use crate::request::{ANY, Condition};
use crate::sources::vap::{Action, CelPolicy, MatchResources, advised};
use crate::{Changes, Result, RuleError, grouped};

/// The fields that Kyverno adds to the spec of a ValidatingAdmissionPolicy.
const OWN_FIELDS: [&str; 4] =
    ["autogen", "evaluation", "validationActions", "webhookConfiguration"];
/// The resources for which Kyverno can copy a policy about Pods.
const CONTROLLERS: [&str; 6] =
    ["cronjobs", "daemonsets", "deployments", "jobs", "replicasets", "statefulsets"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnFields {
    autogen: Autogen,
    evaluation: Evaluation,
    validation_actions: Vec<Action>,
    webhook_configuration: Webhook,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Autogen {
    pod_controllers: PodControllers,
    /// Whether Kyverno has the API server evaluate the policy changes no verdict.
    #[serde(rename = "validatingAdmissionPolicy")]
    _validating_admission_policy: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PodControllers {
    controllers: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Evaluation {
    mode: String,
    admission: Switch,
    background: Switch,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Switch {
    enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Webhook {
    timeout_seconds: Option<u32>,
}

/// Converts `policies`, each with those of the `exceptions` that name it.
pub fn convert<'o>(
    policies: &[&'o Object],
    exceptions: &[&'o Object],
    kinds: &Catalog,
    now: SystemTime,
) -> Vec<SourceRule<'o>> {
    let by_policy = grouped(exceptions.iter().flat_map(|&exception| {
        let references = items(&exception.value["spec"]["policyRefs"]).iter();
        references.map(move |it| ((text(&it["kind"]), text(&it["name"])), exception))
    }));
    let rules = policies.iter().map(|policy| {
        let exceptions =
            by_policy.get(&(policy.kind(), policy.name())).cloned().unwrap_or_default();
        let conversion =
            convert_one(policy, &exceptions, kinds, now).map_err(|it| advised(it, policy));
        SourceRule { subject: located(policy), title: policy.to_string(), exceptions, conversion }
    });
    rules.collect()
}

fn convert_one<'o>(
    object: &Object,
    exceptions: &[&'o Object],
    kinds: &Catalog,
    now: SystemTime,
) -> Result<Conversion<'o>> {
    let own: OwnFields = parse(&object.value["spec"])?;
    let namespace = webhook::own_namespace(object)?;
    let mut conversion = Conversion::new(PolicyOptions {
        skips_audit: own.evaluation.background.enabled == Some(false),
        timeout_seconds: own.webhook_configuration.timeout_seconds,
        ..PolicyOptions::new(namespace.into_iter().chain([object.name()]).join("-"), object)
    });
    let mode = own.mode(&mut conversion.changes)?;
    let exceptions =
        exceptions.iter().map(|it| CelException::read(it, now, &mut conversion.changes));
    let exceptions: Vec<_> = exceptions.flatten_ok().try_collect()?;
    let spec = without(&object.value["spec"], &OWN_FIELDS);
    let mut policy = CelPolicy::read(&spec, &MatchResources::default(), kinds, &mut conversion)?;
    for (_, condition) in &mut policy.cases {
        *condition = condition.and(Condition::within([namespace.unwrap_or(ANY)]));
    }
    let chosen = own.autogen.pod_controllers.controllers;
    let mut controllers = CONTROLLERS.to_vec();
    controllers
        .retain(|name| chosen.as_ref().is_none_or(|names| names.iter().any(|it| it == name)));
    controllers.retain(|_| policy.match_constraints.is_for_all_pods());

    let Conversion { changes, drafts, .. } = &mut conversion;
    if let Some(rule) = policy.stock {
        let excuses: Vec<_> = exceptions.iter().map(|it| it.excuse(changes)).try_collect()?;
        policy.add_reaches(rule, mode, &controllers, &excuses, &mut conversion)?;
        return Ok(conversion);
    }
    for (call, condition) in &mut policy.cases {
        let excepted =
            Condition::try_any(exceptions.iter().map(|it| it.condition(call.operation, changes)))?;
        call.resource.report_missing_namespace(&excepted, changes);
        *condition = condition.and_not(excepted).and_not(webhook::by_kubelet(call));
    }
    *drafts = policy.guards(mode, changes)?;
    drafts.iter().flat_map(|it| &it.calls).try_for_each(|it| webhook::check_seen(&it.resource))?;
    webhook::report_kubelets(drafts, changes);
    if !controllers.is_empty() {
        changes.looser(DROPPED_COPIES);
    }
    Ok(conversion)
}

impl OwnFields {
    fn mode(&self, changes: &mut Changes) -> Result<Mode> {
        let Evaluation { mode, admission, .. } = &self.evaluation;
        if !["", "Kubernetes"].contains(&mode.as_str()) {
            let reason = format!("it judges no Kubernetes requests: its evaluation mode is {mode}");
            return Err(RuleError::new(reason, "keep it in Kyverno"));
        }
        if admission.enabled == Some(false) {
            changes.note(ONLY_IN_SCANS);
            return Ok(Mode::Monitor);
        }
        // Kyverno's default action is Deny.
        let actions = &self.validation_actions;
        let denies = actions.is_empty() || actions.contains(&Action::Deny);
        Ok(if denies { Mode::Protect } else { Mode::Monitor })
    }
}
