//! Builds nodes from the parser's events, within the limits on nesting and aliases.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::libyaml::{Event, Kind, Parser};
use crate::node::{Content, Entry, Node, Origin, check_depth};
use crate::position::{Chunk, Span};
use crate::{Error, json, scalar};

/// What a node weighs beside its text, in bytes.
const NODE_WEIGHT: usize = 16;
const ALIAS_ALLOWANCE: usize = 8 << 20;
const ALIAS_FACTOR: usize = 16;

/// How many more bytes the aliases in a part of a file may stand for.
#[derive(Clone, Copy)]
pub(super) struct AliasBudget(usize);

impl AliasBudget {
    pub fn for_size(bytes: usize) -> Self {
        Self(bytes.saturating_mul(ALIAS_FACTOR).saturating_add(ALIAS_ALLOWANCE))
    }
}

/// The documents of a chunk, up to the first error.
pub(super) fn roots<'t>(
    chunk: &Chunk<'t>,
    budget: &mut AliasBudget,
) -> Vec<Result<Node<'t>, Error>> {
    if chunk.is_json {
        return vec![json::root(chunk)];
    }
    let mut composer = Composer {
        parser: Parser::new(chunk),
        anchors: BTreeMap::new(),
        entries: Vec::with_capacity(64),
        budget: *budget,
        weight: 0,
        deepest: 0,
    };
    let mut roots = Vec::new();
    loop {
        match composer.document() {
            Ok(Some(root)) => {
                *budget = composer.budget;
                roots.push(Ok(root));
            }
            Ok(None) => return roots,
            Err(error) => {
                roots.push(Err(error));
                return roots;
            }
        }
    }
}

struct Anchored<'t> {
    node: Node<'t>,
    weight: usize,
    height: usize,
}

struct Composer<'t> {
    parser: Parser<'t>,
    /// An anchor maps to `None` while its node is being built.
    anchors: BTreeMap<String, Option<Anchored<'t>>>,
    /// The entries of all open maps. Sharing one buffer spares each map a growing one of its own.
    entries: Vec<Entry<'t>>,
    budget: AliasBudget,
    /// The weight of every node so far, with aliases expanded.
    weight: usize,
    /// The deepest nesting within the node that is being built.
    deepest: usize,
}

impl<'t> Composer<'t> {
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

    /// Most nodes are scalars without an anchor, which need none of the work of [`Self::any_node`].
    #[inline(always)]
    fn node(&mut self, event: Event<'t>, depth: usize) -> Result<Node<'t>, Error> {
        match event {
            Event { kind: Kind::Scalar { text, is_plain, tag }, anchor: None, span } => {
                Ok(Node { span, content: self.scalar(text, is_plain, tag, span)? })
            }
            event => self.any_node(event, depth),
        }
    }

    #[inline(always)]
    fn scalar(
        &mut self,
        text: Cow<'t, str>,
        is_plain: bool,
        tag: Option<String>,
        span: Span,
    ) -> Result<Content<'t>, Error> {
        self.weight = self.weight.saturating_add(NODE_WEIGHT + text.len());
        let content = scalar::resolve(text, is_plain, tag.as_deref());
        content.map_err(|problem| Error::new(span.start.position, problem))
    }

    fn any_node(&mut self, event: Event<'t>, depth: usize) -> Result<Node<'t>, Error> {
        let Event { kind, anchor, mut span } = event;
        let position = span.start.position;
        let fail = |problem: &str| Error::new(position, problem);
        let (weight_before, deepest_before) = (self.weight, self.deepest);
        self.deepest = depth;
        if let Some(name) = &anchor {
            self.anchors.insert(name.clone(), None);
        }
        let content = match kind {
            Kind::Scalar { text, is_plain, tag } => self.scalar(text, is_plain, tag, span)?,
            Kind::ListStart => self.list(&mut span, depth + 1)?,
            Kind::MapStart => self.map(&mut span, depth + 1)?,
            Kind::Alias(name) => self.alias(&name, span, depth)?,
            Kind::End | Kind::Boundary | Kind::EndOfText => return Err(fail("expected a value")),
        };
        let node = Node { span, content };
        // If the name was used again within the node, that later use stands.
        if let Some(unset @ None) = anchor.and_then(|name| self.anchors.get_mut(&name)) {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            *unset = Some(Anchored { node: node.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn descend(&mut self, span: Span, depth: usize) -> Result<(), Error> {
        check_depth(depth, span.start)?;
        self.weight = self.weight.saturating_add(NODE_WEIGHT);
        self.deepest = depth;
        Ok(())
    }

    fn alias(&mut self, anchor: &str, span: Span, depth: usize) -> Result<Content<'t>, Error> {
        let fail = |problem: &str| Error::new(span.start.position, problem);
        let known = self.anchors.get(anchor).ok_or_else(|| fail("an alias names no anchor"))?;
        let anchored = known.as_ref().ok_or_else(|| fail("an anchor contains itself"))?;
        let left = self.budget.0.checked_sub(anchored.weight);
        self.budget.0 =
            left.ok_or_else(|| fail("aliases expand to far more than the file's size"))?;
        self.weight = self.weight.saturating_add(anchored.weight);
        let content = anchored.node.content.clone();
        self.descend(span, depth + anchored.height)?;
        Ok(content)
    }

    /// The event that starts the next child of a map or a list, if there is one.
    #[inline(always)]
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
        self.descend(*span, depth)?;
        let mut items = Vec::new();
        while let Some(event) = self.child(span)? {
            let item = self.node(event, depth)?;
            span.end = item.span.end;
            items.push(item);
        }
        Ok(Content::List(items.into()))
    }

    fn map(&mut self, span: &mut Span, depth: usize) -> Result<Content<'t>, Error> {
        self.descend(*span, depth)?;
        let first = self.entries.len();
        while let Some(event) = self.child(span)? {
            let is_merge = matches!(&event.kind, Kind::Scalar { text, is_plain, tag }
                if scalar::is_merge_key(text, *is_plain, tag.as_deref()));
            let key = self.node(event, depth)?;
            let event = self.parser.next()?;
            let mut entry = Entry::new(key, self.node(event, depth)?)?;
            span.end = entry.value.span.end;
            if is_merge {
                entry.origin = Origin::MergeKey;
                match &entry.value.content {
                    Content::List(maps) => {
                        maps.iter().rev().try_for_each(|map| merge(map, &mut self.entries))?
                    }
                    _ => merge(&entry.value, &mut self.entries)?,
                }
            }
            self.entries.push(entry);
        }
        Ok(Content::map(&mut self.entries, first))
    }
}

fn merge<'t>(map: &Node<'t>, entries: &mut Vec<Entry<'t>>) -> Result<(), Error> {
    if !matches!(map.content, Content::Map(_)) {
        return Err(Error::new(map.span.start.position, "<< takes a map or a list of maps"));
    }
    entries.extend(map.entries().map(|entry| Entry { origin: Origin::Merged, ..entry.clone() }));
    Ok(())
}
