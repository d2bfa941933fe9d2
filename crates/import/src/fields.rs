//! Reads the fields of a source. Its types refuse unknown fields, since one may be a condition.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Result;

pub fn parse<T: DeserializeOwned>(value: &Value) -> Result<T> {
    picket_deploy::deserialize(&tidied(value, str::to_owned, false)).map_err(|error| {
        let path = if error.path.is_empty() { "it".into() } else { error.path.to_string() };
        match error.problem.starts_with("unknown field") {
            true => format!("the field {path} is not understood").into(),
            false => format!("{path} is not understood: {}", error.problem).into(),
        }
    })
}

/// A copy of a map without the `ignored` keys.
pub fn without(value: &Value, ignored: &[&str]) -> Value {
    let Some(map) = value.as_object() else { return value.clone() };
    let kept = map.iter().filter(|(key, _)| !ignored.contains(&key.as_str()));
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A map without the keys that are null or empty.
pub fn without_empty(mut map: Value) -> Value {
    let empty = [Value::Null, json!([]), json!({})];
    map.as_object_mut().into_iter().for_each(|map| map.retain(|_, it| !empty.contains(it)));
    map
}

/// The items of a list. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. Any other value has none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether `text` holds `word`, and not just as a part of a longer one.
pub fn has_word(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|it| it == word)
}

/// A copy with each string passed through `tidy`, and without null fields, which count as absent.
/// Within a Kyverno pattern they stay, since `X(nfs): null` there forbids a field.
pub fn tidied(value: &Value, tidy: fn(&str) -> String, is_pattern: bool) -> Value {
    match value {
        Value::String(text) => tidy(text).into(),
        Value::Array(items) => items.iter().map(|item| tidied(item, tidy, is_pattern)).collect(),
        Value::Object(map) => {
            let present = map.iter().filter(|(_, value)| is_pattern || !value.is_null());
            let entries = present.map(|(key, value)| {
                let is_pattern = is_pattern || key == "pattern" || key == "anyPattern";
                (key.clone(), tidied(value, tidy, is_pattern))
            });
            entries.collect()
        }
        scalar => scalar.clone(),
    }
}
