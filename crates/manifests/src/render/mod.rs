//! Renders a recipe with Kustomize and Helm. They work on a copy of the files that it uses, so nothing
//! is written to the repository, and an edit can be tried before it is made.

mod cache;
mod cause;
mod chart;
mod helm;
mod kustomize;
mod program;
mod substitution;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Result, anyhow, bail};
use picket_yaml as yaml;
use serde_json::{Map, Value, json};

use crate::recipe::{Content, Resolved};
use crate::repository::Repository;
pub use cache::Cache;
use program::Scratch;
pub(crate) use substitution::Variables;

/// How recipes are rendered.
#[derive(Clone, Debug)]
pub struct Renderer {
    /// How long one run of Kustomize or Helm may take.
    pub time_limit: Duration,
    /// Where charts are kept.
    pub cache: Arc<Cache>,
    /// Whether nothing may be fetched.
    pub is_offline: bool,
    /// The version of Kubernetes that charts see. Without one, it is the one that Helm was built for.
    pub kube_version: Option<String>,
    /// The APIs that charts see, beside Kubernetes' own.
    pub api_versions: Vec<String>,
}

/// An error that is not the repository's fault: something could not be fetched, or needs a plugin.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unavailable(String);

/// One rendering in progress.
struct Job<'j> {
    renderer: &'j Renderer,
    resolved: &'j Resolved,
    repository: &'j Repository,
    scratch: Scratch,
}

impl Renderer {
    /// The objects of a recipe, or a clause about why there are none. `namespace` is for a chart that is
    /// deployed to none of its own.
    pub(crate) fn render(
        &self,
        resolved: &Resolved,
        repository: &Repository,
        namespace: &str,
    ) -> Result<String> {
        let scratch = Scratch::new_in(&env::temp_dir(), self.time_limit).map_err(uncopied)?;
        let job = Job { renderer: self, resolved, repository, scratch };
        job.refuse_outside()?;
        let recipe = &resolved.recipe;
        let namespace = recipe.namespace.as_deref().unwrap_or(namespace);
        let output = match &recipe.content {
            Content::Chart(chart, release) => job.helm(chart, release, namespace),
            Content::Plain(_) => job.concatenate(&recipe.directory),
            Content::Kustomization | Content::Files(_) => job.kustomize(None),
        };
        let mut output = output.map_err(|it| it.downcast().map_or_else(|it| it, uncopied))?;
        if let Some(variables) = &recipe.variables {
            output = documents(&output).map(|it| variables.fill_in(it)).collect::<Result<_>>()?;
        }
        if !recipe.metadata.is_empty() {
            output = with_metadata(&output, &recipe.metadata)?;
        }
        Ok(output)
    }
}

impl Job<'_> {
    /// A pull request must not be able to have a file of the CI machine rendered into a report.
    fn refuse_outside(&self) -> Result<()> {
        let Resolved { tree, own_files, .. } = self.resolved;
        let absolute = tree.named.iter().filter(|it| it.is_absolute).map(|it| &it.written);
        let own = self.own_directories();
        let outside = own_files.iter().filter(|file| !self.repository.admits(&own, file));
        let Some(path) = absolute.chain(outside).next() else { return Ok(()) };
        let path = path.display();
        bail!(
            "it names {path} by an absolute path or outside the repository, so it is not rendered"
        )
    }

    fn own_directories(&self) -> Vec<&Path> {
        let included = self.resolved.tree.kustomizations.iter().map(|it| &*it.directory);
        [&*self.resolved.recipe.directory].into_iter().chain(included).collect()
    }

    fn run(&self, commands: &[(&str, &str)], arguments: &[String]) -> Result<String> {
        let is_helm = commands[0].0 == "helm";
        self.scratch.run(commands, arguments, |stderr| self.cause(stderr, is_helm))
    }

    /// Writes the copy of `file`, or a file that has no original.
    fn write(&self, file: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let copy = self.scratch.copy_of(file);
        fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
        fs::write(&copy, bytes).map(|()| copy)
    }
}

fn uncopied(error: io::Error) -> anyhow::Error {
    anyhow!("its files cannot be copied to render them: {error}")
}

fn with_metadata(output: &str, metadata: &Map<String, Value>) -> Result<String> {
    let objects = yaml::documents(output).map(|document| {
        let mut object = document.map_err(|it| anyhow!("its output cannot be read: {it}"))?.value;
        if object["metadata"].is_object() {
            json_patch::merge(&mut object, &json!({"metadata": metadata}));
        }
        Ok(format!("---\n{}", yaml::to_string(&object)))
    });
    objects.collect()
}

/// The documents in a program's output, each with the line that starts it.
fn documents(output: &str) -> impl Iterator<Item = &str> {
    let ends = output.match_indices("\n---\n").map(|(at, _)| at + 1).chain([output.len()]);
    ends.scan(0, |start, end| Some(&output[std::mem::replace(start, end)..end]))
}
