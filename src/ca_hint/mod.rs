//! Marks where the management CA is wanted. The controller reads the same settings, and writes it.

mod edit;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::decode;
use crate::error::{each, require};
use crate::metadata::Metadata;
use crate::pattern::any_matches;
use crate::request::Side;
use crate::{FieldError, LabelSelector, List, Pattern, Policy, Request, Text, Verdict, syntax};
use edit::{edit, to_raw};

/// The label on a selected Namespace. Its value is the ConfigMap's name.
pub const HINT_LABEL: &str = "picket/ca-hint";

/// What Flux reads when an entry names no key.
const FLUX_DEFAULT_KEY: &str = "values.yaml";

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

views! {
    /// An entry of a HelmRelease's `spec.valuesFrom`.
    struct ValuesReference<'a> {
        kind: Text<'a>,
        name: Text<'a>,
        values_key: Text<'a>,
        target_path: Text<'a>,
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NewReference<'a> {
    kind: &'a str,
    name: &'a str,
    values_key: &'a str,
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
        let mutated_object = if !request.is_write() || !request.sub_resource.is_empty() {
            None
        } else if request.kind.is("", "Namespace") {
            self.hint(request)?
        } else if request.kind.is("helm.toolkit.fluxcd.io", "HelmRelease") {
            self.add_values(request)?
        } else {
            None
        };
        Ok(Verdict { mutated_object, ..Verdict::allow() })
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
        request.read(Side::New, |object| {
            let path = ["metadata", "labels", HINT_LABEL];
            edit(Some(object), &path, &|_| wanted.as_ref().map(to_raw).transpose())
        })
    }

    fn add_values(&self, request: &Request<'_>) -> Result<Option<Box<RawValue>>, FieldError> {
        if self.helm_releases.is_empty() {
            return Ok(None);
        }
        let release = Metadata::of(request, Side::New)?;
        if !any_matches(&self.helm_releases, &release.name) || release.is_being_deleted() {
            return Ok(None);
        }
        request.read(Side::New, |object| {
            edit(Some(object), &["spec", "valuesFrom"], &|list| self.with_reference(list).map(Some))
        })
    }

    /// Appends, because the host compares arrays by index, and because Flux lets later values win.
    fn with_reference(&self, list: Option<&RawValue>) -> Result<Box<RawValue>, FieldError> {
        let references: List<ValuesReference<'_>> =
            decode::parse(list.map_or("[]", RawValue::get))?;
        if let Some(list) = list.filter(|_| references.iter().any(|entry| self.is_ours(entry))) {
            return Ok(list.to_owned());
        }
        let (name, values_key) = (&self.config_map, &self.values_key);
        let ours = to_raw(&NewReference { kind: "ConfigMap", name, values_key })?;
        let entries: List<&RawValue> = decode::parse(list.map_or("[]", RawValue::get))?;
        to_raw(&[&entries[..], &[&ours]].concat())
    }

    fn is_ours(&self, entry: &ValuesReference<'_>) -> bool {
        let key = if entry.values_key.is_empty() { FLUX_DEFAULT_KEY } else { &entry.values_key };
        *entry.kind == *"ConfigMap"
            && *entry.name == *self.config_map
            && key == self.values_key
            && entry.target_path.is_empty()
    }
}
