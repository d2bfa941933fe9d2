//! Finds where a field is written.

use std::ops::Range;

use picket::Step;
use picket::quote::printable;
use serde::Serialize;

use crate::node::{Content, Node};
use crate::position::{Mark, Position, Span};

const LONGEST_EXCERPT: usize = 160;
const DEEPEST_INDENT: usize = 200;
const ELISION: &str = "... ";
/// Keys under which there are no secrets, so that all of it may be shown.
const HARMLESS: [&str; 3] = ["securityContext", "ports", "hostPath"];

/// The stretch of one line that holds a field's key, and its value if that is a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    /// The first character.
    pub start: Position,
    /// The place just after the last character.
    pub end: Position,
}

/// A field's source, safe to print. Of the rest of its line, only what is known to be harmless is
/// kept, since one line of JSON can hold a Secret too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The field in its context, after its indentation or after `... `.
    pub text: String,
    /// The bytes of `text` that are the field.
    pub field: Range<usize>,
    /// Whether the field is in its own column, which it is not if that is far to the right.
    pub is_aligned: bool,
}

/// A field's place and source.
#[derive(Clone, Debug)]
pub struct Marked {
    /// Where the field is written.
    pub location: Location,
    /// How the field is written.
    pub excerpt: Excerpt,
}

/// The span of the field, and the span around it on the same line that may be shown.
pub(super) fn find(root: &Node<'_>, path: &[Step]) -> (Span, Span) {
    let (mut node, mut key) = (root, None);
    let (mut is_harmless, mut contexts) = (false, Vec::new());
    for step in path {
        let Some(next) = child(node, step) else { break };
        is_harmless |= matches!(step, Step::Key(key) if HARMLESS.contains(&&**key));
        (node, key) = next;
        let start = key.map_or(node.span.start, |key: Span| key.start);
        contexts.extend(is_harmless.then_some(Span { start, end: node.span.end }));
    }
    let is_one_line = |span: &Span| span.start.position.line == span.end.position.line;
    let point = Span { start: node.span.start, end: node.span.start };
    // An alias, or a map with a merge key, has some of its keys elsewhere.
    let own = || node.entries().filter(|it| it.key_span.start.offset >= node.span.start.offset);
    let span = match (&node.content, key) {
        (Content::Map(_) | Content::List(_), Some(key)) => key,
        (Content::Map(entries), None) if !entries.is_empty() => {
            let name = own().find(|it| it.key == "name" && node.text_at("name").is_some());
            let name = name.map(|it| Span { start: it.key_span.start, end: it.value.span.end });
            let first = || own().map(|it| it.key_span).min_by_key(|key| key.start.offset);
            name.filter(is_one_line).or_else(first).unwrap_or(point)
        }
        (Content::List(_), None) => point,
        (_, None) => node.span,
        (_, Some(key)) => {
            let both = Span { start: key.start, end: node.span.end };
            if is_one_line(&both) && both.end.offset > key.end.offset { both } else { key }
        }
    };
    let field = if is_one_line(&span) { span } else { point };
    let fits = |context: &Span| {
        is_one_line(context)
            && context.start.offset <= field.start.offset
            && field.end.offset <= context.end.offset
            && (context.end.offset - context.start.offset) as usize <= LONGEST_EXCERPT
    };
    (field, contexts.into_iter().find(fits).unwrap_or(field))
}

/// The node at `step`, and its key if it has one.
fn child<'n, 't>(node: &'n Node<'t>, step: &Step) -> Option<(&'n Node<'t>, Option<Span>)> {
    match step {
        Step::Index(index) => Some((node.items().get(*index)?, None)),
        Step::Key(key) => node.entry(key).map(|entry| (&entry.value, Some(entry.key_span))),
    }
}

impl From<Span> for Location {
    fn from(span: Span) -> Self {
        Self { start: span.start.position, end: span.end.position }
    }
}

pub(super) fn excerpt(source: &str, field: Span, context: Span) -> Excerpt {
    let start = context.start.offset as usize;
    let columns = context.start.position.column as usize - 1;
    let is_aligned = columns <= DEEPEST_INDENT;
    let before = match source.get(start.saturating_sub(columns)..start) {
        _ if !is_aligned => ELISION.to_owned(),
        Some(indent) if indent.bytes().all(|byte| b" \t-".contains(&byte)) => {
            indent.replace('\t', " ")
        }
        _ => format!("{ELISION:>columns$.columns$}"),
    };
    let shown = |from: Mark, to: Mark| {
        let text = source.get(from.offset as usize..to.offset as usize);
        printable(text.unwrap_or_default(), LONGEST_EXCERPT)
    };
    let before = before + &shown(context.start, field.start);
    let text = [&*before, &shown(field.start, field.end)].concat();
    let range = before.len()..text.len();
    Excerpt { field: range, text: text + &shown(field.end, context.end), is_aligned }
}
