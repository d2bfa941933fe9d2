//! What the readers of all tools ask about the surroundings of an object.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use path_clean::clean;
use picket_check::gitops::CIPHERTEXT;
use picket_check::{Gap, GapKind};
use picket_yaml as yaml;
use serde_json::Value;

use super::{Declared, Reading};
use crate::fields::{decoded, entries, names_context, scalar};
use crate::input;
use crate::objects::{Object, Objects, Reference};
use crate::recipe::{Content, Recipe};
use crate::release::{Chart, Release, Values};
use crate::repository::Repository;

/// The error is a clause about the object, which says why its manifests cannot be rendered.
pub(super) type Result<T> = std::result::Result<T, String>;

/// Reads one object, and records all that the result rests on.
pub(super) struct Reader<'r> {
    pub object: &'r Object,
    /// The file in which the object is written.
    pub file: &'r Path,
    pub repository: &'r Repository,
    pub objects: &'r Objects,
    pub reading: Reading,
    /// The paths of this repository that the recipe at hand has named so far.
    pub paths: Vec<PathBuf>,
}

/// What the input tells of a ConfigMap or a Secret.
pub(super) enum Data {
    Absent,
    /// Not even its keys can be read.
    Sealed,
    /// A key without a text is encrypted.
    Keys(BTreeMap<String, Option<String>>),
}

impl Reader<'_> {
    /// Reads one recipe.
    pub fn add(&mut self, read: impl FnOnce(&mut Self) -> Result<Declared>) {
        match read(self) {
            Ok(declared) => self.reading.declared.push(declared),
            Err(cause) => self.fail(cause),
        }
        self.paths.clear();
    }

    /// Says that something is not rendered.
    pub fn fail(&mut self, cause: impl Into<String>) {
        self.reading.problems.push((cause.into(), self.paths.clone()));
    }

    /// Records what a path from the top of the repository may mean, once its templates are filled in.
    pub fn may_use(&mut self, path: &str) {
        let mut known = path.split('/').take_while(|it| !it.contains("{{") && !it.contains("<<"));
        self.paths.extend(self.repository.resolve(self.file, &known.join("/")));
    }

    /// Says that the objects are judged without something that the cluster may have.
    pub fn note(&mut self, kind: GapKind, message: impl Into<String>) {
        self.reading.gaps.push(Gap::new(kind, message).hiding(self.object.target()));
    }

    pub fn find(&mut self, reference @ [kind, name, _]: Reference) -> Result<Option<Arc<Object>>> {
        self.reading.sought.push((kind.to_owned(), name.to_owned()));
        let found = self.objects.find(self.object, reference)?;
        self.reading.missing += usize::from(found.is_none());
        self.reading.references.extend(found.clone());
        self.reading.files.extend(found.iter().flat_map(|it| it.files()).cloned());
        Ok(found)
    }

    pub fn data(&mut self, reference: Reference) -> Result<Data> {
        let Some(object) = self.find(reference)? else { return Ok(Data::Absent) };
        if object.is_secret_maker() {
            return Ok(Data::Sealed);
        }
        let mut keys = BTreeMap::new();
        for (field, is_encoded) in [("data", object.kind() == "Secret"), ("stringData", false)] {
            for (key, value) in entries(&object.value[field]) {
                let text = scalar(value).unwrap_or_default();
                let text = if is_encoded { decoded(&text).map(input::decode) } else { Some(text) };
                keys.insert(key.clone(), text.filter(|it| !it.starts_with(CIPHERTEXT)));
            }
        }
        Ok(Data::Keys(keys))
    }

    /// The text of one key that holds values. If it is null, the chart is rendered without it.
    pub fn values_from(&mut self, from: Reference, key: &str, is_optional: bool) -> Result<Value> {
        let text = match self.data(from)? {
            Data::Absent => None,
            Data::Sealed => Some(None),
            Data::Keys(mut keys) => keys.remove(key),
        };
        let what = format!("the values in {key} of the {} {}", from[0], from[1]);
        match text {
            Some(Some(text)) => return Ok(text.into()),
            Some(None) => {
                self.reading.may_hide_context = true;
                self.note(GapKind::Encrypted, format!("{what} are encrypted, and left out"))
            }
            None if is_optional => {
                self.note(GapKind::Assumed, format!("{what} are optional, and not in the input"))
            }
            None => self.fail(format!("{what} are not in the input")),
        }
        Ok(Value::Null)
    }

    /// A layer of values, which may be YAML in a string, without what is encrypted in it.
    pub fn values(&mut self, values: &Value) -> Option<Values> {
        let text = values.as_str().map_or_else(|| values.to_string(), String::from);
        let encrypted = text.contains(CIPHERTEXT).then(|| yaml::single(&text).ok()).flatten();
        let Some(mut values) = encrypted.map(|document| document.value) else {
            return (!values.is_null()).then_some(Values::Text(text));
        };
        self.note(GapKind::Encrypted, "values that SOPS has encrypted are left out");
        self.reading.may_hide_context |= names_context(&text);
        values.as_object_mut()?.remove("sops");
        remove_ciphertext(&mut values);
        Some(Values::Text(values.to_string()))
    }

    /// A chart from elsewhere counts as a part of the directory in which the object is written.
    pub fn installing(&self, chart: Chart, release: Release) -> Recipe {
        let directory = match &chart {
            Chart::Local(directory) => directory,
            _ => self.file.parent().unwrap_or(self.file),
        };
        Recipe::bare(directory.to_owned(), Content::Chart(chart, release.into()))
    }

    /// The file or directory that `name` means in `directory`, if the repository has it.
    pub fn path(&self, directory: &Path, name: &str) -> Option<PathBuf> {
        let path = clean(directory.join(name)).canonicalize().ok()?;
        self.repository.admits(&[directory], &path).then_some(path)
    }

    /// The text of a file that configures the tool.
    pub fn text_of(&mut self, file: PathBuf) -> Result<String> {
        self.reading.files.insert(file.clone());
        self.repository.text(&file)
    }

    /// What a path from the top of a repository means, if that is this repository. `is_own` says
    /// whether it is, if that is known.
    pub fn in_repository(&mut self, path: &str, is_own: Option<bool>) -> Result<PathBuf> {
        if is_own == Some(false) {
            return Err("its source is another repository".into());
        }
        // Every repository has a top, so that path says nothing about which one is meant.
        let is_telling = is_own.is_some() || Path::new(path).file_name().is_some();
        let found = self.repository.resolve(self.file, path).filter(|_| is_telling);
        self.paths.extend(found.clone());
        let found = found.ok_or_else(|| format!("its path {path:?} is not in this repository"))?;
        // Git keeps no empty directory, except for a submodule.
        if found.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(format!(
                "its path {path:?} is empty, as a submodule is before its checkout"
            ));
        }
        Ok(found)
    }
}

/// The texts under some keys. One that is unset is empty.
pub(super) fn texts<'v, const N: usize>(value: &'v Value, keys: [&str; N]) -> [&'v str; N] {
    keys.map(|key| value[key].as_str().unwrap_or_default())
}

pub(super) fn service_account(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// A flag such as `--set` for one value, in which Helm would take a comma to start the next.
pub(super) fn assignment(flag: &str, path: &str, value: &str) -> String {
    let is_list = value.starts_with('{') && value.ends_with('}');
    let value = if is_list { value.into() } else { value.replace("\\,", ",").replace(',', "\\,") };
    format!("{flag}={path}={value}")
}

fn remove_ciphertext(value: &mut Value) -> bool {
    match value {
        Value::String(text) => return !text.starts_with(CIPHERTEXT),
        Value::Array(items) => items.retain_mut(remove_ciphertext),
        Value::Object(map) => map.retain(|_, value| remove_ciphertext(value)),
        _ => {}
    }
    true
}
