//! Renders again, as if some files had other texts.
//!
//! An edit may change the object that declares a recipe, or one that it refers to. So whatever holds
//! those objects is rendered first, and the recipe is read from them anew.

use std::sync::Arc;

use crate::deployers::{self, Declaration};
use crate::memo::Memo;
use crate::objects::{self, Object, Objects};
use crate::recipe::Recipe;
use crate::repository::{Edited, Repository};
use crate::unit::Rendering;
use crate::workspace::Workspace;

/// The repository with some edits.
pub(crate) struct EditedRepository<'e> {
    workspace: &'e Workspace,
    repository: Repository,
    /// By the address of the rendering, since many recipes are declared in one.
    outputs: Memo<usize, Result<String, String>>,
}

impl<'e> EditedRepository<'e> {
    pub fn new(workspace: &'e Workspace, edited: Edited) -> Self {
        Self { workspace, repository: workspace.repository.with(edited), outputs: Memo::default() }
    }

    /// What `rendering` would be, or a sentence about why it would fail.
    pub fn render(&self, rendering: &Arc<Rendering>) -> Result<String, String> {
        let (repository, resolved) = (&self.repository, &rendering.resolved);
        self.outputs.get(Arc::as_ptr(rendering).addr(), || {
            let recipe = match &resolved.declaration {
                Some(it) if repository.has_edited(&it.reading.files) => self.read_anew(it)?,
                _ => resolved.recipe.clone(),
            };
            // A chart may make up a password each time, which must not pass for an effect of the edit.
            if recipe == resolved.recipe && !repository.has_edited(&resolved.own_files) {
                return Ok(rendering.source.text.clone());
            }
            let resolved = recipe.resolve(resolved.declaration.clone(), repository);
            self.workspace.render(&resolved, repository).map_err(|error| error.to_string())
        })
    }

    fn read_anew(&self, declaration: &Declaration) -> Result<Recipe, String> {
        let (old, mut objects) = (&declaration.object, Objects::default());
        for reference in &declaration.reading.references {
            objects.add(&self.beside(reference)?);
        }
        let own = self.beside(old)?;
        objects.add(&own);
        let gone = || format!("{} would no longer deploy it", old.title());
        let mut new =
            Object::clone(own.iter().find(|it| it.title() == old.title()).ok_or_else(gone)?);
        // Its position in the output may have changed, but not the file that it is written in.
        new.place.clone_from(&old.place);
        new.git_repo.clone_from(&old.git_repo);
        let reading = deployers::read(&new, &self.repository, &objects);
        Ok(reading.declared.get(declaration.index).ok_or_else(gone)?.recipe.clone())
    }

    /// The objects of the file or the rendering that holds `object`, with the edits.
    fn beside(&self, object: &Object) -> Result<Vec<Arc<Object>>, String> {
        let (text, root) = match &object.rendering {
            Some(rendering) => (self.render(rendering)?, &object.root),
            None => (self.repository.text(&object.place.0)?, &object.place.0),
        };
        Ok(objects::read(&text, object.rendering.as_ref(), root))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use picket_testkit::cluster::Scratch;

    use super::*;
    use crate::{Manifests, Renderer, Selection};

    const FLUX: &str = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, \
        metadata: {name: a}, spec: {path: app, postBuild: {substitute: {A: old}}}}";
    const RELEASE: &str = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, \
        metadata: {name: a}, spec: {chart: {spec: {chart: chart}}, values: {a: '${A}', b: old}, \
        valuesFrom: [{kind: ConfigMap, name: a}]}}";
    const KUSTOMIZATION: &str = "{resources: [release.yaml], generatorOptions: {disableNameSuffixHash: true}, \
        configMapGenerator: [{name: a, files: [values.yaml]}], \
        patches: [{target: {kind: HelmRelease}, patch: '- {op: add, path: /spec/values/d, value: old}'}]}";

    #[test]
    fn an_edit_to_any_file_on_the_way_reaches_the_chart() {
        let folder = Scratch::create();
        let edits = [
            ("flux.yaml", FLUX, "a"),
            ("app/release.yaml", RELEASE, "b"),
            ("app/values.yaml", "c: old", "c"),
            ("app/kustomization.yaml", KUSTOMIZATION, "d"),
            ("chart/values.yaml", "e: old", "e"),
        ];
        ["app", "chart/templates"]
            .iter()
            .for_each(|it| fs::create_dir_all(folder.path(it)).unwrap());
        edits.iter().for_each(|(name, text, _)| _ = folder.write(name, text));
        folder.write("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}");
        folder.write("chart/templates/a.yaml", "{{ toYaml .Values }}");
        let renderer = Some(Renderer {
            time_limit: Duration::from_secs(120),
            cache: Arc::default(),
            is_offline: true,
            kube_version: None,
            api_versions: Vec::new(),
        });
        let (paths, excluded) = (vec![folder.path(".")], Vec::new());
        let selection = Selection { paths, excluded, renderer, allows_unrendered: false };
        let manifests = Manifests::read(&selection, &Default::default()).unwrap();
        let release = manifests.units.last().unwrap().rendering().unwrap();
        for (name, text, key) in edits {
            let file = folder.path(name).canonicalize().unwrap();
            assert!(release.resolved.files.contains(&file), "{name}");
            let edited = Edited::from([(file, text.replace("old", "new"))]);
            let expected =
                release.source.text.replace(&format!("{key}: old"), &format!("{key}: new"));
            assert_ne!(expected, release.source.text);
            assert_eq!(
                EditedRepository::new(&manifests.workspace, edited).render(release),
                Ok(expected)
            );
        }
    }
}
