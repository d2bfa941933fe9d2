//! Points from Kustomize's output to the base or the patch that a field is written in.

use std::collections::{BTreeMap, BTreeSet};

use picket::{FieldPath, Step, path};
use picket_check::{Judged, Mark, Source};
use picket_yaml::{self as yaml, Document, Position};
use serde_json::Value;

use super::documents;
use crate::fields::items;
use crate::input;
use crate::kustomization::Patch;
use crate::names::Names;
use crate::unit::Rendering;

/// The keys by which Kubernetes tells the items of a pod's lists apart.
const MERGE_KEYS: [&str; 2] = ["name", "containerPort"];

/// What a patch says, and the document that it is or that it is written in.
struct Content<'c> {
    patch: &'c Patch,
    document: &'c Document<'c>,
    value: Value,
}

/// Moves each mark to the last file that sets its field to its value. For a field that no file sets, it
/// is the first file that has the field's container.
pub(super) fn move_marks(rendering: &Rendering, objects: &mut [Judged], names: &Names) {
    let base_of = |judged: &Judged| {
        let (_, position) = judged.origin.read_at.filter(|_| !judged.origin.marks.is_empty())?;
        Some((position, &rendering.bases.get(&position)?.as_ref()?.place))
    };
    let bases = BTreeSet::from_iter(objects.iter().filter_map(base_of).map(|(_, base)| &base.0));
    if bases.is_empty() {
        return;
    }
    // The last patch to be applied comes first.
    let kustomizations = rendering.resolved.tree.kustomizations.iter();
    let patches = kustomizations.flat_map(|it| it.patches.iter().rev());
    let files = BTreeSet::from_iter(patches.clone().map(|patch| &patch.file).chain(bases));
    let sources =
        Vec::from_iter(files.into_iter().flat_map(|it| Some((it, input::source(it).ok()?))));
    let written = BTreeMap::from_iter(sources.iter().map(|(file, source)| (*file, read(source))));
    let contents = Vec::from_iter(patches.flat_map(|patch| {
        written.get(&patch.file).into_iter().flatten().filter_map(move |(position, document)| {
            let value = match &patch.inline {
                Some(inline) if inline.document.is_some_and(|own| own != *position) => return None,
                Some(inline) => yaml::single(&inline.text).ok()?.value,
                None => document.value.clone(),
            };
            Some(Content { patch, document, value })
        })
    }));
    let rendered = documents(&rendering.source.text);
    for judged in objects {
        let Some((position, (file, at))) = base_of(judged) else { continue };
        let Some(base) = written.get(file).and_then(|it| it.get(at)) else {
            continue;
        };
        let object = &rendered[&position];
        let own = Vec::from_iter(contents.iter().filter(|it| it.is_for(object, &base.value)));
        let marks = judged.fields().map(|field| mark(object, field, &own, base, names));
        judged.origin.marks = marks.collect();
    }
}

fn read(source: &Source) -> BTreeMap<Position, Document<'_>> {
    // A patch is no whole object, which only the reader of single documents accepts.
    let single = yaml::single(&source.text).ok().filter(|it| it.value["items"].is_null());
    let all = single.map_or_else(|| source.documents().flatten().collect(), |it| vec![it]);
    all.into_iter().map(|it| (it.position(), it)).collect()
}

fn mark(
    object: &Value,
    field: &FieldPath,
    patches: &[&Content<'_>],
    base: &Document<'_>,
    names: &Names,
) -> Mark {
    // Every patch repeats the object's name.
    let patches = patches.iter().filter(|_| *field != path!["metadata", "name"]);
    let places = patches.filter_map(|it| Some((it, in_content(&it.value, object, field)?)));
    let (places, in_base) = (Vec::from_iter(places), follow(object, field, &base.value));
    let setter = places.iter().find(|(_, found)| found.has_value);
    match setter.or(places.iter().rfind(|(_, found)| found.has_item && !in_base.has_item)) {
        Some((Content { patch, document, .. }, found)) => {
            let marked = document.mark(patch.inline.as_ref().map_or(&found.path, |it| &it.path));
            Mark { file: Some(names.of(&patch.file)), marked }
        }
        None => Mark { file: None, marked: base.mark(&in_base.path) },
    }
}

/// The path in `other` of a field of `object`, if `other` has the list items on the way to it.
pub(crate) fn counterpart(object: &Value, field: &FieldPath, other: &Value) -> Option<FieldPath> {
    let Found { path, has_item, .. } = follow(object, field, other);
    has_item.then(|| FieldPath([&path, &field[path.len()..]].concat()))
}

impl Content<'_> {
    /// A name that is a regular expression, or a selector, is taken to match. The value decides then.
    fn is_for(&self, object: &Value, base: &Value) -> bool {
        let (kind, target) = match &self.patch.target {
            Value::Null => (&self.value["kind"], name(&self.value)),
            target => (&target["kind"], target["name"].as_str().unwrap_or("*")),
        };
        let is_named = target.contains(['*', '|', '[', '(', '^', '$', '+'])
            || target.contains(name(base)) && name(object).contains(target);
        is_named && kind.as_str().is_none_or(|kind| object["kind"] == kind)
    }
}

/// How far a document has a field of a rendered object.
struct Found {
    /// The field's path in that document, as far as it leads.
    path: FieldPath,
    /// Whether it has the list item that holds the field, such as its container.
    has_item: bool,
    has_value: bool,
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Finds a field in a strategic merge patch, or in the last operation of a JSON patch that has it.
fn in_content(patch: &Value, object: &Value, field: &FieldPath) -> Option<Found> {
    let Value::Array(operations) = patch else { return Some(follow(object, field, patch)) };
    operations.iter().enumerate().rev().find_map(|(index, operation)| {
        let keys: Vec<_> = operation["path"].as_str()?.split('/').skip(1).collect();
        let (start, rest) = field.split_at_checked(keys.len())?;
        let fits = |(key, step): (&&str, &Step)| match step {
            Step::Key(own) => key.replace("~1", "/") == *own,
            Step::Index(own) => *key == "-" || key.parse() == Ok(*own),
        };
        keys.iter().zip(start).all(fits).then_some(())?;
        let found =
            follow(FieldPath(start.to_vec()).get_in(object)?, rest, operation.get("value")?);
        Some(Found { path: path![index, "value"].join(&found.path), ..found })
    })
}

/// Follows `field` through a rendered value and through `written`, whose lists may be in another order.
fn follow(mut rendered: &Value, field: &[Step], mut written: &Value) -> Found {
    let mut path = path![];
    for step in field {
        let step = match step {
            Step::Key(key) => {
                rendered = &rendered[key];
                written.get(key).map(|child| (step.clone(), child))
            }
            Step::Index(index) => {
                rendered = &rendered[index];
                let key = MERGE_KEYS.into_iter().find(|key| rendered.get(key).is_some());
                let is_same =
                    |item: &Value| key.map_or(item == rendered, |key| item[key] == rendered[key]);
                items(written).position(is_same).map(|index| (index.into(), &written[index]))
            }
        };
        let Some((step, child)) = step else { break };
        path.0.push(step);
        written = child;
    }
    let has_item = field[path.len()..].iter().all(|step| matches!(step, Step::Key(_)));
    Found { has_value: path.len() == field.len() && written == rendered, has_item, path }
}
