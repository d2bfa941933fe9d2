//! How the text around a value is written, so that new text can be written in the same way.

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::layout::Draft;
use super::quotes::Quotes;
use super::snippet::hang;
use crate::node::Node;
use crate::position::Span;
use crate::write;

#[derive(Clone, Copy, Default)]
pub(super) struct Style<'t> {
    /// The value's key, if it has one.
    pub key: Option<Span>,
    /// The width of one indentation in block style.
    pub step: usize,
    pub is_flow: bool,
    pub quotes: Quotes,
    /// One indentation, in JSON that has a line for each entry.
    pub json_indent: Option<&'t str>,
}

impl<'t> Style<'t> {
    fn is_json(&self) -> bool {
        self.is_flow && self.quotes.key == Some('"')
    }

    /// The style of the children of `node`, which has this style and whose body is at `start`. Its
    /// last child is at `last`.
    pub fn within(
        mut self,
        draft: &Draft<'t>,
        node: &Node<'_>,
        start: usize,
        last: Option<usize>,
    ) -> Self {
        if !self.is_json() {
            self.quotes = self.quotes.within(draft.file, node);
        }
        if node.is_block() && !self.is_flow {
            let column = |offset: usize| draft.line_before(offset).len();
            let key = self.key.filter(|_| node.is_map());
            let step = key.and_then(|key| column(start).checked_sub(column(key.bytes().start)));
            return Self { step: step.filter(|&step| step > 0).unwrap_or(self.step), ..self };
        }
        self.is_flow = true;
        let Some(last) = last else { return self };
        let indent = draft.indent_before(last).filter(|_| self.is_json());
        let json_indent =
            indent.and_then(|indent| indent.strip_prefix(draft.indent_of_line(start)));
        Self { json_indent, ..self }
    }

    /// `value` as it is written within brackets or braces, on a line that has `indent`.
    pub fn flow<'i>(&self, value: &Value, indent: impl FnOnce() -> &'i str) -> String {
        let Some(step) = self.json_indent else {
            let yaml = || self.quotes.applied(&write::to_flow(value));
            return if self.is_json() { value.to_string() } else { yaml() };
        };
        let (mut json, formatter) = (Vec::new(), PrettyFormatter::with_indent(step.as_bytes()));
        let mut serializer = Serializer::with_formatter(&mut json, formatter);
        value.serialize(&mut serializer).expect("a value is JSON");
        hang(&String::from_utf8_lossy(&json), indent())
    }
}
