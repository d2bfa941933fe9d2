//! Kustomizations that change the input's rules on their way to a cluster.
//!
//! Kyverno's own library, for one, ships its policies with `Audit` and patches them to `Enforce`.

use std::collections::HashSet;

use picket_yaml::objects::Object;
use picket_yaml::{Class, KUSTOMIZATION_FILES, Source};
use serde_json::Value;

use crate::RuleError;
use crate::fields::{has_word, items};

const LISTS: [&str; 4] = ["patches", "patchesJson6902", "patchesStrategicMerge", "replacements"];

/// Kustomize knows its file by the name, so the file may lack `apiVersion` and `kind`.
pub fn untyped(source: &Source) -> Option<Object> {
    source.name.rsplit('/').next().filter(|name| KUSTOMIZATION_FILES.contains(name))?;
    let mut document = source.documents().next()?.ok().filter(|it| it.class() == Class::Foreign)?;
    document.value.as_object_mut()?.insert("kind".into(), "Kustomization".into());
    let place = format!("{}:{}", source.name, document.position().line);
    Some(Object { value: document.value, place })
}

/// The error for a Kustomization, Kustomize's or Flux's, that may patch objects of these `kinds`.
pub fn error(object: &Object, kinds: &HashSet<&str>) -> Option<RuleError> {
    if kinds.is_empty() || !["Kustomization", "Component"].contains(&object.kind()) {
        return None;
    }
    let fields = object.value.get("spec").unwrap_or(&object.value);
    let mut entries = LISTS.iter().flat_map(|list| items(&fields[list]));
    entries.any(|entry| may_patch(entry, kinds)).then(|| {
        RuleError::new(
            "it has patches that may change the rules in the input, and those are read unpatched",
            "import the output of `kustomize build`, or export the rules from the cluster",
        )
    })
}

fn may_patch(entry: &Value, kinds: &HashSet<&str>) -> bool {
    // A target's kind is a regular expression, and may be left out.
    let is_one_kind = |kind: &str| kind.chars().all(|letter| letter.is_ascii_alphanumeric());
    match (&entry["target"], entry["target"]["kind"].as_str()) {
        (Value::Null, _) => kinds.iter().any(|kind| has_word(&entry.to_string(), kind)),
        (_, Some(kind)) if is_one_kind(kind) => kinds.contains(kind),
        _ => true,
    }
}
