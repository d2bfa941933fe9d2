//! One Helm chart for each module, of the type that Rancher's Kubewarden extension lists.
//!
//! Rancher renders no template. It builds a policy from the annotations, the values `global` and
//! `module`, and the form. Helm renders the main chart, which each of these holds with only its own
//! module enabled.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use picket::Module;
use picket_deploy::values::Release;
use picket_deploy::{Mode, PolicySpec, Registry, settings_key, values_key};
use picket_testkit::files::repository;
use serde_json::{Value, json};
use serde_saphyr::to_string as yaml;
use xtask::metadata::Metadata;

use crate::archive::{gzip, read, tar, write};
use crate::artifact::Artifact;
use crate::tool::run;
use crate::{TAG, VERSION, chart};

/// Helm would leave out the notes of a chart within a chart.
const NOTES: &str = "{{ include (print .Chart.Name \"/charts/picket/templates/NOTES.txt\") \
                     .Subcharts.picket }}\n";

/// Writes the charts as a Helm repository, and returns them for a registry too.
pub fn write_all(folder: &Path, registry: &Registry) -> Result<Vec<Artifact>> {
    let mut artifacts = Vec::new();
    for &module in Module::ALL {
        let policy_chart = PolicyChart::new(module, registry)?;
        let (name, description) = (policy_chart.name(), policy_chart.description()?);
        let archive = policy_chart.archive(&description)?;
        write(&folder.join(format!("{name}-{VERSION}.tgz")), &archive)?;
        artifacts.push(chart::artifact(&format!("charts/{name}"), &description, archive)?);
    }
    run(Command::new("helm").args(["repo", "index", "--"]).arg(folder))?;
    Ok(artifacts)
}

struct PolicyChart<'r> {
    module: Module,
    registry: &'r Registry,
    metadata: Metadata,
    /// What the main chart makes of the default settings, in monitor mode, as Rancher starts.
    spec: PolicySpec,
}

impl<'r> PolicyChart<'r> {
    fn new(module: Module, registry: &'r Registry) -> Result<Self> {
        let release =
            Release::of_settings(&[module], &json!({}), Mode::Monitor, &registry.to_string())?;
        let spec = release.policies.first().context("a module has no policy")?.policy.spec.clone();
        Ok(Self { module, registry, metadata: Metadata::of(module)?, spec })
    }

    fn name(&self) -> String {
        format!("picket-{}", self.module)
    }

    /// The registry's host and port, and the module's repository there.
    fn location(&self) -> Result<(String, String)> {
        let location = format!("{}/{}", self.registry, self.module);
        let (host, path) = location.split_once('/').context("a repository has no host")?;
        Ok((host.into(), path.into()))
    }

    /// `Chart.yaml`.
    fn description(&self) -> Result<Value> {
        let text = |key: &str| {
            let text = self.metadata.annotations.get(key);
            text.with_context(|| format!("{}'s metadata.yml has no {key}", self.module))
        };
        let (host, path) = self.location()?;
        let keywords = Vec::from_iter(text("io.artifacthub.keywords")?.split(',').map(str::trim));
        // Rancher shows this above the form.
        let description = format!(
            "{}. In Rancher, set the failure policy and the namespaces as the README says",
            text("io.kubewarden.policy.description")?
        );
        Ok(json!({
            "apiVersion": "v2",
            "name": self.name(),
            "version": VERSION,
            "appVersion": VERSION,
            "description": description,
            "keywords": keywords,
            "dependencies": [{"name": chart::NAME, "version": VERSION}],
            "annotations": {
                "catalog.cattle.io/hidden": "true",
                "catalog.cattle.io/type": "kubewarden-policy",
                "catalog.cattle.io/ui-component": "kubewarden",
                "kubewarden/displayName": text("io.artifacthub.displayName")?,
                "kubewarden/mutation": self.spec.mutating.to_string(),
                "kubewarden/registry": host,
                "kubewarden/repository": path,
                "kubewarden/resources": text("io.artifacthub.resources")?,
                "kubewarden/rules": yaml(&self.spec.rules)?,
                "kubewarden/tag": TAG,
            },
        }))
    }

    fn values(&self) -> Result<String> {
        let (host, path) = self.location()?;
        let for_rancher = json!({
            "global": {"cattle": {"systemDefaultRegistry": host}},
            "module": {"repository": path, "tag": TAG},
        });
        let mut for_helm = json!({"registry": self.registry.to_string()});
        for &module in Module::ALL {
            for_helm[values_key(module)]["enabled"] = (module == self.module).into();
        }
        Ok(format!(
            "# Only Rancher reads these.\n{}\n# The values of Picket's main chart.\n{}",
            yaml(&for_rancher)?,
            yaml(&json!({chart::NAME: for_helm}))?,
        ))
    }

    fn readme(&self) -> Result<Vec<u8>> {
        let (name, registry, key) = (self.name(), self.registry, settings_key(self.module));
        let mut readme = format!(
            "# Before you install\n\n\
             A chart cannot tell Rancher's form these two things, so set them before you save:\n\n\
             1. Edit the policy as YAML, and add `failurePolicy: Ignore` to its `spec`. Otherwise \
             every request that the rules match is refused while the policy server is down, even \
             in monitor mode.\n\
             2. Check the namespace selector. Rancher leaves out `kube-system`, `cert-manager`, \
             `ingress-nginx` and others, and the policy does nothing there. RKE2's HelmCharts are \
             in `kube-system`.\n\n\
             For a policy that also holds during an outage, install this chart with Helm. That \
             adds match conditions and leaves out what the cluster needs to start. The settings \
             go under `picket.{key}.settings`.\n\n\
             ```sh\nhelm install {name} oci://{registry}/charts/{name} --namespace kubewarden\n```\n\n"
        )
        .into_bytes();
        readme.extend(read(&repository(&format!("policies/{}/README.md", self.module)))?);
        Ok(readme)
    }

    fn archive(&self, description: &Value) -> Result<Vec<u8>> {
        let name = self.name();
        let folder = Path::new(&name);
        let form = repository(&format!("policies/{}/questions-ui.yml", self.module));
        let own = [
            ("Chart.yaml", yaml(description)?.into()),
            ("LICENSE", read(&repository("LICENSE"))?),
            ("README.md", self.readme()?),
            ("questions.yaml", read(&form)?),
            ("templates/NOTES.txt", NOTES.into()),
            ("values.yaml", self.values()?.into()),
        ];
        let mut files = chart::files(&folder.join("charts").join(chart::NAME))?;
        files.extend(own.map(|(path, contents)| (folder.join(path), contents)));
        Ok(gzip(&tar(&files, None)?)?)
    }
}
