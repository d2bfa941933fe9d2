//! ValidatingAdmissionPolicies, each with its bindings.

mod resources;

use std::collections::HashMap;

use picket::Operation;
use picket_deploy::kinds::{ADMISSION_GROUP, Catalog};
use picket_deploy::{FailurePolicy, MatchPolicy, Mode, Scope};
use picket_yaml::objects::Object;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::account::Changes;
use crate::cel::Named;
use crate::draft::{Conversion, PolicyOptions};
use crate::error::{Result, RuleError};
use crate::fields::parse;
use crate::output::{Output, located};
use crate::target::{ANY, Call};
use crate::validations::{Validation, Validations};
use resources::MatchResources;

pub const KEEP_AND_APPLY: &str = "keep it; `picket apply` installs it beside the imported policies";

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
    #[serde(default)]
    failure_policy: FailurePolicy,
    param_kind: Option<IgnoredAny>,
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

pub fn import(policies: &[&Object], bindings: &[&Object], kinds: &Catalog, output: &mut Output) {
    let mut by_policy: HashMap<&str, Vec<&Object>> = HashMap::new();
    for &binding in bindings {
        by_policy.entry(binding.text("/spec/policyName")).or_default().push(binding);
    }
    for policy in policies {
        let bindings = by_policy.remove(policy.name()).unwrap_or_default();
        if bindings.is_empty() {
            output.add(located(policy), convert(policy, None, policy.name(), kinds));
        }
        for &binding in &bindings {
            let name = if bindings.len() == 1 { policy.name() } else { binding.name() };
            let subject = format!("{} with its binding {}", located(policy), binding.name());
            output.add(subject, convert(policy, Some(binding), name, kinds));
        }
    }
    for binding in bindings {
        let policy = binding.text("/spec/policyName");
        if by_policy.contains_key(policy) {
            let reason = format!("its policy, {policy:?}, is not in the input");
            let error = RuleError::new(reason, "import it together with the policy");
            output.account.fail(located(binding), error);
        }
    }
}

fn convert(
    policy: &Object,
    binding: Option<&Object>,
    name: &str,
    kinds: &Catalog,
) -> Result<Conversion> {
    let spec: PolicySpec = parse(&policy.value["spec"])?;
    if spec.param_kind.is_some() {
        return Err(RuleError::unsupported(
            "it takes parameters from objects in the cluster (paramKind)",
        ));
    }
    let mut changes = Changes::default();
    let binding = binding.map(|binding| parse::<BindingSpec>(&binding.value["spec"]));
    let binding = binding.transpose()?;
    let mode = mode(binding.as_ref(), &mut changes)?;
    let narrowing = binding.unwrap_or_default().match_resources;
    if !spec.audit_annotations.is_empty() {
        changes.note("its auditAnnotations are dropped");
    }
    let mut cases = spec.match_constraints.cases(&narrowing, &mut changes)?;
    for target in cases.iter_mut().map(|case| &mut case.call.target) {
        let mut global = kinds.iter().filter(|kind| !kind.is_namespaced);
        if target.scope != Scope::Namespaced
            && global.any(|it| target.includes(&it.group, &it.plural))
        {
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
        return Err(RuleError::unsupported("whatever it denies is a request for a subresource"));
    }
    for call in drafts.iter().flat_map(|draft| &draft.calls) {
        report_unseen_kinds(call, &mut changes)?;
    }
    let is_exact = spec.match_constraints.is_exact() || narrowing.is_exact();
    let options = PolicyOptions {
        failure_policy: spec.failure_policy,
        match_policy: if is_exact { MatchPolicy::Exact } else { MatchPolicy::Equivalent },
        ..PolicyOptions::new(name.to_owned(), policy)
    };
    Ok(Conversion { options, drafts, changes })
}

/// The API server keeps some kinds from webhooks, and others from its own policies.
fn report_unseen_kinds(Call { target, operation }: &Call, changes: &mut Changes) -> Result<()> {
    let webhooks = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
    let has_webhooks = target.scope != Scope::Namespaced
        && webhooks.iter().any(|it| target.includes(ADMISSION_GROUP, it));
    let is_for_all = target.is(ANY, ANY);
    if has_webhooks && is_for_all {
        changes.looser("webhook configurations are not judged: no webhook is called for them");
    } else if has_webhooks || target.group == ADMISSION_GROUP {
        let reason = format!("the API server calls no webhook for the kinds of {ADMISSION_GROUP}");
        return Err(RuleError::new(reason, KEEP_AND_APPLY));
    }
    if *operation == Operation::Create && is_for_all {
        changes.stricter("token and access reviews, which the source never saw, are judged too");
    }
    Ok(())
}

fn mode(binding: Option<&BindingSpec>, changes: &mut Changes) -> Result<Mode> {
    match binding.map(|binding| binding.validation_actions.as_slice()) {
        None => {
            changes.stricter(
                "it has no binding in the input, so it did nothing; it now warns, in monitor \
                 mode. If it is bound elsewhere, import the binding with it",
            );
            Ok(Mode::Monitor)
        }
        Some([]) => Err(RuleError::invalid("the binding has no validationActions")),
        Some(actions) if actions.contains(&Action::Deny) => Ok(Mode::Protect),
        Some(_) => Ok(Mode::Monitor),
    }
}
