//! `picket import`: reads the input, has `picket_import` convert it, and prints the result.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{anyhow, ensure};
use picket::FieldError;
use picket::syntax::DNS_SUBDOMAIN;
use picket_deploy::Registry;
use picket_import::{Imported, Options, import};
use picket_manifests::input;

use crate::flags::namespace_pattern;
use crate::report;

const AFTER_HELP: &str = "\
Example:
  picket import kyverno/ --registry registry.example.com/picket > policies/imported.yaml

Exit status:
  0  every rule was carried over, exactly or with the changes that the account states
  1  something was not carried over
  2  unusable input or usage; no policy is printed";

/// Turn Kyverno's policies, ValidatingAdmissionPolicies and a PodSecurityConfiguration into policies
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
    registry: Registry,
    /// The Kubewarden PolicyServer that runs the policies [default: default]
    #[arg(long, value_name = "NAME", value_parser = server_name)]
    policy_server: Option<String>,
    /// A further namespace for pod-security to leave out; may hold * and be repeated
    #[arg(long, value_name = "PATTERN", value_parser = namespace_pattern)]
    system_namespace: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { paths, registry, policy_server, system_namespace: system_namespaces } = args;
    let options = Options { registry, policy_server, system_namespaces, now: SystemTime::now() };
    let Imported { yaml, account } = import(input::read(&paths), &options).map_err(|errors| {
        errors.iter().for_each(|error| eprintln!("error: {error}"));
        anyhow!("nothing was imported")
    })?;
    io::stderr().write_all(account.to_string().as_bytes())?;
    ensure!(account.has_rules(), "found no policy to import");
    report::print(|out| out.write_all(yaml.as_bytes()))?;
    Ok(if account.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn registry(text: &str) -> Result<Registry, String> {
    text.parse().map_err(|problem| format!("must be a host and a path: {problem}"))
}

fn server_name(name: &str) -> Result<String, FieldError> {
    DNS_SUBDOMAIN.exact("", name).map(|()| name.to_owned())
}
