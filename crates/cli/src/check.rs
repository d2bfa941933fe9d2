//! `picket check`: reads the input, has `picket_check` judge it, and prints the report.

use std::mem::ManuallyDrop;
use std::process::ExitCode;

use picket_check::exceptions::{Evidence, Inventory, Needs};
use picket_check::{InputError, Policies, Report};
use picket_manifests::Manifests;

use crate::flags::{ManifestFlags, PolicyFlags, RequestFlags};
use crate::progress::Progress;
use crate::report::{self, Format, OutputFlags, Printout};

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
  2  unusable input or usage, or something that could not be rendered";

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
    let options = args.request.options();
    let manifests = args.manifests.read(&args.policies, &options)?;
    let (policies, report) = match args.policies.load(options.namespace().0) {
        Ok(mut policies) => {
            if args.output.format != Format::Json {
                policies.abridge();
            }
            let mut report = judge(&manifests, &policies, args.allow_empty);
            report.coverage.errors.extend_from_slice(policies.errors());
            (policies, report)
        }
        Err(errors) => (Policies::default(), Report::unusable(errors)),
    };
    // The process is about to end, which frees a large report far more quickly.
    let report = &*ManuallyDrop::new(report);
    let of_exceptions = Inventory::notes(&policies, &Evidence::default().with_manifests(report));
    let mut notes = [policies.notes(), report.coverage.notes(), &of_exceptions].concat();
    let suggestions = args.output.suggest_exceptions.then(|| {
        let mut needs = Needs::default();
        report.objects.iter().for_each(|judged| needs.add(judged, |_| true));
        let (sets, left_out) = needs.into_sets(&[&policies]);
        notes.extend(left_out);
        sets
    });
    let printout = Printout { report, notes, suggestions };
    report::print(|out| report::write(out, &printout, args.output.format))?;
    Ok(report::status(&report.coverage.errors, report.summary().denied > 0))
}

/// Judges with a line of progress. Finding no object is an error, unless `allows_empty`.
pub fn judge(manifests: &Manifests, policies: &Policies, allows_empty: bool) -> Report {
    let (progress, line) = (Progress::start(), |count| format!("checked {count} documents"));
    let mut report = manifests.judge(policies, || progress.advance(1, line));
    if report.objects.is_empty() && report.coverage.errors.is_empty() && !allows_empty {
        let message = "found no Kubernetes object in the input";
        report.coverage.errors.push(InputError::of_file("", message.into()));
    }
    report
}
