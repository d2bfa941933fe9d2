//! Prints the change to a file as a unified diff.

use std::io::{self, Write};

use picket_check::Source;
use similar::{Algorithm, TextDiff};

use crate::report::wording::safe;

/// Writes what `git apply` and `patch -p1` take. For a terminal, control characters are escaped.
pub fn write(
    out: &mut impl Write,
    source: &Source,
    fixed: &str,
    is_terminal: bool,
) -> io::Result<()> {
    let name = safe(source.name.trim_start_matches("./").trim_start_matches('/'));
    // Without the tab, a name would end at its first space.
    let end = if name.contains(' ') { "\t" } else { "" };
    // Patience parts the file at the names of its objects, which keeps the time linear.
    let diff =
        TextDiff::configure().algorithm(Algorithm::Patience).diff_lines(&*source.text, fixed);
    let mut unified = diff.unified_diff();
    unified.header(&format!("a/{name}{end}"), &format!("b/{name}{end}"));
    if !is_terminal {
        return unified.to_writer(out);
    }
    unified
        .to_string()
        .lines()
        .try_for_each(|line| writeln!(out, "{}", safe(&line.replace('\t', "    "))))
}
