//! ValidatingAdmissionPolicies, each with its bindings.

mod policy;
mod resources;

use std::collections::{HashMap, HashSet};

use picket::Operation;
use picket_deploy::kinds::{ADMISSION_GROUP, Catalog};
use picket_deploy::reservation::reserved_by;
use picket_deploy::{Mode, Scope};
use picket_yaml::objects::Object;
use serde::Deserialize;

use crate::account::located;
use crate::advice::foreign::{KEEP_AND_APPLY, NO_WEBHOOK};
use crate::draft::PolicyOptions;
use crate::fields::{items, parse, text, without};
use crate::output::{Conversion, Output, SourceRule};
use crate::request::{ANY, Call};
use crate::{Changes, Result, RuleError, grouped};
pub use policy::{CelPolicy, advised};
pub use resources::MatchResources;

/// Kubernetes ignores a `paramRef` when the policy has no `paramKind`.
const IGNORED_IN_BINDING: [&str; 2] = ["paramRef", "policyName"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct BindingSpec {
    match_resources: MatchResources,
    validation_actions: Vec<Action>,
}

/// An entry of `validationActions`.
#[derive(PartialEq, Deserialize)]
pub enum Action {
    Deny,
    Warn,
    Audit,
}

/// Imports each policy once for each of its bindings. `kyverno` holds the input's Kyverno policies.
pub fn import(
    policies: Vec<&Object>,
    bindings: Vec<&Object>,
    kyverno: &[&Object],
    kinds: &Catalog,
    output: &mut Output<'_>,
) {
    let derived = derived(&policies, kyverno);
    let mut by_policy = grouped(bindings.iter().map(|it| (policy_of(it), *it)));
    let mut rules = Vec::new();
    for policy in &policies {
        let bindings = by_policy.swap_remove(policy.name()).unwrap_or_default();
        if derived.contains_key(policy.name()) {
            continue;
        }
        let bound = |it, name| convert(policy, it, name, kinds).map_err(|it| advised(it, policy));
        if bindings.is_empty() {
            rules.push(SourceRule::new(located(policy), bound(None, policy.name())));
        }
        for &binding in &bindings {
            let name = if bindings.len() == 1 { policy.name() } else { binding.name() };
            let subject = format!("{} with its binding {}", located(policy), binding.name());
            rules.push(SourceRule::new(subject, bound(Some(binding), name)));
        }
    }
    for orphan in bindings.iter().filter(|it| by_policy.contains_key(policy_of(it))) {
        let reason = format!("its policy, {:?}, is not in the input", policy_of(orphan));
        let error = RuleError::new(reason, "import it together with the policy");
        rules.push(SourceRule::new(located(orphan), Err(error)));
    }
    output.add_rules(rules, &[]);
    for object in policies.iter().chain(&bindings) {
        derived.get(policy_of(object)).inspect(|why| output.account.skip(&located(object), why));
    }
}

/// The name of a policy, or of a binding's policy.
fn policy_of(object: &Object) -> &str {
    if object.kind().ends_with("Binding") { object.text("/spec/policyName") } else { object.name() }
}

/// The policies that a program made, and that an export of the cluster holds too, by their names.
fn derived<'o>(policies: &[&'o Object], kyverno: &[&Object]) -> HashMap<&'o str, &'static str> {
    let owners: HashSet<_> = kyverno.iter().map(|it| (it.kind(), it.name())).collect();
    let derived = policies.iter().filter_map(|policy| {
        let mut references = items(&policy.value["metadata"]["ownerReferences"]).iter();
        if references.any(|it| owners.contains(&(text(&it["kind"]), text(&it["name"])))) {
            return Some((policy.name(), "Kyverno made it from a policy in the input"));
        }
        reserved_by(&policy.value).map(|_| (policy.name(), "it is one of Picket's own"))
    });
    derived.collect()
}

fn convert(
    object: &Object,
    binding: Option<&Object>,
    name: &str,
    kinds: &Catalog,
) -> Result<Conversion<'static>> {
    let mut conversion = Conversion::new(PolicyOptions::new(name.to_owned(), object));
    let spec = binding.map(|it| parse(&without(&it.value["spec"], &IGNORED_IN_BINDING)));
    let BindingSpec { match_resources, validation_actions } = spec.transpose()?.unwrap_or_default();
    if binding.is_none() {
        conversion.changes.stricter(
            "it has no binding in the input, so it did nothing; it now warns, in monitor mode. If \
             it is bound elsewhere, import the binding with it",
        );
    } else if validation_actions.is_empty() {
        return Err(RuleError::invalid("the binding has no validationActions"));
    }
    let mode =
        if validation_actions.contains(&Action::Deny) { Mode::Protect } else { Mode::Monitor };
    let policy = CelPolicy::read(&object.value["spec"], &match_resources, kinds, &mut conversion)?;
    match policy.stock {
        Some(rule) => policy.add_reaches(rule, mode, &[], &[], &mut conversion)?,
        None => conversion.drafts = policy.guards(mode, &mut conversion.changes)?,
    }
    for call in conversion.drafts.iter().flat_map(|draft| &draft.calls) {
        report_unseen_kinds(call, &mut conversion.changes)?;
    }
    Ok(conversion)
}

/// The API server keeps some kinds from webhooks, and others from its own policies.
fn report_unseen_kinds(Call { resource, operation }: &Call, changes: &mut Changes) -> Result<()> {
    let webhooks = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
    let has_webhooks = resource.scope != Scope::Namespaced
        && webhooks.iter().any(|it| resource.includes(ADMISSION_GROUP, it));
    let is_for_all = resource.is(ANY, ANY);
    if has_webhooks && is_for_all {
        changes.looser("webhook configurations are not judged: no webhook is called for them");
    } else if has_webhooks || resource.group == ADMISSION_GROUP {
        return Err(RuleError::new(NO_WEBHOOK, KEEP_AND_APPLY));
    }
    if *operation == Operation::Create && is_for_all {
        changes.stricter("token and access reviews, which the source never saw, are judged too");
    }
    Ok(())
}
