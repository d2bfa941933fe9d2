//! Builds nodes from JSON, whose strings may hold characters that YAML forbids.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::node::{Content, Entry, Node, check_depth};
use crate::position::{Chunk, Mark, Span};
use crate::{Error, scalar};

/// The length of the JSON object with which `text` starts, if it starts with one.
pub(super) fn length(text: &str) -> Option<usize> {
    if !text.trim_ascii_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// The keys and values of a JSON object in order, as slices of its text.
pub(super) fn pairs(json: &str) -> serde_json::Result<Vec<(&RawValue, &RawValue)>> {
    serde_json::Deserializer::from_str(json).deserialize_map(Pairs)
}

/// `chunk` must be one well-formed JSON value.
pub(super) fn root<'t>(chunk: &Chunk<'t>) -> Result<Node<'t>, Error> {
    Cursor { rest: chunk.text, mark: chunk.start }.node(chunk.text.trim_ascii(), 0)
}

/// Moves through the text, so that lines are counted only once.
struct Cursor<'t> {
    rest: &'t str,
    mark: Mark,
}

impl<'t> Cursor<'t> {
    /// Moves to the start of `part`, which must be a slice of the remaining text.
    fn move_to(&mut self, part: &str) -> Mark {
        let (passed, rest) = self.rest.split_at(part.as_ptr().addr() - self.rest.as_ptr().addr());
        (self.rest, self.mark) = (rest, self.mark.after(passed));
        self.mark
    }

    fn node(&mut self, json: &'t str, depth: usize) -> Result<Node<'t>, Error> {
        let start = self.move_to(json);
        let unreadable = |_| Error::new(start.position, "a string has half of a surrogate pair");
        let content = if json.starts_with(['{', '[']) {
            check_depth(depth + 1, start)?;
            if json.starts_with('[') {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(unreadable)?;
                let nodes = items.into_iter().map(|item| self.node(item.get(), depth + 1));
                Content::List(nodes.collect::<Result<_, _>>()?)
            } else {
                let entries = pairs(json).map_err(unreadable)?.into_iter().map(|(key, value)| {
                    let key = self.node(key.get(), depth + 1)?;
                    Entry::new(key, self.node(value.get(), depth + 1)?)
                });
                Content::map(&mut entries.collect::<Result<_, _>>()?, 0)
            }
        } else if !json.starts_with('"') {
            let literal = scalar::resolve(json.into(), true, None);
            literal.map_err(|problem| Error::new(start.position, problem))?
        } else if json.contains('\\') {
            Content::Text(serde_json::from_str::<String>(json).map_err(unreadable)?.into())
        } else {
            Content::Text(json[1..json.len() - 1].into())
        };
        Ok(Node { span: Span { start, end: self.move_to(&json[json.len()..]) }, content })
    }
}

struct Pairs;

impl<'t> Visitor<'t> for Pairs {
    type Value = Vec<(&'t RawValue, &'t RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
