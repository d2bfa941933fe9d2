//! `picket apply`: installs a directory of admission objects.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use picket::syntax::LABEL_VALUE;
use picket_apply::{Effect, Options, Report};
use picket_cluster::Target;
use picket_yaml::objects::{Input, terminal_safe};

const AFTER_HELP: &str = "\
Examples:
  picket apply policies/ --dry-run
  picket apply policies/ --set platform --prune

Exit status:
  0  every object is in, except those of Kubernetes' own kinds that the cluster does not serve
  1  the cluster refused an object, lacks Kubewarden or serves none of the kinds, or a change or
     pruning was held back
  2  unusable input or usage, or no connection";

/// Install Kubewarden policies and Kubernetes' admission policies in a cluster
///
/// Each kind is applied at the version that the cluster serves. Nothing is sent if the settings
/// of a Picket module are not valid. The cluster is found as kubectl finds it.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Files or directories; - reads standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Label the objects as members of this set
    #[arg(long, value_name = "NAME", value_parser = set_name)]
    set: Option<String>,
    /// Remove members of the set that are no longer in the input
    #[arg(long, requires = "set")]
    prune: bool,
    /// Show the plan, checked by the server, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How long to wait for an answer, for a replaced policy to go, or for new ones to protect
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = Input::read(picket_manifests::input::read(&args.paths), picket_apply::inspect);
    input.errors().for_each(|error| eprintln!("error: {error}"));
    // Bad settings stop a policy-server for every policy on it.
    ensure!(input.invalid.is_empty(), "nothing was sent to the cluster");
    let mut report = Report::new(|effect, line| say(&format!("{effect:<10}  {line}")));
    for other in &input.others {
        report.add(Effect::Skipped, &format!("{other} ({}): not an admission policy", other.place));
    }
    ensure!(!input.wanted.is_empty(), "found no admission policy or binding to apply");

    let target = Target::find(args.context.as_deref())?;
    say(&format!("Applying to {target}"));
    let Args { set, prune, dry_run, timeout, .. } = args;
    let options = Options { set, prune, dry_run, timeout: Duration::from_secs(timeout) };
    let is_complete = picket_apply::apply(&target, &input, &options, &mut report)?;
    report.warnings.iter().for_each(|warning| eprintln!("warning: {}", terminal_safe(warning)));
    let counts = report.counts.iter().map(|(effect, count)| format!("{count} {effect}"));
    let mode = if dry_run { " (dry run: nothing was changed)" } else { "" };
    say(&format!("{}{mode}", counts.collect::<Vec<_>>().join(", ")));
    Ok(if input.unreadable.is_empty() { u8::from(!is_complete) } else { crate::UNUSABLE }.into())
}

/// A closed pipe must not stop a run halfway.
fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", terminal_safe(line));
}

/// The name becomes a label's value, and part of a selector.
fn set_name(name: &str) -> anyhow::Result<String> {
    ensure!(
        !name.is_empty() && LABEL_VALUE.exact("", name).is_ok(),
        "must be at most 63 letters, digits, and inner dashes, dots or underscores"
    );
    Ok(name.to_owned())
}
