//! Builds nodes from JSON, whose strings may hold characters that YAML forbids.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::node::{Content, Entry, Node, check_depth};
use crate::position::{Chunk, Mark, Span};
use crate::{Error, scalar};

/// The length of the JSON object with which `text` starts, if it starts with one.
pub(super) fn length(text: &str) -> Option<usize> {
    text.trim_ascii_start().starts_with('{').then(|| length_of_value(text))?
}

fn length_of_value(text: &str) -> Option<usize> {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// `chunk` must be one well-formed JSON value.
pub(super) fn root<'t>(chunk: &Chunk<'t>) -> Result<Node<'t>, Error> {
    Reader { rest: chunk.text, at: chunk.start }.node(0)
}

struct Reader<'t> {
    rest: &'t str,
    at: Mark,
}

impl<'t> Reader<'t> {
    fn take(&mut self, length: usize) -> &'t str {
        let (passed, rest) = self.rest.split_at(length);
        (self.rest, self.at) = (rest, self.at.after(passed));
        passed
    }

    /// Moves to the next value or bracket, and tells whether that closes a map or a list.
    fn is_at_end(&mut self) -> bool {
        self.take(self.rest.bytes().take_while(|byte| b" \t\r\n,:".contains(byte)).count());
        self.rest.starts_with(['}', ']'])
    }

    fn node(&mut self, depth: usize) -> Result<Node<'t>, Error> {
        self.is_at_end();
        let start = self.at;
        let content = if self.rest.starts_with(['{', '[']) {
            check_depth(depth + 1, start)?;
            let (is_map, mut entries, mut items) = (self.take(1) == "{", Vec::new(), Vec::new());
            while !self.is_at_end() {
                match self.node(depth + 1)? {
                    key if is_map => entries.push(Entry::new(key, self.node(depth + 1)?)?),
                    item => items.push(item),
                }
            }
            self.take(1);
            if is_map { Content::map(&mut entries, 0) } else { Content::List(items.into()) }
        } else {
            let json = self.take(length_of_value(self.rest).expect("it is well-formed"));
            scalar(json).map_err(|problem| Error::new(start.position, problem))?
        };
        Ok(Node { span: Span { start, end: self.at }, content })
    }
}

fn scalar(json: &str) -> Result<Content<'_>, &'static str> {
    match json.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        None => scalar::resolve(json.into(), true, None),
        Some(text) if !text.contains('\\') => Ok(Content::Text(text.into())),
        Some(_) => serde_json::from_str(json)
            .map(Content::Text)
            .map_err(|_| "a string has half of a surrogate pair"),
    }
}
