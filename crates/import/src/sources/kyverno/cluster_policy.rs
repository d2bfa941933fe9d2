//! Kyverno's ClusterPolicy and Policy, which hold lists of rules.

use itertools::Itertools;
use picket_deploy::kinds::Catalog;
use picket_yaml::objects::Object;
use serde_json::Value;

use super::exceptions::{Exception, Exceptions};
use super::rule::RuleInPolicy;
use super::schema::{ApplyRules, Rule, Spec, Webhook, is_empty_block};
use super::webhook::own_namespace;
use super::{name_rule, pod_rule, schema, workloads};
use crate::account::located;
use crate::advice::foreign::{FOR_GENERATION, FOR_IMAGES, FOR_MUTATION, for_defaults};
use crate::advice::with_nearest_control;
use crate::draft::PolicyOptions;
use crate::fields::{items, parse, text, without};
use crate::output::{Conversion, SourceRule};
use crate::stock::Check;
use crate::{Changes, Result, RuleError, require};

/// The keys of a `validate` that can hold a stock rule's check.
const STOCK_CHECKS: [&str; 5] = ["anyPattern", "cel", "deny", "foreach", "pattern"];
/// The parts of a rule that are never imported, with any advice.
const UNSUPPORTED: [(&str, Option<&str>); 4] = [
    ("mutate", Some(FOR_MUTATION)),
    ("generate", Some(FOR_GENERATION)),
    ("verifyImages", Some(FOR_IMAGES)),
    ("context", None),
];

/// Converts every rule of `policies`, each with those of the `exceptions` that name it.
pub fn convert<'o>(
    policies: &[&'o Object],
    exceptions: &[&'o Object],
    kinds: &Catalog,
) -> Vec<SourceRule<'o>> {
    let exceptions = Exceptions::new(exceptions);
    let mut all = Vec::new();
    for policy in policies {
        let spec = parse::<Spec>(&without(&policy.value["spec"], &schema::IGNORED_IN_SPEC));
        let rules = items(&policy.value["spec"]["rules"]);
        if rules.is_empty() {
            let error = RuleError::invalid("it has no list of rules");
            all.push(SourceRule::new(located(policy), Err(error)));
        }
        let controllers = &workloads::generated_controllers(policy, rules);
        for (index, written) in rules.iter().enumerate() {
            let name = text(&written["name"]);
            let exceptions = exceptions.for_rule(policy, name);
            let check = Check::of_validate(&written["validate"]);
            let conversion = spec.as_ref().map_err(RuleError::clone).and_then(|spec| {
                let stands_alone = index == 0 || spec.apply_rules != Some(ApplyRules::One);
                require(stands_alone, "with applyRules One, it depends on the rules before it")?;
                let rule = &read_rule(written, check.stock_rule().is_some())?;
                let exceptions: &Vec<_> = &exceptions.iter().map(Exception::read).try_collect()?;
                let namespace = own_namespace(policy)?;
                let parts = [namespace, Some(policy.name()), (rules.len() > 1).then_some(name)];
                let options = options(parts.iter().flatten().join("-"), policy, spec);
                let changes = Changes::default();
                let mut source =
                    RuleInPolicy { namespace, spec, rule, controllers, exceptions, changes };
                let (mut drafts, mut reaches) = (Vec::new(), Vec::new());
                match (check.stock_rule(), &rule.validate.pod_security) {
                    (Some(it), _) => {
                        reaches = pod_rule::stock_reaches(&mut source, it, &check, &options)?
                    }
                    (None, Some(wanted)) => drafts = pod_rule::drafts(&mut source, wanted)?,
                    (None, None) => drafts = name_rule::drafts(&mut source, kinds)?,
                }
                Ok(Conversion { options, changes: source.changes, drafts, reaches })
            });
            let advised = |it| with_nearest_control(it, policy.name(), &written["match"], &check);
            all.push(SourceRule {
                subject: format!("{policy} rule {name} ({})", policy.place),
                title: format!("{policy} rule {name}"),
                exceptions: exceptions.into_iter().map(|(object, _)| object).collect(),
                conversion: conversion.map_err(advised),
            });
        }
    }
    all
}

/// Reads a rule, but for a stock check. It refuses what Kyverno would, where that leaves the meaning open.
fn read_rule(written: &Value, is_stock: bool) -> Result<Rule> {
    if let Some((key, advice)) = UNSUPPORTED.iter().find(|it| !is_empty_block(&written[it.0])) {
        let advice = for_defaults(&written["mutate"]).or(*advice).map(String::from);
        return Err(RuleError { reason: format!("rules with `{key}` are not imported"), advice });
    }
    let ignored = [schema::IGNORED_IN_RULE, UNSUPPORTED.map(|(key, _)| key)];
    let mut fields = without(written, ignored.as_flattened());
    if is_stock {
        fields["validate"] = without(&written["validate"], &STOCK_CHECKS);
    }
    let rule: Rule = parse(&fields)?;
    let checks = ["deny", "pattern", "podSecurity", "cel"].map(|key| &fields["validate"][key]);
    let problem = if checks.iter().filter(|it| !it.is_null()).count() != usize::from(!is_stock) {
        "`validate` must have exactly one of deny, pattern, podSecurity and cel"
    } else if !is_stock && rule.validate.cel.is_none() && !rule.cel_preconditions.is_empty() {
        "celPreconditions go only with validate.cel"
    } else if rule.r#match.kinds().next().is_none() {
        "`match` names no kinds"
    } else {
        return Ok(rule);
    };
    Err(RuleError::invalid(problem))
}

fn options(name: String, policy: &Object, spec: &Spec) -> PolicyOptions {
    let Webhook { failure_policy, timeout_seconds, .. } = spec.webhook_configuration;
    PolicyOptions {
        failure_policy: failure_policy.or(spec.failure_policy).unwrap_or_default(),
        skips_audit: spec.background == Some(false),
        timeout_seconds: timeout_seconds.or(spec.webhook_timeout_seconds),
        ..PolicyOptions::new(name, policy)
    }
}
