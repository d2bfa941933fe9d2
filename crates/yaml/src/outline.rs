//! Reads the outline of a document in block style: its maps, its lists and its simple scalars.
//!
//! Nearly every line of a manifest is `key: word`, and libyaml spends more time on those than all
//! the judging takes. So they are read here, line by line. Each other entry goes to libyaml, and so
//! does the whole document if anything in it is unexpected or wrong. A test holds the nodes equal
//! to those that libyaml alone gives.

use crate::compose::{self, AliasBudget};
use crate::node::{Content, DEEPEST_NESTING, Entry, Node, Origin};
use crate::position::{Chunk, Mark, Position, Span};
use crate::scalar;

/// libyaml takes nothing for a key that is longer than 1024 bytes.
const LONGEST_KEY: usize = 1000;

/// The only document in `chunk`, or `None` to leave it to libyaml.
pub(super) fn root<'t>(chunk: &Chunk<'t>) -> Option<Node<'t>> {
    let Position { line, column: 1 } = chunk.start.position else { return None };
    let line = Line::first_from(chunk.text, 0, line)?;
    let mut reader = Reader { chunk, line, entries: Vec::with_capacity(32) };
    let root = reader.block(1)?;
    reader.line.rest.is_empty().then_some(root)
}

/// A line that is neither empty nor a comment.
#[derive(Clone, Copy)]
struct Line<'t> {
    /// The offset of the line in the chunk.
    start: usize,
    number: u32,
    /// The number of bytes that are read: the indentation, and the dashes of open lists.
    column: usize,
    /// What follows those. It is empty only at the end of the chunk.
    rest: &'t str,
}

impl<'t> Line<'t> {
    fn first_from(text: &'t str, mut start: usize, mut number: u32) -> Option<Self> {
        while start < text.len() {
            let length =
                memchr::memchr(b'\n', &text.as_bytes()[start..]).unwrap_or(text.len() - start);
            let rest = without_indent(&text[start..start + length]);
            if !rest.is_empty() && !rest.starts_with('#') {
                return Some(Self { start, number, column: length - rest.len(), rest });
            }
            // An odd character can end a comment for libyaml, or be an error.
            rest.bytes().all(is_printable).then_some(())?;
            (start, number) = (start + length + 1, number + 1);
        }
        Some(Self { start: text.len(), number, column: 0, rest: "" })
    }

    fn next(self, text: &'t str) -> Option<Self> {
        Self::first_from(text, self.start + self.column + self.rest.len() + 1, self.number + 1)
    }

    /// Passes over `length` bytes and the spaces after them.
    fn skip(self, length: usize) -> Self {
        let rest = without_indent(&self.rest[length..]);
        Self { column: self.column + self.rest.len() - rest.len(), rest, ..self }
    }

    fn has_dash(self) -> bool {
        matches!(self.rest.as_bytes(), [b'-'] | [b'-', b' ', ..])
    }

    /// The length of the plain scalar with which the rest starts.
    fn plain_length(self) -> Option<usize> {
        let bytes = self.rest.as_bytes();
        let may_start = match bytes {
            [b'-' | b'.', ..] => self.column > 0 && !self.has_dash(),
            [first, ..] => first.is_ascii_alphanumeric() || matches!(first, b'/' | b'$' | b'_'),
            [] => false,
        };
        let mut length = 0;
        while may_start && length < bytes.len() {
            match bytes[length..] {
                [b':'] | [b':', b' ', ..] | [b' ', b'#', ..] => break,
                [byte, ..] if is_printable(byte) => length += 1,
                _ => return None,
            }
        }
        may_start.then(|| bytes[..length].trim_ascii_end().len())
    }

    fn key_length(self) -> Option<usize> {
        self.plain_length().filter(|&it| it < LONGEST_KEY && self.rest[it..].starts_with(':'))
    }

    /// Whether at most a comment follows the first `length` bytes of the rest.
    fn ends_after(self, length: usize) -> bool {
        let rest = self.skip(length).rest;
        rest.is_empty() || rest.starts_with('#') && rest.bytes().all(is_printable)
    }

    /// Whether the line goes on with the entry or the item that starts at `column`.
    fn continues(self, column: usize, is_entry: bool) -> bool {
        self.column > column || is_entry && self.column == column && self.has_dash()
    }
}

fn without_indent(text: &str) -> &str {
    &text[text.bytes().take_while(|&byte| byte == b' ').count()..]
}

fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

struct Reader<'c, 't> {
    chunk: &'c Chunk<'t>,
    line: Line<'t>,
    /// The entries of all open maps, which spares each map a growing buffer of its own.
    entries: Vec<Entry<'t>>,
}

impl<'t> Reader<'_, 't> {
    fn mark(&self, line: Line<'_>, column: usize) -> Mark {
        let position = Position { line: line.number, column: column as u32 + 1 };
        Mark { position, offset: self.chunk.start.offset + (line.start + column) as u32 }
    }

    /// The span of the first `length` bytes of the rest of `line`.
    fn span(&self, line: Line<'_>, length: usize) -> Span {
        Span { start: self.mark(line, line.column), end: self.mark(line, line.column + length) }
    }

    /// The map or the list that starts here.
    fn block(&mut self, depth: usize) -> Option<Node<'t>> {
        let (column, mut span) = (self.line.column, self.span(self.line, 0));
        (depth < DEEPEST_NESTING && !self.line.rest.is_empty()).then_some(())?;
        let content = if self.line.has_dash() {
            let mut items = Vec::new();
            while self.line.column == column && self.line.has_dash() {
                items.push(self.item(depth)?);
            }
            span.end = items.last()?.span.end;
            Content::List(items.into())
        } else {
            let first = self.entries.len();
            self.line.key_length()?;
            while self.line.column == column && !self.line.rest.is_empty() {
                let entry = self.entry(depth)?;
                span.end = entry.value.span.end;
                self.entries.push(entry);
            }
            Content::map(&mut self.entries, first)
        };
        (self.line.column <= column).then_some(Node { span, content })
    }

    fn item(&mut self, depth: usize) -> Option<Node<'t>> {
        let (column, value) = (self.line.column, self.line.skip(1));
        if value.key_length().is_some() {
            self.line = value;
            return self.block(depth + 1);
        }
        if let Some(scalar) = self.scalar(value, column) {
            return Some(scalar);
        }
        match self.ask_libyaml(depth, false)?.items() {
            [item] => Some(item.clone()),
            _ => None,
        }
    }

    fn entry(&mut self, depth: usize) -> Option<Entry<'t>> {
        let line = self.line;
        if let Some(length) = line.key_length() {
            let content = scalar::resolve(line.rest[..length].into(), true, None).ok()?;
            let key = Node { span: self.span(line, length), content };
            if line.ends_after(length + 1) {
                let next = line.next(self.chunk.text)?;
                if !next.continues(line.column, true) {
                    let end = self.span(line, length + 1).end;
                    self.line = next;
                    return Entry::new(
                        key,
                        Node { span: Span { start: end, end }, content: Content::Null },
                    )
                    .ok();
                } else if next.has_dash() || next.key_length().is_some() {
                    self.line = next;
                    return Entry::new(key, self.block(depth + 1)?).ok();
                }
            } else if let Some(value) = self.scalar(line.skip(length + 1), line.column) {
                return Entry::new(key, value).ok();
            }
        }
        let map = self.ask_libyaml(depth, true)?;
        let Content::Map(entries) = &map.content else { return None };
        let [entry] = &entries[..] else { return None };
        let is_in_place = entry.key_span.start.offset == map.span.start.offset;
        (is_in_place && entry.origin == Origin::Own).then(|| entry.clone())
    }

    /// Reads the rest of `line`, if that is a whole value without an escape. It belongs to the
    /// entry or the item at `column`.
    fn scalar(&mut self, line: Line<'t>, column: usize) -> Option<Node<'t>> {
        let (length, content) = match *line.rest.as_bytes() {
            [b'{', b'}', ..] => (2, Content::Map([].into())),
            [b'[', b']', ..] => (2, Content::List([].into())),
            [quote @ (b'"' | b'\''), ref text @ ..] => {
                let end =
                    text.iter().position(|&it| it == quote || it == b'\\' || !is_printable(it))?;
                (text[end] == quote).then(|| (end + 2, Content::Text(line.rest[1..=end].into())))?
            }
            _ => {
                let length = line.plain_length()?;
                (length, scalar::resolve(line.rest[..length].into(), true, None).ok()?)
            }
        };
        let next = line.next(self.chunk.text)?;
        (line.ends_after(length) && next.column <= column).then(|| {
            self.line = next;
            Node { span: self.span(line, length), content }
        })
    }

    /// Has libyaml read the entry or the item that starts here, as a map or a list of one.
    fn ask_libyaml(&mut self, depth: usize, is_entry: bool) -> Option<Node<'t>> {
        let first = self.line;
        loop {
            self.line = self.line.next(self.chunk.text)?;
            if !self.line.continues(first.column, is_entry) {
                break;
            }
        }
        let text = &self.chunk.text[first.start..self.line.start];
        // libyaml takes these for line breaks too.
        (!text.contains(['\r', '\u{85}', '\u{2028}', '\u{2029}', '\u{feff}'])).then_some(())?;
        let piece = Chunk { text, start: self.mark(first, 0), is_json: false, item_of: None };
        // An alias may name an anchor that is outside the piece.
        let mut budget = AliasBudget::NONE;
        let [Ok(root)] = &compose::roots(&piece, &mut budget, depth)[..] else { return None };
        let has_dash_before = text[..first.column].contains('-');
        let block = if has_dash_before { root.items().first()? } else { root };
        // After `? key` without a value, the map ends where the next token starts.
        let is_whole =
            block.span.end.offset == root.span.end.offset && root.span.end.position.column > 1;
        let is_in_place = block.span.start.offset == self.mark(first, first.column).offset;
        (block.is_block() && is_whole && is_in_place).then(|| block.clone())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const SAMPLE: &str = "# why\na: 1\nb:\n  c: two words # why\n  d:\n  - e: 'x'\n    f: \"y\"\n\n  - --flag=a:b\n  - g: |\n      \
        text\n      # more\n\n    h: {}\n  -   i:\n        - []\n        - - 0644\n      j:\n  k: [l, {m: é}]\n\
        n: one\n  two\n\"o\": &p \"\\t\"\nq:\n  r\ns:\n    - yes\n    - >-\n      folded\n    -\n";
    const PIECES: [&str; 40] = [
        " ", "  ", "\n", "\n ", "\n  ", "\n    ", "\r", "\t", ":", ": ", "-", "- ", "\n- ", "? ",
        ",", "[", "]", "{", "}", "#", " #", "&p ", "*p", "<<: ", "\n<<: {}", "! ", "|", "+", "2",
        "'", "\"", "\\", "%", "\n--- ", "\n...\n", "\0", "\u{85}", "\u{feff}", "é", ".inf",
    ];

    /// Whether the outline could be read. If so, it must be what libyaml gives, with every place.
    fn is_read(text: &str) -> bool {
        let chunk = Chunk { text, start: Mark::START, is_json: false, item_of: None };
        let Some(ours) = root(&chunk) else { return false };
        let theirs = compose::roots(&chunk, &mut AliasBudget::for_size(0), 0);
        assert_eq!(format!("{:?}", [Ok::<_, ()>(ours)]), format!("{theirs:?}"), "{text:?}");
        true
    }

    #[test]
    fn it_gives_the_nodes_that_libyaml_gives() {
        assert!(is_read(SAMPLE));
        let (mut rng, mut read) = (Rng::with_seed(1), 0);
        let lines = Vec::from_iter(SAMPLE.split_inclusive('\n'));
        let rounds = 10_000;
        for _ in 0..rounds {
            let first = *rng.choice(&[0, 2, 4, 5, 9, 19, 23]).unwrap();
            let mut text = lines[first..rng.usize(first + 1..=lines.len())].concat();
            for _ in 0..rng.usize(1..4) {
                let start = text.floor_char_boundary(rng.usize(..=text.len()));
                let end = text.floor_char_boundary(start + rng.usize(..3));
                text.replace_range(
                    start..end,
                    if rng.u8(..4) == 0 { "" } else { rng.choice(PIECES).unwrap() },
                );
            }
            read += usize::from(is_read(&text));
        }
        assert!(read > rounds / 8, "only {read} were read");
    }

    #[test]
    fn it_keeps_to_the_limits() {
        let nested =
            |depth| String::from_iter((0..depth).map(|it| format!("{}a:\n", " ".repeat(it))));
        assert!(is_read(&nested(100)) && !is_read(&nested(DEEPEST_NESTING + 1)));
        assert!(!is_read(&format!(
            "{} {}{}",
            nested(100).trim_end(),
            "[".repeat(26),
            "]".repeat(26)
        )));
        assert!(!is_read(&format!("a: 1\n{}: 2", "b".repeat(1030))));
    }
}
