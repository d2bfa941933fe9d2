//! What the page copies out: values for the chart, or the objects that the chart makes of them.

use picket::{Module, path};
use picket_deploy::values::{Release, merge};
use picket_deploy::{Mode, Registry, settings_key, values_key};
use picket_yaml::{self as yaml, Edit};
use serde_json::json;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use crate::deployed::modules;

/// This travels with the values, to people who never saw the dialog.
const MERGE_ADVICE: &str = "# Merge these into the values that your release already has.\n";

/// The values with which the chart would install a policy, unless it would refuse them.
#[wasm_bindgen(js_name = chartValues)]
pub fn chart_values(
    policy: &str,
    text: &str,
    mode: &str,
    registry: &str,
) -> Result<String, JsError> {
    let policy: Module = serde_json::from_value(policy.into())?;
    let mode: Mode = serde_json::from_value(mode.into())?;
    let settings = yaml::single(text).map_err(|error| unusable(error.problem))?.value;
    let modules = modules(policy, &settings);
    Release::of_settings(&modules, &settings, mode, registry).map_err(unusable)?;

    let mut frame = MERGE_ADVICE.to_owned() + &yaml::to_string(&json!({"registry": registry}));
    for key in modules.into_iter().map(values_key) {
        frame += &yaml::to_string(&json!({key: {"enabled": true, "mode": mode}}));
    }
    let place = path![settings_key(policy), "settings"];
    let with = |text: String| yaml::edit(&frame, &[Edit::Set(place.clone(), text)]);
    // To Helm, null settings would remove the chart's defaults.
    if settings.is_null() {
        return Ok(with("{}".into())?);
    }
    // The user's text keeps its comments, but not every way of writing a document can nest.
    let lines = text.trim_start_matches('\u{feff}').lines();
    let written = Vec::from_iter(lines.filter(|line| line.trim_end() != "---")).join("\n");
    Ok(with(written).or_else(|_| with(yaml::to_string(&settings)))?)
}

/// The objects that the chart makes of those values, for their policies alone. As there, the
/// exception sets are packed, since policy-server pays for every node of a map on every request.
#[wasm_bindgen(js_name = chartObjects)]
pub fn chart_objects(chart_values: &str) -> Result<String, JsError> {
    let mut values = json!({values_key(Module::PodSecurity): {"enabled": false}});
    merge(&mut values, &yaml::single(chart_values)?.value);
    let release = Release::new("", values).map_err(unusable)?;
    // A policy's own type keeps its fields in their usual order.
    let policies = release.policies.iter().map(|it| yaml::to_string(&it.policy));
    let others = release.objects().skip(policies.len()).map(|it| yaml::to_string(&it));
    Ok(Vec::from_iter(policies.chain(others)).join("---\n"))
}

/// Why the chart would refuse a registry. Empty if it takes it.
#[wasm_bindgen(js_name = registryProblem)]
pub fn registry_problem(registry: &str) -> String {
    match registry.parse::<Registry>() {
        Ok(_) => String::new(),
        Err(_) if registry.is_empty() => {
            "Enter the registry to which you have published Picket.".into()
        }
        Err(problem) => format!("The chart refuses this: {problem}."),
    }
}

fn unusable(cause: impl std::fmt::Display) -> JsError {
    JsError::new(&format!("Fix the settings first: {cause}"))
}
