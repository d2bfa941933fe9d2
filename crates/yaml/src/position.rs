//! Places in a file.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

/// A place in a text. Both numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

impl Position {
    /// Where a text starts.
    pub const START: Self = Self { line: 1, column: 1 };
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub position: Position,
    /// Bytes from the start of the file.
    pub offset: u32,
}

impl Mark {
    pub const START: Self = Self { position: Position::START, offset: 0 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Self {
        let Position { line, column } = self.position;
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32;
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        let column = last_line.chars().count() as u32 + if lines == 0 { column } else { 1 };
        let position = Position { line: line + lines, column };
        Self { position, offset: self.offset + text.len() as u32 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: Mark,
    pub end: Mark,
}

impl Span {
    pub fn bytes(self) -> Range<usize> {
        self.start.offset as usize..self.end.offset as usize
    }
}

/// A piece of a file that is parsed on its own.
#[derive(Clone)]
pub(super) struct Chunk<'t> {
    pub text: &'t str,
    pub start: Mark,
    pub is_json: bool,
    /// The type of the List from which the chunk was cut as one item, if it was.
    pub item_of: Option<Arc<ListType>>,
}

impl Chunk<'_> {
    pub fn bytes(&self) -> Range<usize> {
        self.start.offset as usize..self.start.offset as usize + self.text.len()
    }
}

/// The `apiVersion` and the `kind` of something that has `items`.
pub(super) struct ListType {
    pub version: Option<String>,
    pub kind: String,
}
