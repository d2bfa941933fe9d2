//! Finds the containers of an object. What is no map is left for the policy to refuse.

use picket::pod_security::CONTAINER_LISTS;
use picket::{FieldPath, Step, path};
use serde_json::{Map, Value};

/// Beside an image, any of these shows that a map describes something to run.
const CONTAINER_KEYS: [&str; 4] = ["args", "command", "script", "securityContext"];

/// Each container of the pod templates at `templates`, with the steps from its template's spec.
pub(crate) fn in_templates<'o>(
    object: &'o Value,
    templates: &'o [FieldPath],
) -> impl Iterator<Item = (&'o FieldPath, &'static str, usize, &'o Value)> {
    itertools::iproduct!(templates, CONTAINER_LISTS).flat_map(|(template, list)| {
        let items = template.get_in(object).and_then(|pod| pod["spec"][list].as_array());
        let maps = items.into_iter().flatten().enumerate().filter(|(_, it)| it.is_object());
        maps.map(move |(index, container)| (template, list, index, container))
    })
}

/// Each container of a pod spec, with its path from the pod.
pub(super) fn in_spec(spec: &mut Value) -> impl Iterator<Item = (FieldPath, &mut Value)> {
    let lists = spec.as_object_mut().into_iter().flatten();
    lists.filter(|(key, _)| CONTAINER_LISTS.contains(&key.as_str())).flat_map(|(key, list)| {
        maps(Some(list)).map(|(index, container)| (path!["spec", key.as_str(), index], container))
    })
}

/// The maps in a list, with their indexes.
pub(super) fn maps(list: Option<&mut Value>) -> impl Iterator<Item = (usize, &mut Value)> {
    let items = list.and_then(Value::as_array_mut).into_iter().flatten();
    items.enumerate().filter(|(_, item)| item.is_object())
}

/// The first thing that has the shape of a container, and is not within one of the `known` fields.
pub(crate) fn first_outside(object: &Value, known: &[FieldPath]) -> Option<FieldPath> {
    search(object, &mut Vec::new(), known)
}

fn search<'v>(
    value: &'v Value,
    steps: &mut Vec<Step<&'v str>>,
    known: &[FieldPath],
) -> Option<FieldPath> {
    if value.as_object().is_some_and(|map| is_container(map, steps)) {
        let path = FieldPath(steps.iter().cloned().map(Step::from).collect());
        return known.iter().all(|field| !path.starts_with(field)).then_some(path);
    }
    let items = (0..).map(Step::Index).zip(value.as_array().into_iter().flatten());
    let entries = value.as_object().into_iter().flatten();
    let entries = entries.filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
    items.chain(entries.map(|(key, child)| (Step::Key(&**key), child))).find_map(|(step, child)| {
        steps.push(step);
        let found = search(child, steps, known);
        steps.pop();
        found
    })
}

fn is_container(map: &Map<String, Value>, steps: &[Step<&str>]) -> bool {
    let has_text = |key: &str| map.get(key).is_some_and(Value::is_string);
    match steps {
        [.., Step::Key(list), Step::Index(_)] if CONTAINER_LISTS.contains(list) => {
            has_text("name") || has_text("image")
        }
        [.., Step::Key("container" | "script")] => has_text("image"),
        [.., Step::Index(_)] if has_text("name") => has_text("image"),
        _ => has_text("image") && CONTAINER_KEYS.iter().any(|key| map.contains_key(*key)),
    }
}
