//! The flags that say which manifests to read, and how to render them.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use picket_check::Options;
use picket_manifests::input::STDIN;
use picket_manifests::{Manifests, Renderer, Selection};

use super::PolicyFlags;

#[derive(clap::Args)]
pub struct ManifestFlags {
    /// YAML or JSON files, directories of them, or - for standard input (the default in a pipe)
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Leave out the files and directories that match, such as tests or '*.enc.yaml'; repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Read Kustomizations and charts as plain files, without running kustomize or helm
    #[arg(long, help_heading = "Rendering")]
    pub no_render: bool,

    /// Make a note, and no error, of each release or source that could not be rendered
    #[arg(long, help_heading = "Rendering")]
    allow_unrendered: bool,

    /// Fetch nothing, and use only the charts that are in the cache
    #[arg(long, help_heading = "Rendering")]
    offline: bool,

    /// The version of Kubernetes that charts see; the default is Helm's own
    #[arg(long, value_name = "VERSION", help_heading = "Rendering")]
    kube_version: Option<String>,

    /// An API that charts see beside Kubernetes' own, such as monitoring.coreos.com/v1; repeatable
    #[arg(long, value_name = "API", value_delimiter = ',', help_heading = "Rendering")]
    api_versions: Vec<String>,

    /// How long kustomize or helm may take for one Kustomization or chart
    #[arg(long, value_name = "SECONDS", default_value_t = 60, help_heading = "Rendering")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    render_timeout: u64,
}

impl ManifestFlags {
    pub fn read(&self, policies: &PolicyFlags, options: &Options) -> anyhow::Result<Manifests> {
        let mut paths = self.paths.clone();
        if paths.is_empty() {
            ensure!(!io::stdin().is_terminal(), "name a file or a directory, or pipe manifests in");
            paths.push(STDIN.into());
        }
        let is_stdin = |path: &PathBuf| path == STDIN;
        ensure!(
            !(paths.iter().any(is_stdin) && policies.paths().any(is_stdin)),
            "standard input can hold the manifests or the policies, not both"
        );
        let renderer = (!self.no_render).then(|| Renderer {
            time_limit: Duration::from_secs(self.render_timeout),
            cache: Arc::default(),
            is_offline: self.offline,
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.clone(),
        });
        let (excluded, allows_unrendered) = (self.exclude.clone(), self.allow_unrendered);
        Manifests::read(&Selection { paths, excluded, renderer, allows_unrendered }, options)
    }

    /// A filter passes on the objects that it is given, and what those deploy is not its business.
    pub fn pass_deployers_through(&mut self) {
        (self.no_render, self.allow_unrendered) = (true, true);
    }
}
