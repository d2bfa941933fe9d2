//! Fleet's `fleet.yaml`, which makes its directory a bundle, and its HelmOp, which has the same options.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use picket::syntax::split_api_version;
use picket::{FieldPath, path};
use picket_check::GapKind;
use picket_yaml as yaml;
use serde_json::{Value, json};

use super::Declared;
use super::reader::{Reader, Result, service_account, texts};
use crate::fields::{is_set, items, picked, scalar, text};
use crate::input::is_manifest;
use crate::objects::{FLEET_FILES, is_fleet_file};
use crate::recipe::{Content, Recipe};
use crate::release::{Chart, Release, Remote, Values, is_chart};
use crate::repository::walk;

/// The bundle's options, and then those that a target changes.
#[derive(Clone, Copy)]
struct Options<'o>([&'o Value; 2]);

/// What a bundle has beside its options. A HelmOp has neither.
#[derive(Clone, Copy)]
struct Home<'h> {
    directory: Option<&'h Path>,
    /// The `spec` of its GitRepo. Null if none is known.
    git_repo: &'h Value,
}

impl<'o> Options<'o> {
    fn all(self, pointer: &str) -> impl Iterator<Item = &'o Value> {
        self.0.into_iter().filter_map(move |layer| layer.pointer(pointer)).filter(|it| is_set(it))
    }

    fn text(self, pointer: &str) -> Option<&'o str> {
        self.all(pointer).last().and_then(text)
    }
}

impl Reader<'_> {
    pub fn bundle(&mut self) {
        let (bundle, directory) = (&self.object.value, self.file.parent().unwrap_or(self.file));
        if !bundle.is_object() && !bundle.is_null() {
            self.paths.push(directory.to_owned());
            return self.fail("its file cannot be read");
        }
        let git_repo = self.object.git_repo.as_ref().map_or(&Value::Null, |it| &it.value["spec"]);
        self.bundle_in(directory, bundle, git_repo);
    }

    pub fn bundle_in(&mut self, directory: &Path, bundle: &Value, git_repo: &Value) {
        let (home, targets) =
            (Home { directory: Some(directory), git_repo }, targets(bundle, &path![]));
        // A cluster gets the first target that it matches, and an empty selector matches all. The
        // GitRepo's own targets get the bundle as it is.
        if targets.iter().all(|(target, _)| target["clusterSelector"] != json!({})) {
            self.add(|it| it.target(Options([bundle, &Value::Null]), home, path![], None));
        }
        // The bases and patches of the targets' Kustomizations are not meant to be deployed alone.
        if targets.iter().any(|(it, _)| is_set(&it["kustomize"]["dir"]) || names_chart(&it["helm"]))
        {
            self.reading.declared.retain(|it| !matches!(it.recipe.content, Content::Plain(..)));
        }
        self.add_targets(bundle, home, targets);
    }

    pub fn helm_op(&mut self) {
        let (mut spec, at) = (self.object.value["spec"].clone(), path!["spec"]);
        if !names_chart(&spec["helm"]) {
            return self.fail("it names no chart");
        }
        spec["name"] = self.object.name().into();
        let (home, targets) =
            (Home { directory: None, git_repo: &Value::Null }, targets(&spec, &at));
        if targets.is_empty() {
            self.add(|it| it.target(Options([&spec, &Value::Null]), home, at, None));
        }
        self.add_targets(&spec, home, targets);
    }

    fn add_targets(&mut self, bundle: &Value, home: Home<'_>, targets: Vec<(&Value, FieldPath)>) {
        for (index, (target, at)) in targets.into_iter().enumerate() {
            let name = scalar(&target["name"]).unwrap_or(format!("target{index:03}"));
            if target["doNotDeploy"] != true {
                self.add(|it| it.target(Options([bundle, target]), home, at, Some(name)));
            }
        }
    }

    fn target(
        &mut self,
        options: Options<'_>,
        home @ Home { git_repo, .. }: Home<'_>,
        at: FieldPath,
        name: Option<String>,
    ) -> Result<Declared> {
        let kustomization = self.in_home(home, options.text("/kustomize/dir").unwrap_or("."));
        let kustomization = kustomization.filter(|it| it.join("kustomization.yaml").is_file());
        let mut recipe = match (self.fleet_chart(options, home)?, kustomization) {
            (Some(chart), kustomization) => {
                let release = self.release(options, home)?;
                self.installing(chart, Release { kustomization, ..release })
            }
            (None, Some(kustomization)) => Recipe::bare(kustomization, Content::Kustomization),
            (None, None) => self.plain(options, home.directory.ok_or("it names no chart")?)?,
        };
        let forced = text(&git_repo["targetNamespace"]).or(options.text("/namespace"));
        recipe.metadata.extend(forced.map(|it| ("namespace".into(), it.into())));
        recipe.namespace = forced.or(options.text("/defaultNamespace")).map(String::from);
        let accounts = [options.0[1], git_repo, options.0[0]].map(|it| text(&it["serviceAccount"]));
        let account = accounts.into_iter().flatten().next().unwrap_or("fleet-agent");
        recipe.deployer = Some(service_account("cattle-fleet-system", account));
        let variant = name.map(|name| format!("the target {name}"));
        Ok(Declared { recipe, variant, patches: None, values: Some(at.key("helm").key("values")) })
    }

    fn in_home(&self, home: Home<'_>, name: &str) -> Option<PathBuf> {
        self.path(home.directory?, name)
    }

    fn fleet_chart(&self, options: Options<'_>, home: Home<'_>) -> Result<Option<Chart>> {
        let [repository, chart] = ["/helm/repo", "/helm/chart"].map(|it| options.text(it));
        let version = options.all("/helm/version").last().unwrap_or(&Value::Null);
        let remote = Remote::new(repository.unwrap_or(""), chart.unwrap_or(""), version);
        match (
            repository,
            chart,
            self.in_home(home, chart.unwrap_or(".")).filter(|it| is_chart(it)),
        ) {
            (None, _, Some(local)) => Ok(Some(Chart::Local(local))),
            (None, None, None) => Ok(None),
            (None, Some(url), None) if !url.contains("://") || url.contains("::") => {
                Err("its chart is in another repository".into())
            }
            _ => Ok(Some(Chart::Remote(remote))),
        }
    }

    fn release(&mut self, options: Options<'_>, home: Home<'_>) -> Result<Release> {
        let name = options.text("/helm/releaseName").or(options.text("/name")).map(Into::into);
        let mut release = Release { name, skips_tests: true, ..Release::default() };
        for (layer, helm) in options.0.iter().map(|it| &it["helm"]).enumerate() {
            release.values.extend(self.values(&helm["values"]));
            // Fleet passes over the bundle's own files unless the bundle names its chart.
            let files = items(&helm["valuesFiles"]).filter(|_| layer > 0 || names_chart(helm));
            for name in files.filter_map(text) {
                let missing = || format!("its values file {name} is not in this repository");
                release.values.push(Values::File(self.in_home(home, name).ok_or_else(missing)?));
            }
            if is_set(&helm["templateValues"]) {
                self.fail("its templateValues depend on the cluster");
            }
            let values = helm["values"].to_string();
            let has_template = values.contains("${") && helm["disablePreProcess"] != true;
            if has_template || values.contains("\"global.fleet.clusterLabels.") {
                self.note(
                    GapKind::Assumed,
                    "what Fleet takes from the cluster is not filled into values",
                );
            }
        }
        for entry in options.all("/helm/valuesFrom").flat_map(items) {
            for (kind, key) in [("ConfigMap", "configMapKeyRef"), ("Secret", "secretKeyRef")] {
                let [name, namespace] = texts(&entry[key], ["name", "namespace"]);
                let key = text(&entry[key]["key"]).unwrap_or("values.yaml");
                if !name.is_empty() {
                    let found = self.values_from([kind, name, namespace], key, false)?;
                    release.values.extend(self.values(&found));
                }
            }
        }
        Ok(release)
    }

    /// An overlay's `a.yaml` replaces or adds that file, and its `a_patch.yaml` patches it.
    fn plain(&mut self, options: Options<'_>, directory: &Path) -> Result<Recipe> {
        self.paths.push(directory.to_owned());
        let (mut files, mut patches) = (manifests_of(directory), BTreeMap::<_, Vec<_>>::new());
        files.retain(|name, _| !name.starts_with("overlays/"));
        for overlay in options.all("/yaml/overlays").flat_map(items).filter_map(text) {
            let overlay = self.path(directory, &format!("overlays/{overlay}"));
            for (name, file) in overlay.iter().flat_map(|it| manifests_of(it)) {
                if let Some((stem, extension)) = name.rsplit_once("_patch.") {
                    patches.entry(format!("{stem}.{extension}")).or_default().push(file);
                } else {
                    patches.remove(&name);
                    files.insert(name, file);
                }
            }
        }
        let mut entries = Vec::new();
        for (name, patches) in patches {
            let unreadable = || format!("{name}, which an overlay patches, holds no object");
            let base = files.get(&name).and_then(|it| self.path(directory, it.to_str()?));
            let text = self.text_of(base.ok_or_else(unreadable)?)?;
            let base = yaml::documents(&text).flatten().next().ok_or_else(unreadable)?.value;
            let (group, version) = split_api_version(base["apiVersion"].as_str().unwrap_or(""));
            let (name, namespace) = (&base["metadata"]["name"], &base["metadata"]["namespace"]);
            let target = json!({
                "group": group, "version": version, "kind": base["kind"], "name": name, "namespace": namespace,
            });
            let paths = patches.iter().map(|it| it.strip_prefix(directory).unwrap_or(it));
            entries.extend(paths.map(|path| json!({"path": path.to_str(), "target": target})));
        }
        let transformations = picked(&json!({"patches": entries}), &["patches"]);
        let content = Content::Plain(files.into_values().collect());
        Ok(Recipe { transformations, ..Recipe::bare(directory.into(), content) })
    }
}

/// Each with its place in the object, which has the `bundle` at `at`.
fn targets<'b>(bundle: &'b Value, at: &FieldPath) -> Vec<(&'b Value, FieldPath)> {
    let lists = ["targets", "targetCustomizations"].map(|key| {
        items(&bundle[key]).enumerate().map(move |(index, it)| (it, at.join(&path![key, index])))
    });
    lists.into_iter().flatten().collect()
}

fn names_chart(helm: &Value) -> bool {
    is_set(&helm["chart"]) || is_set(&helm["repo"])
}

/// By their paths from `directory`. Hidden files, other bundles and charts are no part of a bundle.
fn manifests_of(directory: &Path) -> BTreeMap<String, PathBuf> {
    let is_unit = |it: &Path| is_chart(it) || FLEET_FILES.iter().any(|name| it.join(name).exists());
    let files = walk(directory, &[".fleetignore"], is_unit).into_iter();
    let files = files.filter(|it| it.is_file() && is_manifest(it) && !is_fleet_file(it));
    let named = files.filter_map(|file| {
        let name = file.strip_prefix(directory).ok()?.to_str()?.to_owned();
        (!name.starts_with('.') && !name.contains("/.")).then_some((name, file))
    });
    named.collect()
}
