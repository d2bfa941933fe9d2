//! Reads the fields of other tools' objects. As in those tools, an empty field is an unset one.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A string, a number or a Boolean, as text.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => value.as_str().map(String::from),
    }
}

/// The value of a YAML text. Null if it cannot be read.
pub(crate) fn parsed(text: &str) -> Value {
    picket_yaml::single(text).map(|document| document.value).unwrap_or_default()
}

pub(crate) fn decoded(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(String::from_iter(base64.split_whitespace())).ok()
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(crate) fn is_set(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        _ => !value.is_null() && *value != "",
    }
}

/// Those of `keys` that are set in `spec`.
pub(crate) fn picked(spec: &Value, keys: &[&str]) -> Map<String, Value> {
    let keys = keys.iter().filter(|key| is_set(&spec[key]));
    keys.map(|key| ((*key).to_owned(), spec[key].clone())).collect()
}

/// Whether a key of a chart's values, or a text with such keys, names a security context.
pub(crate) fn names_context(key: &str) -> bool {
    key.to_lowercase().contains("securitycontext")
}
