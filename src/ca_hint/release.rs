//! Points a Flux HelmRelease at the ConfigMap that holds the CA.

use serde_json::value::RawValue;

use super::settings::CaHint;
use crate::edit::{Edit, edit, quoted};
use crate::json::Map;
use crate::metadata::Metadata;
use crate::pattern::any_matches;
use crate::request::Side;
use crate::verdict::LONGEST_WARNING;
use crate::{FieldError, List, Request, Text, Verdict, decode, path, quote};

/// What Flux reads when an entry names no key.
const FLUX_DEFAULT_KEY: &str = "values.yaml";

views! {
    struct HelmRelease<'a> {
        spec: Option<Spec<'a>>,
    }

    struct Spec<'a> {
        values_from: List<ValuesReference<'a>>,
        values: Option<&'a RawValue>,
    }

    struct ValuesReference<'a> {
        kind: Text<'a>,
        name: Text<'a>,
        values_key: Text<'a>,
        target_path: Text<'a>,
    }
}

pub(super) fn add_values(settings: &CaHint, request: &Request<'_>) -> Result<Verdict, FieldError> {
    if settings.helm_releases.is_empty() {
        return Ok(Verdict::allow());
    }
    let metadata = Metadata::of(request, Side::New)?;
    if !any_matches(&settings.helm_releases, &metadata.name) || metadata.is_being_deleted() {
        return Ok(Verdict::allow());
    }
    request.read(Side::New, |object| {
        let spec = decode::parse::<HelmRelease<'_>>(object)?.spec.unwrap_or_default();
        let ours = spec.values_from.iter().rposition(|entry| entry.is_ours(settings));
        if let Some(warning) = spec.own_value(settings, ours) {
            let warnings = vec![quote::printable(&warning, LONGEST_WARNING)];
            return Ok(Verdict { warnings, ..Verdict::allow() });
        }
        if ours.is_some() {
            return Ok(Verdict::allow());
        }
        let (name, key) = (quoted(&settings.config_map), quoted(&settings.values_key));
        let entry = format!(r#"{{"kind":"ConfigMap","name":{name},"valuesKey":{key}}}"#);
        let edits = [(path!["spec", "valuesFrom"], Edit::Append(entry))];
        edit(object, &edits).map(Verdict::mutate)
    })
}

impl Spec<'_> {
    /// A warning, if the release sets the CA itself. Flux lets later entries win, so ours would
    /// replace a bundle that may hold further roots. `ours` is where our entry already is.
    fn own_value(&self, settings: &CaHint, ours: Option<usize>) -> Option<String> {
        let path = &settings.values_path;
        let entry = self.values_from.iter().rposition(|entry| overlap(&entry.target_path, path));
        let place = match entry {
            _ if self.has_inline(path) => "spec.values".to_owned(),
            Some(index) if ours > entry => {
                let name = &settings.config_map;
                return Some(format!(
                    "spec.valuesFrom[{index}] sets {path}, and the later entry for {name} \
                     overrides it; remove that entry to keep this HelmRelease's own CA"
                ));
            }
            _ => format!("spec.valuesFrom[{}]", entry?),
        };
        Some(format!("{place} already sets {path}, so ca-hint leaves this HelmRelease alone"))
    }

    fn has_inline(&self, path: &str) -> bool {
        let value = path.split('.').fold(self.values, |parent, key| {
            decode::parse::<Map<'_, &RawValue>>(parent?.get()).ok()?.get(key).copied()
        });
        value.is_some()
    }
}

/// Whether two Helm paths name the same value, or one a value inside the other's.
fn overlap(one: &str, other: &str) -> bool {
    let holds = |outer: &str, inner: &str| {
        inner
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    holds(one, other) || holds(other, one)
}

impl ValuesReference<'_> {
    fn is_ours(&self, settings: &CaHint) -> bool {
        let key = if self.values_key.is_empty() { FLUX_DEFAULT_KEY } else { &self.values_key };
        *self.kind == *"ConfigMap"
            && *self.name == *settings.config_map
            && key == settings.values_key
            && self.target_path.is_empty()
    }
}
