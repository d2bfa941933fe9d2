//! New text for a document in block style.

use itertools::Itertools;
use serde_json::Value;

use crate::write::to_flow;

/// The YAML of one value, unindented and without a last line break.
#[derive(Clone)]
pub(super) struct Snippet {
    pub text: String,
    /// Whether it is a map or a list in block style, which cannot start on its key's line.
    pub is_block: bool,
}

impl Snippet {
    /// `yaml` is the text of `value`.
    pub fn new(yaml: &str, value: &Value) -> Self {
        let text = Some(yaml.trim_end()).filter(|text| !text.is_empty()).unwrap_or("null");
        if (value.is_object() || value.is_array()) && !text.starts_with(['{', '[']) {
            return Self { text: text.into(), is_block: true };
        }
        // Its further lines will hang below a key or a dash, so they lose the indentation they share.
        let further = text.lines().skip(1).filter(|line| !line.is_empty());
        let shared = further.map(|line| line.len() - line.trim_start_matches(' ').len()).min();
        Self::inline(text.replace(&format!("\n{:1$}", "", shared.unwrap_or(0)), "\n"))
    }

    pub fn inline(text: String) -> Self {
        Self { text, is_block: false }
    }

    pub fn block(mut lines: impl Iterator<Item = String>) -> Self {
        Self { text: lines.join("\n"), is_block: true }
    }

    /// The entry of a block map that has this value. `step` is the width of one indentation.
    pub fn as_entry(&self, key: &str, step: usize) -> String {
        let (key, indent) = (to_flow(&key), " ".repeat(step));
        let gap = if self.is_block { format!("\n{indent}") } else { " ".into() };
        format!("{key}:{gap}{}", hang(&self.text, &indent))
    }

    /// The item of a block list that has this value.
    pub fn as_item(&self) -> String {
        format!("- {}", hang(&self.text, "  "))
    }
}

/// Indents every line but the first, unless it is empty.
pub(super) fn hang(text: &str, indent: &str) -> String {
    let mut lines = text.split_inclusive('\n');
    let mut hung = lines.next().unwrap_or_default().to_owned();
    lines.for_each(|line| hung.extend([if line == "\n" { "" } else { indent }, line]));
    hung
}
