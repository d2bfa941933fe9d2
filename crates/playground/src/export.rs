//! What the chart would make of some settings.

use picket::Module;
use picket_deploy::{ClusterAdmissionPolicy, Mode, Options};
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsError;

const EXAMPLE_REGISTRY: &str = "registry.example.com/picket";

/// A policy's settings, and the choices of the copy dialog.
#[derive(Deserialize)]
pub struct Deployment {
    policy: Module,
    settings: String,
    mode: Mode,
    /// Empty if it is not known yet.
    registry: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    values_key: &'static str,
    policies: Vec<ClusterAdmissionPolicy>,
}

impl Deployment {
    pub fn plan(&self) -> Result<Plan, JsError> {
        let registry = if self.registry.is_empty() { EXAMPLE_REGISTRY } else { &self.registry };
        let options = Options::new(registry.parse().map_err(JsError::new)?, self.mode);
        let settings = picket_yaml::single(&self.settings)?.value;
        let policies = picket_deploy::policies(self.policy, &settings, &options)?;
        Ok(Plan { values_key: picket_deploy::values_key(self.policy), policies })
    }
}
