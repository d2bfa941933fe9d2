//! Parses JSON, with errors that name the field and leave its value out.

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;

use crate::FieldError;
use crate::error::one_of;
use crate::json::Map;

/// Parses a whole document; an error names the field.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, FieldError> {
    parse_seed(json, PhantomData)
}

/// As [`parse`], for a reader that has state. Inlined, its large frame would stay on the stack
/// during the decision, and a module would touch a second page.
#[inline(never)]
pub(crate) fn parse_seed<'a, S: DeserializeSeed<'a>>(
    json: &'a str,
    seed: S,
) -> Result<S::Value, FieldError> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let parsed = seed.deserialize(&mut reader);
    parsed
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| FieldError::from_json(json, &error))
}

impl FieldError {
    /// Rewords serde's message, which quotes the offending value.
    #[cold]
    pub(crate) fn from_json(json: &str, error: &serde_json::Error) -> Self {
        let message = error.to_string();
        if !error.is_data() {
            return Self::new("", &["not readable as JSON: ", &message].concat());
        }
        let message = message.rsplit_once(" at line ").map_or(&*message, |(text, _)| text);
        let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
        let local = if let Some(key) = found.strip_prefix("missing field `") {
            Self::missing(key.trim_end_matches('`'))
        } else if let Some(key) = found.strip_prefix("unknown field `") {
            let key = key.strip_suffix('`').unwrap_or(key);
            let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
            let problem = ["unknown key, expected ", &one_of(key, &known)].concat();
            Self::new(key, &problem)
        } else if found.starts_with("invalid ") {
            Self::new("", &["must be ", in_plain_words(expected)].concat())
        } else {
            Self::new("", message)
        };
        let lines_before = json.split_inclusive('\n').take(error.line().saturating_sub(1));
        local.located(
            json,
            json.as_ptr().addr() + lines_before.map(str::len).sum::<usize>() + error.column(),
        )
    }

    /// Puts the error under the innermost value of `json` that reaches `address`. Tracking the path
    /// while parsing, with `serde_path_to_error`, would compile every view twice, for over 100 kB.
    fn located(self, json: &str, address: usize) -> Self {
        let reaches = |value: &RawValue| {
            let start = value.get().as_ptr().addr();
            (start..=start + value.get().len()).contains(&address)
        };
        if let Ok(Map::<&RawValue>(entries)) = serde_json::from_str(json)
            && let Some((key, value)) = entries.iter().find(|(_, value)| reaches(value))
        {
            return self.located(value.get(), address).under(&**key);
        }
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json)
            && let Some(index) = items.iter().position(|item| reaches(item))
        {
            return self.located(items[index].get(), address).under(index);
        }
        self
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "i32" => "a 32-bit whole number",
        "i64" => "a whole number",
        "a sequence" => "a list",
        "a boolean" => "true or false",
        other => other,
    }
}
