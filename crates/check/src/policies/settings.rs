//! A module's settings, from one file or from several that are merged as Helm merges values.

use picket::{FieldPath, path};
use picket_yaml::{self as yaml, Document, InputError, Source};
use serde_json::Value;

use crate::report::{Note, NoteKind, Origin};

/// Settings, and the documents that they come from.
pub(super) struct Settings<'s> {
    pub value: Value,
    /// A later one overrides those before it.
    documents: Vec<(&'s Source, &'s Document<'s>)>,
    /// Where each document has the settings.
    root: FieldPath,
}

pub(super) fn documents(sources: &[Source]) -> Result<Vec<Document<'_>>, InputError> {
    sources.iter().map(|it| yaml::single(&it.text).map_err(|error| it.broken(error))).collect()
}

impl<'s> Settings<'s> {
    pub fn of_policy(source: &'s Source, policy: &'s Document<'s>) -> Self {
        let value = policy.value["spec"]["settings"].clone();
        Self { value, documents: vec![(source, policy)], root: path!["spec", "settings"] }
    }

    /// `documents` are those of `sources`. An empty one changes nothing.
    pub fn merged(sources: &'s [Source], documents: &'s [Document<'s>]) -> Self {
        let documents: Vec<_> = sources.iter().zip(documents).collect();
        let mut values = documents.iter().map(|(_, it)| &it.value).filter(|it| !it.is_null());
        let mut value = values.next().cloned().unwrap_or_default();
        for later in values {
            merge(&mut value, later);
            // Null takes a setting back to its default. Further down, the module judges it.
            if let Value::Object(settings) = &mut value {
                settings.retain(|_, setting| !setting.is_null());
            }
        }
        Self { value, documents, root: path![] }
    }

    /// Where the setting at `path` is written, or else its nearest parent.
    pub fn origin(&self, path: &FieldPath) -> Option<Origin> {
        let path = self.root.join(path);
        let depth = |document: &Document<'_>| {
            let is_written = |depth: &usize| {
                FieldPath(path[..*depth].to_vec()).get_in(&document.value).is_some()
            };
            (0..=path.len()).rev().find(is_written)
        };
        let (source, document) = self.documents.iter().max_by_key(|(_, it)| depth(it))?;
        Some(Origin { file: source.name.clone(), position: document.locate(&path).start })
    }

    /// Helm replaces lists without a word, and that is how teams lose each other's exceptions.
    pub fn replaced_lists(&self, lists: impl Iterator<Item = FieldPath>) -> Vec<Note> {
        let note = |list: FieldPath| {
            let has_entries = |(_, it): &&(_, &Document<'_>)| {
                list.get_in(&it.value).is_some_and(|it| it.get(0).is_some())
            };
            let (origin, (first, _)) =
                (self.origin(&list)?, self.documents.iter().find(has_entries)?);
            let message = format!(
                "{list} replaces the list in {}, as it would in Helm; to keep both, put them in \
                 exceptionSets under different names",
                first.name,
            );
            (first.name != origin.file)
                .then(|| Note { origin: Some(origin), ..Note::new(NoteKind::Assumed, message) })
        };
        if self.documents.len() < 2 { Vec::new() } else { lists.filter_map(note).collect() }
    }
}

fn merge(earlier: &mut Value, later: &Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (earlier, later) => earlier.clone_from(later),
    }
}
