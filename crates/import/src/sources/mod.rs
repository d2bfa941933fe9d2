//! Sorts the input by the engine that each object is for, and has each converted.

mod admission_config;
mod kyverno;
mod vap;

use std::collections::HashSet;

use picket::path;
use picket::syntax::split_api_version;
use picket_deploy::kinds::{ADMISSION_GROUP, Catalog};
use picket_yaml::objects::{Fault, Input, Object, Use};
use picket_yaml::{InputError, Source};
use serde_json::Value;

use crate::RuleError;
use crate::account::located;
use crate::advice::{foreign, overlays};
use crate::fields::{items, text};
use crate::output::{Imported, Options, Output};
use kyverno::{cluster_policy, validating_policy};

/// The CEL parser recurses, with large frames, up to its limit of nesting.
const STACK_SIZE: usize = 256 << 20;

const FOR_EVERY_POLICY: &str = "\
For every policy: Kubewarden judges nothing in its own namespace. While the policy server is down,
one with failurePolicy Fail refuses the requests that it is called for.";
const FOR_KYVERNO: &str = "\
Kyverno's own configuration is not read. By default it skips kube-system, the group system:nodes
and kinds such as Node and ReplicaSet, which the new policies judge unless their entry says
otherwise. Every PolicyException counts, even if Kyverno was set to ignore it.";

/// What an object is to the importer.
#[derive(PartialEq)]
enum Role {
    ClusterPolicy,
    ClusterPolicyException,
    ValidatingPolicy,
    ValidatingPolicyException,
    AdmissionPolicy,
    Binding,
    Configuration,
    /// A policy of a kind that is not imported.
    Foreign(RuleError),
}

fn role(object: &Value) -> Option<Role> {
    use Role::*;
    let group = split_api_version(object["apiVersion"].as_str()?).0;
    Some(match (group, object["kind"].as_str()?) {
        ("kyverno.io", "ClusterPolicy" | "Policy") => ClusterPolicy,
        ("kyverno.io", "PolicyException") => ClusterPolicyException,
        ("policies.kyverno.io", "ValidatingPolicy" | "NamespacedValidatingPolicy") => {
            ValidatingPolicy
        }
        ("policies.kyverno.io", "PolicyException") => ValidatingPolicyException,
        (ADMISSION_GROUP, "ValidatingAdmissionPolicy") => AdmissionPolicy,
        (ADMISSION_GROUP, "ValidatingAdmissionPolicyBinding") => Binding,
        ("pod-security.admission.config.k8s.io", "PodSecurityConfiguration")
        | ("management.cattle.io", admission_config::RANCHER_TEMPLATE)
        | ("apiserver.config.k8s.io" | "apiserver.k8s.io", "AdmissionConfiguration") => {
            Configuration
        }
        (group, kind) => Foreign(foreign::error(group, kind, object)?),
    })
}

/// Says whether an object is a rule to import, and refuses one that cannot be named.
fn inspect(object: &Object) -> Result<Use, Fault> {
    match role(&object.value) {
        None => Ok(Use::Other),
        Some(Role::Configuration | Role::Foreign(_)) => Ok(Use::Wanted),
        Some(_) if !object.name().is_empty() => Ok(Use::Wanted),
        _ => {
            Err((path!["metadata", "name"], format!("this {} has no metadata.name", object.kind())))
        }
    }
}

/// Converts the rules in `files`. Any fault in them stops the whole import, since an exception or a
/// binding that was not read would change what the others mean.
pub fn import(
    files: Vec<Result<Source, InputError>>,
    options: &Options,
) -> Result<Imported, Vec<InputError>> {
    let untyped = Vec::from_iter(files.iter().flatten().filter_map(overlays::untyped));
    let mut input = Input::read(files, inspect);
    input.others.extend(untyped);
    if input.errors().next().is_some() {
        return Err(input.errors().cloned().collect());
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
        let worker = builder.spawn_scoped(scope, || convert(&input, options)).expect("a thread");
        Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn convert(input: &Input, options: &Options) -> Imported {
    let all = |wanted: Role| -> Vec<&Object> {
        input.wanted.iter().filter(|object| role(&object.value).as_ref() == Some(&wanted)).collect()
    };
    let mut kinds = Catalog::default();
    let definitions = input.others.iter().filter(|it| it.kind() == "CustomResourceDefinition");
    definitions.for_each(|definition| kinds.define(&definition.value));

    let mut output = Output::new(options);
    let (older, exceptions) = (all(Role::ClusterPolicy), all(Role::ClusterPolicyException));
    output.add_rules(cluster_policy::convert(&older, &exceptions, &kinds), &exceptions);
    let (newer, exceptions) = (all(Role::ValidatingPolicy), all(Role::ValidatingPolicyException));
    let rules = validating_policy::convert(&newer, &exceptions, &kinds, options.now);
    output.add_rules(rules, &exceptions);
    let kyverno = [older, newer].concat();
    vap::import(all(Role::AdmissionPolicy), all(Role::Binding), &kyverno, &kinds, &mut output);
    for object in all(Role::Configuration) {
        admission_config::import(object, &mut output);
    }
    let mut read_kinds = HashSet::new();
    for object in &input.wanted {
        match role(&object.value) {
            Some(Role::Foreign(error)) => output.account.add(located(object), Err(error)),
            _ => drop(read_kinds.insert(object.kind())),
        }
    }
    for object in &input.others {
        match hidden_rule(&object.value).or_else(|| overlays::error(object, &read_kinds)) {
            Some(error) => output.account.add(located(object), Err(error)),
            None => output.account.skip(&located(object), "not a rule to import"),
        }
    }
    if !output.policies.is_empty() {
        output.account.remarks.push(FOR_EVERY_POLICY.into());
        output.account.remarks.extend((!kyverno.is_empty()).then_some(FOR_KYVERNO.into()));
    }
    output.finish()
}

/// Finds a rule in an object that is of no kind to import, so that it is not skipped in silence.
fn hidden_rule(object: &Value) -> Option<RuleError> {
    let spec = &object["spec"];
    let has_rule_shape = spec["matchConstraints"].is_object() && spec["validations"].is_array()
        || spec["policyName"].is_string() && spec["validationActions"].is_array()
        || items(&spec["rules"]).iter().any(|rule| rule["validate"].is_object())
        || items(&spec["exceptions"]).iter().any(|entry| entry["ruleNames"].is_array())
        || spec["policyRefs"].is_array() && spec["matchConditions"].is_array()
        || object["defaults"]["enforce"].is_string()
        || object["configuration"]["defaults"]["enforce"].is_string();
    if has_rule_shape {
        let reason = "it has the fields of a rule, but not the apiVersion and kind of one";
        return Some(RuleError::invalid(reason));
    }
    let reason = format!("it holds a {}, which is not read there", nested_rule(object)?);
    Some(RuleError::new(reason, "import the object that it holds, or export that from the cluster"))
}

/// The kind of the first rule inside a value. A mere reference to a rule has no body.
fn nested_rule(value: &Value) -> Option<&str> {
    let Value::Object(map) = value else { return items(value).iter().find_map(nested_rule) };
    let bodies = ["spec", "defaults", "configuration", "runAsUser"];
    let is_rule = bodies.iter().any(|key| map.contains_key(*key)) && role(value).is_some();
    if is_rule { Some(text(&value["kind"])) } else { map.values().find_map(nested_rule) }
}
