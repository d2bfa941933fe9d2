//! `picket import`: turns other engines' rules into ClusterAdmissionPolicies.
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
pub mod objects;
mod output;
mod patterns;
mod pod_security;
mod target;
mod validations;
mod vap;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use picket::Module;
use serde_json::json;

use account::Refusal;
use objects::{Fault, Input, Object, Use};
use output::Output;
use patterns::Patterns;
use pod_security::SYSTEM_NAMESPACES;

/// The CEL parser recurses, with large frames, up to its limit of nesting.
const STACK_SIZE: usize = 256 << 20;

const AFTER_HELP: &str = "\
Example:
  picket import kyverno/ --registry registry.example.com/picket > policies/imported.yaml

Exit status:
  0  every rule was carried over, exactly or with the changes that the account states
  1  something was not carried over
  2  unusable input or usage; no policy is printed";

const FOR_EVERY_POLICY: &str = "\
For every policy: Kubewarden judges nothing in its own namespace. While the policy server is down,
one with failurePolicy Fail refuses the requests that it is called for.";
const FOR_KYVERNO: &str = "\
Kyverno's own configuration is not read. By default it skips kube-system, the group system:nodes
and kinds such as Node and ReplicaSet, which the new policies judge unless their entry says
otherwise. Every PolicyException counts, even if Kyverno was set to ignore it.";

/// Turn Kyverno rules, ValidatingAdmissionPolicies and a PodSecurityConfiguration into policies
///
/// Prints ClusterAdmissionPolicy YAML on standard output. On standard error it accounts for every
/// rule: exact, changed, or not carried over. Give bindings and PolicyExceptions in the same run
/// as their policies.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Files or directories; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where Picket's modules are published, such as registry.example.com/picket
    #[arg(long, value_name = "PREFIX", value_parser = registry)]
    registry: String,
    /// The Kubewarden PolicyServer that runs the policies [default: default]
    #[arg(long, value_name = "NAME")]
    policy_server: Option<String>,
    /// A further namespace for pod-security to leave out; may hold * and be repeated
    #[arg(long, value_name = "PATTERN", value_parser = namespace_pattern)]
    system_namespace: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let worker = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(|| import(args))?;
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn import(args: Args) -> anyhow::Result<ExitCode> {
    let input = Input::read(&args.paths, inspect);
    // An exception or a binding that was not read would change what the others mean.
    ensure!(!input.report_errors(), "nothing was imported");
    let extra = args.system_namespace.iter().map(String::as_str);
    let system: Patterns = SYSTEM_NAMESPACES.into_iter().chain(extra).collect();
    let mut output = Output::new(args.registry, args.policy_server);
    convert(&input, &system, &mut output);

    eprint!("{}", output.account);
    ensure!(!output.account.is_empty(), "found no policy to import");
    if output.has_policies() {
        eprintln!("{FOR_EVERY_POLICY}");
        if input.wanted.iter().any(|object| role(object) == Some(Role::Kyverno)) {
            eprintln!("{FOR_KYVERNO}");
        }
    }
    io::stdout().write_all(output.yaml()?.as_bytes())?;
    Ok(if output.account.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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

fn inspect(object: &Object) -> Result<Use, Fault> {
    match role(object) {
        None => Ok(Use::Other),
        Some(Role::Configuration | Role::Foreign(_)) => Ok(Use::Wanted),
        Some(_) if object.name().is_empty() => {
            Err(("metadata.name".into(), format!("this {} has no metadata.name", object.kind())))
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

fn registry(text: &str) -> anyhow::Result<String> {
    let prefix = ["registry://", "oci://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let prefix = prefix.unwrap_or(text).trim_end_matches('/');
    let is_part = |part: &str, marks: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let mut parts = prefix.split('/');
    ensure!(
        parts.next().is_some_and(|host| is_part(host, ".-:[]"))
            && parts.all(|part| is_part(part, "._-") && part == part.to_lowercase()),
        "must be a host and a path in lower case, with no tag, such as registry.example.com/picket"
    );
    Ok(prefix.to_owned())
}

fn namespace_pattern(pattern: &str) -> anyhow::Result<String> {
    let settings = json!({"exempt": {"namespaces": [pattern]}}).to_string();
    Module::PodSecurity.configure(&settings).map_err(|error| anyhow::anyhow!(error.problem))?;
    Ok(pattern.to_owned())
}
