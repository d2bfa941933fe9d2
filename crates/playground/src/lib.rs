//! What the playground's page calls. Structures cross as JSON; `web/engine.ts` has their types.

mod export;
mod view;

use picket::pod_security::{Level, Version};
use picket::{Module, Operation, PodSecurity};
use picket_check::{Options, Policies, Report, Requester, Source, check};
use picket_yaml as yaml;
use serde::Deserialize;
use serde_json::json;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use export::Deployment;
use view::View;

/// Everything that a verdict depends on.
#[derive(Deserialize)]
struct Scenario {
    policy: Module,
    manifests: String,
    settings: String,
    operation: Operation,
    namespace: String,
    user: String,
    /// Separated by commas.
    groups: String,
}

impl Scenario {
    /// The report, and the manifests that it is about.
    fn check(self) -> (Report, Source) {
        let options = self.options();
        let settings = Source { name: "settings".into(), text: self.settings };
        let manifests = Source { name: "manifests".into(), text: self.manifests };
        let report = match Policies::of_module(self.policy, &settings) {
            Ok(policies) => check(&policies, std::slice::from_ref(&manifests), &options),
            Err(error) => Report::unusable(vec![error]),
        };
        (report, manifests)
    }

    fn options(&self) -> Options {
        let defaults = Options::default();
        let groups = self.groups.split(',').filter_map(given).map(str::to_owned);
        let user = given(&self.user).unwrap_or(Requester::DEFAULT_NAME);
        Options {
            namespace: given(&self.namespace).unwrap_or(&defaults.namespace).to_owned(),
            operation: self.operation,
            requester: Requester::new(user, &groups.collect::<Vec<_>>()),
            allows_empty_input: true,
            ..defaults
        }
    }
}

fn given(field: &str) -> Option<&str> {
    Some(field.trim()).filter(|text| !text.is_empty())
}

/// The choices that the page offers, and their defaults.
#[wasm_bindgen]
pub fn catalog() -> String {
    let defaults = PodSecurity::default();
    let pinned = (0..=Version::NEWEST_MINOR).rev().map(|minor| format!("v1.{minor}"));
    let versions: Vec<_> = [defaults.version.to_string()].into_iter().chain(pinned).collect();
    json!({
        "policies": Module::ALL,
        "choices": {"level": Level::ALL, "version": versions},
        "defaults": {"level": defaults.level, "version": defaults.version.to_string()},
    })
    .to_string()
}

/// The verdicts on a scenario.
#[wasm_bindgen]
pub fn review(scenario: &str) -> Result<String, JsError> {
    let (report, manifests) = serde_json::from_str::<Scenario>(scenario)?.check();
    Ok(serde_json::to_string(&View::new(&report, &manifests))?)
}

/// The narrowest exceptions that excuse all the findings of a scenario.
#[wasm_bindgen]
pub fn suggest(scenario: &str) -> Result<String, JsError> {
    let (report, _) = serde_json::from_str::<Scenario>(scenario)?.check();
    let exceptions = report.suggestions().into_iter().flat_map(|policy| policy.exceptions);
    Ok(serde_json::to_string(&exceptions.collect::<Vec<_>>())?)
}

/// What the chart would make of a policy's settings.
#[wasm_bindgen]
pub fn plan(deployment: &str) -> Result<String, JsError> {
    Ok(serde_json::to_string(&serde_json::from_str::<Deployment>(deployment)?.plan()?)?)
}

/// What a YAML document means to kubectl and Helm. Nothing, if it cannot be read.
#[wasm_bindgen(js_name = readYaml)]
pub fn read_yaml(text: &str) -> Option<String> {
    yaml::single(text).ok().map(|document| document.value.to_string())
}
