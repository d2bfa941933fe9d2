//! Why a document cannot be read, in words that help to mend it.

use crate::position::{Mark, Position, Span};

pub(super) const TEMPLATE_ADVICE: &str = "if this is a {{ template }}, render it first";

/// Why a document cannot be read. It never quotes the text, which may be a Secret's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {problem}", position.line, position.column)]
pub struct Error {
    /// Where reading stopped.
    pub position: Position,
    /// What is wrong there.
    pub problem: String,
}

impl Error {
    pub(super) fn new(position: Position, problem: impl Into<String>) -> Self {
        Self { position, problem: problem.into() }
    }
}

impl Span {
    /// The error that what is written here has a `problem`.
    pub fn fail<T>(self, problem: impl Into<String>) -> Result<T, Error> {
        Err(Error::new(self.start.position, problem))
    }
}

/// Words an error of the parser. `text` starts at `origin`, and the parser stopped at `stop`.
/// `context` is what it was reading, and where that starts.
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
