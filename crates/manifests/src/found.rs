//! What a search for the deployers of some files has found.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use picket::quote::printable;
use picket_check::{ANYWHERE, Gap, GapKind, InputError};
use picket_yaml::Position;

use crate::names::{Names, Place};
use crate::objects::Object;
use crate::recipe::Resolved;
use crate::release::Release;
use crate::render::Unavailable;
use crate::trace;
use crate::unit::{Rendering, Unit};
use crate::workspace::Workspace;

const LONE_COMPONENT: &str =
    "a Component that no Kustomization in the input includes, and that does not render alone";

#[derive(Default)]
pub(crate) struct Found {
    /// The renderings that the listed files bear on.
    pub units: Vec<Unit>,
    pub failures: Vec<Failure>,
    /// The files that some recipe deploys.
    pub covered: HashSet<PathBuf>,
    /// Whether an object refers to another that was not found.
    pub lacks_objects: bool,
}

/// Something that was not rendered, or that a rendering does without.
pub(crate) struct Failure {
    /// The file or the directory to name.
    pub name: String,
    pub cause: Cause,
    /// The files whose objects it may deploy.
    pub may_use: BTreeSet<PathBuf>,
    /// The files that can bear on the object that declares it.
    pub declared_in: BTreeSet<PathBuf>,
}

pub(crate) enum Cause {
    /// The repository is at fault.
    Error(InputError),
    /// The deployer may well have what is missing here. The place is its own.
    Gap(Gap, Place),
}

/// The results of a search so far. A later one may show that a root is not deployed as it is.
#[derive(Default)]
pub(crate) struct Outcomes {
    /// Each with the root that leads to it.
    pub all: Vec<(PathBuf, Result<Arc<Rendering>, Failure>)>,
    /// The files that declared recipes deploy, each with the roots of those.
    pub deployed: HashMap<PathBuf, HashSet<PathBuf>>,
    pub lacks_objects: bool,
}

impl Outcomes {
    /// `covered` has the files that the roots deploy.
    pub fn finish(self, mut covered: HashSet<PathBuf>, listed: &HashSet<PathBuf>) -> Found {
        let Self { all, deployed, lacks_objects } = self;
        let deployers = |file: &PathBuf| deployed.get(file).into_iter().flatten();
        // Of roots that deploy each other, none can stand in for the others.
        let counts = |root: &PathBuf| deployers(root).all(|other| deployers(other).contains(root));
        let outcomes = all.into_iter().filter_map(|(root, it)| counts(&root).then_some(it));
        let (mut renderings, mut failures): (Vec<_>, Vec<_>) = outcomes.partition_result();
        renderings.retain(|it| {
            let Resolved { declaration, files, .. } = &it.resolved;
            let is_replaced = declaration.is_none() && deployed.contains_key(&it.resolved.root());
            !is_replaced && files.iter().any(|file| listed.contains(file))
        });
        // Of equal recipes, one that the listed files bear on as a whole counts.
        renderings.sort_by_cached_key(|it| !it.resolved.is_declared_in(listed));
        let renderings = renderings.into_iter().unique_by(|it| it.resolved.recipe.clone());
        let units = renderings
            .sorted_by_cached_key(|it| (it.resolved.recipe.is_chart(), it.name.clone()))
            .map(|it| Unit::Rendered(it.clone(), trace::unaffected(&it, listed)));
        failures.sort_by(|one, other| one.name.cmp(&other.name));
        covered.extend(deployed.into_keys());
        Found { units: units.collect(), failures, covered, lacks_objects }
    }
}

impl Failure {
    pub fn at(object: &Object, gap: Gap, names: &Names) -> Self {
        let (place, (may_use, declared_in)) = (object.place.clone(), Default::default());
        Self { name: names.of(&place.0), cause: Cause::Gap(gap, place), may_use, declared_in }
    }

    pub fn of_object(object: &Object, cause: &str, names: &Names) -> Self {
        Self::at(object, unrendered(&object.title(), cause, Some(object.target())), names)
    }

    fn of_recipe(resolved: &Resolved, error: &anyhow::Error, names: &Names) -> Self {
        let Resolved { recipe, declaration, tree, own_files, .. } = resolved;
        let own = if recipe.is_chart() { recipe.directory.clone() } else { resolved.own_file() };
        let changer = declaration.as_ref().filter(|_| recipe.changes_kustomization());
        let changer = changer.map(|it| &it.object.place);
        let name = names.of(changer.map_or(&own, |(file, _)| file));
        let (message, is_release) = (error.to_string(), recipe.is_chart() && declaration.is_some());
        let cause = if tree.kustomizations.first().is_some_and(|root| root.is_component()) {
            // A Component was never meant to be rendered alone, so nobody is at fault.
            Cause::Gap(Gap::new(GapKind::NotJudged, LONE_COMPONENT), (own, Position::START))
        } else if is_release || error.is::<Unavailable>() {
            let gap = unrendered(&resolved.title(names), &message, recipe.namespace.as_deref());
            Cause::Gap(gap, resolved.place())
        } else {
            let position = changer.map(|(_, position)| *position);
            Cause::Error(InputError { file: name.clone(), position, message })
        };
        let declared_in = declaration.iter().flat_map(|it| it.reading.files.clone()).collect();
        Self { name, cause, may_use: own_files.clone(), declared_in }
    }
}

impl Workspace {
    /// The output of a recipe, or what a report says of its lack.
    pub fn rendering(&self, resolved: Resolved) -> Result<Rendering, Box<Failure>> {
        match self.output(&resolved) {
            Ok(text) => Ok(Rendering::new(resolved, text, &self.names)),
            Err(error) => Err(Failure::of_recipe(&resolved, &error, &self.names).into()),
        }
    }

    /// The same, after a change to the recipe's release.
    pub fn variant(
        &self,
        Resolved { recipe, declaration, .. }: &Resolved,
        change: impl FnOnce(&mut Release),
    ) -> Result<Rendering, Box<Failure>> {
        self.rendering(recipe.with_release(change).resolve(declaration.clone(), &self.repository))
    }
}

fn unrendered(title: &str, cause: &str, namespace: Option<&str>) -> Gap {
    let message = printable(&format!("{title} was not rendered: {cause}"), usize::MAX);
    let namespace = namespace.filter(|it| !it.contains(['$', '{'])).unwrap_or(ANYWHERE);
    Gap::new(GapKind::Unrendered, message).hiding(namespace)
}
