//! Takes the values of Secrets out of manifests that are to be shared.

use picket_yaml as yaml;
use serde_json::Value;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

const VALUE_KEYS: [&str; 2] = ["data", "stringData"];

/// `text` with empty values in its Secrets, unless it has none to empty. A document that holds one is
/// written anew, since a comment or a repeated key may hold a value too.
#[wasm_bindgen(js_name = withoutSecrets)]
pub fn without_secrets(text: &str) -> Result<Option<String>, JsError> {
    if !text.to_ascii_lowercase().contains("secret") {
        return Ok(None);
    }
    let (mut values, mut result, mut copied) = (Vec::new(), String::new(), 0);
    for document in yaml::documents(text) {
        let mut document = document.map_err(unreadable)?;
        // The items of a List share their bytes, and are all written with the first.
        let bytes = empty(&mut document.value).then(|| document.bytes());
        if let Some(bytes) = bytes.filter(|bytes| bytes.end > copied) {
            result += &text[copied..bytes.start.max(copied)];
            result += &written(&emptied(&text[bytes.clone()]));
            copied = bytes.end;
        }
        values.push(document.value);
    }
    if copied == 0 {
        return Ok(None);
    }
    result += &text[copied..];
    // YAML cannot stand between the objects of a JSON stream, for one.
    let read = yaml::documents(&result).map(|it| it.ok().map(|it| it.value));
    let is_right = read.eq(values.iter().cloned().map(Some));
    Ok(Some(if is_right { result } else { written(&values) }))
}

fn unreadable(error: yaml::Error) -> JsError {
    JsError::new(&format!(
        "No link was made, because line {} cannot be read, and a Secret may be there. \
         Correct or remove that document.",
        error.position.line
    ))
}

fn emptied(text: &str) -> Vec<Value> {
    let mut values = Vec::from_iter(yaml::documents(text).flatten().map(|it| it.value));
    values.iter_mut().for_each(|value| _ = empty(value));
    values
}

fn written(values: &[Value]) -> String {
    Vec::from_iter(values.iter().map(yaml::to_string)).join("---\n")
}

/// Empties each Secret within `value`, and says whether one had a value.
fn empty(value: &mut Value) -> bool {
    let is_secret = value["kind"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("Secret"));
    let mut has_value = false;
    for (key, field) in value.as_object_mut().into_iter().flatten() {
        if is_secret && VALUE_KEYS.contains(&&**key) {
            has_value = true;
            let keys = field.as_object().into_iter().flat_map(|map| map.keys());
            *field = keys.map(|key| (key.clone(), "")).collect();
        }
        let generators = field.as_array_mut().filter(|_| key == "secretGenerator");
        for generator in generators.into_iter().flatten().filter_map(Value::as_object_mut) {
            has_value |= generator.remove("literals").is_some();
        }
        has_value |= empty(field);
    }
    for item in value.as_array_mut().into_iter().flatten() {
        has_value |= empty(item);
    }
    // A string can hold objects too, as in a patch, a ConfigMap or kubectl's annotation.
    let text = value.as_str().filter(|text| text.contains("kind")).unwrap_or_default();
    let inner = yaml::documents(text).flatten().map(|it| it.value).filter(Value::is_object);
    let mut inner = Vec::from_iter(inner);
    if inner.iter_mut().fold(false, |found, it| empty(it) | found) {
        (*value, has_value) = (written(&inner).into(), true);
    }
    has_value
}
