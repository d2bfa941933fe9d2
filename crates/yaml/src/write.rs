//! Writes YAML that kubectl and Helm read back as the same value.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::node::Content;
use crate::{json, scalar};

/// The YAML of `value`, in block style and with its fields in their order.
///
/// ```
/// let value = serde_json::json!({"add": ["CHOWN"], "mode": "0644"});
/// assert_eq!(picket_yaml::to_string(&value), "add:\n  - CHOWN\nmode: \"0644\"\n");
/// ```
///
/// # Panics
///
/// If `value` has no form in JSON, as a map whose keys are lists has none.
pub fn to_string(value: &impl Serialize) -> String {
    Snippet::of_json(&to_json(value)).text + "\n"
}

/// As [`to_string`], but on one line in flow style, and without a line break.
///
/// ```
/// let value = serde_json::json!({"add": ["CHOWN", "a,b"]});
/// assert_eq!(picket_yaml::to_flow(&value), r#"{add: [CHOWN, "a,b"]}"#);
/// ```
pub fn to_flow(value: &impl Serialize) -> String {
    flow(&to_json(value), false)
}

/// `value` on one line, in JSON or else in YAML's flow style.
pub(super) fn one_line(value: &Value, is_json: bool) -> String {
    flow(&to_json(value), is_json)
}

/// The text of JSON keeps the order of a struct's fields, which a `Value` would lose.
fn to_json(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("the value has a form in JSON")
}

/// The outermost level of some JSON.
enum Shape<'j> {
    Map(Vec<(String, &'j RawValue)>),
    List(Vec<&'j RawValue>),
    Text(String),
    /// A number, a boolean, null, `{}` or `[]`.
    Literal(&'j str),
}

impl<'j> Shape<'j> {
    fn of(json: &'j RawValue) -> Self {
        const VALID: &str = "serde_json wrote it";
        let string = |json: &RawValue| serde_json::from_str(json.get()).expect(VALID);
        match json.get() {
            text @ ("{}" | "[]") => Self::Literal(text),
            text if text.starts_with('{') => {
                let pairs = json::pairs(text).expect(VALID).into_iter();
                Self::Map(pairs.map(|(key, value)| (string(key), value)).collect())
            }
            text if text.starts_with('[') => Self::List(serde_json::from_str(text).expect(VALID)),
            text if text.starts_with('"') => Self::Text(string(json)),
            text => Self::Literal(text),
        }
    }
}

/// The YAML of one value, unindented and without a last line break.
#[derive(Clone)]
pub(super) struct Snippet {
    pub text: String,
    /// Whether it is a map or a list in block style, which cannot start on its key's line.
    pub is_block: bool,
}

impl Snippet {
    pub fn inline(text: String) -> Self {
        Self { text, is_block: false }
    }

    pub fn block(lines: impl Iterator<Item = String>) -> Self {
        Self { text: lines.collect::<Vec<_>>().join("\n"), is_block: true }
    }

    fn of_json(json: &RawValue) -> Self {
        match Shape::of(json) {
            Shape::Map(entries) => {
                Self::block(entries.iter().map(|(key, it)| Self::of_json(it).as_entry(key, 2)))
            }
            Shape::List(items) => Self::block(items.iter().map(|it| Self::of_json(it).as_item())),
            Shape::Text(text) => Self::inline(block_string(&text)),
            Shape::Literal(text) => Self::inline(text.into()),
        }
    }

    /// The entry of a block map that has this value. `step` is the width of one indentation.
    pub fn as_entry(&self, key: &str, step: usize) -> String {
        let (key, indent) = (string(key), " ".repeat(step));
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

fn flow(json: &RawValue, is_json: bool) -> String {
    match Shape::of(json) {
        Shape::Map(entries) => {
            let entries = entries
                .iter()
                .map(|(key, it)| format!("{}: {}", flow_string(key, is_json), flow(it, is_json)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        Shape::List(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| flow(it, is_json))).join(", "))
        }
        Shape::Text(text) => flow_string(&text, is_json),
        Shape::Literal(text) => text.into(),
    }
}

pub(super) fn flow_string(text: &str, is_json: bool) -> String {
    if is_json || text.contains([',', '[', ']', '{', '}', '?']) {
        double_quoted(text)
    } else {
        string(text).into_owned()
    }
}

fn block_string(text: &str) -> String {
    let body = text.strip_suffix('\n').unwrap_or(text);
    let is_literal = body.contains('\n')
        && !body.starts_with([' ', '\n'])
        && !body.ends_with([' ', '\n'])
        && body.split('\n').all(is_printable_ascii);
    match is_literal {
        true if body.len() < text.len() => format!("|\n{body}"),
        true => format!("|-\n{body}"),
        false => string(text).into_owned(),
    }
}

/// A string on one line, with quotes unless every YAML reader takes it for that string without.
fn string(text: &str) -> Cow<'_, str> {
    if !is_printable_ascii(text) {
        return double_quoted(text).into();
    }
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && matches!(scalar::resolve(text.into(), true, None), Ok(Content::Text(_)));
    match is_plain {
        true => text.into(),
        false if text.contains(['"', '\\']) => format!("'{}'", text.replace('\'', "''")).into(),
        false => double_quoted(text).into(),
    }
}

fn is_printable_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// A JSON string, with escapes also for what YAML forbids or takes for a line break.
fn double_quoted(text: &str) -> String {
    let mut quoted = String::new();
    for letter in Value::from(text).to_string().chars() {
        match letter {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                quoted += &format!("\\u{:04x}", u32::from(letter));
            }
            _ => quoted.push(letter),
        }
    }
    quoted
}
