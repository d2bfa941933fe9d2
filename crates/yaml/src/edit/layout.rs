//! Lines, comments and commas in a text, and splices into it.

use std::ops::Range;

use super::snippet::hang;
use crate::node::{Content, Node};

const BLANK: [char; 2] = [' ', '\t'];

/// New text for a range of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    /// The bytes of the old text that go.
    pub range: Range<usize>,
    /// The text that takes their place.
    pub text: String,
}

/// `text` after `splices`, which must be in order.
pub fn spliced(text: &str, splices: &[Splice]) -> String {
    spliced_from(0, text, splices)
}

/// As [`spliced`], for the part of a file that starts at the byte `origin`.
pub(super) fn spliced_from(origin: usize, text: &str, splices: &[Splice]) -> String {
    let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
    let (mut result, mut done) = (String::with_capacity(text.len() + added), 0);
    for Splice { range, text: new } in splices {
        result
            .extend([text.get(done..range.start.saturating_sub(origin)).unwrap_or_default(), new]);
        done = done.max(range.end.saturating_sub(origin));
    }
    result + text.get(done..).unwrap_or_default()
}

/// A file, and the splices that are planned for it. Offsets are in bytes.
pub(super) struct Draft<'t> {
    pub file: &'t str,
    newline: &'static str,
    splices: Vec<Splice>,
}

impl<'t> Draft<'t> {
    /// New lines end as the first line of `sample` does.
    pub fn new(file: &'t str, sample: &str) -> Self {
        let is_crlf = sample.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
        Self { file, newline: if is_crlf { "\r\n" } else { "\n" }, splices: Vec::new() }
    }

    /// The splices in order. Those at one place stay as they were planned, inner ones first.
    pub fn finish(mut self) -> Vec<Splice> {
        self.splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        self.splices
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.splices.push(Splice { range, text: text.replace('\n', self.newline) });
    }

    pub fn insert(&mut self, offset: usize, text: &str) {
        self.replace(offset..offset, text);
    }

    /// Adds lines below the one at `offset`, and below the comments there that are indented
    /// further, since those belong to what is above them.
    pub fn add_lines(&mut self, offset: usize, indent: &str, lines: &str) {
        let mut next = self.next_line(offset);
        while let Some(rest) = self.file[next..].strip_prefix(indent)
            && rest.starts_with(BLANK)
            && rest.trim_start_matches(BLANK).starts_with('#')
        {
            next = self.next_line(next);
        }
        let lines = [indent, &hang(lines, indent)].concat();
        let is_unended = self.indent_before(next).is_none();
        self.insert(next, &if is_unended { format!("\n{lines}") } else { lines + "\n" });
    }

    /// Removes `range`, and with it the lines on which it stands alone.
    pub fn remove(&mut self, range: Range<usize>) {
        let range = match (self.indent_before(range.start), self.ends_line(range.end)) {
            (Some(indent), true) => range.start - indent.len()..self.next_line(range.end),
            (None, true) => self.blanks_before(range.start)..range.end,
            (_, false) => range.start..self.blanks_after(range.end),
        };
        self.replace(range, "");
    }

    pub fn blanks_before(&self, offset: usize) -> usize {
        self.file[..offset].trim_end_matches(BLANK).len()
    }

    pub fn blanks_after(&self, offset: usize) -> usize {
        self.file.len() - self.file[offset..].trim_start_matches(BLANK).len()
    }

    fn next_line(&self, offset: usize) -> usize {
        self.file[offset..].find('\n').map_or(self.file.len(), |end| offset + end + 1)
    }

    /// The indentation before `offset`, if nothing else comes before it on its line.
    pub fn indent_before(&self, offset: usize) -> Option<&'t str> {
        let start = self.blanks_before(offset);
        let is_first = start == 0 || self.file[..start].ends_with(['\n', '\u{feff}']);
        is_first.then(|| &self.file[start..offset])
    }

    /// The text of the line at `offset`, up to there.
    pub fn line_before(&self, offset: usize) -> &'t str {
        self.file[..offset].rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}')
    }

    /// The indentation of the line at `offset`.
    pub fn indent_of_line(&self, offset: usize) -> &'t str {
        let line = self.line_before(offset);
        &line[..line.len() - line.trim_start_matches(BLANK).len()]
    }

    /// As many spaces as there are characters before `offset` on its line.
    pub fn indent_to(&self, offset: usize) -> String {
        " ".repeat(self.line_before(offset).chars().count())
    }

    /// Whether only indentation and the dashes of list items come before `offset` on its line.
    pub fn may_start_block(&self, offset: usize) -> bool {
        self.line_before(offset).split("- ").all(|between| between.trim().is_empty())
    }

    /// Whether at most a comment follows `offset` on its line.
    pub fn ends_line(&self, offset: usize) -> bool {
        matches!(
            self.file.as_bytes().get(self.blanks_after(offset)),
            None | Some(b'#' | b'\r' | b'\n')
        )
    }

    /// The first offset from `offset` on that is neither white space nor in a comment.
    pub fn next_token(&self, mut offset: usize) -> usize {
        loop {
            offset = self.file.len() - self.file[offset..].trim_ascii_start().len();
            if !self.file[offset..].starts_with('#') {
                return offset;
            }
            offset = self.next_line(offset);
        }
    }

    /// The offset of `mark`, if it is the next token.
    pub fn next_is(&self, offset: usize, mark: char) -> Option<usize> {
        Some(self.next_token(offset)).filter(|&next| self.file[next..].starts_with(mark))
    }

    /// Where `node` is written, without its anchor and its tag.
    pub fn body(&self, node: &Node<'_>) -> Range<usize> {
        let Range { mut start, end } = node.span.bytes();
        if node.is_block() && matches!(node.content, Content::Map(_)) {
            return node.written().map(|it| it.key_span.bytes().start).min().unwrap_or(start)..end;
        }
        while start < end && self.file[start..].starts_with(['&', '!']) {
            let length = self.file[start..end].find(char::is_whitespace).unwrap_or(end - start);
            start = self.next_token(start + length).min(end);
        }
        start..end
    }
}
