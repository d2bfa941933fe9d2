//! Turns the objects of GitOps tools into recipes. Each tool has a small reader.

mod application;
mod application_set;
mod fleet;
mod flux_kustomization;
mod flux_source;
mod git_repo;
mod helm_release;
mod k3s;
mod reader;
mod resource_set;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use picket::FieldPath;
use picket_check::Gap;

use crate::objects::{Object, Objects};
use crate::recipe::{Recipe, Resolved};
use crate::repository::Repository;
use reader::Reader;

/// Recipes that deploy each other with ever new patches would never end.
const DEEPEST_DEPLOYMENT: usize = 16;

/// What an object deploys, and what that rests on.
#[derive(Default)]
pub(crate) struct Reading {
    pub declared: Vec<Declared>,
    /// The Fleet bundles that it deploys, which are read in their turn.
    pub bundles: Vec<Arc<Object>>,
    /// What keeps all of it, or a part, from being rendered: a clause about the object, and the paths
    /// of this repository that the part would read.
    pub problems: Vec<(String, Vec<PathBuf>)>,
    /// What its recipes do without.
    pub gaps: Vec<Gap>,
    /// Whether encrypted values were left out that may set a security context.
    pub may_hide_context: bool,
    /// The kinds and names of the objects that it refers to.
    pub sought: Vec<(String, String)>,
    /// Those that were found, and how many were not.
    pub references: Vec<Arc<Object>>,
    pub missing: usize,
    /// Every file that can bear on the object, on those, or on how they are read.
    pub files: BTreeSet<PathBuf>,
}

/// A recipe that an object declares.
#[derive(Default)]
pub(crate) struct Declared {
    pub recipe: Recipe,
    /// What tells it from the object's other recipes, such as "the target edge".
    pub variant: Option<String>,
    /// Where the object has its lists of patches. For a HelmRelease, that is `postRenderers`.
    pub patches: Option<FieldPath>,
    /// Where the object has, or would have, its own values. They may be YAML in a string.
    pub values: Option<FieldPath>,
}

/// Where a recipe comes from.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub object: Arc<Object>,
    pub reading: Arc<Reading>,
    /// Which of the object's recipes it is.
    pub index: usize,
}

impl Declaration {
    pub fn declared(&self) -> &Declared {
        &self.reading.declared[self.index]
    }
}

/// Reads `object`, which may refer to some of the `objects`.
pub(crate) fn read(object: &Object, repository: &Repository, objects: &Objects) -> Arc<Reading> {
    let reading = Reading { files: object.files().clone(), ..Reading::default() };
    let file = &object.place.0;
    let mut reader = Reader { object, file, repository, objects, reading, paths: Vec::new() };
    match object.kind() {
        _ if object.depth() > DEEPEST_DEPLOYMENT => {
            reader.fail(format!("it is deployed through more than {DEEPEST_DEPLOYMENT} others"))
        }
        "Kustomization" => reader.add(Reader::flux_kustomization),
        "HelmRelease" => reader.add(Reader::helm_release),
        "HelmChart" => reader.add(Reader::helm_chart),
        "HelmChartConfig" => reader.helm_chart_config(),
        "Application" => reader.application(&object.value, Some(picket::path!["spec"])),
        "ApplicationSet" => reader.application_set(),
        "ResourceSet" => reader.resource_set(),
        "GitRepo" => reader.git_repo(),
        "HelmOp" => reader.helm_op(),
        "Bundle" => reader.fail("its resources are not read; check the files that it is made of"),
        _ => reader.bundle(),
    }
    let mut reading = reader.reading;
    // A schema may require what is left out, or refuse a variable in the place of a number.
    let is_partial = reading.is_partial();
    for declared in reading.declared.iter_mut().filter(|_| is_partial) {
        declared.recipe =
            declared.recipe.with_release(|it| it.flags.push("--skip-schema-validation".into()));
    }
    reading.into()
}

impl Reading {
    pub fn is_partial(&self) -> bool {
        !self.gaps.is_empty() || !self.problems.is_empty()
    }

    /// The recipes in this reading of `object`.
    pub fn recipes(
        self: &Arc<Self>,
        object: &Arc<Object>,
        repository: &Repository,
    ) -> Vec<Resolved> {
        let recipes = self.declared.iter().enumerate().map(|(index, declared)| {
            let declaration = Declaration { object: object.clone(), reading: self.clone(), index };
            declared.recipe.clone().resolve(Some(declaration), repository)
        });
        recipes.collect()
    }
}
