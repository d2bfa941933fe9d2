//! A parsed document that knows where its parts are. An alias shares the node that it names.

use std::borrow::Cow;
use std::rc::Rc;

use picket::path;
use serde_json::{Map, Number, Value};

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
    /// The entries are sorted by key, and those with equal keys stay in their written order.
    Map(Rc<[Entry<'t>]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry<'t> {
    pub key: Cow<'t, str>,
    pub key_span: Span,
    pub value: Node<'t>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// The entry is written in its map.
    Own,
    /// A merge key brought the entry from another map.
    Merged,
    /// The entry is that merge key, which is no part of the map's value.
    MergeKey,
}

pub(super) fn check_depth(depth: usize, at: Mark) -> Result<(), Error> {
    if depth > DEEPEST_NESTING {
        let problem = format!("nested more than {DEEPEST_NESTING} levels deep");
        return Err(Error::new(at.position, problem));
    }
    Ok(())
}

impl<'t> Content<'t> {
    /// Takes the entries from `first` on out of `entries`.
    pub fn map(entries: &mut Vec<Entry<'t>>, first: usize) -> Self {
        entries[first..].sort_by(|left, right| left.key.cmp(&right.key));
        Self::Map(entries.drain(first..).collect())
    }
}

impl<'t> Entry<'t> {
    #[inline]
    pub fn new(key: Node<'t>, mut value: Node<'t>) -> Result<Self, Error> {
        let text = match key.content {
            Content::Text(text) => text,
            Content::Bool(flag) => flag.to_string().into(),
            Content::Number(number) => number.to_string().into(),
            Content::Map(_) => return key.span.fail(format!("a key is a map; {TEMPLATE_ADVICE}")),
            _ => return key.span.fail("a key must be a string, a number or a boolean"),
        };
        // libyaml puts the missing value of `? key` at the next token, beyond any comments.
        if value.span.bytes().is_empty()
            && value.span.end.position.line > key.span.end.position.line
        {
            value.span = Span { start: key.span.end, end: key.span.end };
        }
        Ok(Self { key: text, key_span: key.span, value, origin: Origin::Own })
    }
}

impl<'t> Node<'t> {
    pub const EMPTY: Self =
        Self { span: Span { start: Mark::START, end: Mark::START }, content: Content::Null };

    fn all_entries(&self) -> &[Entry<'t>] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// The entries that count. For kubectl the last of two equal keys wins, even if a merge key
    /// brought it.
    pub fn entries(&self) -> impl Iterator<Item = &Entry<'t>> {
        let groups = self.all_entries().chunk_by(|left, right| left.key == right.key);
        groups.filter_map(|equal| equal.iter().rfind(|entry| entry.origin != Origin::MergeKey))
    }

    /// The entries that are written in this map, merge keys included.
    pub fn written(&self) -> impl Iterator<Item = &Entry<'t>> {
        self.all_entries().iter().filter(|entry| entry.origin != Origin::Merged)
    }

    pub fn items(&self) -> &[Self] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    /// Whether this is a map or a list in block style: one that has no closing bracket.
    pub fn is_block(&self) -> bool {
        let mut children = self.written().map(|entry| &entry.value).chain(self.items().last());
        children.any(|child| child.span.end.offset == self.span.end.offset)
    }

    /// A number that a map or a list shares with its aliases alone.
    pub fn identity(&self) -> Option<usize> {
        match &self.content {
            Content::List(items) => Some(items.as_ptr().addr()),
            Content::Map(entries) => Some(entries.as_ptr().addr()),
            _ => None,
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry<'t>> {
        let entries = self.all_entries();
        let end = entries.partition_point(|entry| *entry.key <= *key);
        let mut equal = entries[..end].iter().rev().take_while(|entry| entry.key == key);
        equal.find(|entry| entry.origin != Origin::MergeKey)
    }

    /// The string at `key`, unless it is empty.
    pub fn text_at(&self, key: &str) -> Option<&str> {
        match &self.entry(key)?.value.content {
            Content::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub fn map_at(&self, key: &str) -> Option<&Self> {
        Some(&self.entry(key)?.value).filter(|node| node.is_map())
    }

    /// Each pair of entries that are written in this map with the same key.
    pub fn repeats(&self) -> impl Iterator<Item = (&Entry<'t>, &Entry<'t>)> {
        let written = || self.all_entries().iter().filter(|entry| entry.origin == Origin::Own);
        written().zip(written().skip(1)).filter(|(first, second)| first.key == second.key)
    }

    pub fn refuse_repeated_keys(&self) -> Result<(), Error> {
        if let Some((first, second)) = self.repeats().next() {
            let (key, line) = (path![&*first.key], first.key_span.start.position.line);
            let problem = format!("the key {key} is also on line {line}; join the two into one");
            return second.key_span.fail(problem);
        }
        let mut children = self.written().map(|entry| &entry.value).chain(self.items());
        children.try_for_each(Self::refuse_repeated_keys)
    }

    /// Whether `holds` is true of every key and string that is written within. Its first argument
    /// is true for a key.
    pub fn all_strings(&self, holds: &mut impl FnMut(bool, Span, &str) -> bool) -> bool {
        if let Content::Text(text) = &self.content {
            return holds(false, self.span, text);
        }
        self.written().all(|it| {
            (it.origin == Origin::MergeKey || holds(true, it.key_span, &it.key))
                && it.value.all_strings(holds)
        }) && self.items().iter().all(|item| item.all_strings(holds))
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Bool(flag) => Value::Bool(*flag),
            Content::Number(number) => Value::Number(number.clone()),
            Content::Text(text) => Value::from(&**text),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(_) => {
                // Collecting would copy and sort the entries again.
                let mut map = Map::new();
                self.entries()
                    .for_each(|it| _ = map.insert(it.key.to_string(), it.value.to_value()));
                map.into()
            }
        }
    }
}
