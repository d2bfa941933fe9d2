//! What the playground's page calls. Structures cross as JSON; `web/engine.ts` has their types.

mod deployed;
mod export;
mod fixing;
mod scenario;
mod secrets;
mod verdict;
mod view;

use picket::pod_security::{Level, Version};
use picket::{Module, PodSecurity, path};
use picket_deploy::Registry;
use picket_yaml::{self as yaml, Edit};
use serde_json::{Value, from_str, json, to_string};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use deployed::is_for_pods;
use export::Deployment;
use scenario::Scenario;

/// The choices that the page offers.
#[wasm_bindgen]
pub fn catalog() -> String {
    let pinned = (0..=Version::NEWEST_MINOR).rev().map(|minor| format!("v1.{minor}"));
    let versions: Vec<_> = ["latest".into()].into_iter().chain(pinned).collect();
    json!({
        "policies": Module::ALL,
        "withProfile": Vec::from_iter(Module::ALL.iter().filter(|it| is_for_pods(**it))),
        "choices": {"level": Level::ALL, "version": versions},
    })
    .to_string()
}

/// The verdicts on a scenario.
#[wasm_bindgen]
pub fn review(scenario: &str) -> Result<String, JsError> {
    Ok(from_str::<Scenario>(scenario)?.review()?)
}

/// The manifests with one finding fixed. If `only` is null, all that `picket fix` would fix are.
#[wasm_bindgen]
pub fn fix(scenario: &str, only: &str) -> Result<String, JsError> {
    Ok(to_string(&from_str::<Scenario>(scenario)?.fix(from_str(only)?))?)
}

/// The settings with an exception for one finding. If `only` is null, every finding gets one.
#[wasm_bindgen]
pub fn except(scenario: &str, only: &str) -> Result<String, JsError> {
    from_str::<Scenario>(scenario)?.except(from_str(only)?).map_err(uneditable)
}

/// The settings with a key at their top set to a word.
#[wasm_bindgen(js_name = setKey)]
pub fn set_key(settings: &str, key: &str, word: &str) -> Result<String, JsError> {
    let edit = Edit::Set(path![key], yaml::to_string(&word));
    yaml::edit(settings, &[edit]).map_err(uneditable)
}

fn uneditable(error: yaml::Error) -> JsError {
    JsError::new(&format!("The settings are left as they are: {}", error.problem))
}

/// The values with which the chart would install a policy.
#[wasm_bindgen(js_name = chartValues)]
pub fn chart_values(deployment: &str) -> Result<String, JsError> {
    from_str::<Deployment>(deployment)?.chart_values()
}

/// The objects that the chart would make of those values.
#[wasm_bindgen]
pub fn policies(deployment: &str) -> Result<String, JsError> {
    from_str::<Deployment>(deployment)?.admission_policies()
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

/// The manifests with empty values in their Secrets. Nothing, if no Secret has a value.
#[wasm_bindgen(js_name = withoutSecrets)]
pub fn without_secrets(manifests: &str) -> Result<Option<String>, JsError> {
    secrets::left_out(manifests).map_err(|error| {
        let line = error.position.line;
        JsError::new(&format!(
            "No link was made, because line {line} cannot be read, and a Secret may be there. \
             Correct or remove that document."
        ))
    })
}

/// The level and the version that settings give or leave at their defaults. Null, unless they are a map.
#[wasm_bindgen]
pub fn profile(settings: &str) -> String {
    let read = yaml::single(settings).ok().map(|document| document.value);
    let defaults = PodSecurity::default();
    let words = read.filter(|it| it.is_object() || it.is_null()).map(|settings| {
        let word = |key: &str, default: String| match &settings[key] {
            Value::Null => default,
            Value::String(word) => word.clone(),
            other => other.to_string(),
        };
        let level = word("level", defaults.level.to_string());
        json!({"level": level, "version": word("version", defaults.version.to_string())})
    });
    json!(words).to_string()
}
