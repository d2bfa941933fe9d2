//! What the page copies out: values for the chart, or the objects that the chart makes of them.

use picket::{Module, path};
use picket_deploy::values::Release;
use picket_deploy::{Mode, settings_key, values_key};
use picket_yaml::{self as yaml, Edit};
use serde::Deserialize;
use serde_json::{Value, json};
use wasm_bindgen::JsError;

use crate::deployed::modules;

/// This travels with the values, to people who never saw the dialog.
const MERGE_ADVICE: &str = "# Merge these into the values that your release already has.\n";

/// A policy's settings, and the choices of the copy dialog.
#[derive(Deserialize)]
pub struct Deployment {
    policy: Module,
    settings: String,
    mode: Mode,
    registry: String,
}

impl Deployment {
    pub fn admission_policies(&self) -> Result<String, JsError> {
        let settings = self.read_settings()?;
        let modules = modules(self.policy, &settings);
        let release = Release::of_settings(&modules, &settings, self.mode, &self.registry)
            .map_err(unusable)?;
        // A policy's own type keeps its fields in their usual order.
        let policies = release.policies.iter().map(|it| yaml::to_string(&it.policy));
        let others = release.objects().skip(policies.len()).map(|it| yaml::to_string(&it));
        Ok(Vec::from_iter(policies.chain(others)).join("---\n"))
    }

    pub fn chart_values(&self) -> Result<String, JsError> {
        // The chart refuses the settings of which no policies can be made.
        self.admission_policies()?;
        let settings = self.read_settings()?;
        let mut frame =
            MERGE_ADVICE.to_owned() + &yaml::to_string(&json!({"registry": self.registry}));
        for key in modules(self.policy, &settings).into_iter().map(values_key) {
            frame += &yaml::to_string(&json!({key: {"enabled": true, "mode": self.mode}}));
        }
        let place = path![settings_key(self.policy), "settings"];
        let with = |text: String| yaml::edit(&frame, &[Edit::Set(place.clone(), text)]);
        // To Helm, null settings would remove the chart's defaults.
        if settings.is_null() {
            return Ok(with("{}".into())?);
        }
        // The user's text keeps its comments, but not every way of writing a document can nest.
        let lines = self.settings.trim_start_matches('\u{feff}').lines();
        let written = Vec::from_iter(lines.filter(|line| line.trim_end() != "---")).join("\n");
        Ok(with(written).or_else(|_| with(yaml::to_string(&settings)))?)
    }

    fn read_settings(&self) -> Result<Value, JsError> {
        Ok(yaml::single(&self.settings).map_err(|error| unusable(error.problem))?.value)
    }
}

fn unusable(cause: impl std::fmt::Display) -> JsError {
    JsError::new(&format!("Fix the settings first: {cause}"))
}
