//! Turns other engines' rules into ClusterAdmissionPolicies. It does no I/O.
//!
//! Each source (`kyverno`, `vap`, `admission_config`) is read into a `condition` for every
//! resource and operation. `guards` and `pod_security` draft modules' settings from those,
//! `filters` hands them to the API server, and `output` prints the result with its `account`.

mod account;
mod admission_config;
mod cel;
mod condition;
mod filters;
mod guards;
mod kyverno;
mod labels;
mod output;
mod patterns;
mod pod_security;
mod target;
mod validations;
mod vap;

use anyhow::ensure;
use picket::path;
use picket_yaml::objects::{Fault, Input, Object, Use};

use account::Refusal;
use output::Output;
use patterns::Patterns;
use pod_security::SYSTEM_NAMESPACES;

const FOR_EVERY_POLICY: &str = "\
For every policy: Kubewarden judges nothing in its own namespace. While the policy server is down,
one with failurePolicy Fail refuses the requests that it is called for.";
const FOR_KYVERNO: &str = "\
Kyverno's own configuration is not read. By default it skips kube-system, the group system:nodes
and kinds such as Node and ReplicaSet, which the new policies judge unless their entry says
otherwise. Every PolicyException counts, even if Kyverno was set to ignore it.";

/// Where the imported policies will run.
pub struct Options {
    /// Where Picket's modules are published.
    pub registry: String,
    /// The PolicyServer, unless it is the default one.
    pub policy_server: Option<String>,
    /// Patterns for further namespaces that pod-security leaves out.
    pub system_namespaces: Vec<String>,
}

/// The result of an import.
pub struct Imported {
    /// The policies.
    pub yaml: String,
    /// What became of each rule, for a person to read.
    pub account: String,
    /// Whether every rule was carried over.
    pub is_complete: bool,
}

/// Converts the rules in `input`, which [`inspect`] must have sorted.
pub fn import(input: &Input, options: Options) -> anyhow::Result<Imported> {
    let extra = options.system_namespaces.iter().map(String::as_str);
    let system: Patterns = SYSTEM_NAMESPACES.into_iter().chain(extra).collect();
    let mut output = Output::new(options.registry, options.policy_server);
    convert(input, &system, &mut output);

    let mut account = output.account.to_string();
    ensure!(!output.account.is_empty(), "found no policy to import\n{account}");
    if output.has_policies() {
        account.extend([FOR_EVERY_POLICY, "\n"]);
        if input.wanted.iter().any(|object| role(object) == Some(Role::Kyverno)) {
            account.extend([FOR_KYVERNO, "\n"]);
        }
    }
    Ok(Imported { yaml: output.yaml()?, account, is_complete: output.account.is_complete() })
}

/// What an object is to the importer.
#[derive(PartialEq)]
enum Role {
    Kyverno,
    KyvernoException,
    Validating,
    Binding,
    Configuration,
    /// A policy that no module covers, and what to use instead.
    Foreign(&'static str),
}

fn role(object: &Object) -> Option<Role> {
    const KUBERNETES: &str = "admissionregistration.k8s.io";
    Some(match (object.group(), object.kind()) {
        ("kyverno.io", "ClusterPolicy" | "Policy") => Role::Kyverno,
        ("kyverno.io", "PolicyException") => Role::KyvernoException,
        (KUBERNETES, "ValidatingAdmissionPolicy") => Role::Validating,
        (KUBERNETES, "ValidatingAdmissionPolicyBinding") => Role::Binding,
        ("pod-security.admission.config.k8s.io", "PodSecurityConfiguration")
        | ("apiserver.config.k8s.io" | "apiserver.k8s.io", "AdmissionConfiguration") => {
            Role::Configuration
        }
        (KUBERNETES, "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding") => {
            Role::Foreign("keep it; `picket apply` installs it beside the imported policies")
        }
        ("policy", "PodSecurityPolicy") => {
            Role::Foreign("use pod-security, with `picket check --suggest-exceptions`")
        }
        (KUBERNETES | "kyverno.io" | "policies.kyverno.io", _) => {
            Role::Foreign(account::KEEP_OR_CEL)
        }
        (group, _) if group.ends_with(".gatekeeper.sh") => Role::Foreign(account::KEEP_OR_CEL),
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

fn convert(input: &Input, system: &Patterns, output: &mut Output) {
    let all = |wanted: Role| -> Vec<&Object> {
        input.wanted.iter().filter(|object| role(object).as_ref() == Some(&wanted)).collect()
    };
    let kinds = kyverno::Kinds::new(&input.others);
    kyverno::import(&all(Role::Kyverno), &all(Role::KyvernoException), &kinds, system, output);
    vap::import(&all(Role::Validating), &all(Role::Binding), &kinds, output);
    for object in all(Role::Configuration) {
        admission_config::import(object, system, output);
    }
    for object in &input.wanted {
        if let Some(Role::Foreign(instead)) = role(object) {
            let because = format!("no module does what a {} does", object.kind());
            output
                .account
                .refused(&format!("{object} ({})", object.place), &Refusal { because, instead });
        }
    }
    for object in &input.others {
        output.account.skipped(&format!("{object} ({}): not a rule to import", object.place));
    }
}
