//! Marks where the management CA is wanted. The controller reads the same settings, and writes it.

mod release;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::edit::{Edit, edit, quoted};
use crate::error::{each, require};
use crate::metadata::Metadata;
use crate::request::Side;
use crate::{FieldError, LabelSelector, List, Pattern, Policy, Request, Verdict, path, syntax};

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

impl Policy for CaHint {
    type Object<'a> = &'a RawValue;

    fn check(&self) -> Result<(), FieldError> {
        self.namespace_selector.check().map_err(|error| error.under("namespaceSelector"))?;
        let reads_own_label = self.namespace_selector.keys().any(|key| key == HINT_LABEL);
        let problem = "cannot depend on picket/ca-hint, the label that this policy sets";
        require(!reads_own_label, "namespaceSelector", problem)?;
        syntax::DNS_SUBDOMAIN.exact("configMap", &self.config_map)?;
        syntax::LABEL_VALUE.exact("configMap", &self.config_map)?;
        syntax::DATA_KEY.exact("valuesKey", &self.values_key)?;
        syntax::VALUES_PATH.check("valuesPath", &self.values_path)?;
        each("helmReleases", &self.helm_releases, |name| syntax::DNS_SUBDOMAIN.pattern(name))
    }

    fn decide(&self, request: &Request<'_>) -> Result<Verdict, FieldError> {
        if !request.is_write() || !request.sub_resource.is_empty() {
            Ok(Verdict::allow())
        } else if request.kind.is("", "Namespace") {
            self.hint(request).map(Verdict::mutate)
        } else if request.kind.is("helm.toolkit.fluxcd.io", "HelmRelease") {
            release::add_values(self, request)
        } else {
            Ok(Verdict::allow())
        }
    }
}

impl CaHint {
    /// Whether the namespace whose labels `label` looks up gets the ConfigMap. One that is older
    /// than the policy never passed admission, so being selected counts as much as the hint.
    pub fn serves<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        label(HINT_LABEL) == Some(&self.config_map) || self.namespace_selector.matches(label)
    }

    fn hint(&self, request: &Request<'_>) -> Result<Option<Box<RawValue>>, FieldError> {
        let namespace = Metadata::of(request, Side::New)?;
        let is_selected = self.namespace_selector.matches(|key| namespace.label(key));
        let wanted = is_selected.then_some(self.config_map.as_str());
        if namespace.label(HINT_LABEL) == wanted {
            return Ok(None);
        }
        let change = wanted.map_or(Edit::Remove, |name| Edit::Set(quoted(name)));
        let edits = [(path!["metadata", "labels", HINT_LABEL], change)];
        request.read(Side::New, |object| edit(object, &edits).map(Some))
    }
}
