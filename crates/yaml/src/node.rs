//! A parsed document that knows where its parts are. An alias shares the node that it names.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Number, Value};

use crate::error::{Error, TEMPLATE_ADVICE};
use crate::position::{Mark, Span};

/// The deepest nesting of maps and lists. policy-server reads no object that is deeper.
pub const DEEPEST_NESTING: usize = 125;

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
    /// The entries are sorted by key, and each key comes once.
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
        let problem = format!("nested more than {DEEPEST_NESTING} levels deep");
        return Err(Error::new(at.position, problem));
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
