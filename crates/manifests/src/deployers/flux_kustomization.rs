//! Flux's Kustomization.

use std::path::{Path, PathBuf};

use picket::path;
use picket_check::{Gap, GapKind};
use serde_json::{Map, Value, json};

use super::Declared;
use super::reader::{Data, Reader, Result, texts};
use crate::fields::{entries, items, picked, scalar, text};
use crate::kustomization::{Kustomization, PATCH_LISTS};
use crate::recipe::{Content, Recipe};
use crate::render::Variables;
use crate::repository::walk;

/// Other tools' configuration, which Flux leaves out of every source.
const NO_MANIFESTS: &str = ".circleci .drone.yml .flux.yaml .github .gitlab-ci.yml .goreleaser.yml \
    .sops.yaml .travis.yml appveyor.yml cloudbuild.yaml codeship-services.yml";

impl Reader<'_> {
    pub fn flux_kustomization(&mut self) -> Result<Declared> {
        let spec = &self.object.value["spec"];
        let path = text(&spec["path"]).unwrap_or_default();
        let directory = self.in_source(self.object, &spec["sourceRef"], path)?;
        let content = match Kustomization::file_in(&directory) {
            Some(_) => Content::Kustomization,
            None if directory.is_dir() => Content::Files(resources(&directory)),
            None => return Err("its path is no directory".into()),
        };
        // An image takes the place of the Kustomization's own entry, so each unset field is null.
        let fields = ["digest", "name", "newName", "newTag"];
        let image = |entry: &Value| Value::from_iter(fields.map(|key| (key, entry[key].clone())));
        let converted = json!({
            "components": self.components(spec, &directory),
            "images": Vec::from_iter(items(&spec["images"]).map(image)),
            "namespace": spec["targetNamespace"],
        });
        let mut transformations = picked(spec, &["namePrefix", "nameSuffix"]);
        transformations.extend(patch_lists(spec));
        transformations.extend(picked(&converted, &["components", "images", "namespace"]));
        let recipe = Recipe {
            transformations,
            variables: self.variables(&spec["postBuild"])?,
            metadata: picked(&spec["commonMetadata"], &["annotations", "labels"]),
            deployer: self.flux_user("kustomize-controller"),
            ..Recipe::bare(directory, content)
        };
        Ok(Declared { recipe, patches: Some(path!["spec"]), ..Declared::default() })
    }

    /// Flux and Argo CD have the same two fields for these.
    pub fn components<'v>(&self, spec: &'v Value, directory: &Path) -> Vec<&'v str> {
        let are_optional = spec["ignoreMissingComponents"] == true;
        let names = items(&spec["components"]).filter_map(text);
        names.filter(|name| !are_optional || self.path(directory, name).is_some()).collect()
    }

    /// Without any variable, Flux does not even fill in defaults.
    fn variables(&mut self, post_build: &Value) -> Result<Option<Variables>> {
        let mut variables = Variables::default();
        for reference in items(&post_build["substituteFrom"]) {
            let [kind, name] = texts(reference, ["kind", "name"]);
            let (gap, state) = match self.data([kind, name, ""])? {
                Data::Keys(keys) => {
                    let are_known = keys.values().all(Option::is_some);
                    variables.values.extend(keys);
                    if are_known { continue } else { (GapKind::Encrypted, "encrypted") }
                }
                Data::Absent | Data::Sealed => {
                    variables.may_be_more = true;
                    (GapKind::Assumed, "not in the input")
                }
            };
            // What a variable hides shows where it stays in a field.
            let what = format!("the variables of the {kind} {name}");
            self.reading.gaps.push(Gap::new(gap, format!("{what} are {state}, and not filled in")));
        }
        let inline = entries(&post_build["substitute"]);
        variables.values.extend(inline.map(|(name, value)| (name.clone(), scalar(value))));
        variables.values.values_mut().flatten().for_each(|value| value.retain(|it| it != '\n'));
        Ok((variables != Variables::default()).then_some(variables))
    }
}

/// The patches in `spec`, as Kustomize takes them. Flux's older fields hold them as objects, not as text.
pub(super) fn patch_lists(spec: &Value) -> Map<String, Value> {
    let mut fields = picked(spec, &PATCH_LISTS);
    for (key, pointer) in [("patchesStrategicMerge", ""), ("patchesJson6902", "/patch")] {
        let entries = fields.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
        let patches = entries.filter_map(|entry| entry.pointer_mut(pointer));
        patches.for_each(|patch| *patch = patch.to_string().into());
    }
    fields
}

/// What Flux lists in the Kustomization that it generates: YAML files, and directories with their own.
fn resources(directory: &Path) -> Vec<PathBuf> {
    let mut paths = walk(directory, &[".sourceignore"], |it| Kustomization::file_in(it).is_some());
    paths.retain(|path| {
        let mut parts = path.strip_prefix(directory).unwrap_or(path).iter();
        let is_left_out = parts.any(|part| NO_MANIFESTS.split(' ').any(|name| part == name));
        let is_yaml = path.extension().is_some_and(|it| it == "yaml" || it == "yml");
        (is_yaml || path.is_dir()) && !is_left_out
    });
    paths
}
