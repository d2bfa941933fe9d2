//! Flux's sources, from which a Kustomization or a HelmRelease gets its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::reader::{Reader, Result, service_account, texts};
use crate::fields::{is_set, items, text};
use crate::kustomization::PATCH_LISTS;
use crate::objects::Object;

/// The namespace of Flux's controllers, and the name of the source that `flux bootstrap` makes.
const FLUX_SYSTEM: &str = "flux-system";

impl Reader<'_> {
    /// The user as which `controller` applies the objects, unless it does so in another cluster.
    pub fn flux_user(&self, controller: &str) -> Option<String> {
        let spec = &self.object.value["spec"];
        match text(&spec["serviceAccountName"]) {
            Some(name) => Some(service_account(self.object.namespace()?, name)),
            None => spec["kubeConfig"].is_null().then(|| service_account(FLUX_SYSTEM, controller)),
        }
    }

    /// The source that a reference in `holder` means.
    pub fn source(&mut self, holder: &Object, reference: &Value) -> Result<Arc<Object>> {
        let [kind, name] = texts(reference, ["kind", "name"]);
        let namespace = text(&reference["namespace"]).or(holder.namespace()).unwrap_or_default();
        self.find([kind, name, namespace])?.ok_or_else(|| match name {
            "" => "it names no source".into(),
            _ => format!("its source, the {kind} {name}, is not in the input"),
        })
    }

    /// What `path` means in a source of files, if that source is this repository.
    pub fn in_source(&mut self, holder: &Object, reference: &Value, path: &str) -> Result<PathBuf> {
        if reference["kind"] != "ExternalArtifact" {
            let is_own = self.is_this_repository(holder, reference);
            // An artifact or a bucket may be filled from this repository, whatever it is called.
            if reference["kind"] != "GitRepository" && changes_source(&self.object.value["spec"]) {
                // This records the path as one that the object may use.
                _ = self.in_repository(path, None);
            }
            return self.in_repository(path, is_own);
        }
        let generator = self.source(holder, reference)?;
        let spec = &generator.value["spec"];
        let artifact = items(&spec["artifacts"]).find(|it| it["name"] == reference["name"]);
        let origin = artifact.and_then(copied_directory).and_then(|(alias, directory)| {
            Some((items(&spec["sources"]).find(|it| it["alias"] == alias)?, directory))
        });
        let (source, directory) = origin.ok_or("its artifact is no copy of one directory")?;
        let is_own = self.is_this_repository(&generator, source);
        self.in_repository(&format!("{}/{path}", directory.display()), is_own)
    }

    fn is_this_repository(&mut self, holder: &Object, reference: &Value) -> Option<bool> {
        if reference["name"] == FLUX_SYSTEM {
            return Some(true);
        }
        let source = self.source(holder, reference).ok()?;
        let own = self.find(["GitRepository", FLUX_SYSTEM, FLUX_SYSTEM]).ok().flatten();
        let own = own.as_ref().and_then(|it| text(&it.value["spec"]["url"]));
        self.repository.is_at(self.file, text(&source.value["spec"]["url"])?, own)
    }
}

/// Whether a Kustomization or a HelmRelease can change a pod in a way that no file of its source shows.
pub(super) fn changes_source(spec: &Value) -> bool {
    PATCH_LISTS.iter().chain(&["components", "values"]).any(|key| is_set(&spec[key]))
}

/// The source and the directory of which an ArtifactGenerator copies some parts, if each keeps its path.
fn copied_directory(artifact: &Value) -> Option<(&str, &Path)> {
    let mut origins = items(&artifact["copy"]).map(|copy| {
        let (alias, from) = text(&copy["from"])?.strip_prefix('@')?.split_once('/')?;
        let from = Path::new(from.strip_suffix("**")?);
        let to = Path::new(text(&copy["to"])?).strip_prefix("@artifact").ok()?;
        let directory = from.ancestors().nth(to.iter().count()).filter(|_| from.ends_with(to))?;
        copy["exclude"].is_null().then_some((alias, directory))
    });
    origins.all_equal_value().ok()?
}
