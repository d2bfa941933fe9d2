//! A parsed document that knows where its parts are. An alias shares the node that it names.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Number, Value};

use crate::syntax::TEMPLATE_ADVICE;
use crate::{DEEPEST_NESTING, Error, Position};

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
        let lines = text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        let last_line =
            if lines == 0 { text } else { text.rsplit('\n').next().unwrap_or_default() };
        let column = last_line.chars().count() as u32 + if lines == 0 { column } else { 1 };
        Self {
            position: Position { line: line + lines, column },
            offset: self.offset + text.len() as u32,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: Mark,
    pub end: Mark,
}

#[derive(Clone, Debug)]
pub(super) struct Node<'t> {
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

pub(super) fn check_depth(depth: usize, at: Mark) -> Result<(), Error> {
    if depth > DEEPEST_NESTING {
        return Err(Error::new(
            at.position,
            format!("nested more than {DEEPEST_NESTING} levels deep"),
        ));
    }
    Ok(())
}

impl<'t> Content<'t> {
    /// For kubectl the last of two equal keys wins, even if a merge key brought it.
    pub fn map(mut entries: Vec<Entry<'t>>) -> Self {
        entries.reverse();
        entries.sort_by(|left, right| left.key.cmp(&right.key));
        entries.dedup_by(|left, right| left.key == right.key);
        Self::Map(entries.into())
    }
}

impl<'t> Entry<'t> {
    pub fn new(key: Node<'t>, value: Node<'t>) -> Result<Self, Error> {
        let fail = |problem: &str| Err(Error::new(key.span.start.position, problem));
        let text = match key.content {
            Content::Text(text) => text,
            Content::Bool(flag) => flag.to_string().into(),
            Content::Number(number) => number.to_string().into(),
            Content::Map(_) => return fail(&format!("a key is a map; {TEMPLATE_ADVICE}")),
            Content::List(_) | Content::Null => {
                return fail("a key must be a string, a number or a boolean");
            }
        };
        Ok(Self { key: text, key_span: key.span, value })
    }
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
