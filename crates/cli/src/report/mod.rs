//! Prints a report in each format.

pub mod exceptions;
pub mod json;
pub mod junit;
pub mod sarif;
pub mod text;
pub mod wording;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Context;
use picket_check::{Outcome, Report, SuggestedSets};

use crate::UNUSABLE;
use text::Text;

#[derive(clap::Args)]
pub struct OutputFlags {
    /// How to print the report
    #[arg(long, default_value = "text", help_heading = "Output")]
    pub format: Format,

    /// Print the narrowest exceptions that would let the input pass, in place of the findings
    #[arg(long, help_heading = "Output")]
    pub suggest_exceptions: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
}

pub fn status(report: &Report) -> ExitCode {
    match report.summary.denied {
        _ if !report.errors.is_empty() => ExitCode::from(UNUSABLE),
        0 => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

pub fn print(report: &mut Report, flags: &OutputFlags) -> anyhow::Result<()> {
    let suggestions = suggestions(report, flags);
    printed(write(report, suggestions, flags.format))
}

/// The sets to suggest, if they were asked for. The report gets a note for what they leave out.
pub fn suggestions(report: &mut Report, flags: &OutputFlags) -> Option<Vec<SuggestedSets>> {
    flags.suggest_exceptions.then(|| {
        report.note_missing_suggestions();
        report.suggested_sets(|_, _| true)
    })
}

/// Prints rows of equal length in aligned columns.
pub fn write_table(out: &mut impl Write, rows: &[Vec<String>]) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(out, "{}", cells.collect::<String>().trim_end())
    })
}

/// A closed pipe is no error: a reader such as `head` has seen enough, and the verdict stands.
pub fn printed(result: io::Result<()>) -> anyhow::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the report"),
    }
}

/// Standard output gets the one document that was asked for; whatever else a person should see
/// goes to standard error.
fn write(
    report: &Report,
    suggestions: Option<Vec<SuggestedSets>>,
    format: Format,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut aside = BufWriter::new(io::stderr().lock());
    let (text, text_aside) = (Text::for_stream(&io::stdout()), Text::for_stream(&io::stderr()));
    match (format, &suggestions) {
        (Format::Text, None) => text.objections(&mut out, report.results.iter())?,
        (Format::Text, Some(suggestions)) => {
            exceptions::write(&mut out, suggestions, &report.notes)?
        }
        (Format::Json, _) => json::write(&mut out, report, suggestions.as_deref(), ())?,
        (Format::Junit, _) => junit::write(&mut out, report)?,
        (Format::Sarif, _) => sarif::write(&mut out, report)?,
    }
    out.flush()?;
    match (format, &suggestions) {
        (Format::Text, Some(_)) => {
            let stays_denied = |outcome: &&Outcome| {
                outcome.findings.is_empty()
                    || outcome.findings.iter().any(|it| it.exception.is_err())
            };
            text_aside.objections(&mut aside, report.results.iter().filter(stays_denied))?;
        }
        (Format::Junit | Format::Sarif, Some(all)) => {
            exceptions::write(&mut aside, all, &report.notes)?
        }
        _ => {}
    }
    text_aside.errors(&mut aside, &report.errors)?;
    aside.flush()?;
    match (format, &suggestions) {
        (Format::Text, None) => text.conclusion(&mut out, report)?,
        (Format::Text, Some(_)) => text_aside.conclusion(&mut aside, report)?,
        _ => {}
    }
    out.flush().and(aside.flush())
}
