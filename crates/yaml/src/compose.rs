//! Builds nodes from the parser's events, within the limits on nesting and aliases.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::libyaml::{Event, Kind, Parser};
use crate::node::{Content, Entry, Node, Origin, check_depth};
use crate::position::{Chunk, Span};
use crate::{Error, json};

/// What a node weighs beside its text, in bytes.
const NODE_WEIGHT: usize = 16;

/// How many bytes the aliases in a text of this size may stand for.
pub(super) fn alias_budget(bytes: usize) -> usize {
    bytes.saturating_mul(16).saturating_add(8 << 20)
}

/// The documents of a chunk, up to the first error. Their aliases use up the `budget`.
pub(super) fn roots<'t>(chunk: &Chunk<'t>, budget: &mut usize) -> Vec<Result<Node<'t>, Error>> {
    if chunk.is_json {
        return vec![json::root(chunk)];
    }
    let (anchors, entries) = (BTreeMap::new(), Vec::with_capacity(64));
    let mut composer = Composer { parser: Parser::new(chunk), anchors, entries, budget };
    let roots = std::iter::from_fn(|| composer.document().transpose());
    roots.take_while_inclusive(Result::is_ok).collect()
}

struct Composer<'t, 'b> {
    parser: Parser<'t>,
    /// An anchor maps to `None` while its node is being built.
    anchors: BTreeMap<String, Option<Content<'t>>>,
    /// The entries of all open maps. Sharing one buffer spares each map a growing one of its own.
    entries: Vec<Entry<'t>>,
    budget: &'b mut usize,
}

impl<'t> Composer<'t, '_> {
    fn document(&mut self) -> Result<Option<Node<'t>>, Error> {
        self.anchors.clear();
        loop {
            match self.parser.next()? {
                Event { kind: Kind::EndOfText, .. } => return Ok(None),
                Event { kind: Kind::Boundary, .. } => {}
                event => return self.node(event, 0).map(Some),
            }
        }
    }

    fn node(&mut self, event: Event<'t>, depth: usize) -> Result<Node<'t>, Error> {
        let Event { kind, anchor, mut span } = event;
        if let Some(name) = &anchor {
            self.anchors.insert(name.clone(), None);
        }
        let content = match kind {
            Kind::Scalar(content) => content,
            Kind::MergeKey => Content::Text("<<".into()),
            Kind::ListStart => self.list(&mut span, depth + 1)?,
            Kind::MapStart => self.map(&mut span, depth + 1)?,
            Kind::Alias(name) => self.alias(&name, span, depth)?,
            Kind::End | Kind::Boundary | Kind::EndOfText => return span.fail("expected a value"),
        };
        // If the name was used again within the node, that later use stands.
        if let Some(unset @ None) = anchor.and_then(|name| self.anchors.get_mut(&name)) {
            *unset = Some(content.clone());
        }
        Ok(Node { span, content })
    }

    fn alias(&mut self, anchor: &str, span: Span, depth: usize) -> Result<Content<'t>, Error> {
        match self.anchors.get(anchor) {
            None => span.fail("an alias names no anchor"),
            Some(None) => span.fail("an anchor contains itself"),
            Some(Some(content)) => {
                charge(content, span, depth, self.budget).map(|()| content.clone())
            }
        }
    }

    /// The event that starts the next child of a map or a list, if there is one.
    fn child(&mut self, parent: &mut Span) -> Result<Option<Event<'t>>, Error> {
        let event = self.parser.next()?;
        if !matches!(event.kind, Kind::End) {
            return Ok(Some(event));
        }
        // A block has no closing bracket. It ends with its last value, not with the comments below.
        if !event.span.bytes().is_empty() {
            parent.end = event.span.end;
        }
        Ok(None)
    }

    fn list(&mut self, span: &mut Span, depth: usize) -> Result<Content<'t>, Error> {
        check_depth(depth, span.start)?;
        let mut items = Vec::new();
        while let Some(event) = self.child(span)? {
            let item = self.node(event, depth)?;
            span.end = item.span.end;
            items.push(item);
        }
        Ok(Content::List(items.into()))
    }

    fn map(&mut self, span: &mut Span, depth: usize) -> Result<Content<'t>, Error> {
        check_depth(depth, span.start)?;
        let first = self.entries.len();
        while let Some(event) = self.child(span)? {
            let is_merge = matches!(event.kind, Kind::MergeKey);
            let key = self.node(event, depth)?;
            let event = self.parser.next()?;
            let mut entry = Entry::new(key, self.node(event, depth)?)?;
            span.end = entry.value.span.end;
            if is_merge {
                entry.origin = Origin::MergeKey;
                self.merge(&entry.value)?;
            }
            self.entries.push(entry);
        }
        Ok(Content::map(&mut self.entries, first))
    }

    fn merge(&mut self, value: &Node<'t>) -> Result<(), Error> {
        let maps = match &value.content {
            Content::List(maps) => maps,
            _ => std::slice::from_ref(value),
        };
        for map in maps.iter().rev() {
            if !map.is_map() {
                return map.span.fail("<< takes a map or a list of maps");
            }
            let merged = |entry: &Entry<'t>| Entry { origin: Origin::Merged, ..entry.clone() };
            self.entries.extend(map.entries().map(merged));
        }
        Ok(())
    }
}

/// Takes all that an `alias` stands for from the `budget`, which therefore bounds this walk too.
fn charge(
    content: &Content<'_>,
    alias: Span,
    depth: usize,
    budget: &mut usize,
) -> Result<(), Error> {
    let text = match content {
        Content::Text(text) => text.len(),
        Content::Map(entries) => entries.iter().map(|it| NODE_WEIGHT + it.key.len()).sum(),
        _ => 0,
    };
    let Some(left) = budget.checked_sub(NODE_WEIGHT + text) else {
        return alias.fail("aliases expand to far more than the file's size");
    };
    *budget = left;
    let mut within = |child: &Node<'_>| charge(&child.content, alias, depth + 1, budget);
    match content {
        Content::List(items) => items.iter().try_for_each(within)?,
        Content::Map(entries) => entries.iter().try_for_each(|entry| within(&entry.value))?,
        _ => return Ok(()),
    }
    check_depth(depth + 1, alias.start)
}
