//! A repository, and how its recipes are rendered and named.

use std::path::PathBuf;
use std::sync::Arc;

use picket_check::Options;

use crate::memo::Memo;
use crate::names::Names;
use crate::recipe::{Recipe, Resolved};
use crate::render::Renderer;
use crate::repository::Repository;

/// The objects of a recipe, or a clause about why there are none.
type Output = Result<String, Arc<anyhow::Error>>;

pub(crate) struct Workspace {
    pub repository: Repository,
    pub names: Names,
    pub options: Options,
    pub renderer: Option<Renderer>,
    outputs: Memo<Recipe, Output>,
}

impl Workspace {
    pub fn new(arguments: &[PathBuf], renderer: Option<Renderer>, options: Options) -> Self {
        let (repository, names) = (Repository::around(arguments), Names::like(arguments));
        Self { repository, names, options, renderer, outputs: Memo::default() }
    }

    pub fn renderer(&self) -> &Renderer {
        self.renderer.as_ref().expect("only a renderer finds recipes")
    }

    /// Renders a recipe from `repository`, which may be this one with edits.
    pub fn render(&self, resolved: &Resolved, repository: &Repository) -> anyhow::Result<String> {
        self.renderer().render(resolved, repository, self.options.namespace().0)
    }

    /// A recipe is rendered only once, however many searches find it.
    pub fn output(&self, resolved: &Resolved) -> Output {
        let render = || self.render(resolved, &self.repository).map_err(Arc::new);
        self.outputs.get(resolved.recipe.anonymous(), render)
    }
}
