//! Reads the simple block style in which most manifests are written, several times as fast as libyaml.
//!
//! It knows only printable ASCII, and values that end on their line. At anything else it gives up, and
//! so it does at every fault. libyaml then reads the text, and words the error.

use crate::node::{Content, DEEPEST_NESTING, Entry, Node};
use crate::position::{Chunk, Mark, Position, Span};
use crate::scalar;

/// libyaml looks no further than 1,024 characters for the colon after a key.
const LONGEST_KEY: usize = 1000;

/// The one document of `chunk`, exactly as libyaml gives it.
pub(super) fn root<'t>(chunk: &Chunk<'t>) -> Option<Node<'t>> {
    // Without an early exit, the compiler tests many bytes at once.
    let is_ascii = chunk.text.bytes().fold(true, |all, it| all & matches!(it, b'\n' | b' '..=b'~'));
    if !is_ascii || chunk.start.position.column != 1 {
        return None;
    }
    let (line, rest) = ("", chunk.text);
    let mut reader = Reader { line, at: chunk.start, rest, next: chunk.start, entries: Vec::new() };
    reader.next_line();
    // A line that is indented as no map or list is, such as the second of a long text, is left over.
    reader.block(0).filter(|_| reader.line.is_empty())
}

struct Reader<'t> {
    /// What is left of the line, which is empty only at the end of the text, and where that starts.
    line: &'t str,
    at: Mark,
    /// The lines below, and where they start.
    rest: &'t str,
    next: Mark,
    /// The entries of all open maps.
    entries: Vec<Entry<'t>>,
}

impl<'t> Reader<'t> {
    /// Moves to the next line that has more than a comment.
    fn next_line(&mut self) {
        self.line = "";
        while self.line.is_empty() && !self.rest.is_empty() {
            let length =
                memchr::memchr(b'\n', self.rest.as_bytes()).map_or(self.rest.len(), |it| it + 1);
            (self.line, self.rest) = self.rest.split_at(length);
            (self.line, self.at) = (self.line.trim_ascii_end(), self.next);
            let position = Position { line: self.at.position.line + 1, column: 1 };
            self.next = Mark { position, offset: self.at.offset + length as u32 };
            self.take(0);
        }
    }

    /// Passes so many bytes of the line, and then any spaces and a comment.
    fn take(&mut self, length: usize) -> Span {
        let (start, rest) = (self.at, self.line[length..].trim_ascii_start());
        let gap = self.line.len() - length - rest.len();
        self.at = start.right(length + gap);
        self.line = if rest.starts_with('#') && (gap > 0 || length == 0) { "" } else { rest };
        Span { start, end: start.right(length) }
    }

    fn is_at(&self, column: u32) -> bool {
        !self.line.is_empty() && self.at.position.column == column
    }

    fn block(&mut self, depth: usize) -> Option<Node<'t>> {
        let (start, first) = (self.at, self.entries.len());
        let (column, mut end, mut items) = (start.position.column, start, Vec::new());
        (depth + 1 < DEEPEST_NESTING).then_some(())?;
        while self.is_at(column) && self.line.starts_with("- ") {
            self.take(1);
            let item = self.block(depth + 1)?;
            end = item.span.end;
            items.push(item);
        }
        if !items.is_empty() {
            return Some(Node { span: Span { start, end }, content: Content::List(items.into()) });
        }
        let mut key = self.inline()?;
        if !self.line.starts_with(':') {
            return self.ends_line(key);
        }
        loop {
            let is_key = self.line == ":" || self.line.starts_with(": ");
            (is_key && self.at.position.column - column < LONGEST_KEY as u32).then_some(())?;
            let colon = self.take(1).end;
            let value = self.value(column, colon, depth)?;
            end = value.span.end;
            self.entries.push(Entry::new(key, value).ok()?);
            if !self.is_at(column) {
                let content = Content::map(&mut self.entries, first);
                return Some(Node { span: Span { start, end }, content });
            }
            key = self.inline()?;
        }
    }

    /// The value of a key that is in this `column`, and whose colon ends at `colon`.
    fn value(&mut self, column: u32, colon: Mark, depth: usize) -> Option<Node<'t>> {
        if !self.line.is_empty() {
            return self.inline().and_then(|value| self.ends_line(value));
        }
        self.next_line();
        let is_deeper = !self.line.is_empty() && self.at.position.column > column;
        if is_deeper || self.is_at(column) && self.line.starts_with("- ") {
            return self.block(depth + 1);
        }
        Some(Node { span: Span { start: colon, end: colon }, content: Content::Null })
    }

    fn ends_line(&mut self, node: Node<'t>) -> Option<Node<'t>> {
        self.line.is_empty().then(|| self.next_line()).map(|()| node)
    }

    /// A scalar, an empty map, or a list of scalars in brackets.
    fn inline(&mut self) -> Option<Node<'t>> {
        if self.line.starts_with("{}") {
            return Some(Node { span: self.take(2), content: Content::Map([].into()) });
        }
        if !self.line.starts_with('[') {
            return self.scalar(false);
        }
        let (start, mut items) = (self.take(1).start, Vec::new());
        while !self.line.starts_with(']') {
            items.push(self.scalar(true)?);
            if !self.line.starts_with(']') {
                self.line.starts_with(", ").then(|| self.take(1))?;
            }
        }
        Some(Node { span: Span { start, ..self.take(1) }, content: Content::List(items.into()) })
    }

    fn scalar(&mut self, is_in_brackets: bool) -> Option<Node<'t>> {
        let (line, bytes) = (self.line, self.line.as_bytes());
        let (length, content) = match bytes {
            [quote @ (b'"' | b'\''), rest @ ..] => {
                let text = &line[1..1 + memchr::memchr(*quote, rest)?];
                (text.len() + 2, (!text.contains('\\')).then(|| Content::Text(text.into()))?)
            }
            [b'-', b'-', first, ..] | [b'-' | b'.', first, ..] | [first, ..] if is_word(*first) => {
                let ends = |&at: &usize| match bytes[at] {
                    b':' => is_in_brackets || bytes.get(at + 1).is_none_or(|next| *next == b' '),
                    b'#' => bytes[at - 1] == b' ',
                    b',' | b'[' | b']' | b'{' | b'}' | b'?' => is_in_brackets,
                    _ => false,
                };
                let text =
                    line[..(1..bytes.len()).find(ends).unwrap_or(bytes.len())].trim_ascii_end();
                (text.len(), scalar::resolve(text.into(), true, None).ok()?)
            }
            _ => return None,
        };
        Some(Node { span: self.take(length), content })
    }
}

/// Whether a byte has no meaning of its own at the start of a value.
fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'/' | b'$' | b'_')
}
