//! Builds nodes from the parser's events, within the limits on nesting and aliases.

use std::collections::BTreeMap;

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};

use super::node::{Content, Entry, Mark, Node, Span, check_depth};
use super::split::Chunk;
use super::{Error, Position, scalar};

/// What a node weighs beside its text, in bytes.
const NODE_WEIGHT: usize = 16;
const ALIAS_ALLOWANCE: usize = 8 << 20;
const ALIAS_FACTOR: usize = 16;

/// How many more bytes a file's aliases may stand for.
#[derive(Clone, Copy)]
pub(super) struct AliasBudget(usize);

impl AliasBudget {
    pub fn for_text(text: &str) -> Self {
        Self(text.len().saturating_mul(ALIAS_FACTOR).saturating_add(ALIAS_ALLOWANCE))
    }
}

/// The documents of a chunk that are not empty, up to the first error.
pub(super) fn roots<'t>(
    chunk: &Chunk<'t>,
    budget: &mut AliasBudget,
) -> Vec<Result<Node<'t>, Error>> {
    // Another crate in the same build may turn comment events on.
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut composer = Composer {
        parser: Parser::new_from_str_with_options(chunk.text, options),
        origin: chunk.start,
        anchors: BTreeMap::new(),
        budget: *budget,
        weight: 0,
        deepest: 0,
    };
    let mut roots = Vec::new();
    loop {
        match composer.document() {
            Ok(Some(Node { content: Content::Null, .. })) => {}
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
    parser: Parser<'t, StrInput<'t>>,
    origin: Mark,
    anchors: BTreeMap<usize, Anchored<'t>>,
    budget: AliasBudget,
    /// Of everything so far, with aliases expanded.
    weight: usize,
    /// The deepest nesting within the node that is being built.
    deepest: usize,
}

impl<'t> Composer<'t> {
    fn document(&mut self) -> Result<Option<Node<'t>>, Error> {
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Ok(None),
                (event, span) if event.is_node() => return self.node(event, span, 0).map(Some),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'t>, Span), Error> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                Ok((event, Span { start: self.mark(&span.start), end: self.mark(&span.end) }))
            }
            Some(Err(error)) => Err(Error::new(self.mark(error.marker()).position, error.info())),
            None => Err(Error::new(self.origin.position, "the document ends too early")),
        }
    }

    fn mark(&self, marker: &Marker) -> Mark {
        let Mark { position: origin, offset } = self.origin;
        let lines = marker.line().saturating_sub(1) as u32;
        let column = marker.col() as u32 + if lines == 0 { origin.column } else { 1 };
        let offset = offset + marker.byte_offset().unwrap_or_default() as u32;
        Mark { position: Position { line: origin.line + lines, column }, offset }
    }

    fn node(&mut self, event: Event<'t>, span: Span, depth: usize) -> Result<Node<'t>, Error> {
        let fail = |problem: &str| Error::new(span.start.position, problem);
        let (weight_before, deepest_before) = (self.weight, self.deepest);
        let anchor = event.anchor_id();
        self.deepest = depth;
        self.weight = self.weight.saturating_add(NODE_WEIGHT);
        let content = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.weight = self.weight.saturating_add(value.len());
                scalar::resolve(value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref())
                    .map_err(fail)?
            }
            Event::SequenceStart { .. } => self.list(span, depth + 1)?,
            Event::MappingStart { .. } => self.map(span, depth + 1)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span, depth)?,
            _ => return Err(fail("expected a value")),
        };
        let node = Node { span, content };
        if let Some(anchor) = anchor {
            let (weight, height) = (self.weight - weight_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), weight, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn descend(&mut self, span: Span, depth: usize) -> Result<(), Error> {
        check_depth(depth, span.start)?;
        self.deepest = depth;
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Content<'t>, Error> {
        let fail = |problem: &str| Error::new(span.start.position, problem);
        let anchored =
            self.anchors.get(&anchor).ok_or_else(|| fail("an anchor contains itself"))?;
        let left = self.budget.0.checked_sub(anchored.weight);
        self.budget.0 =
            left.ok_or_else(|| fail("aliases expand to far more than the file's size"))?;
        self.weight = self.weight.saturating_add(anchored.weight);
        let content = anchored.node.content.clone();
        self.descend(span, depth + anchored.height)?;
        Ok(content)
    }

    fn list(&mut self, span: Span, depth: usize) -> Result<Content<'t>, Error> {
        self.descend(span, depth)?;
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Content::List(items.into())),
                (event, span) => items.push(self.node(event, span, depth)?),
            }
        }
    }

    fn map(&mut self, span: Span, depth: usize) -> Result<Content<'t>, Error> {
        self.descend(span, depth)?;
        let mut entries = Vec::new();
        loop {
            let (event, key_span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Content::map(entries));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.node(event, key_span, depth)?;
            let (event, span) = self.next()?;
            let value = self.node(event, span, depth)?;
            match &value.content {
                Content::List(maps) if is_merge => {
                    maps.iter().rev().try_for_each(|map| merge(map, &mut entries))?;
                }
                _ if is_merge => merge(&value, &mut entries)?,
                _ => entries.push(Entry::new(key, value)?),
            }
        }
    }
}

fn merge<'t>(map: &Node<'t>, entries: &mut Vec<Entry<'t>>) -> Result<(), Error> {
    let Content::Map(merged) = &map.content else {
        return Err(Error::new(map.span.start.position, "<< takes a map or a list of maps"));
    };
    entries.extend_from_slice(merged);
    Ok(())
}
