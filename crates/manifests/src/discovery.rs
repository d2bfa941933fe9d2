//! Finds what deploys some files, and renders it.
//!
//! A root is a Kustomization that no other includes, a chart, or a file that nothing uses. It is taken
//! to be deployed as it is. Its objects may deploy further recipes, which take the place of any root
//! that they use. [`Discovery::step`] says in which order all this happens.

use std::collections::HashSet;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use picket_check::Source;
use picket_check::gitops::Deployer;
use rayon::prelude::*;

use crate::deployers::{self, Reading};
use crate::found::{Failure, Found, Outcomes};
use crate::objects::{self, Object, Objects};
use crate::recipe::{Recipe, Resolved};
use crate::relevance::Relevance;
use crate::roots::{roots, used_below};
use crate::unit::Rendering;
use crate::workspace::Workspace;

/// A search for whatever deploys some files. All paths are canonical.
pub(crate) struct Search<'s> {
    pub workspace: &'s Workspace,
    /// The files whose objects are asked for, beside those of the `piped` input.
    pub listed: &'s HashSet<PathBuf>,
    pub piped: Vec<&'s Source>,
    pub is_excluded: &'s (dyn Fn(&Path) -> bool + Sync),
}

/// A root's file, and its recipe unless it is a plain file.
type Root = (PathBuf, Option<Resolved>);

#[derive(Default)]
struct Discovery {
    relevance: Relevance,
    /// Whether there are files beside the listed ones. Otherwise, every recipe is needed.
    has_others: bool,
    /// The roots that have not been started.
    roots: Vec<Root>,
    /// The recipes that have not been rendered. Those that are never needed stay here.
    recipes: Vec<Resolved>,
    /// The objects as they are deployed, and the deployers whose recipes have not been declared.
    objects: Objects,
    deployers: Vec<Arc<Object>>,
    /// Each root's recipes, and whether the listed files bear on their declarations.
    visited: HashSet<(PathBuf, Recipe, bool)>,
    outcomes: Outcomes,
}

impl Search<'_> {
    /// Looks in the rest of the repository too if `is_wide`, or if an object is not found otherwise.
    pub fn run_widening(&self, is_wide: bool) -> Found {
        let narrow = (!is_wide).then(|| self.run(&[]));
        let needs_others = narrow.as_ref().is_none_or(|it| it.lacks_objects);
        let mut others = if needs_others { self.workspace.repository.files() } else { Vec::new() };
        others.retain(|file| !(self.is_excluded)(file) && !self.listed.contains(file));
        narrow.filter(|_| others.is_empty()).unwrap_or_else(|| self.run(&others))
    }

    /// The deployers may be among the `others` too.
    pub fn run(&self, others: &[PathBuf]) -> Found {
        let Self { workspace: Workspace { repository, .. }, listed, piped, .. } = self;
        let mut state = Discovery { has_others: !others.is_empty(), ..Discovery::default() };
        let (files, relevance) = (listed.iter().chain(others).collect(), &mut state.relevance);
        relevance
            .listed
            .extend(listed.iter().cloned().chain(piped.iter().map(|it| (&it.name).into())));
        relevance.read(&files, piped, repository);
        let (recipes, covered) = roots(&files, repository);
        let is_plain = |file: &&PathBuf| !covered.contains(*file) || objects::is_fleet_file(file);
        let plain = relevance.written.keys().filter(is_plain).map(|file| (file.clone(), None));
        let roots = recipes.into_iter().map(|it| (it.own_file(), Some(it))).chain(plain);
        // What another file says that it deploys waits its turn, so that it is not rendered twice.
        let claimed = relevance.claimed();
        let (later, first) = roots.partition(|(file, _)| claimed.contains(file));
        state.start(self, first);
        state.roots = later;
        while state.step(self) {}
        state.outcomes.finish(covered, &state.relevance.listed)
    }
}

impl Discovery {
    /// Does the most urgent thing, and tells whether there was any. A deployer's recipes are declared
    /// only when nothing more can be learnt about the objects that it refers to.
    fn step(&mut self, search: &Search<'_>) -> bool {
        if self.render(search, Relevance::is_needed) {
            return true;
        }
        let repository = &search.workspace.repository;
        let read = |it: &Arc<Object>| deployers::read(it, repository, &self.objects);
        let readings: Vec<_> = self.deployers.par_iter().map(read).collect();
        for (object, reading) in self.deployers.iter().zip(&readings) {
            if !self.recipes.is_empty() && self.may_learn_more(search, object, reading) {
                self.relevance.link_definers(reading);
            }
        }
        if self.render(search, Relevance::is_needed) {
            return true;
        }
        let turn = readings.iter().map(|it| urgency(it)).min();
        if !self.roots.is_empty() && turn.is_none_or(|(can_wait, ..)| can_wait) {
            let roots = take(&mut self.roots);
            self.start(search, roots);
            return true;
        }
        // What is still missing may be written under another name, which a prefix or a variable changes.
        let is_due = |reading: &Reading| Some(urgency(reading)) == turn;
        let is_stuck = self.deployers.iter().zip(&readings).any(|(object, it)| {
            let lacks = it.missing > 0 && !it.problems.is_empty();
            is_due(it) && lacks && self.relevance.is_listed(object.files())
        });
        if is_stuck && self.render(search, |_, it| !it.recipe.is_chart()) {
            return true;
        }
        for (object, reading) in take(&mut self.deployers).into_iter().zip(readings) {
            match is_due(&reading) {
                true => self.declare(search, &object, reading),
                false => self.deployers.push(object),
            }
        }
        turn.is_some()
    }

    fn start(&mut self, search: &Search<'_>, roots: Vec<Root>) {
        for (file, recipe) in roots {
            match recipe {
                _ if self.outcomes.deployed.contains_key(&file) => {}
                Some(recipe) => self.recipes.push(recipe),
                None => self.take_in(search, self.relevance.written[&file].1.clone()),
            }
        }
    }

    /// Whether a deployer matters, and a further rendering may hold a better match for its references.
    fn may_learn_more(
        &self,
        search: &Search<'_>,
        object: &Arc<Object>,
        reading: &Arc<Reading>,
    ) -> bool {
        let is_far =
            reading.missing > 0 || reading.references.iter().any(|it| !it.is_beside(object));
        let recipes = || reading.recipes(object, &search.workspace.repository);
        let is_needed = || recipes().iter().any(|it| self.relevance.is_needed(it));
        is_far && (self.relevance.is_listed(&reading.files) || is_needed())
    }

    /// Takes in the objects of a plain file or of a rendering.
    fn take_in(&mut self, search: &Search<'_>, mut objects: Vec<Arc<Object>>) {
        self.objects.add(&objects);
        objects.iter().filter(|_| self.has_others).for_each(|it| self.relevance.link_referrers(it));
        objects.retain(|object| object.deploys());
        // A root that deploys itself may change its other objects on the way.
        let repository = &search.workspace.repository;
        let deploys_root = |object: &Arc<Object>| {
            let recipes =
                || deployers::read(object, repository, &self.objects).recipes(object, repository);
            object.depth() == 0 && recipes().iter().any(|it| it.covered.contains(&object.root))
        };
        let (own, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(deploys_root);
        self.deployers.extend(if own.is_empty() { others } else { own });
    }

    /// Adds the new recipes of an object, and what it says of them.
    fn declare(&mut self, search: &Search<'_>, object: &Arc<Object>, reading: Arc<Reading>) {
        let Workspace { repository, names, .. } = search.workspace;
        let (root, is_listed) = (&object.root, self.relevance.is_listed(&reading.files));
        let mut recipes = reading.recipes(object, repository);
        recipes.retain(|it| !(search.is_excluded)(&it.recipe.directory));
        if is_listed || recipes.iter().any(|it| self.relevance.is_listed(&it.files)) {
            let notes = reading.gaps.iter().map(|it| Failure::at(object, it.clone(), names));
            self.outcomes.all.extend(notes.map(|note| (root.clone(), Err(note))));
        }
        for (cause, paths) in reading.problems.iter().unique() {
            let mut failure = Failure::of_object(object, cause, names);
            let is_inside = |file: &&PathBuf| paths.iter().any(|path| file.starts_with(path));
            failure.may_use.extend(self.relevance.listed.iter().filter(is_inside).cloned());
            failure.may_use.extend(paths.iter().flat_map(|path| used_below(path, repository)));
            self.fail(root.clone(), Failure { declared_in: reading.files.clone(), ..failure });
        }
        self.outcomes.lacks_objects |= reading.missing > 0 && reading.is_partial();
        for bundle in &reading.bundles {
            self.outcomes.deployed.entry(bundle.place.0.clone()).or_default().insert(root.clone());
            self.deployers.push(bundle.clone());
        }
        for resolved in recipes {
            for file in &resolved.covered {
                self.outcomes.deployed.entry(file.clone()).or_default().insert(root.clone());
            }
            if self.visited.insert((root.clone(), resolved.recipe.clone(), is_listed)) {
                self.recipes.push(resolved);
            }
        }
    }

    fn fail(&mut self, root: PathBuf, mut failure: Failure) {
        self.relevance.add_claims(&mut failure.may_use);
        if [&failure.may_use, &failure.declared_in].iter().any(|it| self.relevance.is_listed(it)) {
            self.outcomes.all.push((root, Err(failure)));
        }
    }

    /// Renders the waiting recipes that are due, and tells whether there were any.
    fn render(&mut self, search: &Search<'_>, is_due: fn(&Relevance, &Resolved) -> bool) -> bool {
        let workspace = search.workspace;
        let due = Vec::from_iter(self.recipes.extract_if(.., |it| is_due(&self.relevance, it)));
        let (is_any, has_deployers) = (!due.is_empty(), !self.relevance.written.is_empty());
        // Equal recipes share an output, and no thread is to sit waiting for another's.
        let distinct = Vec::from_iter(due.iter().unique_by(|it| it.recipe.anonymous()));
        distinct.into_par_iter().with_max_len(1).for_each(|it| _ = workspace.output(it));

        let results = due.into_par_iter().map(|resolved| {
            let (root, result) = (resolved.root(), workspace.rendering(resolved).map(Arc::new));
            let matters =
                |it: &&Arc<Rendering>| has_deployers || Deployer::may_occur_in(&it.source.text);
            let read = |it: &Arc<Rendering>| objects::read(&it.source.text, Some(it), &root);
            (result.iter().filter(matters).flat_map(read).collect(), root, result)
        });
        for (objects, root, result) in results.collect::<Vec<_>>() {
            self.take_in(search, objects);
            match result {
                Ok(rendering) => self.outcomes.all.push((root, Ok(rendering))),
                Err(failure) => self.fail(root, *failure),
            }
        }
        is_any
    }
}

/// The lowest is declared first. Kustomizations may yet bring what others lack, and charts rarely do.
/// So the first part tells whether it can wait for the roots that other files claim.
fn urgency(Reading { declared, missing, references, .. }: &Reading) -> (bool, bool, usize, bool) {
    let only_charts = declared.iter().all(|it| it.recipe.is_chart());
    let can_wait = only_charts && *missing > 0;
    (can_wait, declared.is_empty(), *missing, only_charts && !references.is_empty())
}
