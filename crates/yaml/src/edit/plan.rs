//! Turns a change into splices that fit the style of the text around them.

use std::collections::{BTreeMap, HashMap};

use picket::Step;
use serde::Serialize;
use serde_json::Value;

use super::change::{Change, Edit};
use super::children::{self, Addition};
use super::layout::Draft;
use super::snippet::{Snippet, hang};
use super::style::Style;
use crate::node::{Node, Origin};
use crate::position::Span;
use crate::write;

pub(super) struct Planner<'t> {
    pub draft: Draft<'t>,
    /// The new value of each map and list that is edited where it stands. Its aliases get it too.
    edited: HashMap<usize, &'t Value>,
    has_edited_anchor: bool,
}

impl<'t> Planner<'t> {
    pub fn new(draft: Draft<'t>) -> Self {
        Self { draft, edited: HashMap::new(), has_edited_anchor: false }
    }

    /// Plans for a document to become `value`, and tells whether that edits what has an anchor.
    pub fn document(
        &mut self,
        root: Option<&Node<'_>>,
        change: &Change<'_>,
        value: &'t Value,
    ) -> bool {
        let top = Style { step: 2, ..Style::default() };
        match root {
            Some(root) => self.node(root, change, value, top),
            None => self.draft.add_lines(self.draft.file.len(), "", &change.snippet(value, 2).text),
        }
        std::mem::take(&mut self.has_edited_anchor)
    }

    fn edited_value(&self, node: &Node<'_>) -> Option<&'t Value> {
        self.edited.get(&node.identity()?).copied()
    }

    fn node(&mut self, node: &Node<'_>, change: &Change<'_>, value: &'t Value, style: Style<'t>) {
        if self.edited_value(node) == Some(value) {
            return;
        }
        let body = self.draft.body(node);
        let source = &self.draft.file[body.clone()];
        if source.starts_with('*') && !node.is_block() {
            if let Some(text) = self.in_place_of_alias(source, node, value, style) {
                self.draft.splice(body, &text);
            }
            return;
        }
        self.has_edited_anchor |=
            self.draft.file[node.span.bytes().start..body.start].contains('&');
        self.edited.extend(node.identity().map(|identity| (identity, value)));
        let is_filled = node.written().next().is_some()
            || !node.items().is_empty()
            || node.identity().is_some() && source.contains('#');
        if is_filled && !matches!(change.own().next(), Some(Edit::Set(..))) {
            self.collection(node, change, value, style);
        } else {
            self.replace(node, change.snippet(value, style.step), value, style);
        }
    }

    /// Other aliases must keep their meaning, so this one is merged into a map of its own.
    fn in_place_of_alias(
        &mut self,
        alias: &str,
        node: &Node<'_>,
        value: &Value,
        style: Style<'_>,
    ) -> Option<String> {
        let anchored = self.edited_value(node).cloned().unwrap_or_else(|| node.to_value());
        match (anchored, value) {
            (Value::Object(old), Value::Object(new))
                if old.keys().all(|key| new.contains_key(key)) =>
            {
                let own = new.iter().filter(|&(key, value)| old.get(key) != Some(value));
                let own = self.copy(&own.collect::<BTreeMap<_, _>>())?;
                Some(format!("{{<<: {alias}, {}", &style.quotes.applied(&own)[1..]))
            }
            _ => Some(style.quotes.applied(&self.copy(value)?)),
        }
    }

    /// Writes out what an alias stood for. A value such as `${UID}` would get quotes that way, and
    /// could never become a number, so nothing is written and the edit is refused.
    fn copy(&mut self, value: &impl Serialize) -> Option<String> {
        let text = Some(write::to_flow(value)).filter(|text| !text.contains("\"${"));
        self.has_edited_anchor |= text.is_none();
        text
    }

    /// Writes `new`, which is the YAML of `value`, in place of `node`.
    fn replace(&mut self, node: &Node<'_>, mut new: Snippet, value: &Value, mut style: Style<'t>) {
        let (file, body, draft) = (self.draft.file, self.draft.body(node), &mut self.draft);
        let first = file[body.clone()].chars().next();
        style.quotes.value = first.filter(|it| ['"', '\''].contains(it)).or(style.quotes.value);
        new.text = style.quotes.applied(&new.text);
        let was_below_key = node.is_block() && node.span.bytes().start == body.start;
        let indent_below = |key: Span| draft.indent_to(key.bytes().start) + &" ".repeat(style.step);
        let text = match (first, style.key) {
            _ if style.is_flow => style.flow(value, || draft.indent_of_line(body.start)),
            // The value moves from its key's line to the lines below, or back. A comment stays.
            (_, Some(key)) if new.is_block || was_below_key => {
                let indent = indent_below(key);
                if !body.is_empty() {
                    draft.replace(node, draft.with_blanks(body.clone()), "");
                }
                if new.is_block {
                    return draft.add_lines(body.end, &indent, &new.text);
                }
                return draft.insert_value(key.bytes().end, &hang(&new.text, &indent));
            }
            (_, Some(key)) => hang(&new.text, &indent_below(key)),
            (Some(_), _) if draft.may_start_block(body.start) => {
                hang(&new.text, &draft.indent_to(body.start))
            }
            _ => style.quotes.applied(&write::to_flow(value)),
        };
        let gap = match style.key {
            Some(key) if draft.next_is(key.bytes().end, ':').is_none() => ": ",
            _ if body.is_empty() && !file[..body.start].ends_with(' ') => " ",
            _ => "",
        };
        draft.replace(node, body, &[gap, &text].concat());
    }

    fn collection(
        &mut self,
        node: &Node<'_>,
        change: &Change<'_>,
        value: &'t Value,
        outer: Style<'t>,
    ) {
        let start = self.draft.body(node).start;
        let mut children = children::of(&self.draft, node, start);
        let style =
            outer.within(&self.draft, node, start, children.last().map(|it| it.bytes.start));
        let (mut changed, mut unwritten) = (Vec::new(), Vec::new());
        for (step, change) in change.children() {
            match step {
                Step::Index(index) => changed.push((*index, change, None)),
                Step::Key(key) => match node.entry(key) {
                    Some(entry) if entry.origin == Origin::Own => {
                        let start = entry.key_span.bytes().start;
                        let index = children.partition_point(|child| child.bytes.start < start);
                        changed.push((index, change, Some(entry)));
                    }
                    merged => unwritten.push((key, change, merged)),
                },
            }
        }
        // An anchor comes before its aliases, and must be planned before them too.
        changed.sort_by_key(|&(index, ..)| index);
        let mut removed = 0;
        for (index, change, entry) in changed {
            let style = Style { key: entry.map(|it| it.key_span), ..style };
            if let Some(Edit::Remove(_)) = change.own().next() {
                children[index].is_removed = true;
                removed += 1;
            } else if let Some(entry) = entry {
                self.node(&entry.value, &change, &value[&*entry.key], style);
            } else {
                self.node(&node.items()[index], &change, &value[index - removed], style);
            }
        }

        let entries = unwritten.into_iter().filter_map(|(key, change, merged)| {
            let value = value.get(key)?;
            let snippet = match merged {
                None => change.snippet(value, style.step),
                Some(entry) if self.edited_value(&entry.value) == Some(value) => return None,
                Some(_) => Snippet::inline(self.copy(value)?),
            };
            Some(Addition { key: Some(key), snippet, value })
        });
        let items = change.pushed(value).into_iter();
        let items = items.map(|(snippet, value)| Addition { key: None, snippet, value });
        let additions: Vec<_> = entries.chain(items).collect();
        if removed == children.len() && additions.is_empty() {
            children::remove_all(&mut self.draft, node, &children, outer);
        } else if style.is_flow {
            children::edit_flow(&mut self.draft, node, &children, &additions, style);
        } else {
            children::edit_block(&mut self.draft, node, &children, &additions, style);
        }
    }
}
