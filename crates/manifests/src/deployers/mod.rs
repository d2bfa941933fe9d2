//! Turns the objects of GitOps tools into recipes. Each tool has a small reader.

mod application;
mod application_set;
mod fleet;
mod flux_kustomization;
mod flux_source;
mod helm_release;
mod k3s;
mod reader;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use picket_check::Gap;

use crate::kustomization::Kustomizations;
use crate::objects::{Object, Objects};
use crate::recipe::{Content, Declaration, Declared, Resolved};
use crate::render::Edited;
use crate::repository::Repository;
use reader::Reader;

/// Recipes that deploy each other with ever new patches would never end.
const DEEPEST_DEPLOYMENT: usize = 16;

/// What an object deploys, and what that rests on.
#[derive(Default)]
pub(crate) struct Reading {
    pub declared: Vec<Declared>,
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

/// Reads `object`, which is written in `file`.
pub(crate) fn read(
    object: &Object,
    file: &Path,
    repository: &Repository,
    objects: &Objects,
    edited: &Edited,
) -> Reading {
    let reading = Reading { files: object.files().clone(), ..Reading::default() };
    let mut reader = Reader { object, file, repository, objects, edited, reading, paths: vec![] };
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
        _ => reader.bundle(),
    }
    let mut reading = reader.reading;
    // A schema may require what is left out, or refuse a variable in the place of a number.
    let is_partial = reading.is_partial();
    for declared in reading.declared.iter_mut().filter(|_| is_partial) {
        if let Content::Chart(_, release) = &mut declared.recipe.content {
            release.flags.push("--skip-schema-validation".into());
        }
    }
    reading
}

impl Reading {
    pub fn is_partial(&self) -> bool {
        !self.gaps.is_empty() || !self.problems.is_empty()
    }

    /// The recipes in this reading of `object`.
    pub fn recipes(&self, object: &Arc<Object>, all: &Kustomizations) -> Vec<Resolved> {
        let (file, position) = object.place();
        let recipes = self.declared.iter().enumerate().map(|(index, declared)| {
            let declaration = Declaration {
                object: object.clone(),
                file: file.clone(),
                position,
                index,
                declared: declared.clone(),
                references: self.references.clone(),
                may_hide_context: self.may_hide_context,
                files: self.files.clone(),
            };
            declared.recipe.clone().resolve(Some(declaration.into()), all)
        });
        recipes.collect()
    }
}
