//! A chart with its values: what Helm needs in order to render.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use path_clean::clean;
use regex::regex;
use serde_json::Value;
use walkdir::WalkDir;

use crate::fields::{items, parsed, scalar, text};
use crate::input;

pub(crate) const CHART_FILE: &str = "Chart.yaml";
/// What Helm reads in a chart's directory. Its templates can read any other file there too.
const CHART_PARTS: [&str; 10] = [
    CHART_FILE,
    "Chart.lock",
    "charts",
    "crds",
    "files",
    "requirements.lock",
    "requirements.yaml",
    "templates",
    "values.schema.json",
    "values.yaml",
];

/// How a chart is installed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Release {
    pub name: Option<String>,
    /// Later ones win.
    pub values: Vec<Values>,
    /// Whether the chart's own `values.yaml` counts only if `values` names it.
    pub replaces_defaults: bool,
    /// Further flags of `helm template`, each with its value, such as `--set=a=b`.
    pub flags: Vec<String>,
    /// Whether hooks that are only tests are left out.
    pub skips_tests: bool,
    /// The directory of a Kustomization that takes Helm's output as one more resource.
    pub kustomization: Option<PathBuf>,
    /// The fields of further Kustomizations, through which the output passes in turn.
    pub post_renderers: Vec<Value>,
    /// Whether hooks bypass those.
    pub spares_hooks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Chart {
    /// A directory or an archive in this repository.
    Local(PathBuf),
    Remote(Remote),
    /// An archive that an object holds.
    Packed(Vec<u8>),
}

/// One layer of values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Values {
    /// YAML that an object holds.
    Text(String),
    /// A file of this repository.
    File(PathBuf),
    /// A file in a remote chart, and whether it may be missing.
    OfChart(PathBuf, bool),
}

/// A chart in a chart repository or a registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Remote {
    /// The URL of a chart repository. It is empty if `chart` is a URL itself.
    pub repository: String,
    pub chart: String,
    /// A version or a range. Empty for the newest.
    pub version: String,
    /// Whether its registry speaks HTTP without TLS.
    pub is_plain_http: bool,
}

impl Remote {
    /// A chart as most tools name it. Either part may be a whole URL, and the other one empty.
    pub fn new(repository: &str, chart: &str, version: &Value) -> Self {
        let repository = repository.trim_end_matches('/');
        let (repository, chart) = match (repository, chart) {
            (url, "") => ("", url.to_owned()),
            (registry, _) if registry.starts_with("oci://") => ("", format!("{registry}/{chart}")),
            _ => (repository, chart.to_owned()),
        };
        let version = scalar(version).unwrap_or_default();
        Self { repository: repository.into(), chart, version, is_plain_http: false }
    }

    /// The same without TLS, if `field` says so.
    pub fn plain_if(self, field: &Value) -> Self {
        Self { is_plain_http: *field == true, ..self }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = if self.repository.is_empty() { "" } else { " from " };
        let name = format!("{} {}", self.chart, self.version);
        formatter.write_str(&without_credentials(&[name.trim(), from, &self.repository].concat()))
    }
}

/// `text` without the user, the password and the query of any URL in it.
pub(crate) fn without_credentials(text: &str) -> String {
    regex!(r#"(://)(?:[^\s"/]*@)?([^\s"?]*)(?:\?[^\s"]*)?"#).replace_all(text, "$1$2").into()
}

/// What `helm dependency build` would add to a chart of this repository.
pub(crate) fn dependencies(chart: &Path) -> Vec<Chart> {
    let listed = |names: [&str; 2]| {
        let lists = names.map(|name| description(&chart.join(name))["dependencies"].take());
        Vec::from_iter(lists.iter().flat_map(items).cloned())
    };
    let locked = listed(["Chart.lock", "requirements.lock"]);
    let present = chart.join("charts").read_dir().into_iter().flatten().flatten();
    let present = Vec::from_iter(present.map(|entry| entry.path()));
    let wanted = listed([CHART_FILE, "requirements.yaml"]);
    let missing = wanted.iter().enumerate().filter_map(|(index, dependency)| {
        let (name, repository) = (text(&dependency["name"])?, text(&dependency["repository"])?);
        if present.iter().any(|path| is_chart_named(path, name)) {
            return None;
        }
        if let Some(path) = repository.strip_prefix("file://") {
            let directory = clean(chart.join(path)).canonicalize().ok();
            return directory.filter(|it| is_chart(it)).map(Chart::Local);
        }
        let lock = locked.get(index).filter(|it| it["name"] == name).unwrap_or(dependency);
        // The user has named such a repository with `helm repo add`.
        let remote = match repository.strip_prefix('@').or(repository.strip_prefix("alias:")) {
            Some(alias) => Remote::new("", &format!("{alias}/{name}"), &lock["version"]),
            None => Remote::new(repository, name, &lock["version"]),
        };
        Some(Chart::Remote(remote))
    });
    missing.collect()
}

fn is_chart_named(path: &Path, name: &str) -> bool {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let version = file.strip_suffix(".tgz").and_then(|it| it.strip_prefix(name)?.strip_prefix('-'));
    version.is_some_and(|it| it.trim_start_matches('v').starts_with(|it: char| it.is_ascii_digit()))
        || description(&path.join(CHART_FILE))["name"] == name
}

/// What a file such as `Chart.yaml` says. Null if it cannot be read, which Helm will then say.
pub(crate) fn description(file: &Path) -> Value {
    input::source(file).map(|it| parsed(&it.text)).unwrap_or_default()
}

pub(crate) fn is_chart(directory: &Path) -> bool {
    directory.join(CHART_FILE).is_file()
}

/// Every file in a chart, by the path that it has there. A broken link is an error, as it is for Helm.
pub(crate) fn files_of(chart: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let walk = WalkDir::new(chart).follow_links(true).into_iter();
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git");
    entries.filter_ok(|entry| entry.file_type().is_file()).map_ok(walkdir::DirEntry::into_path)
}

/// The charts of this repository that are among these, or that those depend on at any depth.
pub(crate) fn local_charts(mut pending: Vec<Chart>) -> BTreeSet<PathBuf> {
    let mut all = BTreeSet::new();
    while let Some(dependency) = pending.pop() {
        if let Chart::Local(chart) = dependency
            && all.insert(chart.clone())
        {
            pending.extend(dependencies(&chart));
        }
    }
    all
}

/// The outermost chart that has `file` as a part.
pub(crate) fn chart_of(file: &Path) -> Option<&Path> {
    let parts = file.ancestors().filter(|it| CHART_PARTS.iter().any(|part| it.ends_with(part)));
    parts.filter_map(Path::parent).filter(|directory| is_chart(directory)).last()
}
