//! One text whose objects are judged: a file, standard input, or the output of a recipe.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use picket_check::Source;
use picket_yaml::Position;

use crate::names::{Names, Place};
use crate::recipe::{Recipe, Resolved};
use crate::trace::{self, Base};

pub(crate) enum Unit {
    /// A file that nothing renders, and its canonical path. Standard input has none.
    Plain(Source, Option<PathBuf>),
    /// With the positions of the objects that the input does not bear on. They are not reported.
    Rendered(Arc<Rendering>, BTreeSet<Position>),
}

/// The output of a recipe.
pub(crate) struct Rendering {
    /// What reports call the recipe.
    pub name: String,
    /// The output, under a name that no file has.
    pub source: Source,
    pub resolved: Resolved,
    /// Every object of the output, with the document that Kustomize made it from if that is known.
    pub bases: BTreeMap<Position, Option<Base>>,
    /// The files that can bear on all of them.
    pub common_files: BTreeSet<PathBuf>,
}

impl Rendering {
    pub fn new(resolved: Resolved, text: String, names: &Names) -> Self {
        let name = resolved.title(names);
        let program = if resolved.recipe.is_chart() { "helm template" } else { "kustomize build" };
        let source = Source { name: format!("<{program} {name}>"), text };
        let (bases, common_files) =
            (trace::bases(&resolved.tree, &source), trace::common_files(&resolved));
        Self { name, source, resolved, bases, common_files }
    }

    /// The document in which the object at `position` is written, if one is.
    pub fn document(&self, position: Position) -> Option<Place> {
        Some(self.bases.get(&position)?.as_ref()?.place.clone())
    }
}

impl Resolved {
    /// What reports call it. A directory that is deployed with changes is named together with the file
    /// that makes them, and a release together with the directory that shapes its object.
    pub fn title(&self, names: &Names) -> String {
        let directory = names.of(&self.recipe.directory);
        let Some(declaration) = &self.declaration else { return directory };
        let (object, recipe) = (&declaration.object, self.recipe.anonymous());
        let bare = || Recipe::bare(recipe.directory.clone(), recipe.content.clone());
        let mut title = if recipe.is_chart() && !object.is_bundle() {
            let holder =
                object.rendering.as_ref().map(|it| names.of(&it.resolved.recipe.directory));
            holder.map_or(object.title(), |holder| format!("{} of {holder}", object.title()))
        } else if recipe == bare() || object.is_bundle() {
            directory
        } else {
            format!("{directory} by {}", names.of(&object.place.0))
        };
        title.extend(declaration.declared().variant.iter().map(|it| format!(" for {it}")));
        title
    }
}

impl Unit {
    /// A rendering of which every object is reported.
    pub fn whole(rendering: Rendering) -> Self {
        Self::Rendered(rendering.into(), BTreeSet::new())
    }

    pub fn source(&self) -> &Source {
        match self {
            Self::Plain(source, _) => source,
            Self::Rendered(rendering, _) => &rendering.source,
        }
    }

    /// The path and the text of a file that nothing renders.
    pub fn file(&self) -> Option<(&PathBuf, &Source)> {
        if let Self::Plain(source, file) = self { Some((file.as_ref()?, source)) } else { None }
    }

    pub fn rendering(&self) -> Option<&Arc<Rendering>> {
        if let Self::Rendered(rendering, _) = self { Some(rendering) } else { None }
    }

    /// The document in which the object at `position` is written, if one is.
    pub fn document(&self, position: Position) -> Option<Place> {
        match self {
            Self::Plain(it, path) => Some((path.clone().unwrap_or((&it.name).into()), position)),
            Self::Rendered(rendering, _) => rendering.document(position),
        }
    }

    /// Whether the object at or around `position` is one to report.
    pub fn reports(&self, position: Position) -> bool {
        let Self::Rendered(rendering, unaffected) = self else { return true };
        let object = rendering.bases.range(..=position).next_back();
        object.is_none_or(|(start, _)| !unaffected.contains(start))
    }
}
