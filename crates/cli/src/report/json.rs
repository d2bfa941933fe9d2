//! The report as JSON.

use std::io::{self, Write};

use picket_check::{Report, SuggestedSets};
use serde::Serialize;

#[derive(Serialize)]
struct Document<'r, E> {
    #[serde(flatten)]
    report: &'r Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestions: Option<&'r [SuggestedSets]>,
    #[serde(flatten)]
    extra: E,
}

/// The keys of `extra` join those of the report.
pub fn write(
    out: &mut impl Write,
    report: &Report,
    suggestions: Option<&[SuggestedSets]>,
    extra: impl Serialize,
) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Document { report, suggestions, extra })?;
    writeln!(out)
}
