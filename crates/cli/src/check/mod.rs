//! `picket check`: reads the input, has `picket_check` judge it, and prints the report.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use picket_check::{Options, Policies, Report, check_with_progress};

use crate::flags::{PolicyFlags, RequestFlags, partition};
use crate::input::{self, STDIN};
use crate::progress::Progress;
use crate::report::{self, OutputFlags};

const EXAMPLES: &str = "\
Examples:
  picket check deploy/
  helm template shop ./chart | picket check --namespace shop --level baseline
  picket check deploy/ --policies policies.yaml --format sarif > picket.sarif
  picket check deploy/ --suggest-exceptions > settings.yaml
  picket check deploy/ --settings settings.yaml

Exit status, in every format:
  0  nothing would be denied
  1  something would be denied
  2  unusable input or usage";

/// Give the cluster's verdict on manifests, before they reach it
///
/// Without --policies, pod-security runs alone. A controller is also judged by the Pods that it
/// would produce. No cluster is contacted.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// YAML or JSON files, directories of them, or - for standard input (the default in a pipe)
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Succeed even if the input holds no Kubernetes object, as a commit hook needs
    #[arg(long)]
    allow_empty: bool,

    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.paths.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a file or a directory, or pipe manifests in");
        args.paths.push(STDIN.into());
    }
    let is_stdin = |path: &PathBuf| path == STDIN;
    ensure!(
        !(args.paths.iter().any(is_stdin) && args.policies.paths().any(is_stdin)),
        "standard input can hold the manifests or the policies, not both"
    );
    let options = Options { allows_empty_input: args.allow_empty, ..args.request.options() };
    let policies = args.policies.load(&options.namespace);
    let mut report = policies.map_or_else(Report::unusable, |it| judge(&it, &args.paths, &options));
    report::print(&mut report, &args.output)?;
    Ok(report::status(&report))
}

fn judge(policies: &Policies, paths: &[PathBuf], options: &Options) -> Report {
    let (sources, unreadable) = partition(input::read(paths));
    if sources.is_empty() && !unreadable.is_empty() {
        return Report::unusable(unreadable);
    }
    let (mut progress, files) = (Progress::new(), sources.len());
    let mut report = check_with_progress(policies, &sources, options, |file, documents| {
        progress.show(|| format!("checked {documents} documents; in file {} of {files}", file + 1));
    });
    report.errors.splice(..0, unreadable);
    report
}
