//! Finds what deploys some files, and renders it.
//!
//! A root is a Kustomization that no other includes, a chart, or a file that nothing uses. It is taken
//! to be deployed as it is. Its objects may deploy further recipes, which take the place of any root
//! that they use. [`Discovery::step`] says in which order all this happens.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use picket_check::Source;
use picket_check::gitops::Deployer;
use rayon::prelude::*;

use crate::deployers::{self, Reading};
use crate::found::{Failure, Found, Outcomes};
use crate::kustomization::Kustomizations;
use crate::names::Names;
use crate::objects::{self, Object, Objects};
use crate::recipe::{Recipe, Resolved};
use crate::render::{Edited, Problem, Renderer};
use crate::repository::Repository;
use crate::roots::roots;
use crate::unit::Rendering;
use crate::written::Written;

/// A search for whatever deploys some files. All paths are canonical.
pub(crate) struct Search<'s> {
    pub repository: &'s Repository,
    pub renderer: &'s Renderer,
    pub names: &'s Names,
    /// The namespace of a chart that nothing is known to deploy.
    pub namespace: &'s str,
    pub is_excluded: &'s (dyn Fn(&Path) -> bool + Sync),
    /// What an earlier search has rendered.
    pub known: Vec<&'s Arc<Rendering>>,
}

#[derive(Default)]
struct Discovery {
    /// The files whose objects are wanted, and the names of the piped input.
    listed: HashSet<PathBuf>,
    /// Whether there are further files. Otherwise, every recipe is needed.
    has_others: bool,
    kustomizations: Kustomizations,
    written: Written,
    /// The roots that have not been started, each with its recipe unless it is a plain file.
    roots: Vec<(PathBuf, Option<Resolved>)>,
    /// The recipes that have not been rendered. Those that are never needed stay here.
    recipes: Vec<Resolved>,
    /// A recipe that uses one of these files is needed, because of a reference between objects.
    wanted: HashSet<PathBuf>,
    /// The objects as they are deployed, and the deployers whose recipes have not been declared.
    objects: Objects,
    deployers: Vec<Arc<Object>>,
    /// Each root's recipes, and whether the listed files bear on their declarations.
    visited: HashSet<(PathBuf, Recipe, bool)>,
    outputs: HashMap<Recipe, Result<String, Problem>>,
    outcomes: Outcomes,
}

impl Search<'_> {
    /// The objects of the `listed` files and of the `piped` input are wanted. Their deployers may be
    /// among the `others` too.
    pub fn run(&self, listed: &HashSet<PathBuf>, piped: &[&Source], others: &[PathBuf]) -> Found {
        let files = listed.iter().chain(others).collect();
        let mut state = Discovery { has_others: !others.is_empty(), ..Discovery::default() };
        state.listed.extend(listed.iter().cloned().chain(piped.iter().map(|it| (&it.name).into())));
        for rendering in &self.known {
            let output = Ok(rendering.source.text.clone());
            state.outputs.insert(rendering.resolved.recipe.anonymous(), output);
        }
        state.written = Written::read(&files, piped, self.repository, &state.kustomizations);
        let (recipes, covered) = roots(&files, self.repository, &state.kustomizations);
        let is_plain = |file: &&PathBuf| !covered.contains(*file) || objects::is_fleet_file(file);
        let plain = state.written.files.keys().filter(is_plain).map(|file| (file.clone(), None));
        let roots = recipes.into_iter().map(|it| (it.own_file(), Some(it))).chain(plain);
        // What another file says that it deploys waits its turn, so that it is not rendered twice.
        let claimed = state.written.claimed();
        let (later, first) = roots.partition(|(file, _)| claimed.contains(file));
        state.roots = later;
        state.start(self, first);
        while state.step(self) {}
        state.outcomes.finish(covered, &state.listed)
    }
}

impl Discovery {
    /// Does the most urgent thing, and tells whether there was any. A deployer's recipes are declared
    /// only when nothing more can be learnt about the objects that it refers to.
    fn step(&mut self, search: &Search<'_>) -> bool {
        if self.render_needed(search) {
            return true;
        }
        let readings: Vec<_> = self.deployers.par_iter().map(|it| self.read(search, it)).collect();
        let definers =
            self.deployers.iter().zip(&readings).flat_map(|it| self.definers(it.0, it.1));
        self.wanted.extend(Vec::from_iter(definers));
        if self.render_needed(search) {
            return true;
        }
        let turn = readings.iter().map(urgency).min();
        if !self.roots.is_empty() && turn.is_none_or(|(can_wait, ..)| can_wait) {
            let roots = take(&mut self.roots);
            self.start(search, roots);
            return true;
        }
        // What is still missing may be written under another name, which a prefix or a variable changes.
        let is_due = |reading: &Reading| Some(urgency(reading)) == turn;
        let is_stuck = |(object, reading): (&Arc<Object>, &Reading)| {
            let lacks = reading.missing > 0 && !reading.problems.is_empty();
            is_due(reading) && lacks && self.is_listed(object.files())
        };
        if self.deployers.iter().zip(&readings).any(is_stuck) {
            let recipes = Vec::from_iter(self.recipes.extract_if(.., |it| !it.recipe.is_chart()));
            if self.render(search, recipes) {
                return true;
            }
        }
        for (object, reading) in take(&mut self.deployers).into_iter().zip(readings) {
            match is_due(&reading) {
                true => self.declare(search, &object, reading),
                false => self.deployers.push(object),
            }
        }
        turn.is_some()
    }

    fn start(&mut self, search: &Search<'_>, mut roots: Vec<(PathBuf, Option<Resolved>)>) {
        roots.retain(|(file, _)| !self.outcomes.deployed.contains_key(file));
        for (file, recipe) in roots {
            match recipe {
                Some(recipe) => self.recipes.push(recipe),
                None => self.take_in(search, self.written.files[&file].1.clone()),
            }
        }
    }

    fn read(&self, search: &Search<'_>, object: &Object) -> Reading {
        deployers::read(object, &object.place().0, search.repository, &self.objects, &Edited::new())
    }

    fn is_listed(&self, files: &BTreeSet<PathBuf>) -> bool {
        files.iter().any(|file| self.listed.contains(file))
    }

    fn is_needed(&self, recipe: &Resolved) -> bool {
        self.is_listed(&recipe.files)
            || self.written.leads_on(recipe)
            || recipe.own_files.iter().any(|file| self.wanted.contains(file))
    }

    /// The files that may hold a better match for the references of a deployer that matters.
    fn definers(&self, object: &Arc<Object>, reading: &Reading) -> Vec<PathBuf> {
        let is_final =
            reading.missing == 0 && reading.references.iter().all(|it| it.is_beside(object));
        let matters = || {
            self.is_listed(&reading.files)
                || reading.recipes(object, &self.kustomizations).iter().any(|it| self.is_needed(it))
        };
        if self.recipes.is_empty() || is_final || !matters() {
            return Vec::new();
        }
        reading.sought.iter().flat_map(|(kind, name)| self.written.definers(kind, name)).collect()
    }

    /// Takes in the objects of a plain file or of a rendering.
    fn take_in(&mut self, search: &Search<'_>, mut objects: Vec<Arc<Object>>) {
        self.objects.add(&objects);
        // Whatever refers to an object is affected by the same files.
        let affected = objects.iter().filter(|it| self.has_others && self.is_listed(it.files()));
        let referrers =
            affected.flat_map(|it| it.keys()).flat_map(|it| self.written.referrers(it.1));
        self.wanted.extend(Vec::from_iter(referrers));
        objects.retain(|object| object.deploys());
        // A root that deploys itself may change its other objects on the way.
        let deploys_root = |object: &Arc<Object>| {
            let recipes = || self.read(search, object).recipes(object, &self.kustomizations);
            object.depth() == 0 && recipes().iter().any(|it| it.covered.contains(&object.root))
        };
        let (own, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(deploys_root);
        self.deployers.extend(if own.is_empty() { others } else { own });
    }

    /// Adds the new recipes of an object, and what it says of them.
    fn declare(&mut self, search: &Search<'_>, object: &Arc<Object>, reading: Reading) {
        let is_listed = self.is_listed(&reading.files);
        let mut recipes = reading.recipes(object, &self.kustomizations);
        recipes.retain(|it| !(search.is_excluded)(it.recipe.directory()));
        let root = &object.root;
        if is_listed || recipes.iter().any(|it| self.is_listed(&it.files)) {
            let notes = reading.gaps.iter().map(|it| Failure::at(object, it.clone(), search.names));
            self.outcomes.all.extend(notes.map(|note| (root.clone(), Err(note))));
        }
        for (cause, paths) in &reading.problems {
            let may_use =
                self.listed.iter().filter(|file| paths.iter().any(|it| file.starts_with(it)));
            let (may_use, declared_in) = (may_use.cloned().collect(), reading.files.clone());
            let failure = Failure::of_object(object, cause, search.names);
            self.fail(root, Failure { may_use, declared_in, ..failure });
        }
        self.outcomes.lacks_objects |= reading.missing > 0 && reading.is_partial();
        for resolved in recipes {
            for file in &resolved.covered {
                self.outcomes.deployed.entry(file.clone()).or_default().insert(root.clone());
            }
            if self.visited.insert((root.clone(), resolved.recipe.clone(), is_listed)) {
                self.recipes.push(resolved);
            }
        }
    }

    fn fail(&mut self, root: &Path, failure: Failure) {
        if self.is_listed(&failure.may_use) || self.is_listed(&failure.declared_in) {
            self.outcomes.all.push((root.to_owned(), Err(failure)));
        }
    }

    fn render_needed(&mut self, search: &Search<'_>) -> bool {
        let (needed, others) =
            take(&mut self.recipes).into_iter().partition(|it| self.is_needed(it));
        self.recipes = others;
        self.render(search, needed)
    }

    /// Tells whether there was anything to render.
    fn render(&mut self, search: &Search<'_>, recipes: Vec<Resolved>) -> bool {
        let Search { renderer, repository, names, namespace, .. } = search;
        let is_any = !recipes.is_empty();
        let new = recipes.iter().map(|it| (it.recipe.anonymous(), it));
        let new = new.filter(|it| !self.outputs.contains_key(&it.0)).unique_by(|it| it.0.clone());
        let render = |resolved| renderer.render(resolved, repository, namespace, &Edited::new());
        let new = Vec::from_iter(new).into_par_iter().with_max_len(1);
        self.outputs.par_extend(new.map(|(recipe, resolved)| (recipe, render(resolved))));

        let results = recipes.into_par_iter().map(|resolved| {
            let (root, output) = (resolved.root(), &self.outputs[&resolved.recipe.anonymous()]);
            let result = match output {
                Ok(text) => Ok(Arc::new(Rendering::new(resolved, text.clone(), names))),
                Err(problem) => Err(Failure::of_recipe(&resolved, problem, names)),
            };
            let has_deployers = !self.written.files.is_empty();
            let holder =
                result.iter().find(|it| has_deployers || Deployer::may_occur_in(&it.source.text));
            let objects = holder.map(|it| objects::read(&it.source.text, Some(it), &root));
            (root, result, objects.unwrap_or_default())
        });
        for (root, result, objects) in results.collect::<Vec<_>>() {
            self.take_in(search, objects);
            match result {
                Ok(rendering) => self.outcomes.all.push((root, Ok(rendering))),
                Err(it) => self
                    .fail(&root, Failure { may_use: self.written.with_claims(&it.may_use), ..it }),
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
