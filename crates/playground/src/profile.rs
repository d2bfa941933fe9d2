//! The Level and Version controls, whose values live in the settings.

use picket::pod_security::{Level, Version};
use picket::{PodSecurity, path};
use picket_yaml::{self as yaml, Edit};
use serde::Serialize;
use serde_json::Value;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Picker {
    key: &'static str,
    choices: Vec<String>,
    /// What the settings say, or else the default.
    word: String,
    /// Whether the settings are a map, in which the key can be set.
    is_enabled: bool,
}

/// What each control shows for some settings.
#[wasm_bindgen]
pub fn pickers(settings: &str) -> Result<Vec<Ts<Picker>>, JsError> {
    let read = yaml::single(settings).ok().map(|document| document.value);
    let map = read.filter(|it| it.is_object() || it.is_null());
    let picker = |key: &'static str, default: String, choices: Vec<String>| {
        let word = match map.as_ref().map(|map| &map[key]) {
            None | Some(Value::Null) => default,
            Some(Value::String(word)) => word.clone(),
            Some(other) => other.to_string(),
        };
        Picker { key, choices, word, is_enabled: map.is_some() }.into_ts()
    };
    let PodSecurity { level, version, .. } = PodSecurity::default();
    let pinned = (0..=Version::NEWEST_MINOR).rev().map(|minor| format!("v1.{minor}"));
    Ok(vec![
        picker("level", level.to_string(), Level::ALL.iter().map(Level::to_string).collect())?,
        picker(
            "version",
            version.to_string(),
            ["latest".into()].into_iter().chain(pinned).collect(),
        )?,
    ])
}

/// The settings with a key at their top set to a word.
#[wasm_bindgen(js_name = setKey)]
pub fn set_key(settings: &str, key: &str, word: &str) -> Result<String, JsError> {
    let edit = Edit::Set(path![key], yaml::to_string(&word));
    yaml::edit(settings, &[edit]).map_err(crate::uneditable)
}
