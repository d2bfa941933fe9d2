//! `picket exceptions`: lists the exceptions with what they excuse, and keeps them in step with the
//! manifests.

mod csv;
mod inputs;
mod json;
mod listing;
mod table;

use std::cell::OnceCell;
use std::io;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use picket::Operation;
use picket_check::exceptions::Needs;
use picket_check::{Note, Policies, Source};
use picket_manifests::input::STDIN;
use picket_manifests::rewrite;

use crate::flags::{ManifestFlags, PolicyFlags, RequestFlags};
use crate::report::{self, text::Text};
use inputs::Inputs;
use listing::{Listing, Section};

const EXAMPLES: &str = "\
Examples:
  picket exceptions deploy/ --values values.yaml --write --prune
  picket exceptions --context prod --context staging --values values.yaml --prune
  picket exceptions --context prod --format csv > exceptions.csv

Exit status:
  0  no exception is missing, unused, unmatched or overdue
  1  one is
  2  unusable input or usage";

/// List what each exception grants, to whom, and which workloads use it
///
/// Reports the ones that are missing, unused, unmatched, overdue or wide. Give it all the manifests
/// or clusters that the settings are for.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestFlags,

    /// Read the cluster of this kubeconfig context, by its own policies unless others are named;
    /// repeatable
    #[arg(long = "context", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    contexts: Vec<String>,

    /// Add the missing exceptions to the last values or settings file
    #[arg(long)]
    write: bool,

    /// Remove the exceptions that are proven to be unused from those files
    #[arg(long)]
    prune: bool,

    /// How to print the list
    #[arg(long, default_value = "text")]
    format: Format,

    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    request: RequestFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.policies.assume_protection();
    let (flags, options) = (&args.policies, args.request.options());
    let has_manifests = args.contexts.is_empty() || !args.manifests.paths.is_empty();
    let has_files = flags.paths().next().is_some();
    let (edits, has_input) = (args.write || args.prune, has_files || !has_manifests);
    let is_editable = has_files && flags.policies.is_empty();
    let is_piped = flags.paths().any(|path| path == STDIN);
    ensure!(has_input, "name the exceptions with --values, --settings or --policies");
    ensure!(!edits || is_editable, "--write and --prune edit the files of --values or --settings");
    ensure!(!edits || !is_piped, "--write and --prune edit files, and cannot edit standard input");
    let is_deletion = options.operation == Operation::Delete;
    ensure!(!is_deletion, "no exception is used when objects are deleted");
    let manifests = has_manifests.then(|| args.manifests.read(flags, &options)).transpose()?;
    let inputs = Inputs { args: &args, manifests, repository: OnceCell::new() };
    let parse = |files: &[Source]| flags.parse(files, options.namespace().0);
    let (mut policies, files) = match flags.read().and_then(|files| Ok((parse(&files)?, files))) {
        Ok(read) => read,
        Err(errors) => return print(&Listing { errors, ..Listing::default() }, args.format),
    };

    // The edits are made in memory, and written only if the settings still hold.
    let reparse = |files: &[Source]| {
        let policies = parse(files).map_err(|mut errors| errors.remove(0));
        policies.context("the edit would break the settings")
    };
    let (mut edited, mut listing) = (files.clone(), Listing::default());
    if let Some(file) = edited.last_mut().filter(|_| args.write) {
        (listing.added, listing.notes) = add(&inputs, policies, file)?;
        Policies::refuse_revival(&files, file)?;
        policies = reparse(&edited)?;
    }
    if args.prune {
        listing.removed =
            inputs.list(&policies, Listing::default(), |it| prune(it, &mut edited))?;
        policies = reparse(&edited)?;
    }
    let changes = files.iter().zip(&edited).filter(|(old, new)| old.text != new.text);
    rewrite::files(&changes.map(|(old, new)| (old, &*new.text)).collect_vec()).into_result()?;
    drop((files, edited));
    inputs.list(&policies, listing, |listing| print(listing, args.format))
}

/// Adds the missing exceptions to `file`. It gives their workloads, and notes on what is left out.
fn add(
    inputs: &Inputs<'_>,
    mut policies: Policies,
    file: &mut Source,
) -> anyhow::Result<(Vec<String>, Vec<Note>)> {
    let (mut needs, mut added) = (Needs::default(), Vec::new());
    policies.abridge();
    inputs.judge(&policies, |judged| needs.add_if_known(judged));
    let (suggested, notes) = needs.into_sets(&[&policies]);
    for sets in suggested {
        added.extend(sets.sets.values().flat_map(|set| &set.workloads).map(ToString::to_string));
        let edit = |own: &Source, root: &_| sets.add_to(&own.text, root);
        file.text = policies.edit_settings(&sets.policy, file, edit)?;
    }
    Ok((added, notes))
}

/// Removes what is proven to be unused from `files`, and gives its paths.
fn prune(listing: &Listing<'_>, files: &mut [Source]) -> anyhow::Result<Vec<String>> {
    let mut removed = Vec::new();
    for Section { policies, inventory, .. } in &listing.sections {
        for policy in inventory.removable().map(|(policy, _)| policy).unique() {
            let edit = |own: &Source, root: &_| inventory.prune(policy, own, root);
            for file in &mut *files {
                file.text = policies.edit_settings(policy, file, edit)?;
            }
        }
        removed.extend(inventory.removable().map(|(_, unused)| unused.path.to_string()));
    }
    Ok(removed)
}

fn print(listing: &Listing<'_>, format: Format) -> anyhow::Result<ExitCode> {
    let (text, aside) = (Text::for_stream(&io::stderr()), &mut io::stderr());
    report::print(|out| match format {
        Format::Text => table::write(out, listing),
        Format::Json => json::write(out, listing),
        Format::Csv => csv::write(out, listing).and(table::remarks(aside, &text, listing)),
    })?;
    report::printed(report::text::errors(&listing.errors))?;
    Ok(report::status(&listing.errors, listing.needs_attention()))
}
