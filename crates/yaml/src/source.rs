//! A named text, and what can be wrong with one.

use std::fmt;

use picket::Step;
use picket::quote::printable;
use serde::Serialize;

use crate::{Document, Error, Position, part};

/// A file's text.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name that reports give the file.
    pub name: String,
    /// The text, in YAML or JSON.
    pub text: String,
}

impl Source {
    /// See [`crate::documents`].
    pub fn documents(&self) -> impl Iterator<Item = Result<Document<'_>, InputError>> {
        part::documents(&self.text).map(|document| document.map_err(|error| self.broken(error)))
    }

    /// An error at a field of one of its documents.
    pub fn error_at(&self, document: &Document<'_>, path: &[Step], message: String) -> InputError {
        self.broken(Error { position: document.locate(path).start, problem: message })
    }

    /// An error of the reader, in this file.
    pub fn broken(&self, error: Error) -> InputError {
        InputError {
            position: Some(error.position),
            ..InputError::of_file(&self.name, error.problem)
        }
    }
}

/// Input that cannot be used. It is displayed as `file:line:column: message`, safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InputError {
    /// The name of the source; empty if the fault is in none.
    pub file: String,
    /// The place of the fault; absent if it is with the whole file.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// The cause.
    pub message: String,
}

impl InputError {
    /// An error with a whole file.
    pub fn of_file(file: &str, message: String) -> Self {
        Self { file: file.to_owned(), position: None, message }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&printable(&self.file, usize::MAX))?;
        if let Some(Position { line, column }) = self.position {
            write!(formatter, ":{line}:{column}")?;
        }
        let separator = if self.file.is_empty() { "" } else { ": " };
        write!(formatter, "{separator}{}", printable(&self.message, usize::MAX))
    }
}

impl std::error::Error for InputError {}
