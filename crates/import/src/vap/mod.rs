//! ValidatingAdmissionPolicies, each with its bindings.

mod resources;

use std::collections::HashMap;

use picket::Operation;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::account::{Carried, Changes, Refusal, understand};
use super::cel::Named;
use super::kyverno::Kinds;
use super::output::{Conversion, Mode, Origin, Output};
use super::target::{ANY, Call};
use super::validations::{Validation, Validations};
use picket_yaml::objects::Object;
use resources::MatchResources;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct PolicySpec {
    match_constraints: MatchResources,
    #[serde(default)]
    match_conditions: Vec<Named>,
    #[serde(default)]
    variables: Vec<Named>,
    #[serde(default)]
    validations: Vec<Validation>,
    #[serde(default)]
    audit_annotations: Vec<IgnoredAny>,
    failure_policy: Option<FailurePolicy>,
    param_kind: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum FailurePolicy {
    Fail,
    Ignore,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct BindingSpec {
    #[serde(rename = "policyName")]
    _policy_name: IgnoredAny,
    /// Kubernetes ignores it when the policy has no `paramKind`.
    #[serde(rename = "paramRef")]
    _param_ref: IgnoredAny,
    match_resources: MatchResources,
    validation_actions: Vec<Action>,
}

#[derive(PartialEq, Deserialize)]
enum Action {
    Deny,
    Warn,
    Audit,
}

pub fn import(policies: &[&Object], bindings: &[&Object], kinds: &Kinds, output: &mut Output) {
    let mut by_policy: HashMap<&str, Vec<&Object>> = HashMap::new();
    for &binding in bindings {
        by_policy.entry(binding.text("/spec/policyName")).or_default().push(binding);
    }
    for policy in policies {
        let bindings = by_policy.remove(policy.name()).unwrap_or_default();
        let subject = format!("{policy} ({})", policy.place);
        if bindings.is_empty() {
            output.add(&subject, convert(policy, None, policy.name(), kinds));
        }
        for &binding in &bindings {
            let name = if bindings.len() == 1 { policy.name() } else { binding.name() };
            let subject = format!("{subject} with its binding {}", binding.name());
            output.add(&subject, convert(policy, Some(binding), name, kinds));
        }
    }
    for binding in bindings {
        let policy = binding.text("/spec/policyName");
        if by_policy.contains_key(policy) {
            let refusal = Refusal {
                because: format!("its policy, {policy:?}, is not in the input"),
                instead: "import it together with the policy",
            };
            output.account.refused(&format!("{binding} ({})", binding.place), &refusal);
        }
    }
}

fn convert(
    policy: &Object,
    binding: Option<&Object>,
    name: &str,
    kinds: &Kinds,
) -> Carried<Conversion> {
    let spec: PolicySpec = understand(&policy.value["spec"])?;
    if spec.param_kind.is_some() {
        return Err(Refusal::beyond("it takes parameters from objects in the cluster (paramKind)"));
    }
    let mut changes = Changes::default();
    let binding = binding.map(|binding| understand::<BindingSpec>(&binding.value["spec"]));
    let binding = binding.transpose()?;
    let mode = mode(binding.as_ref(), &mut changes)?;
    let narrowing = binding.unwrap_or_default().match_resources;
    if !spec.audit_annotations.is_empty() {
        changes.note("its auditAnnotations are dropped");
    }
    let mut cases = spec.match_constraints.cases(&narrowing, &mut changes)?;
    for target in cases.iter_mut().map(|case| &mut case.call.target) {
        if target.scope != "Namespaced" && kinds.is_cluster_scoped(target) {
            target.is_namespaced = Some(false);
        }
    }
    let validations = Validations {
        validations: &spec.validations,
        variables: &spec.variables,
        match_conditions: &spec.match_conditions,
        default_message: None,
    };
    let drafts = validations.drafts(&cases, mode, &mut changes)?;
    if drafts.is_empty() && spec.match_constraints.subresources().next().is_some() {
        return Err(Refusal::beyond("whatever it denies is a request for a subresource"));
    }
    for call in drafts.iter().flat_map(|draft| &draft.calls) {
        compare_reach(call, &mut changes)?;
    }
    let origin = Origin {
        fails_open: spec.failure_policy == Some(FailurePolicy::Ignore),
        matches_exact_version: spec.match_constraints.is_exact() || narrowing.is_exact(),
        ..Origin::new(name.to_owned(), policy)
    };
    Ok(Conversion { origin, drafts, changes })
}

/// The API server keeps some kinds from webhooks, and others from its own policies.
fn compare_reach(Call { target, operation }: &Call, changes: &mut Changes) -> Carried<()> {
    const GROUP: &str = "admissionregistration.k8s.io";
    let webhooks = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
    let has_webhooks =
        target.scope != "Namespaced" && webhooks.iter().any(|it| target.includes(GROUP, it));
    let is_for_all = target.is(ANY, ANY);
    if has_webhooks && is_for_all {
        changes.looser("webhook configurations are not judged: no webhook is called for them");
    } else if has_webhooks || target.group == GROUP {
        return Err(Refusal {
            because: format!("the API server calls no webhook for the kinds of {GROUP}"),
            instead: "keep it; `picket apply` installs it beside the imported policies",
        });
    }
    if *operation == Operation::Create && is_for_all {
        changes.stricter("token and access reviews, which the source never saw, are judged too");
    }
    Ok(())
}

fn mode(binding: Option<&BindingSpec>, changes: &mut Changes) -> Carried<Mode> {
    match binding.map(|binding| binding.validation_actions.as_slice()) {
        None => {
            changes.stricter(
                "it has no binding in the input, so it did nothing; it now warns, in monitor \
                 mode. If it is bound elsewhere, import the binding with it",
            );
            Ok(Mode::Monitor)
        }
        Some([]) => Err(Refusal::faulty("the binding has no validationActions")),
        Some(actions) if actions.contains(&Action::Deny) => Ok(Mode::Protect),
        Some(_) => Ok(Mode::Monitor),
    }
}
