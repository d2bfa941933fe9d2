//! The report as JSON.

use std::io::{self, Write};

use picket_check::{Report, Suggestions};
use serde::Serialize;

#[derive(Serialize)]
struct Document<'r> {
    #[serde(flatten)]
    report: &'r Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestions: Option<&'r [Suggestions]>,
}

pub fn write(
    out: &mut impl Write,
    report: &Report,
    suggestions: Option<&[Suggestions]>,
) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Document { report, suggestions })?;
    writeln!(out)
}
