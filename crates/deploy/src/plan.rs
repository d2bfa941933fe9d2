//! One module's policies, for callers that have settings and no values.

use picket::{FieldError, Module};
use serde_json::Value;

use crate::values::Release;
use crate::{ClusterAdmissionPolicy, Mode, Registry};

/// Where the modules are published, and what a denial does.
pub struct Options(Registry, Mode);

impl Options {
    /// Everything else is as in the chart's defaults.
    pub fn new(registry: Registry, mode: Mode) -> Self {
        Self(registry, mode)
    }
}

/// The policies of [`Release::of_settings`].
pub fn policies(
    module: Module,
    settings: &Value,
    Options(registry, mode): &Options,
) -> Result<Vec<ClusterAdmissionPolicy>, FieldError> {
    let release = Release::of_settings(&[module], settings, *mode, &registry.to_string())?;
    Ok(release.policies.into_iter().map(|it| it.policy).collect())
}
