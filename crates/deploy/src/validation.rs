//! What a policy object must meet before any of Picket's tools judges by it or installs it.

use picket::pod_security::Profile;
use picket::{AnyPolicy, FieldError, Module, PodDefaults, path};
use serde_json::Value;

use crate::pod_security::{is_stale, shortcuts};
use crate::reference::check_reference;
use crate::{PolicySpec, check_settings, compliant, module_of};

/// A policy that its server can start with, and whose webhook hides nothing from its module.
#[derive(Clone, Debug)]
pub struct Validated {
    /// Its spec. A group's `module` is empty. Each earlier or partial form of the compliant condition
    /// is replaced by the present one, so that callers can tell it from a user's own.
    pub spec: PolicySpec,
    /// Its module and settings, if the module is one of Picket's. A group has none.
    pub module: Option<(Module, AnyPolicy)>,
}

/// Validates one of Kubewarden's policies or policy groups: the spec, each module's reference, and
/// for Picket's modules the settings and the match conditions. An error's path starts at the object.
pub fn validate(policy: &Value) -> Result<Validated, FieldError> {
    let spec = &policy["spec"];
    let is_group = policy["kind"].as_str().is_some_and(|kind| kind.ends_with("Group"));
    let validated = if is_group { validate_group(spec) } else { validate_single(spec) };
    validated.map_err(|error| error.under("spec"))
}

fn validate_single(spec: &Value) -> Result<Validated, FieldError> {
    let mut spec = PolicySpec::read(spec)?;
    let module = configure(&spec.module, &spec.settings)?;
    if let Some((_, AnyPolicy::PodSecurity(policy) | AnyPolicy::PodDefaults(PodDefaults(policy)))) =
        &module
    {
        let profile = policy.profile();
        refuse_stale_condition(&spec, profile)?;
        for condition in &mut spec.match_conditions {
            if compliant::is_condition(&condition.expression, profile) {
                condition.expression = compliant::condition(profile);
            } else if *condition == compliant::template_changed() {
                *condition = shortcuts(profile).remove(0);
            }
        }
    }
    Ok(Validated { spec, module })
}

fn validate_group(spec: &Value) -> Result<Validated, FieldError> {
    let mut spec = spec.clone();
    for (name, member) in spec["policies"].as_object().into_iter().flatten() {
        configure(member["module"].as_str().unwrap_or_default(), &member["settings"])
            .map_err(|error| error.under(name.as_str()).under("policies"))?;
    }
    if let Some(fields) = spec.as_object_mut() {
        fields.insert("module".into(), "".into());
    }
    Ok(Validated { spec: PolicySpec::read(&spec)?, module: None })
}

fn configure(reference: &str, settings: &Value) -> Result<Option<(Module, AnyPolicy)>, FieldError> {
    check_reference(reference).map_err(|problem| FieldError::new("module", problem))?;
    let Some(module) = module_of(reference) else { return Ok(None) };
    let policy = check_settings(module, settings).map_err(|error| error.under("settings"))?;
    Ok(Some((module, policy)))
}

/// Someone has raised the level or the version, and left the condition for the old one.
fn refuse_stale_condition(spec: &PolicySpec, profile: Profile) -> Result<(), FieldError> {
    let Some(index) = spec.match_conditions.iter().position(|it| is_stale(it, profile)) else {
        return Ok(());
    };
    let problem = format!(
        "was written for another level or version, and lets pods past that {profile} denies; \
         generate the policy again, or remove this condition"
    );
    Err(FieldError { path: path!["matchConditions", index], problem })
}
