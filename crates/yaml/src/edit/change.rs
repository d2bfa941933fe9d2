//! Edits, and what they make of a value.

use std::cmp::Reverse;

use itertools::Itertools;
use picket::{FieldPath, Step};
use serde_json::Value;

use super::snippet::Snippet;
use crate::part::single;
use crate::write;

/// One change to a document. Indexes in its path refer to the document before any edit.
///
/// A new value is given as YAML. It keeps its layout in a document in block style, and is converted
/// within brackets, braces and JSON. Its strings are quoted as their neighbours are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Sets a field, and creates the maps that lead to it.
    Set(FieldPath, String),
    /// Appends an item to a list, and creates the list if need be.
    Push(FieldPath, String),
    /// Removes an entry of a map or an item of a list, with the comments on its lines.
    Remove(FieldPath),
}

impl Edit {
    /// The field that is changed.
    pub fn path(&self) -> &FieldPath {
        let (Self::Set(path, _) | Self::Push(path, _) | Self::Remove(path)) = self;
        path
    }

    /// The same edit, of another field.
    #[must_use]
    pub fn at(&self, path: FieldPath) -> Self {
        match self {
            Self::Set(_, yaml) => Self::Set(path, yaml.clone()),
            Self::Push(_, yaml) => Self::Push(path, yaml.clone()),
            Self::Remove(_) => Self::Remove(path),
        }
    }

    /// The value that is set or appended.
    pub fn value(&self) -> Result<Value, String> {
        let (Self::Set(_, yaml) | Self::Push(_, yaml)) = self else { return Ok(Value::Null) };
        single(yaml).map(|it| it.value).map_err(|error| format!("a new value is not YAML: {error}"))
    }

    /// Makes the edit in a value. The error says what is in its way.
    pub fn apply(&self, document: &mut Value) -> Result<(), String> {
        match self {
            Self::Set(path, _) => *field(document, path)? = self.value()?,
            Self::Push(path, _) => match field(document, path)? {
                Value::Array(items) => items.push(self.value()?),
                unset @ Value::Null => *unset = vec![self.value()?].into(),
                _ => return Err(fault(path, "is not a list")),
            },
            Self::Remove(path) => {
                let (last, parent) = path.split_last().ok_or("a document cannot be removed")?;
                let removed = match (last, field(document, parent)?) {
                    (Step::Key(key), Value::Object(map)) => map.remove(key),
                    (Step::Index(at), Value::Array(all)) if *at < all.len() => {
                        Some(all.remove(*at))
                    }
                    _ => None,
                };
                removed.ok_or_else(|| fault(path, "is not there"))?;
            }
        }
        Ok(())
    }
}

/// The field at `path`. It is created if only maps are missing on the way.
fn field<'v>(document: &'v mut Value, path: &[Step]) -> Result<&'v mut Value, String> {
    path.iter().enumerate().try_fold(document, |parent, (depth, step)| match step {
        Step::Key(key) if parent.is_object() || parent.is_null() => Ok(&mut parent[key]),
        Step::Key(_) => Err(fault(&path[..depth], "is not a map")),
        Step::Index(at) => parent.get_mut(at).ok_or_else(|| fault(&path[..=depth], "is not there")),
    })
}

fn fault(path: &[Step], problem: &str) -> String {
    match path {
        [] => format!("the document {problem}"),
        _ => format!("{} {problem}", FieldPath(path.to_vec())),
    }
}

/// The edits in and below one value.
pub(super) struct Change<'e> {
    /// Each with its number, the last path first. In that order, none moves the field of another.
    edits: Vec<(usize, &'e Edit)>,
    /// The length of the value's path.
    depth: usize,
}

impl<'e> Change<'e> {
    /// Turns a document's value into the one that the edited text must have.
    pub fn make(edits: &'e [Edit], document: &mut Value) -> Result<Self, String> {
        let edits = edits.iter().enumerate().sorted_by_key(|(_, edit)| Reverse(edit.path()));
        let edits = edits.collect_vec();
        for (&(_, inner), &(_, outer)) in edits.iter().tuple_windows() {
            let may_share = matches!(outer, Edit::Push(..))
                && (matches!(inner, Edit::Push(..)) || inner.path() != outer.path());
            if inner.path().starts_with(outer.path()) && !may_share {
                return Err(format!("two edits overlap at {}", inner.path()));
            }
        }
        edits.iter().try_for_each(|(_, edit)| edit.apply(document))?;
        Ok(Self { edits, depth: 0 })
    }

    /// The edits of the value itself: one that sets or removes it, or any that append to it.
    pub fn own(&self) -> impl Iterator<Item = &'e Edit> {
        self.edits.iter().map(|(_, edit)| *edit).filter(|edit| edit.path().len() == self.depth)
    }

    /// The changes to entries or items, in the order of the edits.
    pub fn children(&self) -> impl Iterator<Item = (&'e Step, Self)> {
        let step = |(_, edit): &(usize, &'e Edit)| edit.path().get(self.depth);
        let groups = self.edits.chunk_by(|one, other| step(one) == step(other));
        let groups = groups.sorted_by_key(|group| group.iter().map(|(number, _)| number).min());
        groups.filter_map(move |group| {
            Some((step(&group[0])?, Self { edits: group.to_vec(), depth: self.depth + 1 }))
        })
    }

    /// The items that are appended, if the list has become `value`.
    pub fn pushed<'v>(&self, value: &'v Value) -> Vec<(Snippet, &'v Value)> {
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let items = self.own().zip(&items[items.len().saturating_sub(self.own().count())..]);
        let pushed = items.filter_map(|(edit, item)| match edit {
            Edit::Push(_, yaml) => Some((Snippet::new(yaml, item), item)),
            _ => None,
        });
        pushed.collect()
    }

    /// The YAML of `value`, which this change makes from nothing. `step` is one indentation.
    pub fn snippet(&self, value: &Value, step: usize) -> Snippet {
        match (self.own().next(), value) {
            (Some(Edit::Set(_, yaml)), _) => Snippet::new(yaml, value),
            (_, Value::Object(_)) => Snippet::block(self.children().filter_map(|(key, change)| {
                let Step::Key(key) = key else { return None };
                Some(change.snippet(&value[key], step).as_entry(key, step))
            })),
            (_, Value::Array(items)) if items.iter().any(|it| it.is_object() || it.is_array()) => {
                Snippet::block(self.pushed(value).iter().map(|(snippet, _)| snippet.as_item()))
            }
            _ => Snippet::inline(write::to_flow(value)),
        }
    }
}
