//! `picket check`: reads the input, has `picket_check` judge it, and prints the report.

mod args;
mod exceptions;
mod json;
mod junit;
mod progress;
mod sarif;
mod text;
mod wording;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use picket_check::{InputError, Policies, Report, Source, check_with_progress};

use crate::UNUSABLE;
use crate::input::{self, STDIN};
pub use args::Args;
use args::Format;
use progress::Progress;
use text::Text;

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.paths.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a file or a directory, or pipe manifests in");
        args.paths.push(STDIN.into());
    }
    let inputs = [&args.paths[..], &args.policies, args.settings.as_slice()];
    let readers = inputs.iter().filter(|paths| paths.iter().any(|path| path == STDIN));
    ensure!(readers.count() < 2, "standard input can hold the manifests or the policies, not both");

    let report = policies(&args).map_or_else(Report::unusable, |policies| judge(&policies, &args));
    match print(&report, &args) {
        // A reader such as `head` has seen enough; the verdict stands.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        printed => printed.context("cannot write the report")?,
    }
    Ok(match report.summary.denied {
        _ if !report.errors.is_empty() => ExitCode::from(UNUSABLE),
        0 => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

fn read(paths: &[PathBuf]) -> (Vec<Source>, Vec<InputError>) {
    let (mut sources, mut errors) = (Vec::new(), Vec::new());
    for file in input::read(paths) {
        match file {
            Ok(source) => sources.push(source),
            Err(error) => errors.push(error),
        }
    }
    (sources, errors)
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>, Vec<InputError>> {
    let (sources, errors) = read(paths);
    if errors.is_empty() { Ok(sources) } else { Err(errors) }
}

fn policies(args: &Args) -> Result<Policies, Vec<InputError>> {
    let mut policies = if args.policies.is_empty() {
        let settings = match &args.settings {
            Some(path) => input::source(path),
            None => Ok(Source { name: String::new(), text: String::new() }),
        };
        settings
            .and_then(|it| Policies::of_module_at(args.module, &it, args.version))
            .map_err(|error| vec![error])?
    } else {
        Policies::read(&read_all(&args.policies)?, &args.options().namespace)?
    };
    policies.set_profile(args.level, args.version);
    if args.protect {
        policies.protect();
    }
    Ok(policies)
}

fn judge(policies: &Policies, args: &Args) -> Report {
    let (sources, unreadable) = read(&args.paths);
    if sources.is_empty() && !unreadable.is_empty() {
        return Report::unusable(unreadable);
    }
    let mut progress = Progress::new(sources.len());
    let show = |file, documents| progress.show(file, documents);
    let mut report = check_with_progress(policies, &sources, &args.options(), show);
    report.errors.splice(..0, unreadable);
    report
}

/// Standard output gets the one document that was asked for; whatever else a person should see
/// goes to standard error.
fn print(report: &Report, args: &Args) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut aside = BufWriter::new(io::stderr().lock());
    let (text, text_aside) = (Text::for_stream(&io::stdout()), Text::for_stream(&io::stderr()));
    let suggestions = args.suggest_exceptions.then(|| report.suggestions());
    match (args.format, &suggestions) {
        (Format::Text, None) => text.objections(&mut out, report.results.iter())?,
        (Format::Text, Some(suggestions)) => exceptions::write(&mut out, suggestions)?,
        (Format::Json, _) => json::write(&mut out, report, suggestions.as_deref())?,
        (Format::Junit, _) => junit::write(&mut out, report)?,
        (Format::Sarif, _) => sarif::write(&mut out, report)?,
    }
    out.flush()?;
    match (args.format, &suggestions) {
        (Format::Text, Some(_)) => {
            let beyond_exceptions = report.results.iter().filter(|it| it.findings.is_empty());
            text_aside.objections(&mut aside, beyond_exceptions)?;
        }
        (Format::Junit | Format::Sarif, Some(all)) => exceptions::write(&mut aside, all)?,
        _ => {}
    }
    text_aside.errors(&mut aside, &report.errors)?;
    aside.flush()?;
    match (args.format, &suggestions) {
        (Format::Text, None) => text.conclusion(&mut out, report)?,
        (Format::Text, Some(_)) => text_aside.conclusion(&mut aside, report)?,
        _ => {}
    }
    out.flush().and(aside.flush())
}
