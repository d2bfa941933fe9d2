//! Settings as the chart takes them: a module's own, with each kind's plural and audit version.

use itertools::Itertools;
use picket::{AnyPolicy, FieldError, LabelSelector, Module, PodDefaults, syntax};
use serde_json::{Value, json};

use crate::webhook::Resource;
use crate::{LONGEST_MATCH_CONDITION, PolicySpec, RuleOperation};
use crate::{ca_hint, exec, guards, pod_security};

/// Reads settings, unless they would keep a policy server from starting.
pub fn check_settings(module: Module, settings: &Value) -> Result<AnyPolicy, FieldError> {
    let policy = module.configure(&settings.to_string())?;
    check_text(settings).map(|()| policy)
}

/// Kubewarden's controller writes settings as JSON, and policy-server reads that as YAML. JSON
/// leaves these characters as they are, and YAML refuses them or takes them for a line break.
fn check_text(value: &Value) -> Result<(), FieldError> {
    let check = |text: &str| {
        let is_refused = |it: &char| matches!(it, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
        let Some(code) = text.chars().find(is_refused).map(u32::from) else { return Ok(()) };
        let problem = format!("holds U+{code:04X}, which Kubewarden's policy server cannot read");
        Err(FieldError::new("", &problem))
    };
    match value {
        Value::String(text) => check(text),
        Value::Array(items) => (items.iter().enumerate())
            .try_for_each(|(index, item)| check_text(item).map_err(|error| error.under(index))),
        Value::Object(entries) => entries.iter().try_for_each(|(key, value)| {
            check(key).and_then(|()| check_text(value)).map_err(|error| error.under(key.as_str()))
        }),
        _ => Ok(()),
    }
}

/// Settings, taken apart.
pub(crate) struct Settings {
    /// What the module is given.
    pub json: Value,
    /// The same, as the module reads it.
    policy: AnyPolicy,
    /// One for each entry of `rules` or `workloads`.
    resources: Vec<Resource>,
}

impl Settings {
    pub fn read(module: Module, given: &Value) -> Result<Self, FieldError> {
        let mut json = if given.is_null() { json!({}) } else { given.clone() };
        let list = if given.get("workloads").is_some() { "workloads" } else { "rules" };
        // The audit scanner only asks about CREATE, which is nothing to delete-guard.
        if module != Module::DeleteGuard {
            let entries = json.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            for entry in entries.filter_map(Value::as_object_mut) {
                entry.retain(|key, value| key != "auditVersion" || !value.is_string());
            }
        }
        let policy = check_settings(module, &json)?;
        let entries = given[list].as_array().into_iter().flatten().enumerate();
        let resources = entries.map(|(index, entry)| {
            resource(list, entry).map_err(|error| error.under(index).under(list))
        });
        Ok(Self { resources: resources.collect::<Result<_, _>>()?, json, policy })
    }

    /// The requests that the module is sent, for each of its policies. The settings gain what the
    /// module must know of that: the system namespaces, or the rules for CRDs.
    pub fn webhooks(
        &mut self,
        system_namespaces: &[String],
        selector: &LabelSelector,
    ) -> Result<Vec<PolicySpec>, FieldError> {
        if let Some(error) = guards::never_called(&self.policy).into_iter().next() {
            return Err(error);
        }
        if let AnyPolicy::DeleteGuard(policy) = &self.policy
            && let Some(rules) = self.json["rules"].as_array_mut()
        {
            rules.extend(guards::crd_rules(policy, &self.resources));
            *self = Self::read(Module::DeleteGuard, &self.json)?;
        }
        let Self { json, policy: any, resources } = self;
        let webhooks = match &*any {
            AnyPolicy::PodSecurity(policy) | AnyPolicy::PodDefaults(PodDefaults(policy)) => {
                let own = policy.exempt.namespaces.iter().map(|it| it.as_str().to_owned());
                let exempt = system_namespaces.iter().cloned().chain(own).unique().collect_vec();
                // The module needs the list too, since the audit scanner ignores match conditions.
                json["exempt"]["namespaces"] = exempt.clone().into();
                let mut webhook = pod_security::webhook(policy, exempt, selector);
                if matches!(any, AnyPolicy::PodSecurity(_)) {
                    pod_security::add_controllers(&mut webhook, policy, resources);
                    exec::add_guard(&mut webhook, policy);
                } else {
                    // The spec of a Pod that exists cannot be changed.
                    webhook.rules[0].operations = vec![RuleOperation::Create];
                }
                vec![webhook]
            }
            AnyPolicy::HelmChartBlock(policy) => vec![guards::helmchart_block(policy)],
            AnyPolicy::SingletonName(policy) => vec![guards::singleton_name(policy, resources)],
            AnyPolicy::DeleteGuard(policy) => vec![guards::delete_guard(policy, resources)],
            AnyPolicy::CaHint(policy) => ca_hint::webhooks(policy),
        };
        let mut conditions = webhooks.iter().flat_map(|it| &it.match_conditions);
        if conditions.any(|it| it.expression.len() > LONGEST_MATCH_CONDITION) {
            let problem = "a match condition would exceed Kubernetes' limit of 100,000 characters; \
                           use patterns in place of long lists";
            return Err(FieldError::new("", problem));
        }
        Ok(webhooks)
    }
}

fn resource(list: &str, entry: &Value) -> Result<Resource, FieldError> {
    let refuse = |problem| Err(FieldError::new("resource", problem));
    if entry["resource"].is_null() {
        return refuse("is missing; a webhook needs the kind's plural, such as deployments");
    }
    let resource: Resource = crate::deserialize(entry)?;
    if list == "workloads" && resource.resource == "*" {
        return refuse(
            "must be the kind's plural, or its whole group would wait for the policy server",
        );
    }
    if let Some(version) = &resource.audit_version {
        syntax::DNS_LABEL.exact("auditVersion", version)?;
    }
    Ok(resource)
}
