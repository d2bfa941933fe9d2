//! Finds the Kustomize bases that may be edited.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use picket_check::Source;
use picket_check::fix::Plan;
use picket_yaml as yaml;
use serde_json::Value;

use crate::input;
use crate::manifests::Manifests;
use crate::manifests::layout::{Layout, Overlay};
use crate::manifests::rendered::Renderer;

/// The files to edit for rendered objects. A base must lie within `paths`, and every overlay in its
/// repository that uses it must have been judged, since a fix could make another one invalid.
pub fn editable(manifests: &Manifests, paths: &[PathBuf], plans: &[Plan<'_>]) -> Vec<Source> {
    let rendered =
        plans.iter().filter(|plan| plan.rendered_from().is_some() && !plan.fixes.is_empty());
    let mut names =
        BTreeSet::from_iter(rendered.filter_map(|plan| Some(&*plan.written_at()?.file)));
    manifests.sources.iter().for_each(|source| _ = names.remove(&*source.name));
    if names.is_empty() || !manifests.errors.is_empty() || has_unsafe_patches(manifests) {
        return Vec::new();
    }
    let files = Vec::from_iter(names.into_iter().map(PathBuf::from));

    let judged = BTreeSet::from_iter(manifests.rendered.iter().map(|it| &it.directory));
    let mut unjudged = Layout::of(&files, files.clone(), &|_| false).overlays;
    unjudged.retain(|overlay| !judged.contains(&overlay.directory));
    let given = Vec::from_iter(paths.iter().flat_map(|path| path.canonicalize()));
    let is_given = |path: &Path| given.iter().any(|it| path.starts_with(it));
    let is_sure = |file: &Path| {
        // Outside Git, the search finds only the base's own Kustomization, which the input covers.
        let is_own = |it: &&Overlay| file.starts_with(&it.directory) && is_given(&it.directory);
        let mut others = unjudged.iter().filter(|it| !is_own(it));
        is_given(file) && others.all(|it| it.only.as_ref().is_some_and(|used| !used.contains(file)))
    };
    let files = files.iter().filter(|file| file.canonicalize().is_ok_and(|file| is_sure(&file)));
    files.flat_map(|file| input::source(file)).collect()
}

/// Whether a patch could undo a fix in a base, or is applied by Flux or Argo CD and so was not seen.
fn has_unsafe_patches(manifests: &Manifests) -> bool {
    let patches = manifests.rendered.iter().flat_map(|rendered| match &rendered.renderer {
        Renderer::Kustomize { overlay, .. } => &overlay.patches[..],
        Renderer::Helm => &[],
    });
    let mut texts = patches.filter_map(|patch| match &patch.inline {
        Some((_, text)) => Some(text.clone()),
        None => input::source(&patch.file).ok().map(|source| source.text),
    });
    let sources = manifests.sources.iter().chain(manifests.rendered.iter().map(|it| &it.source));
    let may_deploy = |text: &str| text.contains("fluxcd.io") || text.contains("argoproj.io");
    let parts = sources.flat_map(|source| yaml::parts(&source.text));
    let mut objects = parts.flat_map(|part| part.only(may_deploy).documents()).flatten();
    texts.any(|text| replaces_security(&text)) || objects.any(|it| patches_later(&it.value["spec"]))
}

/// Whether a patch replaces a whole pod, container or security context, and any fix within it.
fn replaces_security(patch: &str) -> bool {
    const HOLDERS: [&str; 7] = [
        "spec",
        "template",
        "jobTemplate",
        "containers",
        "initContainers",
        "securityContext",
        "capabilities",
    ];
    let operations = yaml::single(patch).map(|document| document.value).unwrap_or_default();
    let paths = operations.as_array().into_iter().flatten().filter_map(|it| it["path"].as_str());
    let mut last_keys =
        paths.filter_map(|path| path.rsplit('/').find(|step| step.parse::<usize>().is_err()));
    last_keys.any(|key| HOLDERS.contains(&key))
        || patch.contains("$patch") && patch.contains("replace")
}

/// `spec` is that of a Flux Kustomization or an Argo CD Application.
fn patches_later(spec: &Value) -> bool {
    let sources = spec["sources"].as_array().into_iter().flatten().chain([&spec["source"]]);
    let mut settings = sources.map(|source| &source["kustomize"]).chain([spec]);
    settings.any(|it| it["patches"].get(0).or(it["components"].get(0)).is_some())
}
