//! What Flux, Argo CD, Fleet and K3s would deploy, with charts that are served on loopback.

mod argo;
mod charts;
mod fleet;
mod flux;
mod pruning;
mod releases;
mod server;
mod unrendered;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use picket_check::{Options, Policies};
use picket_manifests::{Cache, Manifests, Renderer, Selection};
use picket_testkit::cluster::{Scratch, stdout_of};
use serde_json::Value;

const PICKET: &str = env!("CARGO_BIN_EXE_picket");

/// A Pod that shows its chart's version, its release and all its values.
const TEMPLATE: &str = r#"apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
  annotations:
    chart: {{ .Chart.Name }}-{{ .Chart.Version }}
    namespace: {{ .Release.Namespace }}
    values: {{ toJson .Values | quote }}
spec:
  hostPID: {{ .Values.pod.hostPID }}
  containers: [{name: app, image: app}]
"#;

/// A Git working tree, beside a home directory of its own.
struct Repository(Scratch);

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Repository {
    /// `files` has each file's text after a line such as `== apps/web.yaml`.
    fn with(files: &str) -> Self {
        let repository = Self(Scratch::create());
        fs::create_dir_all(repository.0.path("repository/.git")).unwrap();
        repository.add(files);
        repository
    }

    fn add(&self, files: &str) -> &Self {
        for file in format!("\n{files}").split("\n== ").skip(1) {
            let (name, text) = file.split_once('\n').unwrap_or((file, ""));
            let path = self.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        self
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path("repository").join(name)
    }

    fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split_whitespace()).current_dir(self.path(""));
        command.env("HOME", self.0.path("home")).env_remove("CLICOLOR_FORCE");
        for (variable, name) in [("XDG_CACHE_HOME", "cache"), ("XDG_CONFIG_HOME", "config")] {
            command.env(variable, self.0.path(name));
        }
        command
    }

    fn picket(&self, args: &str) -> Run {
        run(&mut self.command(PICKET, args))
    }

    /// What baseline finds in `paths`, as `namespace/name file:line`.
    fn findings(&self, paths: &str) -> Vec<String> {
        let run = self.picket(&format!("check --level baseline --format json {paths}"));
        assert!(run.status < 2, "{}", run.stderr);
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let findings = report["results"].as_array().unwrap().iter().flat_map(|result| {
            result["findings"].as_array().unwrap().iter().map(move |finding| {
                let file = text(finding.get("file").unwrap_or(&result["file"]));
                let [namespace, name] = ["namespace", "name"].map(|key| text(&result[key]));
                format!("{namespace}/{name} {file}:{}", finding["line"])
            })
        });
        let mut findings = Vec::from_iter(findings);
        findings.sort();
        findings
    }

    fn manifests(&self) -> Manifests {
        let renderer = Renderer {
            time_limit: Duration::from_secs(120),
            cache: Arc::new(Cache::new(Some(self.0.path("cache")))),
            is_offline: false,
            kube_version: None,
            api_versions: Vec::new(),
        };
        let (paths, renderer) = (vec![self.path("")], Some(renderer));
        let selection =
            Selection { paths, excluded: Vec::new(), renderer, allows_unrendered: false };
        Manifests::read(&selection, &Options::default()).unwrap()
    }

    /// The rendered objects of a kind, by name.
    fn rendered(&self, kind: &str) -> Vec<Value> {
        let manifests = self.manifests();
        assert_eq!(manifests.judge(&Policies::default(), || {}).coverage.errors, []);
        let sources = manifests.sources().into_iter().filter(|it| it.name.starts_with('<'));
        let all = sources.flat_map(|source| objects(&source.text));
        by_name(all.filter(|object| object["kind"] == kind).collect())
    }

    /// The user as which each Pod would be sent.
    fn deployers(&self) -> Vec<String> {
        let report = self.manifests().judge(&Policies::default(), || {});
        let pods =
            report.objects.iter().filter(|it| it.judgement.object().to_string().starts_with("Pod"));
        pods.map(|it| it.origin.deployer.clone().unwrap()).collect()
    }

    /// Puts a Helm and a Kustomize into `../bin` that add `line` to a log. It gives the log's path.
    fn log_programs(&self, line: &str) -> std::path::PathBuf {
        let (path, log) = (std::env::var("PATH").unwrap(), self.path("../log"));
        for program in ["helm", "kustomize"] {
            let (name, log) = (format!("../bin/{program}"), log.display());
            let script = format!("echo {line} >>{log}\nPATH='{path}' exec {program} \"$@\"");
            self.add(&format!("== {name}\n#!/bin/sh\n{script}"));
            fs::set_permissions(self.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        log
    }

    fn helm_template(&self, args: &str) -> Vec<Value> {
        objects(&stdout_of(&mut self.command("helm", &format!("template {args}"))))
    }
}

fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

impl Run {
    #[track_caller]
    fn says(&self, status: i32, words: &[&str]) {
        let output = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{output}");
        words.iter().for_each(|it| assert!(output.contains(it), "{it} is not in: {output}"));
    }
}

fn objects(text: &str) -> Vec<Value> {
    picket_yaml::documents(text).map(|document| document.unwrap().value).collect()
}

fn by_name(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

/// The files of a chart in `directory`, for [`Repository::with`].
fn chart(directory: &str, name: &str, version: &str) -> String {
    format!(
        "
== {directory}/Chart.yaml
{{apiVersion: v2, name: {name}, version: {version}}}
== {directory}/values.yaml
pod: {{hostPID: false}}
== {directory}/large.yaml
{{size: large, pod: {{}}}}
== {directory}/templates/pod.yaml
{TEMPLATE}"
    )
}

/// A Pod that baseline allows, on one line.
fn pod(name: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{containers: [{{name: app, image: app}}]}}}}"
    )
}

/// The same with `hostPID`.
fn host_pod(name: &str) -> String {
    pod(name).replace("spec: {", "spec: {hostPID: true, ")
}

/// A Flux object in the namespace `shop`, up to the line `spec:`, which is its fourth.
fn flux(kind: &str, name: &str) -> String {
    let version = match kind {
        "HelmRelease" => "helm.toolkit.fluxcd.io/v2",
        "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
        _ => "source.toolkit.fluxcd.io/v1",
    };
    format!(
        "apiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}, namespace: shop}}\nspec:"
    )
}

/// The fields by which a HelmRelease names the chart in `chart`.
const LOCAL_CHART: &str =
    "chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}}";
const OWN_SOURCE: &str = "sourceRef: {kind: GitRepository, name: flux-system}";
