//! A parsed document that knows where its parts are. An alias shares the node that it names.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Number, Value};

use super::Position;

#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub position: Position,
    /// Bytes from the start of the file.
    pub offset: u32,
}

impl Mark {
    pub const START: Self = Self { position: Position::START, offset: 0 };
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: Mark,
    pub end: Mark,
}

#[derive(Clone, Debug)]
pub(super) struct Node<'t> {
    /// Of a map or a list, only the start counts.
    pub span: Span,
    pub content: Content<'t>,
}

#[derive(Clone, Debug)]
pub(super) enum Content<'t> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'t, str>),
    List(Rc<[Node<'t>]>),
    /// Sorted by key, each key once.
    Map(Rc<[Entry<'t>]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry<'t> {
    pub key: Cow<'t, str>,
    pub key_span: Span,
    pub value: Node<'t>,
}

impl<'t> Node<'t> {
    pub const EMPTY: Self =
        Self { span: Span { start: Mark::START, end: Mark::START }, content: Content::Null };

    pub fn entry(&self, key: &str) -> Option<&Entry<'t>> {
        let Content::Map(entries) = &self.content else { return None };
        let index = entries.binary_search_by(|entry| (*entry.key).cmp(key)).ok()?;
        Some(&entries[index])
    }

    pub fn text_at(&self, key: &str) -> Option<&Cow<'t, str>> {
        match &self.entry(key)?.value.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Bool(flag) => Value::Bool(*flag),
            Content::Number(number) => Value::Number(number.clone()),
            Content::Text(text) => Value::from(&**text),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(entries) => {
                entries.iter().map(|entry| (&*entry.key, entry.value.to_value())).collect()
            }
        }
    }
}
