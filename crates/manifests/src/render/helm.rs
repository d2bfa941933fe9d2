//! Renders a release with `helm template`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use picket_deploy::kinds::Catalog;
use picket_yaml as yaml;

use super::{Job, documents};
use crate::release::{self, CHART_FILE, Chart, Release, Values};

const HOOK: &str = "helm.sh/hook";
/// A chain of `file://` dependencies that is longer than this is a circle.
const DEEPEST_DEPENDENCY: usize = 8;

impl Job<'_> {
    pub fn helm(&self, source: &Chart, release: &Release, namespace: &str) -> Result<String> {
        let mut chart = match source {
            Chart::Packed(archive) => self.write("chart.tgz", archive)?,
            _ => self.renderer.directory_of(source)?,
        };
        let would_fetch = || release::files_of(&chart).any(|file| self.must_leave_out(&file));
        if matches!(source, Chart::Local(_)) || release.replaces_defaults || would_fetch() {
            self.copy_chart(source, &chart, 0)?;
            chart = self.scratch.copy_of(&chart);
        }
        if release::description(&chart.join(CHART_FILE))["type"] == "library" {
            return Ok(String::new());
        }
        let mut arguments = vec!["--include-crds".into(), format!("--namespace={namespace}")];
        arguments.extend(self.capabilities("--"));
        for (index, values) in release.values.iter().enumerate() {
            let Some(text) = self.text_of(values, &chart)? else { continue };
            let file = self.write(format!("values-{index}.yaml"), text)?;
            arguments.push(format!("--values={}", file.display()));
        }
        if release.replaces_defaults {
            fs::write(chart.join("values.yaml"), "")?;
        }
        arguments.extend(release.flags.iter().cloned().chain(["--".into()]));
        arguments.extend(release.name.iter().cloned().chain([chart.display().to_string()]));
        let output = self.run(&[("helm", "template")], &arguments)?;

        let (mut output, spared) = sort_hooks(&output, release);
        if release.kustomization.is_some() {
            output = self.kustomize(Some(&output))?;
        }
        for fields in &release.post_renderers {
            output = self.post_render(&output, fields.clone())?;
        }
        Ok(output + &spared)
    }

    /// The flags that tell Helm about the cluster, whose names begin with `start`. Without a cluster,
    /// Helm knows only the versions of Kubernetes' groups, and charts ask for kinds too.
    pub fn capabilities(&self, start: &str) -> Vec<String> {
        let catalog = Catalog::default();
        let kinds = catalog.iter().filter(|it| it.version != "*");
        let kinds = kinds.map(|it| format!("{}/{}/{}", it.group, it.version, it.kind));
        let kinds = kinds.map(|name| name.trim_start_matches('/').to_owned());
        let apis = kinds.chain(self.renderer.api_versions.iter().cloned());
        let version = self.renderer.kube_version.iter().map(|it| format!("kube-version={it}"));
        let flags = apis.map(|it| format!("api-versions={it}")).chain(version);
        flags.map(|flag| format!("{start}{flag}")).collect()
    }

    fn text_of(&self, values: &Values, chart: &Path) -> Result<Option<Vec<u8>>> {
        let is_downward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        Ok(match values {
            Values::Text(text) => Some(text.clone().into()),
            Values::File(file) => Some(self.repository.read(file)?),
            Values::OfChart(name, is_optional) => match fs::read(chart.join(name)) {
                Ok(text) if name.components().all(is_downward) => Some(text),
                _ if *is_optional => None,
                _ => bail!("its chart has no file {}", name.display()),
            },
        })
    }

    /// Makes the copy of `to` a copy of `chart`, with the dependencies that it lacks.
    pub fn copy_chart(&self, chart: &Chart, to: &Path, depth: usize) -> Result<()> {
        ensure!(depth <= DEEPEST_DEPENDENCY, "its charts depend on each other");
        let chart = &self.renderer.directory_of(chart)?;
        for file in release::files_of(chart).filter(|file| !self.must_leave_out(file)) {
            let inside = file.strip_prefix(chart).unwrap_or(&file);
            let name = PathBuf::from_iter(to.iter().chain(inside));
            self.write(name, self.repository.read(&file.canonicalize()?)?)?;
        }
        for (index, chart) in release::dependencies(chart).iter().enumerate() {
            self.copy_chart(chart, &to.join(format!("charts/dependency-{index}")), depth + 1)?;
        }
        Ok(())
    }

    /// Helm fetches any other document that a schema refers to, which `--offline` forbids. A relative
    /// reference is remote too, if the schema's `$id` is.
    fn must_leave_out(&self, file: &Path) -> bool {
        let reference = || regex::Regex::new(r#""\$ref"\s*:\s*"[^\#]"#).expect("it is valid");
        self.renderer.is_offline
            && file.ends_with("values.schema.json")
            && fs::read_to_string(file).is_ok_and(|text| reference().is_match(&text))
    }
}

/// The documents that post-renderers get, and those that bypass them. Helm's `--skip-tests` would also
/// drop a hook that runs at the installation too.
fn sort_hooks(output: &str, release: &Release) -> (String, String) {
    let (mut rendered, mut spared) = (String::new(), String::new());
    for document in documents(output) {
        let object = document.contains(HOOK).then(|| yaml::single(document).ok()).flatten();
        let events =
            object.as_ref().and_then(|it| it.value["metadata"]["annotations"][HOOK].as_str());
        match events.map(|it| it.split(',').all(|event| event.trim().starts_with("test"))) {
            Some(true) if release.skips_tests => {}
            Some(_) if release.spares_hooks => spared.extend(["\n", document]),
            _ => rendered.push_str(document),
        }
    }
    (rendered, spared)
}
