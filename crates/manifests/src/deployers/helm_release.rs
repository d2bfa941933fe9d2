//! Flux's HelmRelease.

use picket::path;
use picket_check::GapKind;
use picket_check::gitops::release_name;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Declared;
use super::flux_kustomization::patch_lists;
use super::reader::{Reader, Result, texts};
use crate::fields::{items, names_context, picked, scalar, text};
use crate::objects::Object;
use crate::recipe::Recipe;
use crate::release::{Chart, Release, Remote, Values};

/// Helm's limit.
const LONGEST_NAME: usize = 53;

impl Reader<'_> {
    pub fn helm_release(&mut self) -> Result<Declared> {
        let (object, spec) = (self.object, self.spec_with_defaults());
        let mut release = Release::default();
        let chart = match &spec["chartRef"] {
            Value::Null => self.chart(object, &spec["chart"]["spec"], &mut release)?,
            reference if reference["kind"] == "ExternalArtifact" => {
                Chart::Local(self.in_source(object, reference, "")?)
            }
            reference => match self.source(object, reference)? {
                source if source.kind() == "HelmChart" => {
                    self.chart(&source, &source.value["spec"], &mut release)?
                }
                source => artifact(&source.value["spec"])?,
            },
        };
        self.add_values(&spec, &mut release)?;
        let target = text(&spec["targetNamespace"]);
        release.name = Some(shortened(&release_name(object.name(), &spec)));
        release.skips_tests = spec["test"]["enable"] != true;
        release.spares_hooks = spec["postRenderStrategy"] == "nohooks";
        release.post_renderers = items(&spec["postRenderers"]).map(post_renderer).collect();
        if spec["install"]["disableHooks"] == true && spec["upgrade"]["disableHooks"] == true {
            release.flags.push("--no-hooks".into());
        }
        if spec["install"]["disableSchemaValidation"] == true {
            release.flags.push("--skip-schema-validation".into());
        }
        let recipe = Recipe {
            metadata: picked(&spec["commonMetadata"], &["annotations", "labels"]),
            namespace: target.or(object.namespace()).map(String::from),
            deployer: self.flux_user("helm-controller"),
            ..self.installing(chart, release)
        };
        let [patches, values] = ["postRenderers", "values"].map(|key| Some(path!["spec", key]));
        Ok(Declared { recipe, variant: None, patches, values })
    }

    /// A template would take `${DEBUG:=false}` to be true.
    fn spec_with_defaults(&mut self) -> Value {
        let mut spec = self.object.value["spec"].clone();
        let mut variables =
            self.object.rendering.iter().flat_map(|it| &it.resolved.recipe.variables);
        if variables.any(|it| it.are_all_known()) {
            return spec;
        }
        let keys = ["chart", "releaseName", "values"].into_iter();
        let counts = keys.filter_map(|key| spec.get_mut(key).map(picket_check::fill_in_defaults));
        if counts.sum::<usize>() > 0 {
            let message = "a HelmRelease is rendered with variables whose values are not known";
            self.note(GapKind::Assumed, message);
        }
        spec
    }

    /// `spec` is that of Flux's HelmChart `holder`, or of the template for one in it.
    fn chart(&mut self, holder: &Object, spec: &Value, release: &mut Release) -> Result<Chart> {
        let (name, reference) =
            (text(&spec["chart"]).ok_or("it names no chart")?, &spec["sourceRef"]);
        let files = [&spec["valuesFile"]].into_iter().chain(items(&spec["valuesFiles"]));
        let files = Vec::from_iter(files.filter_map(text));
        let are_optional = spec["ignoreMissingValuesFiles"] == true;
        release.replaces_defaults = !files.is_empty();
        if reference["kind"] == "HelmRepository" {
            let source = &self.source(holder, reference)?.value["spec"];
            let url = text(&source["url"]).ok_or("its source has no url")?;
            let remote = Remote::new(url, name, &spec["version"]).plain_if(&source["insecure"]);
            release.values.extend(files.iter().map(|it| Values::OfChart(it.into(), are_optional)));
            return Ok(Chart::Remote(remote));
        }
        let directory = self.in_source(holder, reference, name)?;
        for file in files {
            match self.in_source(holder, reference, file) {
                Err(_) if are_optional => {}
                file => release.values.push(Values::File(file?)),
            }
        }
        Ok(Chart::Local(directory))
    }

    fn add_values(&mut self, spec: &Value, release: &mut Release) -> Result<()> {
        for reference in items(&spec["valuesFrom"]) {
            let [kind, name, path] = texts(reference, ["kind", "name", "targetPath"]);
            let key = text(&reference["valuesKey"]).unwrap_or("values.yaml");
            let hid_context = self.reading.may_hide_context;
            let found = self.values_from([kind, name, ""], key, reference["optional"] == true)?;
            if path.is_empty() {
                release.values.extend(self.values(&found));
                continue;
            }
            // A target path tells what an encrypted value sets.
            self.reading.may_hide_context &= hid_context || names_context(path);
            // It beats the inline values, except at their top level.
            let Some(text) = found.as_str().filter(|_| spec["values"].get(path).is_none()) else {
                continue;
            };
            let is_quoted =
                ['"', '\''].iter().any(|it| text.starts_with(*it) && text.ends_with(*it));
            release.flags.push(match is_quoted {
                _ if reference["literal"] == true => format!("--set-literal={path}={text}"),
                true => format!("--set-string={path}={}", text.trim_matches(['"', '\''])),
                false => format!("--set={path}={text}"),
            });
        }
        release.values.extend(self.values(&spec["values"]));
        Ok(())
    }
}

/// The chart that an OCIRepository names.
fn artifact(spec: &Value) -> Result<Chart> {
    let (url, reference) = (text(&spec["url"]).ok_or("its source has no url")?, &spec["ref"]);
    let tag = scalar(&reference["tag"]).unwrap_or("latest".into());
    let (url, version) = match (text(&reference["digest"]), &reference["semver"]) {
        (Some(digest), _) => (format!("{url}@{digest}"), &Value::Null),
        (None, Value::Null) => (format!("{url}:{tag}"), &Value::Null),
        _ if text(&reference["semverFilter"]).is_some() => {
            return Err("Helm cannot choose a tag by its source's semverFilter".into());
        }
        (None, range) => (url.to_owned(), range),
    };
    Ok(Chart::Remote(Remote::new("", &url, version).plain_if(&spec["insecure"])))
}

fn post_renderer(entry: &Value) -> Value {
    let fields = &entry["kustomize"];
    patch_lists(fields).into_iter().chain(picked(fields, &["images"])).collect()
}

fn shortened(name: &str) -> String {
    let hash = format!("-{:.12x}", Sha256::digest(name));
    let start = name.get(..LONGEST_NAME - hash.len()).filter(|_| name.len() > LONGEST_NAME);
    start.map_or(name.to_owned(), |start| format!("{start}{hash}"))
}
