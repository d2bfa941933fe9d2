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

use serde_json::Value;

use super::account::{Carried, Changes, KEEP_OR_CEL, Refusal, understand};
use super::output::{Conversion, Origin, Output};
use super::patterns::Patterns;
use super::vap::FailurePolicy;
use exceptions::{Exception, Exceptions};
pub use kinds::Kinds;
use picket_yaml::objects::Object;
use rule::RuleInPolicy;
use schema::{ApplyRules, IDLE_IN_RULE, IDLE_IN_SPEC, Rule, Spec, is_hollow, without};

pub fn import(
    policies: &[&Object],
    exceptions: &[&Object],
    kinds: &Kinds,
    system: &Patterns,
    output: &mut Output,
) {
    let mut exceptions = Exceptions::new(exceptions);
    for policy in policies {
        let spec = understand::<Spec>(&without(&policy.value["spec"], &IDLE_IN_SPEC));
        let rules = policy.value["spec"]["rules"].as_array().map_or(&[][..], Vec::as_slice);
        if rules.is_empty() {
            let refusal = Refusal::faulty("it has no list of rules");
            output.account.refused(&format!("{policy} ({})", policy.place), &refusal);
        }
        let controllers = pod_rule::generated_controllers(policy, rules);
        for (index, written) in rules.iter().enumerate() {
            let name = written["name"].as_str().unwrap_or_default();
            let naming = exceptions.naming(policy, name);
            let conversion = spec.as_ref().map_err(Refusal::clone).and_then(|spec| {
                if index > 0 && spec.apply_rules == Some(ApplyRules::One) {
                    return Err(Refusal::beyond(
                        "with applyRules One, it depends on the rules before it",
                    ));
                }
                let rule = &read_rule(written)?;
                let source = RuleInPolicy { policy, spec, rule, controllers: &controllers };
                let origin = origin(policy, spec, if rules.len() == 1 { "" } else { name });
                convert(&source, origin, &naming, kinds, system)
            });
            let conversion = conversion.map_err(|refusal| advised(refusal, policy));
            let subject = format!("{policy} rule {name}");
            let status = output.add(&format!("{subject} ({})", policy.place), conversion);
            let positions = naming.iter().map(|exception| exception.position).collect();
            exceptions.settle(positions, &subject, status);
        }
    }
    exceptions.account(&mut output.account);
}

/// Kyverno's library spells the Pod Security Standards out, as one policy for each control.
fn advised(refusal: Refusal, policy: &Object) -> Refusal {
    let category = policy.text("/metadata/annotations/policies.kyverno.io~1category");
    if refusal.instead != KEEP_OR_CEL || !category.starts_with("Pod Security Standards") {
        return refusal;
    }
    let instead = "use podSecurity in Picket's Helm chart, which has all the controls of a level";
    Refusal { instead, ..refusal }
}

fn read_rule(written: &Value) -> Carried<Rule> {
    let purposes = [
        ("mutate", "keep it in Kyverno, or write a MutatingAdmissionPolicy for `picket apply`"),
        ("generate", "keep it in Kyverno; picket-ca-sync covers copying a CA to namespaces"),
        ("verifyImages", "keep it in Kyverno, or use Kubewarden's verify-image-signatures module"),
        ("context", KEEP_OR_CEL),
    ];
    match purposes.into_iter().find(|(key, _)| !is_hollow(&written[key])) {
        Some((key, instead)) => {
            Err(Refusal { because: format!("no module does what its `{key}` does"), instead })
        }
        None => {
            understand(&without(written, &[IDLE_IN_RULE, purposes.map(|(key, _)| key)].concat()))
        }
    }
}

fn origin(policy: &Object, spec: &Spec, rule: &str) -> Origin {
    let namespace = if policy.kind() == "Policy" { policy.namespace() } else { "" };
    let parts = [namespace, policy.name(), rule].into_iter().filter(|part| !part.is_empty());
    let webhook = &spec.webhook_configuration;
    let timeout = webhook.timeout_seconds.or(spec.webhook_timeout_seconds);
    Origin {
        fails_open: webhook.failure_policy.or(spec.failure_policy) == Some(FailurePolicy::Ignore),
        is_audited: spec.background != Some(false),
        // Kubewarden's range.
        timeout_seconds: timeout.map(|seconds| seconds.clamp(2, 30)),
        ..Origin::new(parts.collect::<Vec<_>>().join("-"), policy)
    }
}

fn convert(
    source: &RuleInPolicy<'_>,
    origin: Origin,
    exceptions: &[Exception<'_>],
    kinds: &Kinds,
    system: &Patterns,
) -> Carried<Conversion> {
    source.check()?;
    let mut changes = Changes::default();
    let drafts = match &source.rule.validate.pod_security {
        Some(wanted) => pod_rule::drafts(source, wanted, exceptions, system, &mut changes)?,
        None => name_rule::drafts(source, exceptions, kinds, &mut changes)?,
    };
    Ok(Conversion { origin, drafts, changes })
}
