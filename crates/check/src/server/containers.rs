//! Finds the containers of an object. What is no map is left for the policy to refuse.

use itertools::iproduct;
use picket::pod_security::CONTAINER_LISTS;
use picket::{FieldPath, Step, path};
use serde_json::{Map, Value};

use super::Object;

/// Beside an image, any of these shows that a map describes something to run.
const CONTAINER_KEYS: [&str; 4] = ["args", "command", "script", "securityContext"];

/// Each container in the pods of `object`, after its path.
pub(crate) fn of(object: &Object) -> impl Iterator<Item = (FieldPath, &Value)> {
    iproduct!(&object.templates, CONTAINER_LISTS).flat_map(|(template, key)| {
        let list = template.get_in(object.value()).and_then(|pod| pod["spec"][key].as_array());
        let maps = list.into_iter().flatten().enumerate().filter(|(_, it)| it.is_object());
        maps.map(move |(index, it)| (template.clone().key("spec").key(key).index(index), it))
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
pub(crate) fn first_outside(object: &Object, known: &[FieldPath]) -> Option<FieldPath> {
    search(object.value(), &mut Vec::new(), known)
}

type Steps<'v> = Vec<Step<&'v str>>;

fn search<'v>(value: &'v Value, steps: &mut Steps<'v>, known: &[FieldPath]) -> Option<FieldPath> {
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
