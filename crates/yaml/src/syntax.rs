//! Words the parser's errors.

use crate::Error;
use crate::node::Mark;

pub(super) const TEMPLATE_ADVICE: &str = "if this is a {{ template }}, render it first";

/// `text` starts at `origin`, and the parser stopped at `stop`. `context` is what it was reading,
/// and where that starts.
pub(super) fn explain(
    mut problem: String,
    context: Option<(String, Mark)>,
    stop: Mark,
    text: &str,
    origin: Mark,
) -> Error {
    let offset = (stop.offset - origin.offset) as usize;
    let mut position = stop.position;
    if let Some((context, Mark { position: start, .. })) = context {
        problem += &format!(" {context}");
        // What is never finished, such as a quote or a key, is at fault where it starts.
        if offset >= text.len() || context.ends_with("simple key") {
            position = start;
        } else if start.line != position.line {
            problem += &format!(" that starts on line {}", start.line);
        }
    }
    let (before, after) = text.split_at_checked(offset).unwrap_or((text, ""));
    if after.starts_with('\t') {
        problem += "; indent with spaces, not tabs";
    } else if before.lines().rev().take(2).any(|line| line.contains("{{")) {
        problem += &format!("; {TEMPLATE_ADVICE}");
    }
    Error::new(position.min(origin.after(text.trim_end()).position), problem)
}
