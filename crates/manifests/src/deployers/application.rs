//! Argo CD's Application.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobMatcher};
use itertools::Itertools;
use picket::FieldPath;
use picket_yaml as yaml;
use regex::{Captures, regex};
use serde_json::{Map, Value, json};

use super::Declared;
use super::reader::{Reader, Result, assignment, service_account, texts};
use crate::fields::{entries, is_set, items, picked, scalar, text};
use crate::input;
use crate::kustomization::Kustomization;
use crate::recipe::{Content, Recipe};
use crate::release::{Chart, Release, Remote, Values, is_chart};
use crate::repository::walk;

/// Argo CD passes over a file that holds this.
const SKIP_MARKER: &str = "+argocd:skip-file-rendering";
const TOOLS: [&str; 4] = ["plugin", "helm", "kustomize", "directory"];
/// The fields of `helm` that are flags of `helm template`.
const FLAGS: [(&str, &str); 3] =
    [("kubeVersion", "kube-version"), ("apiVersions", "api-versions"), ("namespace", "namespace")];

/// One source of an Application.
struct Source<'s> {
    name: &'s str,
    /// The Application's.
    spec: &'s Value,
    fields: Value,
}

impl Reader<'_> {
    /// `at` is the path of its `spec`, or that of its template if it has only one.
    pub fn application(&mut self, application: &Value, at: Option<FieldPath>) {
        let ([name], spec) = (texts(&application["metadata"], ["name"]), &application["spec"]);
        let is_generated = self.object.kind() == "ApplicationSet";
        let mut add = |fields: &Value, at: Option<FieldPath>| {
            let has_text =
                is_set(&fields["helm"]["values"]) && fields["helm"]["valuesObject"].is_null();
            let key = if has_text { "values" } else { "valuesObject" };
            let variant = is_generated.then(|| format!("the Application {name}"));
            let values = at.clone().map(|at| at.key("helm").key(key));
            self.add(|reader| {
                let recipe = reader.argo_source(Source { name, spec, fields: fields.clone() })?;
                let patches = at.filter(|_| !is_generated && !recipe.is_chart());
                let patches = patches.map(|at| at.key("kustomize"));
                Ok(Declared { recipe, variant, patches, values })
            });
        };
        for (index, source) in items(&spec["sources"]).enumerate() {
            // A source that only lends its files to the others deploys nothing.
            if !is_set(&source["ref"]) || is_set(&source["path"]) || is_chart_source(source) {
                add(source, at.clone().map(|at| at.key("sources").index(index)));
            }
        }
        match spec.pointer("/sourceHydrator/drySource") {
            _ if is_set(&spec["sources"]) => {}
            Some(source) => add(source, None),
            None => add(&spec["source"], at.map(|at| at.key("source"))),
        }
    }

    fn argo_source(&mut self, mut source: Source<'_>) -> Result<Recipe> {
        let mut recipe = if is_chart_source(&source.fields) {
            self.argo_chart(&source, Chart::Remote(remote(&source.fields)?))?
        } else {
            let path = text(&source.fields["path"]).ok_or("it names no source")?;
            let directory = self.in_repository(path, self.is_own(&source.fields))?;
            // Files in the source's directory can change its parameters.
            for name in [".argocd-source.yaml", &format!(".argocd-source-{}.yaml", source.name)] {
                let Some(file) = self.path(&directory, name) else { continue };
                let text = self.text_of(file)?;
                let changes = yaml::single(&text).map_err(|_| format!("{name} cannot be read"))?;
                json_patch::merge(&mut source.fields, &picked(&changes.value, &TOOLS).into());
            }
            self.argo_directory(&source, directory)?
        };
        let destination = &source.spec["destination"];
        recipe.namespace = text(&destination["namespace"]).map(String::from);
        let home = self.object.namespace().unwrap_or("argocd");
        recipe.deployer = Some(match texts(destination, ["server", "name"]) {
            ["" | "https://kubernetes.default.svc", "" | "in-cluster"] => {
                service_account(home, "argocd-application-controller")
            }
            _ => service_account("kube-system", "argocd-manager"),
        });
        Ok(recipe)
    }

    pub fn is_own(&self, source: &Value) -> Option<bool> {
        self.repository.is_at(self.file, text(&source["repoURL"])?, None)
    }

    /// A source may say which tool renders it. Otherwise its files tell.
    fn argo_directory(&mut self, source: &Source<'_>, directory: PathBuf) -> Result<Recipe> {
        match TOOLS.into_iter().find(|key| source.fields[key].is_object()) {
            Some("plugin") => Err("a plugin renders it".into()),
            Some("kustomize") | None if Kustomization::file_in(&directory).is_some() => {
                let transformations = self.argo_transformations(source, &directory);
                Ok(Recipe { transformations, ..Recipe::bare(directory, Content::Kustomization) })
            }
            Some("helm") | None if is_chart(&directory) => {
                self.argo_chart(source, Chart::Local(directory))
            }
            Some("directory") | None => {
                let files = self.argo_files(&source.fields["directory"], &directory)?;
                Ok(Recipe::bare(directory, Content::Plain(files)))
            }
            Some(tool) => Err(format!("its path has nothing for {tool} to render")),
        }
    }

    fn argo_transformations(&self, source: &Source<'_>, directory: &Path) -> Map<String, Value> {
        let kustomize = &source.fields["kustomize"];
        let pairs = entries(&kustomize["commonLabels"]).map(|(key, it)| (key, source.expanded(it)));
        let labels = json!([{
            "pairs": Value::from_iter(pairs),
            "includeSelectors": kustomize["labelWithoutSelector"] != true,
            "includeTemplates": kustomize["labelIncludeTemplates"] == true,
        }]);
        let count = |replica: &Value| scalar(&replica["count"])?.parse::<u32>().ok();
        let replica = |it: &Value| json!({"name": it["name"], "count": count(it)});
        let converted = json!({
            "components": self.components(kustomize, directory),
            "images": items(&kustomize["images"]).map(|it| image(&source.expanded(it))).collect_vec(),
            "labels": is_set(&kustomize["commonLabels"]).then_some(labels),
            "replicas": items(&kustomize["replicas"]).map(replica).collect_vec(),
        });
        let mut all = picked(&converted, &["components", "images", "labels", "replicas"]);
        let keys = ["commonAnnotations", "namePrefix", "nameSuffix", "namespace", "patches"];
        all.extend(picked(kustomize, &keys));
        all
    }

    fn argo_files(&mut self, options: &Value, directory: &Path) -> Result<Vec<PathBuf>> {
        let glob = |key| {
            let glob = text(&options[key]).map(|it| Glob::new(it).map(|it| it.compile_matcher()));
            glob.transpose().map_err(|error| error.to_string())
        };
        let (include, exclude) = (glob("include")?, glob("exclude")?);
        let mut files =
            walk(directory, &[], if options["recurse"] == true { |_| false } else { |_| true });
        files.retain(|file| {
            let fits =
                |glob: &GlobMatcher| glob.is_match(file.strip_prefix(directory).unwrap_or(file));
            file.is_file() && include.iter().all(fits) && !exclude.iter().any(fits)
        });
        if files.iter().any(|file| file.extension().is_some_and(|it| it == "jsonnet")) {
            self.fail("it has Jsonnet files");
        }
        let is_skipped =
            |file: &Path| input::source(file).is_ok_and(|it| it.text.contains(SKIP_MARKER));
        files.retain(|file| input::is_manifest(file) && !is_skipped(file));
        Ok(files)
    }

    fn argo_chart(&mut self, source: &Source<'_>, chart: Chart) -> Result<Recipe> {
        let helm = &source.fields["helm"];
        let name = Some(text(&helm["releaseName"]).unwrap_or(source.name).into());
        let mut release = Release { name, skips_tests: true, ..Release::default() };
        let are_optional = helm["ignoreMissingValueFiles"] == true;
        for name in items(&helm["valueFiles"]).filter_map(text).unique() {
            release.values.extend(self.argo_file(source, &chart, name, are_optional)?);
        }
        let inline = Some(&helm["valuesObject"]).filter(|it| !it.is_null());
        release.values.extend(self.values(inline.unwrap_or(&helm["values"])));
        for parameter in items(&helm["parameters"]) {
            let flag = if parameter["forceString"] == true { "--set-string" } else { "--set" };
            let path = scalar(&parameter["name"]).unwrap_or_default();
            release.flags.push(assignment(flag, &path, &source.expanded(&parameter["value"])));
        }
        for [path, name] in items(&helm["fileParameters"]).map(|it| texts(it, ["name", "path"])) {
            let Some(Values::File(file)) = self.argo_file(source, &chart, name, false)? else {
                return Err(format!("its file {name} is not in this repository"));
            };
            release.flags.push(format!("--set-literal={path}={}", self.text_of(file)?));
        }
        for (key, flag) in FLAGS {
            let values = items(&helm[key]).chain([&helm[key]]).filter_map(text);
            release.flags.extend(values.map(|value| format!("--{flag}={value}")));
        }
        if helm["skipSchemaValidation"] == true {
            release.flags.push("--skip-schema-validation".into());
        }
        Ok(self.installing(chart, release))
    }

    /// A file in the source that `$ref/` names, or else in the chart.
    fn argo_file(
        &self,
        source: &Source<'_>,
        chart: &Chart,
        name: &str,
        is_optional: bool,
    ) -> Result<Option<Values>> {
        if name.contains("://") || name.contains(['*', '?', '[']) {
            return Err("it names a file of values by a URL or a pattern".into());
        }
        let (first, rest) = name.split_once('/').unwrap_or((name, ""));
        let is_lender = |it: &&Value| first.strip_prefix('$').is_some_and(|name| it["ref"] == name);
        let lender = items(&source.spec["sources"]).find(is_lender);
        let path = source.expanded(&if lender.is_some() { rest } else { name }.into());
        let file = match (lender, chart) {
            (Some(lender), _) if self.is_own(lender) == Some(false) => {
                return Err("its values are in another repository".into());
            }
            (None, Chart::Remote(_)) => {
                return Ok(Some(Values::OfChart(path.trim_start_matches('/').into(), is_optional)));
            }
            (None, Chart::Local(chart)) if !path.starts_with('/') => self.path(chart, &path),
            _ => self.repository.resolve(self.file, &path),
        };
        let missing = format!("its values file {name} is not in this repository");
        if file.is_some() || is_optional { Ok(file.map(Values::File)) } else { Err(missing) }
    }
}

impl Source<'_> {
    /// A text with Argo CD's build environment filled in, where any other variable is empty.
    fn expanded(&self, text: &Value) -> String {
        let value = |variable: &Captures<'_>| match variable[1].trim_matches(['{', '}']) {
            "$" => Some("$".into()),
            "ARGOCD_APP_NAME" => Some(self.name.into()),
            "ARGOCD_APP_NAMESPACE" => scalar(&self.spec["destination"]["namespace"]),
            "ARGOCD_APP_PROJECT_NAME" => scalar(&self.spec["project"]),
            "ARGOCD_APP_SOURCE_PATH" => scalar(&self.fields["path"]),
            "ARGOCD_APP_SOURCE_REPO_URL" => scalar(&self.fields["repoURL"]),
            "ARGOCD_APP_SOURCE_TARGET_REVISION" => scalar(&self.fields["targetRevision"]),
            // The working tree is no commit yet.
            name => name.starts_with("ARGOCD_APP_REVISION").then(|| format!("${{{name}}}")),
        };
        let text = scalar(text).unwrap_or_default();
        let variable = regex!(r"\$(\{[^}]*\}|[0-9$*#@!?-]|(?-u:\w)+)");
        variable.replace_all(&text, |it: &Captures<'_>| value(it).unwrap_or_default()).into()
    }
}

fn is_chart_source(source: &Value) -> bool {
    is_set(&source["chart"]) || text(&source["repoURL"]).is_some_and(|it| it.starts_with("oci://"))
}

/// With `oci://`, the URL names the whole artifact. A registry of charts goes without a scheme.
fn remote(source: &Value) -> Result<Remote> {
    let [url, chart, path, revision] =
        texts(source, ["repoURL", "chart", "path", "targetRevision"]);
    let version = &source["targetRevision"];
    Ok(match url.split_once("://") {
        Some(("oci", _)) if Path::new(path).file_name().is_some() => {
            return Err("its source is a directory in an OCI artifact".into());
        }
        Some(("oci", _)) if revision.starts_with("sha256:") => {
            Remote::new("", &format!("{url}@{revision}"), &Value::Null)
        }
        Some(("oci", _)) => Remote::new(url, "", version),
        Some(_) => Remote::new(url, chart, version),
        None => Remote::new(&format!("oci://{url}"), chart, version),
    })
}

/// An argument of `kustomize edit set image`, such as `old=new:tag`. It replaces the whole entry.
fn image(argument: &str) -> Value {
    let (old, new) = argument.split_once('=').map_or((None, argument), |it| (Some(it.0), it.1));
    let (new, digest) = new.split_once('@').map_or((new, None), |it| (it.0, Some(it.1)));
    let tagged = new.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (new, tag) = tagged.map_or((new, None), |(new, tag)| (new, Some(tag)));
    let (name, new_name) = (old.or(Some(new)), old.and(Some(new)));
    let fields = [("name", name), ("newName", new_name), ("newTag", tag), ("digest", digest)];
    // A star keeps what the Kustomization has.
    fields.into_iter().filter(|(_, value)| *value != Some("*")).collect()
}
