//! Prints a report in each format.

pub mod exceptions;
pub mod json;
pub mod junit;
pub mod sarif;
pub mod text;
pub mod wording;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use anyhow::Context;
use picket_check::exceptions::SuggestedSets;
use picket_check::{InputError, Note, Report};
use tabwriter::TabWriter;

use crate::UNUSABLE;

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

/// All that a format may show.
pub struct Printout<'r> {
    pub report: &'r Report,
    /// Those on the policies, on the coverage and on the exceptions.
    pub notes: Vec<Note>,
    /// The sets to suggest, if they were asked for.
    pub suggestions: Option<Vec<SuggestedSets>>,
}

pub fn status(errors: &[InputError], needs_attention: bool) -> ExitCode {
    ExitCode::from(if errors.is_empty() { needs_attention.into() } else { UNUSABLE })
}

/// Prints rows in aligned columns, but for the first few that are `hidden`. The cells must be safe to
/// print, and so hold no tab.
pub fn write_table<const COLUMNS: usize>(
    out: &mut impl Write,
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
    hidden: usize,
) -> io::Result<()> {
    let mut table = TabWriter::new(Vec::new()).minwidth(0);
    let mut lines = [header.map(String::from)].into_iter().chain(rows);
    lines.try_for_each(|cells| writeln!(table, "{}", cells[hidden..].join("\t")))?;
    let table = table.into_inner().map_err(|error| io::Error::other(error.to_string()))?;
    let table = String::from_utf8_lossy(&table);
    table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// Has `write` write to standard output.
pub fn print(
    write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    printed(write(&mut out).and_then(|()| out.flush()))
}

/// A closed pipe is no error: a reader such as `head` has seen enough, and the verdict stands.
pub fn printed(result: io::Result<()>) -> anyhow::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the report"),
    }
}

/// `out` gets the one document that was asked for; whatever else a person should see goes to
/// standard error.
pub fn write(out: &mut impl Write, printout: &Printout<'_>, format: Format) -> io::Result<()> {
    let Printout { report, notes, suggestions } = printout;
    match (format, suggestions) {
        (Format::Text, None) => return text::write(out, &io::stdout(), report.rows(), printout),
        (Format::Text, Some(sets)) => exceptions::write(out, sets, notes)?,
        (Format::Json, _) => json::write(out, printout)?,
        (Format::Junit, _) => junit::write(out, printout)?,
        (Format::Sarif, _) => sarif::write(out, printout)?,
    }
    out.flush()?;
    let aside = &mut BufWriter::new(io::stderr());
    match (format, suggestions) {
        (Format::Text, _) => {
            let left = report.rows().filter(|it| it.answer.lacks_suggestion());
            return text::write(aside, &io::stderr(), left, printout);
        }
        (Format::Junit | Format::Sarif, Some(sets)) => exceptions::write(aside, sets, notes)?,
        _ => {}
    }
    aside.flush()?;
    text::errors(&report.coverage.errors)
}
