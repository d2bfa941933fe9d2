//! Which files and directories a Kustomization names. What it does with them is Kustomize's business.

use std::iter::repeat;
use std::path::{Path, PathBuf};

use path_clean::clean;
use picket::{FieldPath, path};
use picket_yaml::{self as yaml, KUSTOMIZATION_FILES, Position};
use serde_json::Value;

use crate::fields::{is_set, items, scalar, text};
use crate::release::{Chart, Remote};

/// The lists of files, and of directories with Kustomizations, whose objects it takes over.
const RESOURCE_LISTS: [&str; 3] = ["resources", "bases", "components"];
pub(crate) const PATCH_LISTS: [&str; 3] = ["patchesStrategicMerge", "patches", "patchesJson6902"];
/// The lists whose entries configure plugins, which name files in turn.
const PLUGIN_LISTS: [&str; 3] = ["generators", "transformers", "validators"];
/// The further keys under which a Kustomization or a plugin names a file, at any depth.
const PATH_KEYS: [&str; 11] = [
    "additionalValuesFiles",
    "chartHome",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "path",
    "paths",
    "targetFilePath",
    "valuesFile",
];
/// The kind of plugin that does what `replacements` do.
pub(crate) const REPLACER: &str = "ReplacementTransformer";
/// Under these keys, a path is that of a field.
const FIELD_KEYS: [&str; 3] = ["fieldSpecs", "fields", "valuesInline"];

/// A path that a Kustomization names, and that exists.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Named {
    /// As it is written, from the Kustomization's directory.
    pub written: PathBuf,
    pub canonical: PathBuf,
    /// Whether it is written as an absolute path, which a copy of the repository cannot stand in for.
    pub is_absolute: bool,
}

pub(crate) struct Kustomization {
    pub directory: PathBuf,
    /// It does not exist if a GitOps tool generates it.
    pub file: PathBuf,
    pub fields: Value,
    pub resources: Vec<Named>,
    pub plugins: Vec<Named>,
    pub others: Vec<Named>,
    /// In the order in which they are applied.
    pub patches: Vec<Patch>,
}

#[derive(Clone)]
pub(crate) struct Patch {
    /// The patch's own file, or else the one that it is written in.
    pub file: PathBuf,
    pub inline: Option<Inline>,
    /// Which objects it is for. Null if the patch itself names one.
    pub target: Value,
}

/// A patch that is written inside another document.
#[derive(Clone)]
pub(crate) struct Inline {
    /// The document's position, if its file may have several.
    pub document: Option<Position>,
    pub path: FieldPath,
    pub text: String,
}

/// An entry of `helmCharts`.
pub(crate) struct HelmChart<'h> {
    pub fields: &'h Value,
    /// Where Kustomize looks for the chart, unless that is given as an absolute path.
    pub directory: Option<PathBuf>,
    /// What that directory has, or would be given.
    pub chart: Chart,
}

impl Kustomization {
    pub fn file_in(directory: &Path) -> Option<PathBuf> {
        KUSTOMIZATION_FILES.iter().map(|name| directory.join(name)).find(|file| file.is_file())
    }

    pub fn parse(directory: &Path, file: PathBuf, text: &str) -> Self {
        let fields = match yaml::documents(text).next().transpose() {
            Ok(document) => document.map(|it| it.value).unwrap_or_default(),
            // It will not render. Any word of it may be the name of something that it is meant to use.
            Err(_) => {
                let words = text.split(|it: char| it.is_whitespace() || "[]{},'\"".contains(it));
                serde_json::json!({"resources": Vec::from_iter(words.filter(|it| !it.is_empty()))})
            }
        };
        Self::new(directory, file, fields)
    }

    pub fn new(directory: &Path, file: PathBuf, fields: Value) -> Self {
        let list = |key: &str| items(&fields[key]);
        let named = |name: &str| Named::new(directory, name);
        let texts = |keys: [&'static str; 3]| keys.into_iter().flat_map(list).filter_map(text);
        let entries = PATCH_LISTS.into_iter().flat_map(|it| repeat(it).zip(list(it).enumerate()));
        let patches = entries.filter_map(|(key, (index, entry))| {
            let target = entry["target"].clone();
            if let Some(own) = entry.as_str().or(entry["path"].as_str()).and_then(named) {
                return Some(Patch { file: own.canonical, inline: None, target });
            }
            let text = entry.as_str().or(entry["patch"].as_str())?.to_owned();
            let inline = Some(Inline { document: None, path: path![key, index, "patch"], text });
            Some(Patch { file: file.canonicalize().unwrap_or(file.clone()), inline, target })
        });
        let inline_plugins = Value::from_iter(texts(PLUGIN_LISTS).map(values_in));
        let own_file = file.file_name().and_then(|name| name.to_str());
        let paths = [&fields, &inline_plugins].map(|it| paths_in(it, false)).concat();
        let others = [paths, texts(PATCH_LISTS).collect()].concat();
        Self {
            resources: texts(RESOURCE_LISTS).filter_map(named).collect(),
            plugins: texts(PLUGIN_LISTS).filter_map(named).collect(),
            others: others.into_iter().chain(own_file).filter_map(named).collect(),
            patches: patches.collect(),
            directory: directory.to_owned(),
            file,
            fields,
        }
    }

    /// A Component is meant to be included, and may not render on its own.
    pub fn is_component(&self) -> bool {
        self.fields["kind"] == "Component"
    }

    pub fn helm_charts(&self) -> impl Iterator<Item = HelmChart<'_>> {
        let home = text(&self.fields["helmGlobals"]["chartHome"]).unwrap_or("charts");
        items(&self.fields["helmCharts"]).map(move |fields| {
            let (name, repository) = (text(&fields["name"]).unwrap_or(""), text(&fields["repo"]));
            let version = repository.and(scalar(&fields["version"])).filter(|it| !it.is_empty());
            let versioned = version.map(|version| format!("{name}-{version}/")).unwrap_or_default();
            let directory = clean(self.directory.join(format!("{home}/{versioned}{name}")));
            let chart = match repository.filter(|_| !directory.is_dir()) {
                Some(url) => Chart::Remote(Remote::new(url, name, &fields["version"])),
                None => Chart::Local(directory.clone()),
            };
            HelmChart { fields, directory: (!home.starts_with('/')).then_some(directory), chart }
        })
    }

    /// Whether it names something that Kustomize would fetch.
    pub fn has_remote_base(&self) -> bool {
        let lists = RESOURCE_LISTS.iter().chain(&PLUGIN_LISTS).map(|key| &self.fields[key]);
        let names = lists.flat_map(items).filter_map(text).chain(paths_in(&self.fields, false));
        let mut names = names.filter(|name| !name.contains(char::is_whitespace));
        let is_ssh = |name: &str| name.split_once(':').is_some_and(|(host, _)| host.contains('@'));
        names.any(|it| it.contains("://") || is_ssh(it) || it.starts_with("github.com"))
    }

    /// Whether it may copy fields from one object to another. A directory of plugins may do anything.
    pub fn links_objects(&self) -> bool {
        let mut inline_plugins = items(&self.fields["transformers"]).filter_map(text);
        ["replacements", "vars"].iter().any(|key| is_set(&self.fields[key]))
            || self.plugins.iter().any(|it| it.canonical.is_dir())
            || inline_plugins.any(|it| it.contains(REPLACER))
    }

    /// The directories of the Kustomizations that it includes itself.
    pub fn included(&self) -> impl Iterator<Item = &PathBuf> {
        self.resources.iter().chain(&self.plugins).map(|it| &it.canonical).filter(|it| it.is_dir())
    }

    /// What the configuration of one of its plugins names.
    pub fn named_in(&self, plugin: &str) -> Vec<Named> {
        let named = |name: &str| Named::new(&self.directory, name);
        paths_in(&values_in(plugin), false).into_iter().filter_map(named).collect()
    }

    /// Its own file and those that shape its objects, such as patches.
    pub fn shaping_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.others.iter().chain(&self.plugins).map(|named| &named.canonical)
    }
}

impl Named {
    fn new(directory: &Path, name: &str) -> Option<Self> {
        // Kustomize follows `..` by the text alone.
        let written = clean(directory.join(name));
        let is_absolute = Path::new(name).is_absolute();
        Some(Self { canonical: written.canonicalize().ok()?, written, is_absolute })
    }
}

fn values_in(text: &str) -> Value {
    yaml::documents(text).flatten().map(|document| document.value).collect()
}

fn paths_in(value: &Value, is_path: bool) -> Vec<&str> {
    match value {
        // A generator's file may be given as `key=path`.
        Value::String(name) if is_path => vec![name.split_once('=').map_or(name, |(_, path)| path)],
        Value::Array(items) => items.iter().flat_map(|item| paths_in(item, is_path)).collect(),
        Value::Object(map) => {
            let entries = map.iter().filter(|(key, _)| !FIELD_KEYS.contains(&key.as_str()));
            entries.flat_map(|(key, it)| paths_in(it, PATH_KEYS.contains(&key.as_str()))).collect()
        }
        _ => Vec::new(),
    }
}
