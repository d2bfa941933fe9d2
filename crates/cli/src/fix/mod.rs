//! `picket fix`: makes the fixes that `picket check` finds, as a diff, in place, in a stream or as
//! patches.

mod bases;
mod component;
mod diff;
mod images;
mod output;
mod registry;
mod summary;

use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use picket_check::fix::{self, Plan};
use picket_check::{InputError, Options};

use crate::UNUSABLE;
use crate::flags::{PolicyFlags, RequestFlags};
use crate::input::STDIN;
use crate::manifests::ManifestFlags;
use crate::report::printed;
use crate::report::text::Text;
use images::Images;
use output::Output;
use summary::Summary;

const EXAMPLES: &str = "\
Examples:
  picket fix deploy/
  picket fix deploy/ --inspect-images --write
  helm template shop ./chart | picket fix - --namespace shop | kubectl apply -f -
  helm template shop ./chart | picket fix - --namespace shop --patches picket-fixes

Exit status:
  0  nothing is left to do, or the fixed stream was printed
  1  there are fixes to make, or something would still be denied
  2  unusable input or usage, or a file that could not be written";

/// Fill in the security settings that manifests leave unset
///
/// Prints a diff of the fixes that are safe or need a test, and changes nothing without --write.
/// Given standard input, it prints the fixed stream, as a Helm post-renderer does.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestFlags,

    /// Edit the files, keeping their comments and formatting
    #[arg(long, conflicts_with = "patches")]
    write: bool,

    /// Write the fixes to DIR as a Kustomize component, and edit nothing
    #[arg(long, value_name = "DIR")]
    patches: Option<PathBuf>,

    /// Read each image's USER from its registry, and require non-root where it is a number above 0
    #[arg(long)]
    inspect_images: bool,

    /// Require non-root for images whose user is not known; one that runs as root will not start
    #[arg(long)]
    assume_non_root: bool,

    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    request: RequestFlags,
}

impl Args {
    fn output(&self) -> anyhow::Result<Output<'_>> {
        let paths = &self.manifests.paths;
        let is_piped = paths.is_empty() || paths.iter().any(|path| path == STDIN);
        Ok(match &self.patches {
            Some(folder) => Output::Patches(folder),
            None if is_piped => {
                ensure!(
                    !self.write,
                    "--write edits files; without it, the fixed stream is printed"
                );
                ensure!(paths.len() < 2, "fix either standard input or files, not both");
                Output::Stream
            }
            None if self.write => Output::Files,
            None => Output::Diff,
        })
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = args.output()?;
    // A chart may render to nothing.
    let options =
        Options { allows_empty_input: output == Output::Stream, ..args.request.options() };
    let manifests = args.manifests.read(&args.policies, &options)?;
    let policies = match args.policies.load(&options.namespace) {
        Ok(policies) => policies,
        Err(errors) => return unusable(&errors),
    };
    ensure!(
        policies.pod_security().next().is_some(),
        "only pod-security has fixes, and it is not among the policies"
    );
    let report = manifests.judge(&policies, &options);
    // Half a release must not be installed, and half the patches must not pass for all.
    let needs_whole_input = matches!(output, Output::Stream | Output::Patches(_));
    if !report.errors.is_empty() && (needs_whole_input || report.summary.objects == 0) {
        return unusable(&report.errors);
    }

    let images = Images::new(&report, args.inspect_images, args.assume_non_root)?;
    let mut plans = fix::plans(&report.results, |_, finding| images.allow_fix(finding));
    let is_written = output::deliver(output, &manifests, &args.manifests.paths, &mut plans)?;

    let summary = Summary { report: &report, plans: &plans, images: &images, output };
    printed(match output {
        Output::Diff | Output::Stream => summary.write(&mut BufWriter::new(io::stderr().lock())),
        Output::Files | Output::Patches(_) => {
            summary.write(&mut BufWriter::new(io::stdout().lock()))
        }
    })?;
    if !report.errors.is_empty() || !is_written {
        return unusable(&report.errors);
    }
    Ok(status(output, &plans))
}

fn status(output: Output<'_>, plans: &[Plan<'_>]) -> ExitCode {
    let needs_attention = |plan: &Plan<'_>| {
        plan.stays_denied()
            || plan.refusal.is_some()
            || output == Output::Diff && !plan.fixes.is_empty()
    };
    ExitCode::from(u8::from(output != Output::Stream && plans.iter().any(needs_attention)))
}

fn unusable(errors: &[InputError]) -> anyhow::Result<ExitCode> {
    printed(Text::for_stream(&io::stderr()).errors(&mut io::stderr().lock(), errors))?;
    Ok(ExitCode::from(UNUSABLE))
}
