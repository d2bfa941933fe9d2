//! Lines, comments and commas in a text, and splices into it.

use std::ops::Range;

use super::snippet::hang;
use crate::node::Node;
use crate::position::Span;

const BLANK: [char; 2] = [' ', '\t'];
const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// New text for a range of bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    /// The bytes of the old text that go.
    pub range: Range<usize>,
    /// The text that takes their place.
    pub text: String,
}

/// `text` after `splices`, which must be in order and must not overlap.
pub fn spliced(text: &str, splices: &[Splice]) -> String {
    spliced_within(text, 0..text.len(), splices)
}

/// As [`spliced`], for some `bytes` of a file.
pub(super) fn spliced_within(file: &str, bytes: Range<usize>, splices: &[Splice]) -> String {
    let added: usize = splices.iter().map(|splice| splice.text.len()).sum();
    let (mut result, mut done) = (String::with_capacity(bytes.len() + added), bytes.start);
    for Splice { range, text } in splices {
        result.extend([file.get(done..range.start).unwrap_or_default(), text]);
        done = range.end;
    }
    result + file.get(done..bytes.end).unwrap_or_default()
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
        // Two removals may both claim the blanks between them.
        let mut done = 0;
        for Splice { range, .. } in &mut self.splices {
            *range = range.start.max(done)..range.end.max(done);
            done = range.end;
        }
        self.splices
    }

    /// Replaces `range`, with any comments in it.
    pub fn splice(&mut self, range: Range<usize>, text: &str) {
        self.splices.push(Splice { range, text: text.replace('\n', self.newline) });
    }

    /// Replaces `range`, which has `node`. The comments in it stay, on lines of their own above it.
    pub fn replace(&mut self, node: &Node<'_>, range: Range<usize>, text: &str) {
        let mut next = range.start;
        while let Some(start) = self.file[next..range.end].find('#').map(|found| next + found) {
            next = start + 1;
            if node.all_strings(&mut |_, span, _| !self.text_of(span.bytes()).contains(&start)) {
                let comment = self.file[start..range.end].split(LINE_BREAKS).next().unwrap_or("#");
                let line = range.start - self.line_before(range.start).len();
                let indent = &self.file[line..self.blanks_after(line)];
                self.insert(line, &format!("{indent}{comment}\n"));
                next = start + comment.len();
            }
        }
        self.splice(range, text);
    }

    /// The bytes of a string that can hold no comment. One may follow the first sign of a block.
    fn text_of(&self, string: Range<usize>) -> Range<usize> {
        let Range { start, end } = self.without_properties(string);
        let is_block = self.file[start..end].starts_with(['|', '>']);
        (if is_block { self.next_line(start).min(end) } else { start })..end
    }

    /// Whether `node` ends the file, within a block scalar. kubectl gives that scalar a last line
    /// break and Kustomize does not, so no line can follow it without changing it.
    pub fn ends_in_block_scalar(&self, node: &Node<'_>) -> bool {
        let end = node.span.bytes().end;
        let mut is_harmless = |_, span: Span, text: &str| {
            let own = self.without_properties(span.bytes());
            own.end != end || !text.ends_with('\n') || !self.file[own].starts_with(['|', '>'])
        };
        self.blanks_after(end) == self.file.len() && !node.all_strings(&mut is_harmless)
    }

    pub fn insert(&mut self, offset: usize, text: &str) {
        self.splice(offset..offset, text);
    }

    /// Writes a value on the line of the key that ends at `key_end`.
    pub fn insert_value(&mut self, key_end: usize, text: &str) {
        let colon = self.next_is(key_end, ':').map_or(key_end, |colon| colon + 1);
        self.insert(colon, &format!(" {text}"));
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

    /// Removes an entry or an item, with the comments on its lines.
    pub fn remove(&mut self, range: Range<usize>) {
        self.splice(self.with_blanks(range), "");
    }

    /// `range` with the blanks beside it, or with the lines on which it stands alone.
    pub fn with_blanks(&self, range: Range<usize>) -> Range<usize> {
        match (self.indent_before(range.start), self.ends_line(range.end)) {
            (Some(indent), true) => range.start - indent.len()..self.next_line(range.end),
            (None, true) => self.blanks_before(range.start)..range.end,
            (_, false) => range.start..self.blanks_after(range.end),
        }
    }

    fn blanks_before(&self, offset: usize) -> usize {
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
        self.file[self.blanks_after(offset)..]
            .bytes()
            .next()
            .is_none_or(|it| b"#\r\n".contains(&it))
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
        let Range { start, end } = node.span.bytes();
        if node.is_block() && node.is_map() {
            return node.written().map(|it| it.key_span.bytes().start).min().unwrap_or(start)..end;
        }
        self.without_properties(start..end)
    }

    fn without_properties(&self, Range { mut start, end }: Range<usize>) -> Range<usize> {
        while start < end && self.file[start..].starts_with(['&', '!']) {
            let length = self.file[start..end].find(char::is_whitespace).unwrap_or(end - start);
            start = self.next_token(start + length).min(end);
        }
        start..end
    }
}
