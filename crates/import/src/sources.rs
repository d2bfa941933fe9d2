//! Sorts the input by the engine that each object is for, and has each converted.

use picket::path;
use picket_deploy::SYSTEM_NAMESPACES;
use picket_deploy::kinds::{ADMISSION_GROUP, Catalog};
use picket_yaml::objects::{Fault, Input, Object, Use};

use crate::account::Outcome;
use crate::error::RuleError;
use crate::output::{Imported, Options, Output, located};
use crate::patterns::Patterns;
use crate::{admission_config, kyverno, vap};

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
    Kyverno,
    KyvernoException,
    Validating,
    Binding,
    Configuration,
    /// A policy that no module covers, with advice if there is any.
    Foreign(Option<&'static str>),
}

fn role(object: &Object) -> Option<Role> {
    Some(match (object.group(), object.kind()) {
        ("kyverno.io", "ClusterPolicy" | "Policy") => Role::Kyverno,
        ("kyverno.io", "PolicyException") => Role::KyvernoException,
        (ADMISSION_GROUP, "ValidatingAdmissionPolicy") => Role::Validating,
        (ADMISSION_GROUP, "ValidatingAdmissionPolicyBinding") => Role::Binding,
        ("pod-security.admission.config.k8s.io", "PodSecurityConfiguration")
        | ("apiserver.config.k8s.io" | "apiserver.k8s.io", "AdmissionConfiguration") => {
            Role::Configuration
        }
        (ADMISSION_GROUP, "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding") => {
            Role::Foreign(Some(vap::KEEP_AND_APPLY))
        }
        ("policy", "PodSecurityPolicy") => {
            Role::Foreign(Some("use pod-security, with `picket check --suggest-exceptions`"))
        }
        (ADMISSION_GROUP | "kyverno.io" | "policies.kyverno.io", _) => Role::Foreign(None),
        (group, _) if group.ends_with(".gatekeeper.sh") => Role::Foreign(None),
        _ => return None,
    })
}

/// Says whether an object is a rule to import, and refuses one that cannot be named.
pub fn inspect(object: &Object) -> Result<Use, Fault> {
    match role(object) {
        None => Ok(Use::Other),
        Some(Role::Configuration | Role::Foreign(_)) => Ok(Use::Wanted),
        Some(_) if object.name().is_empty() => {
            Err((path!["metadata", "name"], format!("this {} has no metadata.name", object.kind())))
        }
        Some(_) => Ok(Use::Wanted),
    }
}

/// Converts the rules in `input`, which [`inspect`] must have sorted.
pub fn import(input: &Input, options: &Options) -> Imported {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
        let worker = builder.spawn_scoped(scope, || convert(input, options)).expect("a thread");
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn convert(input: &Input, options: &Options) -> Imported {
    let all = |wanted: Role| -> Vec<&Object> {
        input.wanted.iter().filter(|object| role(object).as_ref() == Some(&wanted)).collect()
    };
    let extra = options.system_namespaces.iter().map(String::as_str);
    let system: Patterns = SYSTEM_NAMESPACES.into_iter().chain(extra).collect();
    let mut kinds = Catalog::default();
    let definitions = input.others.iter().filter(|it| it.kind() == "CustomResourceDefinition");
    definitions.for_each(|definition| kinds.define(&definition.value));

    let mut output = Output::new(options);
    let policies = all(Role::Kyverno);
    kyverno::import(&policies, &all(Role::KyvernoException), &kinds, &system, &mut output);
    vap::import(&all(Role::Validating), &all(Role::Binding), &kinds, &mut output);
    for object in all(Role::Configuration) {
        admission_config::import(object, &system, &mut output);
    }
    for object in &input.wanted {
        if let Some(Role::Foreign(advice)) = role(object) {
            let reason = format!("no module does what a {} does", object.kind());
            let error = RuleError { reason, advice: advice.map(String::from) };
            output.account.fail(located(object), error);
        }
    }
    let skipped = |object| (located(object), Outcome::Skipped("not a rule to import"));
    output.account.entries.extend(input.others.iter().map(skipped));
    if !output.policies.is_empty() {
        output.account.remarks.push(FOR_EVERY_POLICY);
        output.account.remarks.extend((!policies.is_empty()).then_some(FOR_KYVERNO));
    }
    Imported { policies: output.policies, account: output.account }
}
