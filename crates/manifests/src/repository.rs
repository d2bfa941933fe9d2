//! The repository around the input, perhaps with edits that are being tried.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use ignore::WalkBuilder;
use path_clean::clean;

use crate::input::{self, STDIN};
use crate::kustomization::Kustomization;
use crate::memo::Memo;

/// The new texts of some files, by their canonical paths.
pub(crate) type Edited = HashMap<PathBuf, String>;

/// The Git working trees that hold the input. Outside Git, the input's own directories stand in.
#[derive(Default)]
pub(crate) struct Repository {
    /// Each with the URLs of its remotes.
    trees: BTreeMap<PathBuf, OnceLock<Vec<String>>>,
    /// The arguments that are in no working tree.
    loose: BTreeSet<PathBuf>,
    edited: Edited,
    /// By their directories.
    kustomizations: Memo<PathBuf, Option<Arc<Kustomization>>>,
}

impl Repository {
    pub fn around(arguments: &[PathBuf]) -> Self {
        let mut repository = Self::default();
        for path in arguments.iter().filter(|it| *it != STDIN).flat_map(|it| it.canonicalize()) {
            match repository_of(&path) {
                Some(tree) => _ = repository.trees.insert(tree, OnceLock::new()),
                None => _ = repository.loose.insert(path),
            }
        }
        repository
    }

    /// The same, as if some files had other texts.
    pub fn with(&self, edited: Edited) -> Self {
        Self { trees: self.trees.clone(), loose: self.loose.clone(), edited, ..Self::default() }
    }

    pub fn has_edited(&self, files: &BTreeSet<PathBuf>) -> bool {
        files.iter().any(|file| self.edited.contains_key(file))
    }

    pub fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        self.edited.get(file).map_or_else(|| fs::read(file), |text| Ok(text.clone().into()))
    }

    pub fn text(&self, file: &Path) -> Result<String, String> {
        let read = || input::source(file).map(|it| it.text).map_err(|error| error.to_string());
        self.edited.get(file).cloned().map_or_else(read, Ok)
    }

    /// The one in `directory`, if there is one.
    pub fn kustomization(&self, directory: &Path) -> Option<Arc<Kustomization>> {
        self.kustomizations.get(directory.to_owned(), || {
            let file = Kustomization::file_in(directory)?;
            let text = self.text(&file.canonicalize().ok()?).unwrap_or_default();
            Some(Arc::new(Kustomization::parse(directory, file, &text)))
        })
    }

    /// The manifests among its [`Self::paths`].
    pub fn files(&self) -> Vec<PathBuf> {
        those(&self.paths(), input::is_manifest)
    }

    /// All that it holds, hidden files too, except what Git ignores.
    pub fn paths(&self) -> Vec<PathBuf> {
        // A walk starts by reading Git's configuration, which takes longer than checking a file.
        let (files, directories): (Vec<_>, Vec<_>) = self.loose.iter().partition(|it| it.is_file());
        let found = self.trees.keys().chain(directories).flat_map(|root| {
            let mut walk = WalkBuilder::new(root);
            walk.hidden(false).ignore(false).filter_entry(|entry| entry.file_name() != ".git");
            walk.build().flatten().map(ignore::DirEntry::into_path)
        });
        // A pattern does not make Git ignore a file that it tracks already.
        let tracked = self.trees.keys().flat_map(|tree| {
            let names = git(tree, "ls-files -z --cached --ignored --exclude-standard");
            Vec::from_iter(names.split_terminator('\0').map(|name| tree.join(name)))
        });
        found.chain(tracked).chain(files.into_iter().cloned()).collect()
    }

    /// Whether a rendering of `own` directories may read `path`. All are canonical.
    pub fn admits(&self, own: &[&Path], path: &Path) -> bool {
        if let Some(tree) = own.first().and_then(|directory| self.tree_of(directory)) {
            return path.starts_with(tree);
        }
        let working = Path::new(".").canonicalize();
        let roots = self.loose.iter().chain(&working).map(PathBuf::as_path);
        roots.chain(own.iter().copied()).any(|root| path.starts_with(root))
    }

    /// What `file` means by a path from the top of its repository, if that exists. Outside Git, the
    /// top is the nearest directory above the file that has the path.
    pub fn resolve(&self, file: &Path, path: &str) -> Option<PathBuf> {
        let path = path.trim_start_matches('/');
        let existing = |top: &Path| clean(top.join(path)).canonicalize().ok();
        match self.tree_of(file) {
            Some(tree) => existing(tree).filter(|it| it.starts_with(tree)),
            // A pipe is in no repository.
            None if !file.is_file() => None,
            None => file.ancestors().skip(1).find_map(existing).filter(|it| self.admits(&[], it)),
        }
    }

    /// Whether `url` is that of the repository of `file`, if one of its URLs is known: a remote's, or
    /// `own`. Only their last names count, since a fork or a mirror has the same files.
    pub fn is_at(&self, file: &Path, url: &str, own: Option<&str>) -> Option<bool> {
        let name = |url: &str| {
            let name = url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(url);
            name.trim_end_matches(".git").to_lowercase()
        };
        let tree = self.tree_of(file).map(|tree| self.trees[tree].get_or_init(|| remotes(tree)));
        let known = tree.into_iter().flatten().map(String::as_str).chain(own);
        known.map(|known| name(known) == name(url)).max()
    }

    pub fn tree_of(&self, path: &Path) -> Option<&PathBuf> {
        self.trees.keys().find(|tree| path.starts_with(tree))
    }
}

/// The files below `top`, apart from those that the patterns in each `ignore_file` name. A directory for
/// which `is_unit` holds is listed in place of its files.
pub(crate) fn walk(top: &Path, ignore_file: &[&str], is_unit: fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut walk = WalkBuilder::new(top);
    walk.standard_filters(false).parents(true);
    ignore_file.iter().for_each(|name| _ = walk.add_custom_ignore_filename(name));
    walk.sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_in_unit = entry.depth() > 1 && entry.path().parent().is_some_and(is_unit);
        entry.file_name() != ".git" && !is_in_unit
    });
    let paths = walk.build().flatten().skip(1).map(ignore::DirEntry::into_path);
    paths.filter(|it| !it.is_dir() || is_unit(it)).collect()
}

/// The canonical paths of those that are `wanted` by the names that they have.
pub(crate) fn those(paths: &[PathBuf], wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    paths.iter().filter(|path| wanted(path)).flat_map(|path| path.canonicalize()).collect()
}

/// What Git prints in a working tree. Without Git, that is nothing.
fn git(tree: &Path, arguments: &str) -> String {
    let output = Command::new("git").args(arguments.split(' ')).current_dir(tree).output();
    output.map(|output| input::decode(output.stdout)).unwrap_or_default()
}

/// Those that are no directories of this machine.
fn remotes(tree: &Path) -> Vec<String> {
    let output = git(tree, r"config --get-regexp ^remote\..*\.url$");
    output.split_whitespace().filter(|word| word.contains(':')).map(String::from).collect()
}

/// The top of the Git working tree that holds the absolute `path`.
pub fn repository_of(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned)
}
