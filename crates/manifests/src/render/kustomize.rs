//! Renders with `kustomize build`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use picket_yaml::{self as yaml, Class, KUSTOMIZATION_FILES, Source};
use serde_json::{Value, json};

use super::{Job, Unavailable};
use crate::fields::{items, text};
use crate::input;

const COMMANDS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
const EARLIER_OUTPUT: &str = ".picket-output.yaml";

impl Job<'_> {
    /// Builds the recipe's Kustomization, with Helm's output as its first resource if there is any.
    pub fn kustomize(&self, earlier: Option<&str>) -> Result<String> {
        let tree = &self.resolved.tree;
        let root = tree.kustomizations.first().context("its Kustomization is gone")?;
        if self.renderer.is_offline && tree.kustomizations.iter().any(|it| it.has_remote_base()) {
            bail!(Unavailable("it has a remote base, and --offline is given".into()));
        }
        let (directory, mut fields) = (self.scratch.copy_of(&root.directory), root.fields.clone());
        fs::create_dir_all(&directory)?;
        self.copy_named()?;
        if let Some(output) = earlier.filter(|_| fields.is_object()) {
            self.write(root.directory.join(EARLIER_OUTPUT), output)?;
            let own = items(&root.fields["resources"]).filter(|it| *it != "fleet-manifests.yaml");
            fields["resources"] = [EARLIER_OUTPUT.into()].into_iter().chain(own.cloned()).collect();
        }
        if earlier.is_some() || self.resolved.recipe.changes_kustomization() {
            self.write(&root.file, yaml::to_string(&fields))?;
        }
        // As in Flux, a Kustomization may name files outside its own directory.
        let mut arguments =
            vec![directory.display().to_string(), "--load-restrictor=LoadRestrictionsNone".into()];
        arguments.extend(self.provide_charts()?);
        self.run(&COMMANDS, &arguments).map_err(|error| match error.to_string() {
            cause if cause.contains("external plugins disabled") => Unavailable(cause).into(),
            _ => error,
        })
    }

    fn copy_named(&self) -> Result<()> {
        let (directories, files): (Vec<_>, Vec<_>) =
            self.resolved.tree.named.iter().partition(|it| it.canonical.is_dir());
        for directory in directories {
            fs::create_dir_all(self.scratch.copy_of(&directory.canonical))?;
            // Kustomize follows a link to a directory before it follows the paths in there.
            let link = self.scratch.copy_of(&directory.written);
            if !link.exists() {
                fs::create_dir_all(link.parent().unwrap_or(&link))?;
                std::os::unix::fs::symlink(self.scratch.copy_of(&directory.canonical), link)?;
            }
        }
        for file in files.into_iter().filter(|it| it.canonical.is_file()) {
            self.write(&file.written, self.repository.read(&file.canonical)?)?;
        }
        Ok(())
    }

    /// Puts each of the `helmCharts` where Kustomize looks before it would fetch one itself, and gives
    /// the flags that it then needs.
    fn provide_charts(&self) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        for chart in self.resolved.tree.helm_charts() {
            // Older versions of Kustomize let such a name pass for a flag of Helm's.
            let is_flag = |key| text(&chart.fields[key]).is_some_and(|it| it.starts_with('-'));
            let is_inside = |it: &PathBuf| self.repository.admits(&self.own_directories(), it);
            let directory = match chart.directory.filter(is_inside) {
                Some(directory) if !is_flag("name") && !is_flag("releaseName") => directory,
                _ => bail!("one of its helmCharts has an unsafe name or home"),
            };
            self.copy_chart(&chart.chart, &directory)?;
            if flags.is_empty() {
                // With Helm enabled, Kustomize would fetch the chart of such a generator itself.
                let mut texts = self.resolved.own_files.iter().flat_map(|file| input::source(file));
                ensure!(
                    !texts.any(|it| it.text.to_lowercase().contains("helmchartinflationgenerator")),
                    "it has a HelmChartInflationGenerator; use helmCharts for every chart"
                );
                flags.push("--enable-helm".into());
                flags.extend(self.capabilities("--helm-"));
            }
            // The flag takes the place of the field.
            let own = items(&chart.fields["apiVersions"]).filter_map(text);
            flags.extend(own.map(|it| format!("--helm-api-versions={it}")));
        }
        Ok(flags)
    }

    /// Passes some objects through a Kustomization that has these fields.
    pub fn post_render(&self, objects: &str, mut fields: Value) -> Result<String> {
        // Only what is written in the object counts, and no file of this machine.
        for key in ["patches", "patchesJson6902"] {
            let entries = fields.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten();
            entries.filter_map(Value::as_object_mut).for_each(|entry| _ = entry.remove("path"));
        }
        fields["resources"] = json!([EARLIER_OUTPUT]);
        self.write(EARLIER_OUTPUT, objects)?;
        self.write(KUSTOMIZATION_FILES[0], yaml::to_string(&fields))?;
        self.run(&COMMANDS, &[self.scratch.copy_of("").display().to_string()])
    }

    /// The objects in some files, as Argo CD and Fleet read them. Kustomize is needed only for patches.
    pub fn concatenate(&self, directory: &Path) -> Result<String> {
        let source = |file: &Path| {
            let name = file.strip_prefix(directory).unwrap_or(file).display().to_string();
            self.repository.read(file).map(|bytes| Source { name, text: input::decode(bytes) })
        };
        let mut output = String::new();
        for resource in &self.resolved.tree.resources {
            let source = source(&resource.file)?;
            for document in source.documents().filter(|_| yaml::may_hold_objects(&source.text)) {
                let document = document?;
                if document.class() == Class::Object {
                    output.extend(["---\n", &yaml::to_string(&document.value)]);
                }
            }
        }
        let mut patches = Vec::new();
        for patch in self.resolved.tree.kustomizations.iter().flat_map(|it| &it.patches) {
            let (source, target) = (source(&patch.file)?, &patch.target);
            let mut value = yaml::single(&source.text).map_err(|it| source.broken(it))?.value;
            // Kustomize wants a patch to say what it is for, and Fleet tells that by the file's name.
            if value.is_object() {
                let [group, version] = ["group", "version"].map(|it| text(&target[it]));
                let api_version = Vec::from_iter(group.into_iter().chain(version)).join("/");
                let metadata = json!({"name": target["name"]});
                let head = json!({"apiVersion": api_version, "kind": target["kind"], "metadata": metadata});
                json_patch::merge(&mut value, &head);
            }
            patches.push(json!({"target": target, "patch": yaml::to_string(&value)}));
        }
        if patches.is_empty() {
            return Ok(output);
        }
        self.post_render(&output, json!({"patches": patches}))
    }
}
