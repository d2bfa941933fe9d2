//! Exception sets as the chart sends them: one string, which [`unpack`] describes and reads.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use picket::pod_security::{Control, unpack};
use picket::{FieldError, Module};
use serde_json::{Map, Value};

use crate::cel::go_json;

/// The fields that pod-defaults fills in. Each is the only one that its control can find unset.
const FILLED_IN: [(Control, &str); 4] = [
    (Control::AllowPrivilegeEscalation, "securityContext.allowPrivilegeEscalation"),
    (Control::Capabilities, "securityContext.capabilities.drop"),
    (Control::RunAsNonRoot, "securityContext.runAsNonRoot"),
    (Control::SeccompProfile, "securityContext.seccompProfile.type"),
];

/// Packs the sets of valid settings, without those that the module has no use for.
pub(crate) fn pack_sets(module: Module, settings: &mut Value) -> Result<(), FieldError> {
    let written = match settings.get_mut("exceptionSets") {
        Some(Value::Object(sets)) => BTreeMap::from_iter(std::mem::take(sets)),
        Some(Value::String(_)) => return Err(FieldError::new("exceptionSets", "must be a map")),
        _ => return Ok(()),
    };
    let (mut entries, mut sets, mut anchors) = (String::new(), String::new(), HashMap::new());
    for (name, set) in written {
        let Value::Object(set) = set else { continue };
        let set = if module == Module::PodDefaults { for_defaults(set) } else { Some(set) };
        let Some(mut set) = set else { continue };
        let mut aliases = Vec::new();
        for entry in set.remove("exceptions").iter().filter_map(Value::as_array).flatten() {
            let number = anchors.len() + 1;
            let anchor = anchors.entry(sorted_json(entry.clone())).or_insert_with_key(|json| {
                let anchor = format!("{}-{number}", entry["control"].as_str().unwrap_or_default());
                entries += &format!("\n- &{anchor} {}", requoted(json));
                anchor
            });
            aliases.push(format!("*{anchor}"));
        }
        // The namespaces come first, because the module reads no further if they are not the request's.
        let first = set.remove("namespaces").map(|list| ("namespaces".to_owned(), list));
        let keys = first.into_iter().chain(BTreeMap::from_iter(set));
        let keys =
            String::from_iter(keys.map(|(key, it)| format!("\"{key}\":{},", sorted_json(it))));
        let json = format!("{{{keys}\"exceptions\":[{}]}}", aliases.join(","));
        sets += &format!("\n  '{name}': {}", requoted(&json));
    }
    if !sets.is_empty() {
        settings["exceptionSets"] = format!("exceptions:{entries}\nsets:{sets}").into();
    }
    Ok(())
}

fn sorted_json(mut value: Value) -> String {
    value.sort_all_objects();
    go_json(&value)
}

fn requoted(json: &str) -> String {
    if json.contains(['\'', '\\']) { json.to_owned() } else { json.replace('"', "'") }
}

/// pod-defaults asks only which of its fields a container may leave unset, whoever sends the pod.
fn for_defaults(mut set: Map<String, Value>) -> Option<Map<String, Value>> {
    set.retain(|key, _| ["namespaces", "images", "containers", "exceptions"].contains(&&**key));
    let entries = set.get_mut("exceptions")?.as_array_mut()?;
    entries.retain(excuses_unset_field);
    for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
        entry.retain(|key, _| !["fields", "values", "reason"].contains(&&**key));
    }
    (!entries.is_empty()).then_some(set)
}

fn excuses_unset_field(entry: &Value) -> bool {
    FILLED_IN.iter().any(|(control, field)| {
        let covers = |name: &Value| name.as_str().is_some_and(|name| field.starts_with(name));
        entry["control"] == control.name()
            && entry["fields"].as_array().is_none_or(|names| names.iter().any(covers))
            && entry["values"].as_array().is_none_or(|values| values.contains(&Value::Null))
    })
}

/// Turns packed sets back into maps.
pub fn unpack_sets(settings: &mut Value) {
    let packed = settings.get("exceptionSets").filter(|sets| sets.is_string());
    let Some(Ok(sets)) = packed.map(|text| unpack(&text.to_string(), None)) else { return };
    let whole = |(name, mut set, entries): (String, Value, Vec<Arc<Value>>)| {
        set["exceptions"] = entries.into_iter().map(Arc::unwrap_or_clone).collect();
        (name, set)
    };
    settings["exceptionSets"] = sets.into_iter().map(whole).collect();
}
