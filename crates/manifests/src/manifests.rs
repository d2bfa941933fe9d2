//! The manifests that a command was given, as they would be deployed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use picket_check::{InputError, Options, Source};
use rayon::prelude::*;

use crate::discovery::Search;
use crate::found::{Failure, Found};
use crate::input::{self, STDIN};
use crate::names::{Excluded, Names};
use crate::recipe::Resolved;
use crate::render::{Edited, Renderer};
use crate::repository::Repository;
use crate::unit::{Text, Unit};

/// Tells whether a file or a directory is left out, by its canonical path.
type Filter<'f> = &'f (dyn Fn(&Path) -> bool + Sync);

/// Which manifests to read, and how.
#[derive(Clone)]
pub struct Selection {
    /// Files and directories. [`STDIN`] is standard input.
    pub paths: Vec<PathBuf>,
    /// Globs for the files and directories to leave out.
    pub excluded: Vec<String>,
    /// Without one, every file is read as it is.
    pub renderer: Option<Renderer>,
    /// Whether what is not rendered is only noted. Otherwise it is an error.
    pub allows_unrendered: bool,
}

/// Some files, and the output of whatever deploys them.
#[derive(Default)]
pub struct Manifests {
    pub(crate) units: Vec<Unit>,
    pub(crate) failures: Vec<Failure>,
    /// The files of the input, by their canonical paths.
    pub(crate) listed: HashSet<PathBuf>,
    pub(crate) repository: Repository,
    pub(crate) renderer: Option<Renderer>,
    pub(crate) names: Names,
    pub(crate) options: Options,
    pub(crate) unreadable: Vec<InputError>,
    pub(crate) refuses_unrendered: bool,
    /// The hidden directories that hold manifests, and were not searched.
    pub(crate) hidden: Vec<PathBuf>,
}

impl Manifests {
    /// Reads and renders. What cannot be read shows in the coverage of a report.
    pub fn read(selection: &Selection, options: &Options) -> anyhow::Result<Self> {
        let Selection { paths, excluded, renderer, allows_unrendered } = selection;
        let excluded = Excluded::new(excluded, paths).context("--exclude")?;
        let mut finder = input::Finder::skipping(|path| excluded.contains(path));
        let (files, unreadable) = input::partition(finder.files(paths));
        let empty = Self {
            repository: Repository::around(paths),
            renderer: renderer.clone(),
            names: Names::like(paths),
            options: options.clone(),
            ..Self::default()
        };
        // A commit hook names single files, and whatever deploys them may be anywhere.
        let is_hook = paths.iter().any(|path| path != STDIN && path.is_file());
        let is_excluded = |path: &Path| excluded.contains(empty.names.of(path).as_ref());
        let mut manifests = empty.of_files(files, is_hook, &is_excluded);
        manifests.unreadable.splice(..0, unreadable);
        manifests.refuses_unrendered = !allows_unrendered;
        manifests.hidden = finder.hidden_with_manifests();
        Ok(manifests)
    }

    /// All of the repository that holds these manifests, with its hidden and its excluded files. `None`
    /// if there is no more than they are.
    pub fn whole_repository(&self) -> Option<Self> {
        let files = self.repository.files();
        let names = files.iter().map(|file| self.names.of(file).into()).collect();
        let is_more = files.iter().any(|file| !self.listed.contains(file));
        is_more.then(|| self.of_files(names, false, &|_| false))
    }

    /// The manifests of some files, read in the same way as these.
    fn of_files(&self, files: Vec<PathBuf>, is_hook: bool, is_excluded: Filter<'_>) -> Self {
        let paths: Vec<_> = files.par_iter().map(|file| input::regular_file(file)).collect();
        let listed: HashSet<_> = paths.iter().flatten().cloned().collect();
        // What is no regular file can be read only once.
        let early =
            |(file, path): (&PathBuf, &Option<_>)| path.is_none().then(|| input::source(file));
        let piped = Vec::from_iter(files.iter().zip(&paths).map(early));
        let found = self.renderer.as_ref().map(|renderer| {
            let search = self.new_search(renderer, is_excluded);
            search.run_widening(&listed, &Vec::from_iter(piped.iter().flatten().flatten()), is_hook)
        });
        let Found { units, failures, covered, .. } = found.unwrap_or_default();
        let plain = (files, paths, piped).into_par_iter();
        let plain = plain.filter(|(_, path, _)| !path.iter().any(|it| covered.contains(it)));
        let plain = plain.map(|(file, path, piped)| {
            let text = Text::Plain(piped.unwrap_or_else(|| input::source(&file))?, path);
            Ok(Unit { text, unaffected: Default::default() })
        });
        let (plain, unreadable) = input::partition(plain.collect::<Vec<_>>());
        Self {
            units: plain.into_iter().chain(units).collect(),
            failures,
            listed,
            unreadable,
            repository: self.repository.clone(),
            renderer: self.renderer.clone(),
            names: self.names.clone(),
            options: self.options.clone(),
            ..Self::default()
        }
    }

    /// Renders whatever deploys the `listed` files, unless these manifests have it already.
    pub(crate) fn search(
        &self,
        renderer: &Renderer,
        listed: &HashSet<PathBuf>,
        others: Vec<PathBuf>,
        is_excluded: Filter<'_>,
    ) -> Found {
        self.new_search(renderer, is_excluded).run(listed, &[], &others)
    }

    fn new_search<'s>(&'s self, renderer: &'s Renderer, is_excluded: Filter<'s>) -> Search<'s> {
        let Self { repository, names, options, units: known, .. } = self;
        Search { repository, renderer, names, namespace: options.namespace().0, is_excluded, known }
    }

    /// The objects of a recipe, or a clause about why there are none.
    pub(crate) fn render(&self, resolved: &Resolved, edited: &Edited) -> Result<String, String> {
        let renderer = self.renderer.as_ref().expect("only a renderer finds recipes");
        let namespace = self.options.namespace().0;
        renderer.render(resolved, &self.repository, namespace, edited).map_err(|it| it.to_string())
    }

    /// Each file that nothing renders, and each rendering. An origin's `read_at` is an index here.
    pub fn sources(&self) -> Vec<&Source> {
        self.units.iter().map(Unit::source).collect()
    }
}
