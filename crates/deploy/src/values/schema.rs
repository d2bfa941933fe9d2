//! Checks values against the chart's own schema, as Helm does. It knows the keywords that the schema
//! has outside the modules' `settings`, which the modules check themselves.

use std::sync::LazyLock;

use picket::FieldError;
use regex::bytes::RegexBuilder;
use serde_json::Value;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema: Value =
        serde_json::from_str(include_str!("values.schema.json")).expect("the schema is JSON");
    // `Registry` has the same pattern, and tells which part is wrong.
    schema["properties"]["registry"]["pattern"].take();
    schema
});

/// Checks values that already have their defaults.
pub(super) fn check(values: &Value) -> Result<(), FieldError> {
    check_part(&SCHEMA, values)
}

fn check_part(schema: &Value, value: &Value) -> Result<(), FieldError> {
    if schema.is_null() {
        return Ok(());
    }
    if !fits(schema, value) {
        return Err(FieldError::new("", &format!("must be {}", expected(schema))));
    }
    for (index, item) in items(value).enumerate() {
        check_part(&schema["items"], item).map_err(|error| error.under(index))?;
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let known = &schema["properties"];
        let inner = known.get(key).unwrap_or(&schema["additionalProperties"]);
        if inner == false {
            let problem = format!("is not a key here; use one of {}", super::keys(known));
            return Err(FieldError::new(key, &problem));
        }
        check_part(&schema["propertyNames"], &key.as_str().into())
            .and_then(|()| check_part(inner, field))
            .map_err(|error| error.under(key.as_str()))?;
    }
    let mut required = items(&schema["required"]).filter_map(Value::as_str);
    let missing = required.find(|key| value.get(key).is_none());
    missing.map_or(Ok(()), |key| Err(FieldError::new(key, "is needed, and may not be left empty")))
}

/// Whether a value meets the keywords that are about itself, and not about its parts.
fn fits(schema: &Value, value: &Value) -> bool {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let matches = |pattern: &str, text: &str| {
        let regex = RegexBuilder::new(pattern).unicode(false).build();
        regex.expect("the schema's patterns are valid").is_match(text.as_bytes())
    };
    schema.as_object().into_iter().flatten().all(|(keyword, rule)| {
        match (&**keyword, rule, value) {
            ("type", ..) => rule == kind || items(rule).any(|it| it == kind),
            ("const", ..) => rule == value,
            ("enum", ..) => items(rule).any(|it| it == value),
            ("anyOf", ..) => items(rule).any(|it| fits(it, value)),
            ("not", ..) => !fits(rule, value),
            ("pattern", Value::String(pattern), Value::String(text)) => matches(pattern, text),
            ("maxLength", _, Value::String(text)) => Some(text.len() as u64) <= rule.as_u64(),
            ("minimum", _, Value::Number(number)) => number.as_f64() >= rule.as_f64(),
            ("maximum", _, Value::Number(number)) => number.as_f64() <= rule.as_f64(),
            _ => true,
        }
    })
}

/// What a schema asks for, in words.
fn expected(schema: &Value) -> String {
    let words = items(&schema["enum"]).map(Value::to_string);
    match (schema["title"].as_str(), schema["type"].as_str()) {
        (Some(title), _) => title.into(),
        (_, Some("object")) => "a map".into(),
        (_, Some("array")) => "a list".into(),
        (_, Some("boolean")) => "true or false".into(),
        (_, Some(kind)) => format!("a {kind}"),
        (None, None) => format!("one of {}", Vec::from_iter(words).join(", ")),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
