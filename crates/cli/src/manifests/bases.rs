//! Points from Kustomize's output to the base or the patch that a field is written in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use picket::{FieldPath, Step, path};
use picket_check::{Marked, Origin, Source};
use picket_yaml::{self as yaml, Document, Position};
use serde_json::{Value, json};

use super::kustomization::Patch;
use super::layout::Overlay;
use super::names::Names;
use super::render;
use crate::input;

/// The keys by which Kubernetes tells the items of a pod's lists apart.
const MERGE_KEYS: [&str; 2] = ["name", "containerPort"];

/// The files behind one overlay's output, by their canonical paths.
pub struct Files(BTreeMap<PathBuf, Source>);

/// One overlay's output, beside the documents that it was made from.
pub struct Bases<'b> {
    overlay: &'b Overlay,
    /// Each rendered object by its position, with the file that it comes from.
    objects: BTreeMap<Position, (Value, Option<PathBuf>)>,
    documents: BTreeMap<&'b Path, (&'b str, Vec<Document<'b>>)>,
}

/// The rendered objects. `base` is where the paths in their marks start.
pub fn objects(stream: &Source, base: &Path) -> BTreeMap<Position, (Value, Option<PathBuf>)> {
    let objects = stream.documents().flatten().map(|document| {
        let file = render::origin(&document.value, base);
        (document.position(), (document.value, file))
    });
    objects.collect()
}

impl Files {
    pub fn read<'p>(paths: impl Iterator<Item = &'p PathBuf>, names: &Names) -> Self {
        let files = BTreeSet::from_iter(paths).into_iter().filter_map(|path| {
            Some((
                path.clone(),
                Source { name: names.of(path), text: input::source(path).ok()?.text },
            ))
        });
        Self(files.collect())
    }
}

impl<'b> Bases<'b> {
    pub fn new(
        overlay: &'b Overlay,
        objects: BTreeMap<Position, (Value, Option<PathBuf>)>,
        files: &'b Files,
    ) -> Self {
        let documents = files.0.iter().map(|(path, source)| {
            // A patch is no whole object, which only the reader of single documents accepts.
            let documents =
                yaml::single(&source.text).ok().filter(|it| it.value["items"].is_null());
            let documents =
                documents.map_or_else(|| source.documents().flatten().collect(), |it| vec![it]);
            (&**path, (&*source.name, documents))
        });
        Self { overlay, objects, documents: documents.collect() }
    }

    /// The positions of the rendered objects.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        self.objects.keys().copied()
    }

    /// The rendered object at `position`, and the name of the file and the document that define it.
    fn base(&self, position: Position) -> Option<(&Value, &str, &Document<'b>)> {
        let (object, file) = self.objects.get(&position)?;
        let (file, documents) = self.documents.get(file.as_deref()?)?;
        // An overlay may have given the name a prefix or a suffix.
        let closeness = |it: &&Document<'_>| {
            let is_beside = it.value["metadata"]["namespace"] == object["metadata"]["namespace"];
            (name(object).contains(name(&it.value)), name(&it.value).len(), is_beside)
        };
        let document = documents
            .iter()
            .filter(|it| it.value["kind"] == object["kind"])
            .max_by_key(closeness)?;
        Some((object, file, document))
    }

    /// Where the object at `position` is defined.
    pub fn origin(&self, position: Position) -> Option<Origin> {
        let (_, file, document) = self.base(position)?;
        Some(Origin { file: file.to_owned(), position: document.position() })
    }

    /// Whether the overlay has left the object's containers and security contexts as they are written.
    pub fn is_unchanged(&self, position: Position) -> bool {
        self.base(position).is_some_and(|(object, _, base)| {
            security(&object["spec"]) == security(&base.value["spec"])
        })
    }

    /// A field of the object at `position`, in the document that defines the object.
    pub fn mark_in_base(&self, position: Position, field: &FieldPath) -> Option<Marked> {
        let (object, _, base) = self.base(position)?;
        Some(base.mark(&follow(object, field, &base.value).path))
    }

    /// The last file to set a field of the object at `position` to its value, and the place there.
    /// For a field that no file sets, it is the first that has the field's container.
    pub fn mark(&self, position: Position, field: &FieldPath) -> Option<(String, Marked)> {
        let (object, file, base) = self.base(position)?;
        let patches = self
            .overlay
            .patches
            .iter()
            .flat_map(|patch| self.in_patch(patch, object, &base.value, field));
        let mut places: Vec<_> = patches.collect();
        let found = follow(object, field, &base.value);
        places.push(Place { file: file.to_owned(), marked: base.mark(&found.path), found });
        let setter = places.iter().position(|place| place.found.has_value);
        let holder = places.iter().rposition(|place| place.found.has_item);
        let place = places.swap_remove(setter.or(holder).unwrap_or(places.len() - 1));
        Some((place.file, place.marked))
    }

    fn in_patch(
        &self,
        patch: &Patch,
        object: &Value,
        base: &Value,
        field: &FieldPath,
    ) -> Vec<Place> {
        let Some((file, documents)) = self.documents.get(&*patch.file) else { return Vec::new() };
        let find = |content: &Value| {
            let target = if patch.target.is_null() {
                &json!({"kind": content["kind"], "name": name(content)})
            } else {
                &patch.target
            };
            is_target(target, object, base).then(|| in_content(content, object, field))?
        };
        let place = |found: Found, marked| Place { file: (*file).to_owned(), marked, found };
        let places = documents.iter().filter_map(|document| match &patch.inline {
            Some((path, text)) => {
                Some(place(find(&yaml::single(text).ok()?.value)?, document.mark(path)))
            }
            None => {
                find(&document.value).map(|found| place(found.clone(), document.mark(&found.path)))
            }
        });
        places.collect()
    }
}

struct Place {
    file: String,
    marked: Marked,
    found: Found,
}

/// How far a document has a field of a rendered object.
#[derive(Clone)]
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

/// A name that is a regular expression, or a selector, is taken to match. The value decides then.
fn is_target(target: &Value, object: &Value, base: &Value) -> bool {
    let is_named = |target: &str| {
        target.contains(['*', '|', '[', '(', '^', '$', '+'])
            || target.contains(name(base)) && name(object).contains(target)
    };
    target["kind"].as_str().is_none_or(|kind| object["kind"] == kind)
        && target["name"].as_str().is_none_or(is_named)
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
        let part = FieldPath(start.to_vec())
            .get_in(object)
            .filter(|_| keys.iter().zip(start).all(fits))?;
        let found = follow(part, rest, operation.get("value")?);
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
                let mut items = written.as_array().into_iter().flatten().enumerate();
                items
                    .find(|(_, item)| is_same(item))
                    .map(|(index, item)| (Step::Index(index), item))
            }
        };
        let Some((step, child)) = step else { break };
        path.0.push(step);
        written = child;
    }
    let has_item = field[path.len()..].iter().all(|step| matches!(step, Step::Key(_)));
    Found { has_value: path.len() == field.len() && written == rendered, has_item, path }
}

/// All that a fix depends on: the security contexts, and the containers in their order.
fn security(value: &Value) -> Vec<(&str, &Value)> {
    let entries = value.as_object().into_iter().flatten().flat_map(|(key, child)| match &**key {
        "securityContext" | "os" | "hostUsers" => vec![(&**key, child)],
        "containers" | "initContainers" => {
            let containers = child.as_array().into_iter().flatten();
            containers
                .flat_map(|it| [(&**key, &it["name"]), (&**key, &it["securityContext"])])
                .collect()
        }
        _ => security(child),
    });
    entries.chain(value.as_array().into_iter().flatten().flat_map(security)).collect()
}
