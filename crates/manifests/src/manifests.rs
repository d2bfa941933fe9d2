//! The manifests that a command was given, as they would be deployed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use itertools::{Either, Itertools};
use picket_check::{ANYWHERE, FilePosition, Gap, GapKind, InputError, Options, Source};
use rayon::prelude::*;

use crate::discovery::Search;
use crate::dormant;
use crate::foreign::{self, may_generate_workloads};
use crate::found::{Failure, Found};
use crate::input::{self, STDIN};
use crate::names::Excluded;
use crate::render::Renderer;
use crate::repository::those;
use crate::unit::Unit;
use crate::workspace::Workspace;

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
pub struct Manifests {
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) units: Vec<Unit>,
    pub(crate) failures: Vec<Failure>,
    /// The files of the input, by their canonical paths.
    pub(crate) listed: HashSet<PathBuf>,
    pub(crate) unreadable: Vec<InputError>,
    pub(crate) refuses_unrendered: bool,
    /// What else may hold workloads, and is not judged.
    pub(crate) gaps: Vec<(Gap, Option<FilePosition>)>,
}

impl Manifests {
    /// Reads and renders. What cannot be read shows in the coverage of a report.
    pub fn read(selection: &Selection, options: &Options) -> anyhow::Result<Self> {
        let Selection { paths, excluded, renderer, allows_unrendered } = selection;
        let excluded = Excluded::new(excluded, paths).context("--exclude")?;
        let mut finder = input::Finder::skipping(|path| excluded.contains(path));
        let (files, unreadable): (_, Vec<_>) = finder.files(paths).into_iter().partition_result();
        let workspace = Arc::new(Workspace::new(paths, renderer.clone(), options.clone()));
        // A commit hook names single files, and whatever deploys them may be anywhere.
        let is_hook = paths.iter().any(|path| path != STDIN && path.is_file());
        let is_excluded = |path: &Path| excluded.contains(workspace.names.of(path).as_ref());
        let generators = those(&finder.met, may_generate_workloads);
        let mut manifests = Self::of_files(&workspace, files, generators, is_hook, &is_excluded);
        manifests.unreadable.splice(..0, unreadable);
        manifests.refuses_unrendered = !allows_unrendered;
        let hidden = finder.hidden_with_manifests().into_iter().map(|directory| {
            let message = format!(
                "the hidden directory {} holds manifests, and was not searched; name it to check them",
                directory.display()
            );
            (Gap::new(GapKind::NotJudged, message).hiding(ANYWHERE), None)
        });
        manifests.gaps.splice(..0, hidden);
        Ok(manifests)
    }

    /// All of the repository that holds these manifests, with its hidden and its excluded files, and
    /// with what no ordinary deployment shows. `None` if there is no more than they are.
    pub fn whole_repository(&self) -> Option<Self> {
        let paths = self.workspace.repository.paths();
        let files = those(&paths, input::is_manifest);
        let generators = those(&paths, may_generate_workloads);
        let is_more =
            !generators.is_empty() || files.iter().any(|file| !self.listed.contains(file));
        let names =
            files.iter().filter(|_| is_more).map(|file| self.workspace.names.of(file).into());
        let mut rest =
            Self::of_files(&self.workspace, names.collect(), generators, false, &|_| false);
        let units = Vec::from_iter(self.units.iter().chain(&rest.units));
        let (units, gaps) = dormant::of(&self.workspace, &units, self.listed.union(&rest.listed));
        rest.units.extend(units);
        rest.gaps.extend(gaps);
        (is_more || !rest.units.is_empty() || !rest.gaps.is_empty()).then_some(rest)
    }

    fn of_files(
        workspace: &Arc<Workspace>,
        files: Vec<PathBuf>,
        mut generators: Vec<PathBuf>,
        is_hook: bool,
        is_excluded: &(dyn Fn(&Path) -> bool + Sync),
    ) -> Self {
        let paths: Vec<_> = files.par_iter().map(|file| input::regular_file(file)).collect();
        let listed: HashSet<_> = paths.iter().flatten().cloned().collect();
        // What is no regular file can be read only once.
        let read =
            |(file, path): (&PathBuf, &Option<_>)| path.is_none().then(|| input::source(file));
        let early = Vec::from_iter(files.iter().zip(&paths).map(read));
        let piped = early.iter().flatten().flatten().collect();
        let search = Search { workspace, listed: &listed, piped, is_excluded };
        let found = workspace.renderer.is_some().then(|| search.run_widening(is_hook));
        let Found { units: rendered, failures, covered, .. } = found.unwrap_or_default();
        generators.retain(|file| !covered.contains(file));
        let plain = (files, paths, early).into_par_iter();
        let plain = plain.filter(|(_, path, _)| !path.iter().any(|it| covered.contains(it)));
        let plain = plain.map(|(file, path, early)| {
            early.unwrap_or_else(|| input::source(&file)).map(|source| Unit::Plain(source, path))
        });
        let (unreadable, mut units): (_, Vec<_>) = plain.partition_map(Either::from);
        units.extend(rendered);
        let (gaps, workspace) = (foreign::gaps(workspace, &units, &generators), workspace.clone());
        Self { workspace, units, failures, listed, unreadable, refuses_unrendered: false, gaps }
    }

    /// Each file that nothing renders, and each rendering. An origin's `read_at` is an index here.
    pub fn sources(&self) -> Vec<&Source> {
        self.units.iter().map(Unit::source).collect()
    }
}
