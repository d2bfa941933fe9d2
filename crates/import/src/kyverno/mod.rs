//! Kyverno's ClusterPolicies, Policies and PolicyExceptions.

mod conditions;
mod exceptions;
mod exclusions;
mod images;
mod interference;
mod kinds;
mod matching;
mod name_rule;
mod pod_rule;
mod profile_changes;
mod rule;
mod schema;

use picket_deploy::kinds::Catalog;
use picket_yaml::objects::Object;
use serde_json::Value;

use crate::account::Changes;
use crate::draft::{Conversion, PolicyOptions};
use crate::error::{Result, RuleError};
use crate::fields::{items, parse, without};
use crate::output::{Output, located};
use crate::patterns::Patterns;
use exceptions::{Exception, Exceptions};
use rule::RuleInPolicy;
use schema::{ApplyRules, IGNORED_IN_RULE, IGNORED_IN_SPEC, Rule, Spec, is_empty_block};

pub fn import(
    policies: &[&Object],
    exceptions: &[&Object],
    kinds: &Catalog,
    system: &Patterns,
    output: &mut Output,
) {
    let mut exceptions = Exceptions::new(exceptions);
    for policy in policies {
        let spec = parse::<Spec>(&without(&policy.value["spec"], &IGNORED_IN_SPEC));
        let rules = items(&policy.value["spec"]["rules"]);
        if rules.is_empty() {
            output.account.fail(located(policy), RuleError::invalid("it has no list of rules"));
        }
        let controllers = pod_rule::generated_controllers(policy, rules);
        for (index, written) in rules.iter().enumerate() {
            let name = written["name"].as_str().unwrap_or_default();
            let own = exceptions.for_rule(policy, name);
            let conversion = spec.as_ref().map_err(RuleError::clone).and_then(|spec| {
                if index > 0 && spec.apply_rules == Some(ApplyRules::One) {
                    return Err(RuleError::unsupported(
                        "with applyRules One, it depends on the rules before it",
                    ));
                }
                let rule = &read_rule(written)?;
                let source = RuleInPolicy { policy, spec, rule, controllers: &controllers };
                let options = options(policy, spec, if rules.len() == 1 { "" } else { name });
                convert(&source, options, &own, kinds, system)
            });
            let conversion = conversion.map_err(|error| advised(error, policy));
            let subject = format!("{policy} rule {name}");
            let status = output.add(format!("{subject} ({})", policy.place), conversion);
            let positions = own.iter().map(|exception| exception.position).collect();
            exceptions.record(positions, &subject, status);
        }
    }
    exceptions.account(&mut output.account);
}

/// Kyverno's library spells the Pod Security Standards out, as one policy for each control.
fn advised(error: RuleError, policy: &Object) -> RuleError {
    let category = policy.text("/metadata/annotations/policies.kyverno.io~1category");
    if error.advice.is_some() || !category.starts_with("Pod Security Standards") {
        return error;
    }
    let advice = "use podSecurity in Picket's Helm chart, which has all the controls of a level";
    RuleError::new(error.reason, advice)
}

fn read_rule(written: &Value) -> Result<Rule> {
    const OTHER_KINDS: [(&str, Option<&str>); 4] = [
        (
            "mutate",
            Some("keep it in Kyverno, or write a MutatingAdmissionPolicy for `picket apply`"),
        ),
        ("generate", Some("keep it in Kyverno; picket-ca-sync covers copying a CA to namespaces")),
        (
            "verifyImages",
            Some("keep it in Kyverno, or use Kubewarden's verify-image-signatures module"),
        ),
        ("context", None),
    ];
    if let Some((key, advice)) = OTHER_KINDS.iter().find(|(key, _)| !is_empty_block(&written[key]))
    {
        let reason = format!("no module does what its `{key}` does");
        return Err(RuleError { reason, advice: advice.map(String::from) });
    }
    parse(&without(written, &[IGNORED_IN_RULE, OTHER_KINDS.map(|(key, _)| key)].concat()))
}

fn options(policy: &Object, spec: &Spec, rule: &str) -> PolicyOptions {
    let namespace = if policy.kind() == "Policy" { policy.namespace() } else { "" };
    let parts = [namespace, policy.name(), rule].into_iter().filter(|part| !part.is_empty());
    let webhook = &spec.webhook_configuration;
    let timeout = webhook.timeout_seconds.or(spec.webhook_timeout_seconds);
    PolicyOptions {
        failure_policy: webhook.failure_policy.or(spec.failure_policy).unwrap_or_default(),
        skips_audit: spec.background == Some(false),
        // Kubewarden's range.
        timeout_seconds: timeout.map(|seconds| seconds.clamp(2, 30)),
        ..PolicyOptions::new(parts.collect::<Vec<_>>().join("-"), policy)
    }
}

fn convert(
    source: &RuleInPolicy<'_>,
    options: PolicyOptions,
    exceptions: &[Exception<'_>],
    kinds: &Catalog,
    system: &Patterns,
) -> Result<Conversion> {
    source.check()?;
    let mut changes = Changes::default();
    let drafts = match &source.rule.validate.pod_security {
        Some(wanted) => pod_rule::drafts(source, wanted, exceptions, system, &mut changes)?,
        None => name_rule::drafts(source, exceptions, kinds, &mut changes)?,
    };
    Ok(Conversion { options, drafts, changes })
}
