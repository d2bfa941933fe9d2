//! `picket apply`: installs a directory of admission objects.

mod activation;
mod cluster;
mod install;
mod kinds;
mod prune;
mod report;
mod session;
mod successors;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use picket::syntax::LABEL_VALUE;
use picket_cluster::Target;

use cluster::Cluster;
use install::Installer;
use picket_yaml::objects::{Input, terminal_safe};
use report::{Outcome, Report};
use session::Session;

const AFTER_HELP: &str = "\
Examples:
  picket apply policies/ --dry-run
  picket apply policies/ --set platform --prune

Exit status:
  0  every object of a kind that the cluster serves is in
  1  the cluster refused an object, or serves none of them, or a change or pruning was held back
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
    let input = Input::read(crate::input::read(&args.paths), kinds::inspect);
    input.errors().for_each(|error| eprintln!("error: {error}"));
    // Bad settings stop a policy-server for every policy on it.
    ensure!(input.invalid.is_empty(), "nothing was sent to the cluster");
    let mut report = Report::default();
    for other in &input.others {
        report
            .add(Outcome::Skipped, &format!("{other} ({}): not an admission policy", other.place));
    }
    ensure!(!input.wanted.is_empty(), "found no admission policy or binding to apply");

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let is_complete = runtime.block_on(send(&args, &input, &mut report))?;
    report.summarize(args.dry_run);
    Ok(if !input.unreadable.is_empty() {
        ExitCode::from(crate::UNUSABLE)
    } else if is_complete && report.installed_any() && !report.has(Outcome::Failed) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Returns false if pruning was asked for and held back.
async fn send(args: &Args, input: &Input, report: &mut Report) -> anyhow::Result<bool> {
    let timeout = Duration::from_secs(args.timeout);
    let target = Target::find(args.context.as_deref())?;
    report::say(&format!("Applying to {target}"));
    let cluster = Cluster::connect(&target, timeout).await;
    let cluster = cluster.with_context(|| format!("cannot connect to {}", target.server()))?;
    let objects = session::place(&input.wanted, &cluster)?;
    let installer = Installer { set: args.set.clone(), dry_run: args.dry_run, timeout };
    let mut session = Session {
        cluster: &cluster,
        installer: &installer,
        input,
        report,
        successors: Default::default(),
    };
    session.install(&objects).await;

    let Some(set) = args.set.as_deref().filter(|_| args.prune) else {
        return Ok(true);
    };
    let outcome = session.prune(set, &objects).await;
    if let Err(obstacle) = &outcome {
        let obstacle = terminal_safe(&format!("{obstacle:#}"));
        eprintln!("warning: nothing was pruned, because {obstacle}");
    }
    Ok(outcome.is_ok())
}

/// The name becomes a label's value, and part of a selector.
fn set_name(name: &str) -> anyhow::Result<String> {
    ensure!(
        !name.is_empty() && LABEL_VALUE.exact("", name).is_ok(),
        "must be at most 63 letters, digits, and inner dashes, dots or underscores"
    );
    Ok(name.to_owned())
}
