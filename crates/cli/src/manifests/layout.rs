//! Sorts the files of the input into Kustomizations, charts, and files that are deployed as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::kustomization::{Kustomization, Patch};
use crate::input;

const CHART_FILE: &str = "Chart.yaml";
/// What Helm reads in a chart's directory.
const CHART_PARTS: [&str; 7] =
    [CHART_FILE, "charts", "crds", "files", "templates", "values.schema.json", "values.yaml"];

#[derive(Default)]
pub struct Layout {
    /// The files that nothing renders, as they were named.
    pub plain: Vec<PathBuf>,
    /// The directories of the charts that are no part of another.
    pub charts: BTreeSet<PathBuf>,
    pub overlays: Vec<Overlay>,
}

/// A Kustomization that is deployed: no other one includes it, or Flux or Argo CD is told to. All paths are canonical.
pub struct Overlay {
    pub directory: PathBuf,
    pub file: PathBuf,
    pub is_component: bool,
    /// Its patches and those of all that it includes, the last to be applied first.
    pub patches: Vec<Patch>,
    /// The files whose objects the input bears on, unless it bears on all of them.
    pub only: Option<BTreeSet<PathBuf>>,
}

/// The Kustomization of each directory that has been looked at.
#[derive(Default)]
struct Kustomizations(BTreeMap<PathBuf, Option<Kustomization>>);

impl Kustomizations {
    /// The Kustomization of `directory` and all that it includes, each before those that it includes.
    fn included_from(&mut self, directory: &Path) -> Vec<(PathBuf, Kustomization)> {
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        let mut pending = vec![directory.to_owned()];
        while let Some(directory) = pending.pop() {
            let known = self.0.entry(directory.clone());
            if let Some(kustomization) = known.or_insert_with(|| Kustomization::of(&directory))
                && seen.insert(directory.clone())
            {
                pending.extend(kustomization.paths().filter(|path| path.is_dir()).cloned());
                found.push((directory, kustomization.clone()));
            }
        }
        found
    }
}

impl Layout {
    /// `files` are those that `arguments` lead to. `skip` says what is excluded.
    pub fn of(arguments: &[PathBuf], files: Vec<PathBuf>, skip: &dyn Fn(&Path) -> bool) -> Self {
        let (mut charts, mut rest) = (BTreeSet::new(), Vec::new());
        for file in files {
            let canonical = file.canonicalize().ok().filter(|_| file != Path::new(input::STDIN));
            match canonical.as_deref().and_then(chart_of) {
                Some(chart) => drop(charts.insert(chart.to_owned())),
                None => rest.push((file, canonical.unwrap_or_default())),
            }
        }
        let listed: BTreeSet<&Path> = rest.iter().map(|(_, canonical)| &**canonical).collect();
        let mut kustomizations = Kustomizations::default();
        let mut using = |directories: BTreeSet<PathBuf>| -> BTreeMap<_, _> {
            let trees =
                directories.into_iter().map(|it| (it.clone(), kustomizations.included_from(&it)));
            trees.filter(|(_, tree)| paths(tree).any(|path| listed.contains(path))).collect()
        };
        let mut trees = using(with_parents(listed.iter().copied()));
        // A commit hook names single files, and the overlays that deploy them may be anywhere.
        let named =
            arguments.iter().filter(|it| it.is_file()).filter_map(|it| it.canonicalize().ok());
        let named =
            named.filter(|file| trees.values().flat_map(|tree| paths(tree)).any(|it| it == file));
        let repositories: BTreeSet<_> = named.filter_map(|file| repository_of(&file)).collect();
        let elsewhere = input::find(&Vec::from_iter(repositories), skip).files;
        trees.extend(using(with_parents(elsewhere.iter().flatten().map(PathBuf::as_path))));

        // Kustomizations that include each other are all rendered, so that Kustomize says what is wrong.
        let includes = |outer: &Path, inner: &Path| {
            trees.get(outer).is_some_and(|tree| tree.iter().any(|it| it.0 == inner))
        };
        let included = trees.iter().flat_map(|(outer, tree)| {
            tree.iter().map(|(inner, _)| inner).filter(move |inner| !includes(inner, outer))
        });
        let mut included: BTreeSet<_> = included.collect();
        if !included.is_empty() {
            let deployed: BTreeSet<_> =
                listed.iter().flat_map(|file| deployed_paths(file)).collect();
            included.retain(|directory| !deployed.iter().any(|path| directory.ends_with(path)));
        }
        let roots = trees.iter().filter(|(directory, _)| !included.contains(directory));
        let overlays =
            roots.map(|(_, tree)| Overlay::of(tree, &listed, &mut kustomizations)).collect();
        let used: BTreeSet<_> = trees.values().flat_map(|tree| paths(tree)).collect();
        let plain = rest.iter().filter(|(_, canonical)| !used.contains(&**canonical));
        Self { plain: plain.map(|(file, _)| file.clone()).collect(), charts, overlays }
    }
}

impl Overlay {
    fn of(
        tree: &[(PathBuf, Kustomization)],
        listed: &BTreeSet<&Path>,
        all: &mut Kustomizations,
    ) -> Self {
        let (directory, Kustomization { file, is_component, .. }) = tree[0].clone();
        let mut only = Some(BTreeSet::new());
        for (own_directory, kustomization) in tree {
            let in_input = kustomization.paths().filter(|path| listed.contains(path.as_path()));
            let (resources, others): (Vec<_>, Vec<_>) =
                in_input.partition(|path| kustomization.resources.contains(*path));
            // A patch bears on all that its Kustomization includes, and a Component's on anything.
            match (&mut only, others.is_empty()) {
                (Some(files), true) => files.extend(resources.into_iter().cloned()),
                (Some(files), false)
                    if *own_directory != directory && !kustomization.is_component =>
                {
                    files.extend(paths(&all.included_from(own_directory)).map(Path::to_owned));
                }
                _ => only = None,
            }
        }
        let patches = tree.iter().flat_map(|(_, it)| it.patches.iter().rev()).cloned().collect();
        Self { directory, file, is_component, patches, only }
    }
}

fn paths(tree: &[(PathBuf, Kustomization)]) -> impl Iterator<Item = &Path> {
    tree.iter().flat_map(|(_, kustomization)| kustomization.paths()).map(PathBuf::as_path)
}

fn with_parents<'p>(files: impl Iterator<Item = &'p Path>) -> BTreeSet<PathBuf> {
    let parents: BTreeSet<_> = files.filter_map(Path::parent).flat_map(Path::ancestors).collect();
    parents.into_iter().map(Path::to_owned).collect()
}

/// The directories that the Flux Kustomizations and Argo CD Applications in `file` deploy, from the
/// top of their repository.
fn deployed_paths(file: &Path) -> Vec<PathBuf> {
    const GROUPS: [&str; 2] = ["kustomize.toolkit.fluxcd.io/", "argoproj.io/"];
    let source =
        input::source(file).ok().filter(|it| GROUPS.iter().any(|group| it.text.contains(group)));
    let objects = source.iter().flat_map(|source| source.documents().flatten()).map(|it| it.value);
    let is_deployer = |it: &Value| it["kind"] == "Kustomization" || it["kind"] == "Application";
    let paths = objects.filter(is_deployer).flat_map(|object| {
        let spec = &object["spec"];
        let sources = [spec, &spec["source"]]
            .into_iter()
            .chain(spec["sources"].as_array().into_iter().flatten());
        let paths = sources.filter_map(|source| source["path"].as_str());
        Vec::from_iter(
            paths.map(|path| PathBuf::from(path.trim_start_matches("./").trim_start_matches('/'))),
        )
    });
    paths.filter(|path| path.file_name().is_some()).collect()
}

/// The outermost chart that reads `file`.
fn chart_of(file: &Path) -> Option<&Path> {
    let parts = file.ancestors().filter(|it| CHART_PARTS.iter().any(|part| it.ends_with(part)));
    parts.filter_map(Path::parent).filter(|directory| directory.join(CHART_FILE).is_file()).last()
}

/// The top of the Git working tree that holds the absolute `path`.
pub fn repository_of(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned)
}
