//! Files that are merged as Helm merges values, and where each key of the result is written.

use picket::{AnyPolicy, FieldError, FieldPath, Module, path};
use picket_deploy::{check_settings, unpack_sets};
use picket_yaml::{self as yaml, Document, InputError, Source};
use serde_json::Value;

use crate::coverage::error_at;
use crate::policy::AdmissionPolicy;
use crate::{FilePosition, GapKind, Note, NoteKind};

/// The settings or values in one file.
pub(crate) struct Layer<'s> {
    pub source: &'s Source,
    pub document: Document<'s>,
    /// Where they start in the document.
    pub root: FieldPath,
}

impl<'s> Layer<'s> {
    /// A file that holds nothing else.
    pub fn whole(source: &'s Source) -> Result<Self, InputError> {
        let document = yaml::single(&source.text).map_err(|error| source.broken(error))?;
        Ok(Self { source, document, root: path![] })
    }

    pub fn refuse_other_than_map(self) -> Result<Self, InputError> {
        if !self.value().is_object() && !self.value().is_null() {
            let message = "expected a map of settings or values".into();
            return Err(self.source.error_at(&self.document, &self.root, message));
        }
        Ok(self)
    }

    pub fn value(&self) -> &Value {
        self.root.get_in(&self.document.value).unwrap_or(&Value::Null)
    }
}

/// A later layer overrides those before it.
pub(crate) struct Layers<'s>(pub Vec<Layer<'s>>);

impl Layers<'_> {
    /// The merged settings of a module, as JSON and as it reads them. In a later file, null takes a
    /// key back to its default.
    pub fn configure(&self, module: Module) -> Result<(Value, AnyPolicy), InputError> {
        let mut value = self.values().next().cloned().unwrap_or_default();
        self.values().skip(1).for_each(|later| merge(&mut value, later.clone()));
        let invalid = |error| self.invalid(&format!("settings for {module}"), &error);
        check_settings(module, &value).map(|policy| (value, policy)).map_err(invalid)
    }

    /// An error at the place where the faulty key is written.
    pub fn invalid(&self, what: &str, error: &FieldError) -> InputError {
        error_at(self.place(&error.path), format!("invalid {what}: {error}"))
    }

    /// What each file says. An empty one changes nothing.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().map(Layer::value).filter(|it| !it.is_null())
    }

    /// The HelmReleases among the files, such as a base and its patches.
    pub fn helm_releases(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(|it| !it.root.is_empty()).map(|it| &it.document.value)
    }

    /// Where the key at `path` is written, or else its nearest parent.
    pub fn place(&self, path: &FieldPath) -> Option<FilePosition> {
        let depth = |layer: &&Layer<'_>| {
            (0..=path.len())
                .rfind(|&depth| FieldPath(path[..depth].to_vec()).get_in(layer.value()).is_some())
        };
        let Layer { source, document, root } = self.0.iter().max_by_key(depth)?;
        Some(FilePosition::of(source, document, &root.join(path)))
    }

    /// Helm replaces lists without a word, and that is how teams lose each other's exceptions.
    pub(super) fn replaced_lists(&self, policy: &AdmissionPolicy) -> Vec<Note> {
        let note = |parent: FieldPath| {
            let list = policy.root.as_ref()?.join(&parent).key("exceptions");
            let has_entries = |it: &&Layer<'_>| list.clone().index(0).get_in(it.value()).is_some();
            let first = &self.0.iter().find(has_entries)?.source.name;
            let place = self.place(&list).filter(|place| place.file != *first)?;
            let message = format!(
                "{list} replaces the list in {first}, as it would in Helm; to keep both, put them \
                 in exceptionSets under different names"
            );
            Some(Note::new(NoteKind::Gap(GapKind::Assumed), message).at(Some(place)))
        };
        let may_replace = self.0.len() > 1 && policy.pod_settings().is_some();
        policy.set_paths().chain([path![]]).take_while(|_| may_replace).filter_map(note).collect()
    }
}

/// A null that removed a set's `namespaces` or `images` would widen the set unseen. So only a setting
/// or a whole set can be removed, and any other null stays for the module to refuse.
fn merge(earlier: &mut Value, mut later: Value) {
    // Settings from a cluster have their sets packed, and a string would not merge.
    unpack_sets(earlier);
    unpack_sets(&mut later);
    json_patch::merge(earlier, &later);
    for (name, set) in later["exceptionSets"].as_object().into_iter().flatten() {
        for (key, _) in set.as_object().into_iter().flatten().filter(|(_, value)| value.is_null()) {
            earlier["exceptionSets"][name][key] = Value::Null;
        }
    }
}
