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
use picket_check::{Coverage, Note, Report};
use tabwriter::TabWriter;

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

/// All that a format may show.
pub struct Printout<'r> {
    pub report: &'r Report,
    /// Those on the policies, on the coverage and on the exceptions.
    pub notes: Vec<Note>,
    /// The sets to suggest, if they were asked for.
    pub suggestions: Option<Vec<SuggestedSets>>,
}

pub fn status(coverage: &Coverage, needs_attention: bool) -> ExitCode {
    ExitCode::from(if coverage.errors.is_empty() { needs_attention.into() } else { UNUSABLE })
}

/// Prints rows in aligned columns. Their cells must be safe to print, and so hold no tab.
pub fn write_table(out: &mut impl Write, rows: &[Vec<String>]) -> io::Result<()> {
    let mut table = TabWriter::new(Vec::new()).minwidth(0);
    rows.iter().try_for_each(|row| writeln!(table, "{}", row.join("\t")))?;
    let table = table.into_inner().map_err(|error| io::Error::other(error.to_string()))?;
    let table = String::from_utf8_lossy(&table);
    table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// Has `write` write to standard output.
pub fn print(
    write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    printed(write(&mut out).and_then(|()| out.flush()))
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
pub fn write(printout: &Printout<'_>, format: Format) -> io::Result<()> {
    let Printout { report, notes, suggestions } = printout;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut aside = BufWriter::new(io::stderr().lock());
    let (text, text_aside) = (Text::for_stream(&io::stdout()), Text::for_stream(&io::stderr()));
    match (format, suggestions) {
        (Format::Text, None) => text.objections(&mut out, report.rows())?,
        (Format::Text, Some(suggestions)) => exceptions::write(&mut out, suggestions, notes)?,
        (Format::Json, _) => json::write(&mut out, printout)?,
        (Format::Junit, _) => junit::write(&mut out, printout)?,
        (Format::Sarif, _) => sarif::write(&mut out, printout)?,
    }
    out.flush()?;
    match (format, suggestions) {
        (Format::Text, Some(_)) => {
            let stay = report.rows().filter(|row| row.answer.lacks_suggestion());
            text_aside.objections(&mut aside, stay)?;
        }
        (Format::Junit | Format::Sarif, Some(all)) => exceptions::write(&mut aside, all, notes)?,
        _ => {}
    }
    text_aside.errors(&mut aside, &report.coverage.errors)?;
    aside.flush()?;
    match (format, suggestions) {
        (Format::Text, None) => text.conclusion(&mut out, printout)?,
        (Format::Text, Some(_)) => text_aside.conclusion(&mut aside, printout)?,
        _ => {}
    }
    out.flush().and(aside.flush())
}
