//! `picket fix`: makes the fixes that `picket check` finds, as a diff, in place, in a stream or as
//! patches.

mod summary;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use picket_check::InputError;
use picket_check::fix::{self, Plan};
use picket_manifests::Manifests;
use picket_manifests::fix::diff::{self, SecretLine};
use picket_manifests::fix::{FixedFile, Fixer, component};
use picket_manifests::images::Images;
use picket_manifests::input::STDIN;
use picket_manifests::rewrite::{self, Written};
use rayon::prelude::*;

use crate::flags::{ManifestFlags, PolicyFlags, RequestFlags};
use crate::report::wording::safe;
use crate::report::{print, printed, text};
use crate::{UNUSABLE, check};
use summary::Summary;

/// Helm 3 and Helm 4 put one of these into each document that they give to a post-renderer.
const HELM_MARKS: [&str; 2] = ["\n# Source: ", " postrenderer.helm.sh/postrender-filename: "];

const EXAMPLES: &str = "\
Examples:
  picket fix deploy/
  picket fix deploy/ --inspect-images --write
  helm template shop ./chart -n shop | picket fix - --namespace shop | kubectl apply -f -
  helm template shop ./chart -n shop | picket fix - --namespace shop --patches picket-fixes

Exit status:
  0  nothing is left to do, or the fixed stream was printed
  1  there are fixes to make, or something would still be denied
  2  unusable input or usage, or a file that could not be written";

/// Fill in the security settings that manifests leave unset
///
/// Prints a diff of the fixes that are safe or need a test, and changes nothing without --write.
/// Given standard input, it prints the fixed stream, as a Helm post-renderer does. Helm 3 gives
/// hooks to no post-renderer, so set their security contexts in the chart's values.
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

/// Where the fixes go.
#[derive(Clone, Copy, PartialEq)]
enum Output<'a> {
    Diff,
    Files,
    Stream,
    Patches(&'a Path),
}

impl Args {
    fn output(&self) -> anyhow::Result<Output<'_>> {
        let paths = &self.manifests.paths;
        let is_piped = paths.is_empty() || paths.iter().any(|path| path == STDIN);
        Ok(match &self.patches {
            Some(folder) => Output::Patches(folder),
            None if !is_piped && self.write => Output::Files,
            None if !is_piped => Output::Diff,
            None if self.write => {
                bail!("--write edits files; without it, the fixed stream is printed")
            }
            None if paths.len() > 1 => bail!("fix either standard input or files, not both"),
            None => Output::Stream,
        })
    }
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.manifests.paths.iter().all(|path| path == STDIN) {
        args.manifests.pass_deployers_through();
    }
    let output = args.output()?;
    let options = args.request.options();
    let manifests = args.manifests.read(&args.policies, &options)?;
    let mut policies = match args.policies.load(options.namespace().0) {
        Ok(policies) => policies,
        Err(errors) => return unusable(&errors),
    };
    ensure!(
        policies.pod_security().next().is_some(),
        "only pod-security has fixes, and it is not among the policies"
    );
    policies.abridge();
    // A chart may render to nothing.
    let report = check::judge(&manifests, &policies, output == Output::Stream);
    let errors = &report.coverage.errors;
    // Half a release must not be installed, and half the patches must not pass for all.
    let needs_whole_input = matches!(output, Output::Stream | Output::Patches(_));
    if !errors.is_empty() && (needs_whole_input || report.objects.is_empty()) {
        return unusable(errors);
    }

    let fixer = Fixer::new(&manifests, &policies, &report, !needs_whole_input);
    let images = Images::new(fixer.objects(), args.inspect_images, args.assume_non_root)?;
    let mut plans = fixer.plans(|objection| images.allow_fix(objection));
    let files = if let Output::Patches(_) = output { Vec::new() } else { fixer.edit(&mut plans) };
    let (mut outcome, mut hidden) = (Written::default(), Vec::new());
    match output {
        Output::Diff => hidden = print_diffs(&files)?,
        Output::Files => outcome = rewrite::fixed_files(&files, &mut plans),
        Output::Stream => print(|out| write_stream(out, &manifests, &files, &plans))?,
        Output::Patches(folder) => {
            let patches = fix::patches(&manifests.sources(), &mut plans, options.namespace().0);
            component::write(folder, &patches)?;
        }
    }

    let (report, policies, images) = (&report, &policies, &images);
    let summary = Summary { report, policies, plans: &plans, images, hidden, output };
    match output {
        Output::Diff | Output::Stream => printed(summary.write(&mut BufWriter::new(io::stderr())))?,
        Output::Files | Output::Patches(_) => print(|out| summary.write(out))?,
    }
    let status = if errors.is_empty() { status(output, &plans) } else { unusable(errors)? };
    outcome.into_result().map(|()| status)
}

fn write_stream(
    out: &mut impl Write,
    manifests: &Manifests,
    files: &[FixedFile],
    plans: &[Plan<'_>],
) -> io::Result<()> {
    let original = manifests.sources().first().map(|source| &*source.text);
    let text = files.first().map(|file| &*file.text).or(original).unwrap_or_default();
    // Helm hides a post-renderer's standard error, and keeps comments with the release.
    if HELM_MARKS.iter().any(|mark| text.contains(mark)) {
        let mut refusals = plans.iter().flat_map(|plan| &plan.refusals);
        refusals.try_for_each(|it| writeln!(out, "# picket: not fixed: {}", safe(&it.message)))?;
    }
    out.write_all(text.as_bytes())
}

/// Gives the files whose diffs could show a secret, and are left out.
fn print_diffs(files: &[FixedFile]) -> anyhow::Result<Vec<(&FixedFile, SecretLine)>> {
    let diffs: Vec<_> =
        files.par_iter().map(|it| diff::unified(it).map_err(|at| (it, at))).collect();
    let mut shown = String::from_iter(diffs.iter().flatten().map(String::as_str));
    if io::stdout().is_terminal() {
        shown = shown.lines().map(|line| safe(&line.replace('\t', "    ")) + "\n").collect();
    }
    print(|out| out.write_all(shown.as_bytes()))?;
    Ok(diffs.into_iter().filter_map(Result::err).collect())
}

fn status(output: Output<'_>, plans: &[Plan<'_>]) -> ExitCode {
    let needs_attention = |plan: &Plan<'_>| {
        plan.stays_denied()
            || !plan.refusals.is_empty()
            || output == Output::Diff && !plan.fixes.is_empty()
    };
    ExitCode::from(u8::from(output != Output::Stream && plans.iter().any(needs_attention)))
}

fn unusable(errors: &[InputError]) -> anyhow::Result<ExitCode> {
    printed(text::errors(errors))?;
    Ok(ExitCode::from(UNUSABLE))
}
