//! Adds and removes the entries of a map and the items of a list.

use std::ops::Range;

use serde_json::Value;

use super::layout::Draft;
use super::quotes::quoted;
use super::snippet::{Snippet, hang};
use super::style::Style;
use crate::node::Node;

/// An entry or an item as it is written.
pub(super) struct Child {
    pub bytes: Range<usize>,
    pub is_removed: bool,
}

/// An entry or an item to add.
pub(super) struct Addition<'c> {
    pub key: Option<&'c str>,
    pub snippet: Snippet,
    pub value: &'c Value,
}

/// The entries or items of `node`, in their written order.
pub(super) fn of(draft: &Draft<'_>, node: &Node<'_>, mut start: usize) -> Vec<Child> {
    let entries = node.written().map(|it| it.key_span.bytes().start..it.value.span.bytes().end);
    let items = node.items().iter().map(|item| {
        let Range { start: own_start, end } = item.span.bytes();
        let dash = draft.next_token(std::mem::replace(&mut start, end));
        (if node.is_block() { dash } else { own_start })..end
    });
    let mut all: Vec<_> =
        entries.chain(items).map(|bytes| Child { bytes, is_removed: false }).collect();
    all.sort_by_key(|child| child.bytes.start);
    all
}

pub(super) fn edit_block(
    draft: &mut Draft<'_>,
    node: &Node<'_>,
    children: &[Child],
    additions: &[Addition<'_>],
    style: Style<'_>,
) {
    let body = draft.body(node);
    for child in children.iter().filter(|child| child.is_removed) {
        draft.remove(child.bytes.clone());
    }
    let Some(first) = additions.first() else { return };
    let lines = Snippet::block(additions.iter().map(|Addition { key, snippet, .. }| {
        key.map_or_else(|| snippet.as_item(), |key| snippet.as_entry(key, style.step))
    }));
    let (lines, indent) = (style.quotes.applied(&lines.text), draft.indent_to(body.start));
    // Where no line may follow the last child, new entries go above it.
    match children {
        [.., last] if last.is_removed || !draft.ends_in_block_scalar(node) => {
            draft.add_lines(body.end, &indent, &lines);
        }
        // An item would be in the wrong place there. It is left out, so the edit is refused.
        _ if first.key.is_none() => {}
        [.., above, _] => draft.add_lines(above.bytes.end, &indent, &lines),
        _ => draft.insert(body.start, &format!("{}\n{indent}", hang(&lines, &indent))),
    }
}

pub(super) fn edit_flow(
    draft: &mut Draft<'_>,
    node: &Node<'_>,
    children: &[Child],
    additions: &[Addition<'_>],
    style: Style<'_>,
) {
    for Child { bytes, .. } in children.iter().filter(|child| child.is_removed) {
        match draft.next_is(bytes.end, ',') {
            Some(comma) if comma == draft.blanks_after(bytes.end) => {
                draft.remove(bytes.start..comma + 1)
            }
            comma => {
                draft.remove(bytes.clone());
                comma
                    .into_iter()
                    .for_each(|it| draft.replace(node, draft.with_blanks(it..it + 1), ""));
            }
        }
    }
    let last = children.iter().rfind(|child| !child.is_removed).map(|child| &child.bytes);
    let indent = last.and_then(|last| draft.indent_before(last.start));
    let added = Vec::from_iter(additions.iter().map(|Addition { key, value, .. }| {
        let value = style.flow(value, || "");
        key.map_or(value.clone(), |key| format!("{}: {value}", quoted(key, style.quotes.key)))
    }));
    let Some(last) = last else {
        return draft.insert(draft.body(node).start + 1, &added.join(", "));
    };

    let has_final_comma =
        children.last().is_some_and(|it| draft.next_is(it.bytes.end, ',').is_some());
    let comma = draft.next_is(last.end, ',');
    let end = comma.map_or(last.end, |comma| comma + 1);
    match indent.filter(|_| !added.is_empty()) {
        // On lines of their own, so that a comment stays with the entry that it is about.
        Some(indent) if draft.ends_line(end) => {
            draft.insert(last.end, if comma.is_none() { "," } else { "" });
            let lines = added.join(",\n") + if has_final_comma { "," } else { "" };
            draft.add_lines(end, indent, &lines);
        }
        _ => {
            let separator = indent.map_or(", ".into(), |indent| format!(",\n{indent}"));
            let hung = |it: &String| separator.clone() + &hang(it, indent.unwrap_or_default());
            draft.insert(last.end, &String::from_iter(added.iter().map(hung)));
            if let Some(comma) = comma.filter(|_| !has_final_comma) {
                let blanks = if draft.ends_line(end) { end } else { draft.blanks_after(end) };
                draft.splice(comma..blanks, "");
            }
        }
    }
}

/// Removes every child, but not the comments between them. `outer` is the style around `node`.
pub(super) fn remove_all(
    draft: &mut Draft<'_>,
    node: &Node<'_>,
    children: &[Child],
    outer: Style<'_>,
) {
    let (body, empty) = (draft.body(node), if node.is_map() { "{}" } else { "[]" });
    match outer.key {
        _ if !node.is_block() && draft.file[body.clone()].contains('#') => {
            return edit_flow(draft, node, children, &[], outer);
        }
        _ if !node.is_block() => return draft.splice(body, empty),
        Some(key) if node.span.bytes().start == body.start => {
            draft.insert_value(key.bytes().end, empty);
            draft.remove(children[0].bytes.clone());
        }
        _ => draft.splice(children[0].bytes.clone(), empty),
    }
    children[1..].iter().for_each(|child| draft.remove(child.bytes.clone()));
}
