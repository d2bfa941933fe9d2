//! Renders a release with `helm template`.

use std::fs;
use std::path::{Component, Path};

use anyhow::{Result, bail};
use picket_deploy::kinds::Catalog;
use picket_yaml as yaml;

use super::{Job, chart::may_fetch, documents};
use crate::release::{self, CHART_FILE, Chart, Release, Values};

const HOOK: &str = "helm.sh/hook";

impl Job<'_> {
    pub fn helm(&self, source: &Chart, release: &Release, namespace: &str) -> Result<String> {
        let mut chart = match source {
            Chart::Packed(_) => "chart.tgz".into(),
            _ => self.renderer.directory_of(source)?,
        };
        // Helm can work on a chart in the cache, unless something in it must change.
        let must_change =
            || release.replaces_defaults || self.renderer.is_offline && may_fetch(&chart);
        if !matches!(source, Chart::Remote(_)) || must_change() {
            self.copy_chart(source, &chart)?;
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
