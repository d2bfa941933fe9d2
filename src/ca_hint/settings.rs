//! The settings of ca-hint, which the controller reads too.

use serde::Deserialize;

use crate::{LabelSelector, List, Pattern};

/// The label on a selected Namespace. Its value is the ConfigMap's name.
pub const HINT_LABEL: &str = "picket/ca-hint";

/// Labels the Namespaces that need the management CA, and points HelmReleases at its ConfigMap.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct CaHint {
    /// Picks the namespaces of workload clusters.
    pub namespace_selector: LabelSelector,
    /// The name of the ConfigMap in each of them.
    pub config_map: String,
    /// The ConfigMap's data key.
    pub values_key: String,
    /// The Helm value that holds the base64 of the PEM. Dots nest.
    pub values_path: String,
    /// Patterns for the names of Flux HelmReleases that get the `valuesFrom` entry.
    pub helm_releases: List<Pattern>,
}

from_objects_only!(CaHint);

impl Default for CaHint {
    fn default() -> Self {
        Self {
            namespace_selector: LabelSelector::has_label("sylva-project.org/workload-cluster"),
            config_map: "add-mgmt-ca-cm".into(),
            values_key: "values".into(),
            values_path: "additional_ca_delayed_update".into(),
            helm_releases: List::default(),
        }
    }
}

impl CaHint {
    /// Whether the namespace whose labels `label` looks up gets the ConfigMap. One that is older
    /// than the policy never passed admission, so being selected counts as much as the hint.
    pub fn serves<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        label(HINT_LABEL) == Some(&self.config_map) || self.namespace_selector.matches(label)
    }
}
