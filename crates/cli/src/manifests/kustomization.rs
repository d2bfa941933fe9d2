//! Which files and directories a Kustomization names. What it does with them is Kustomize's business.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use picket::{FieldPath, path};
use serde_json::Value;

use crate::input;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The lists of files, and of directories with Kustomizations, whose objects it takes over.
const RESOURCE_LISTS: [&str; 3] = ["resources", "bases", "components"];
const PATCH_LISTS: [&str; 3] = ["patchesStrategicMerge", "patches", "patchesJson6902"];
/// The keys under which it names any other file.
const OTHER_KEYS: [&str; 9] = [
    "configMapGenerator",
    "configurations",
    "crds",
    "generators",
    "openapi",
    "replacements",
    "secretGenerator",
    "transformers",
    "validators",
];

/// All paths are canonical. Whatever does not exist, such as a remote base, is left out.
#[derive(Clone, Default)]
pub struct Kustomization {
    pub file: PathBuf,
    /// A Component is meant to be included, and may not render on its own.
    pub is_component: bool,
    pub resources: BTreeSet<PathBuf>,
    /// In the order in which they are applied.
    pub patches: Vec<Patch>,
    pub others: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Patch {
    /// The patch's own file, or else the Kustomization's.
    pub file: PathBuf,
    /// The place and the text of a patch that is written in the Kustomization.
    pub inline: Option<(FieldPath, String)>,
    /// Which objects it is for. Null if the patch itself names one.
    pub target: Value,
}

impl Kustomization {
    /// The one in `directory`, if there is one. A broken one names nothing, and fails to render.
    pub fn of(directory: &Path) -> Option<Self> {
        let file = FILE_NAMES.iter().map(|name| directory.join(name)).find(|it| it.is_file())?;
        let source = input::source(&file).ok();
        let document = source.as_ref().and_then(|source| source.documents().next()?.ok());
        let fields = document.map(|document| document.value).unwrap_or_default();
        let list = |key: &str| fields[key].as_array().into_iter().flatten();
        let existing = |name: &str| directory.join(name).canonicalize().ok();

        let resources = RESOURCE_LISTS.into_iter().flat_map(list).filter_map(Value::as_str);
        let entries =
            PATCH_LISTS.into_iter().flat_map(|key| (0..).zip(list(key)).map(move |it| (key, it)));
        let patches = entries.filter_map(|(key, (index, entry)): (_, (usize, _))| {
            let (target, name) =
                (entry["target"].clone(), entry.as_str().or(entry["path"].as_str()));
            if let Some(file) = name.and_then(existing) {
                return Some(Patch { file, inline: None, target });
            }
            let text = entry.as_str().or(entry["patch"].as_str())?;
            let inline = Some((path![key, index, "patch"], text.to_owned()));
            Some(Patch { file: file.clone(), inline, target })
        });
        let others = OTHER_KEYS.into_iter().flat_map(|key| file_names(&fields[key]));
        // A transformer's configuration can name patch files in turn.
        let transformers =
            list("transformers").filter_map(|it| input::source(&existing(it.as_str()?)?).ok());
        let configurations =
            transformers.flat_map(|it| Vec::from_iter(it.documents().flatten().map(|it| it.value)));
        let configurations = Value::from_iter(configurations);
        Some(Self {
            is_component: fields["kind"] == "Component",
            resources: resources.filter_map(existing).collect(),
            patches: patches.collect(),
            others: others.chain(file_names(&configurations)).filter_map(existing).collect(),
            file: file.canonicalize().ok()?,
        })
    }

    /// Its own file, and every path that it names.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let patches = self.patches.iter().map(|patch| &patch.file);
        [&self.file].into_iter().chain(&self.resources).chain(patches).chain(&self.others)
    }
}

fn file_names(value: &Value) -> Vec<&str> {
    match value {
        // A generator's file may be given as `key=path`.
        Value::String(name) => vec![name.split_once('=').map_or(name, |(_, path)| path)],
        Value::Array(items) => items.iter().flat_map(file_names).collect(),
        Value::Object(_) => ["path", "paths", "files", "envs"]
            .iter()
            .flat_map(|key| file_names(&value[key]))
            .collect(),
        _ => Vec::new(),
    }
}
