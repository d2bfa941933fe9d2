//! Quotes new strings as their neighbours are quoted.

use serde_json::Value;

use super::layout::{Splice, spliced};
use crate::node::Node;
use crate::part::single;
use crate::write::to_flow;

/// The quotation marks that keys and values get even where they need none.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Quotes {
    pub key: Option<char>,
    pub value: Option<char>,
}

impl Quotes {
    /// The quotes of the strings in `node`. If it has none that tell, these stay.
    pub fn within(self, file: &str, node: &Node<'_>) -> Self {
        let of = |keys: bool, outer: Option<char>| {
            let mut mark = None;
            let are_quoted = node.all_strings(&mut |is_key, span, text| {
                match file[span.bytes()].chars().next().filter(|_| is_key == keys) {
                    // A value such as "1000" must have quotes, so it says nothing of the style.
                    Some(own @ ('"' | '\'')) if mark.is_none() => {
                        mark = (keys || to_flow(&text) == text).then_some(own);
                    }
                    None | Some('"' | '\'' | '|' | '>' | '&' | '*' | '!') => {}
                    Some(_) => return false,
                }
                true
            });
            mark.or(outer).filter(|_| are_quoted)
        };
        Self { key: of(true, self.key), value: of(false, self.value) }
    }

    /// `yaml` with these quotes, at every depth. Block scalars stay as they are.
    pub fn applied(self, yaml: &str) -> String {
        let mut splices = Vec::new();
        if self != Self::default()
            && let Ok(document) = single(yaml)
        {
            document.root.all_strings(&mut |is_key, span, text| {
                let (range, mark) = (span.bytes(), if is_key { self.key } else { self.value });
                let written = &yaml[range.clone()];
                if mark.is_some() && (written == text || written.starts_with(['"', '\''])) {
                    splices.push(Splice { range, text: quoted(text, mark) });
                }
                true
            });
        }
        splices.sort_by_key(|splice| splice.range.start);
        spliced(yaml, &splices)
    }
}

/// `text` between such marks. Without a mark it has only the quotes that it needs.
pub(super) fn quoted(text: &str, mark: Option<char>) -> String {
    match mark {
        None => to_flow(&text),
        Some('\'') if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', "''")),
        Some(_) => Value::from(text).to_string(),
    }
}
