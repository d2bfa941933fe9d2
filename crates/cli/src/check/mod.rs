//! `picket check`: reads the input, has `picket_check` judge it, and prints the report.

use std::mem::ManuallyDrop;
use std::process::ExitCode;

use picket_check::{Options, Report};

use crate::flags::{PolicyFlags, RequestFlags};
use crate::manifests::ManifestFlags;
use crate::report::{self, OutputFlags};

const EXAMPLES: &str = "\
Examples:
  picket check deploy/
  helm template shop ./chart | picket check --namespace shop --level baseline
  picket check deploy/ --policies policies.yaml --format sarif > picket.sarif
  picket check deploy/ --suggest-exceptions > exceptions.yaml
  picket check deploy/ --settings settings.yaml --settings exceptions.yaml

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
    #[command(flatten)]
    manifests: ManifestFlags,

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

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = Options {
        allows_empty_input: args.allow_empty,
        is_brief: !args.output.suggest_exceptions,
        ..args.request.options()
    };
    let manifests = args.manifests.read(&args.policies, &options)?;
    let policies = args.policies.load(&options.namespace);
    let report = policies.map_or_else(Report::unusable, |it| manifests.judge(&it, &options));
    // The process is about to end, which frees a large report far more quickly.
    let mut report = ManuallyDrop::new(report);
    report::print(&mut report, &args.output)?;
    Ok(report::status(&report))
}
