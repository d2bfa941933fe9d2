//! `picket exceptions`: lists the exceptions with what they excuse, and keeps them in step with the
//! manifests.

mod table;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use picket::Operation;
use picket_check::{InputError, Inventory, Note, NoteKind, Options, Policies, Report, Source};
use serde::Serialize;

use crate::flags::{PolicyFlags, RequestFlags};
use crate::input::STDIN;
use crate::manifests::{ManifestFlags, Manifests};
use crate::report::text::Text;
use crate::{UNUSABLE, report, rewrite};

const EXAMPLES: &str = "\
Examples:
  picket exceptions deploy/ --settings platform.yaml --settings shop.yaml
  picket exceptions deploy/ --settings settings.yaml --write --prune
  picket exceptions deploy/ --policies policies.yaml --format json

Exit status:
  0  no exception is missing, unused or overdue
  1  one is
  2  unusable input or usage";

/// List exceptions with their owners and the workloads that they excuse
///
/// Reports the ones that are missing, unused, overdue or wide. Give it all the manifests that the
/// settings are for, since an exception for any other looks unused.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    manifests: ManifestFlags,

    /// Add the missing exceptions to the last settings file
    #[arg(long, requires = "settings")]
    write: bool,

    /// Remove the unused exceptions from the settings files, unless some input was not read
    #[arg(long, requires = "settings")]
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
}

/// What the command found, after its edits. Serialised, it is the JSON that it prints.
#[derive(Default, Serialize)]
struct Listing {
    #[serde(flatten)]
    inventory: Inventory,
    /// The workloads for which `--write` added exceptions.
    added: Vec<String>,
    /// The paths of the sets and entries that `--prune` removed.
    removed: Vec<String>,
    errors: Vec<InputError>,
    notes: Vec<Note>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        args.policies.paths().next().is_some(),
        "name the exceptions with --settings or --policies"
    );
    let edits_stdin =
        (args.write || args.prune) && args.policies.settings.iter().any(|it| it == STDIN);
    ensure!(!edits_stdin, "--write and --prune edit files, and cannot edit standard input");
    let options = args.request.options();
    ensure!(
        options.operation != Operation::Delete,
        "no exception is used when objects are deleted"
    );
    let manifests = args.manifests.read(&args.policies, &options)?;
    let listing = match args.policies.read() {
        Ok(files) => list(&args, &manifests, &options, files)?,
        Err(errors) => Listing { errors, ..Listing::default() },
    };
    report::printed(print(&listing, args.format))?;
    Ok(match listing.inventory.needs_attention() {
        _ if !listing.errors.is_empty() => ExitCode::from(UNUSABLE),
        true => ExitCode::FAILURE,
        false => ExitCode::SUCCESS,
    })
}

/// Makes the edits in memory, judges again after each, and writes the files only at the end.
fn list(
    args: &Args,
    manifests: &Manifests,
    options: &Options,
    files: Vec<Source>,
) -> anyhow::Result<Listing> {
    let today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date().to_string();
    let judge = |files: &[Source]| {
        let policies: Policies = args.policies.parse(files, &options.namespace)?;
        let report = manifests.judge(&policies, options);
        Ok((Inventory::new(&policies, &report, &today), report))
    };
    let judge_edited = |files: &[Source]| {
        judge(files)
            .map_err(|mut errors: Vec<_>| errors.remove(0))
            .context("the edit would break the settings")
    };
    let (mut inventory, mut report): (_, Report) = match judge(&files) {
        Ok(judged) => judged,
        Err(errors) => return Ok(Listing { errors, ..Listing::default() }),
    };
    let (mut edited, mut listing) = (files.clone(), Listing::default());
    if args.prune && inventory.unused().next().is_some() {
        listing.removed = inventory.unused().map(|unused| unused.path.to_string()).collect();
        for file in &mut edited {
            file.text =
                inventory.prune(&file.name, &file.text).map_err(|error| file.broken(error))?;
        }
        (inventory, report) = judge_edited(&edited)?;
    }
    let suggested = report.suggested_sets(|_, _| args.write);
    if let ([sets], Some(file)) = (&suggested[..], edited.last_mut()) {
        listing.added = sets.sets.values().map(|set| set.workload.to_string()).collect();
        file.text = sets.add_to(&file.text).map_err(|error| file.broken(error))?;
        (inventory, report) = judge_edited(&edited)?;
    }
    for (old, new) in files.iter().zip(&edited).filter(|(old, new)| old.text != new.text) {
        rewrite::file(Path::new(&old.name), &old.text, &new.text)?;
    }
    report.note_missing_suggestions();
    if args.prune && !report.is_whole() {
        let message = "nothing was pruned, since some input was not read, or none was judged";
        report.errors.push(InputError::of_file("", message.into()));
    }
    report.notes.retain(|note| note.kind != NoteKind::UnusedException);
    Ok(Listing { inventory, errors: report.errors, notes: report.notes, ..listing })
}

fn print(listing: &Listing, format: Format) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match format {
        Format::Text => table::write(&mut out, listing)?,
        Format::Json => {
            serde_json::to_writer(&mut out, listing)?;
            writeln!(out)?;
        }
    }
    out.flush()?;
    Text::for_stream(&io::stderr()).errors(&mut io::stderr(), &listing.errors)
}
