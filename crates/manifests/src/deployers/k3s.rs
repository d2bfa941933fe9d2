//! The HelmChart of K3s and RKE2, with its HelmChartConfig.

use picket::path;
use serde_json::Value;

use super::Declared;
use super::reader::{Reader, Result, assignment, service_account, texts};
use crate::fields::{decoded, entries, is_set, items, scalar, text};
use crate::objects::K3S_CHART;
use crate::recipe::Recipe;
use crate::release::{Chart, Release, Remote};

/// The one repository that the installing Job knows by name.
const STABLE: &str = "https://charts.helm.sh/stable";
const WITHOUT_CHART: &str = "it changes a HelmChart that is not in the input, such as one that RKE2 or \
    K3s bundles; add that HelmChart, as `kubectl get -o yaml` prints it, to have the two judged";

impl Reader<'_> {
    pub fn helm_chart(&mut self) -> Result<Declared> {
        let (object, spec) = (self.object, &self.object.value["spec"]);
        let (chart, name) = (chart(spec)?, Some(object.name().into()));
        let mut release = Release { name, skips_tests: true, ..Release::default() };
        let configuration = self.find(["HelmChartConfig", object.name(), ""])?;
        for spec in [spec].into_iter().chain(configuration.iter().map(|it| &it.value["spec"])) {
            release.values.extend(self.values(&spec["valuesContent"]));
            release.values.extend(self.values(&spec["values"]));
            for secret in items(&spec["valuesSecrets"]) {
                let from = ["Secret", text(&secret["name"]).unwrap_or_default(), ""];
                for key in items(&secret["keys"]).filter_map(text) {
                    let found = self.values_from(from, key, secret["ignoreUpdates"] == true)?;
                    release.values.extend(self.values(&found));
                }
            }
        }
        release.flags.extend(entries(&spec["set"]).filter_map(|(path, value)| {
            let text = scalar(value)?;
            let is_word = ["true", "false", "null"].contains(&&*text.to_lowercase());
            let flag = if is_word || value.is_number() { "--set" } else { "--set-string" };
            Some(assignment(flag, path, &text))
        }));
        let account = format!("helm-{}", object.name());
        let recipe = Recipe {
            namespace: text(&spec["targetNamespace"]).or(object.namespace()).map(String::from),
            deployer: object.namespace().map(|namespace| service_account(namespace, &account)),
            ..self.installing(chart, release)
        };
        let values = Some(path!["spec", "valuesContent"]);
        Ok(Declared { recipe, variant: None, patches: None, values })
    }

    /// Its values are judged with its HelmChart. Without that, nobody knows what they do.
    pub fn helm_chart_config(&mut self) {
        let spec = &self.object.value["spec"];
        let has_values =
            ["valuesContent", "values", "valuesSecrets"].iter().any(|it| is_set(&spec[it]));
        if has_values && matches!(self.find([K3S_CHART, self.object.name(), ""]), Ok(None)) {
            self.fail(WITHOUT_CHART);
        }
    }
}

fn chart(spec: &Value) -> Result<Chart> {
    if let Some(content) = text(&spec["chartContent"]) {
        return Ok(Chart::Packed(decoded(content).ok_or("its chartContent is no Base64")?));
    }
    let (repository, chart) = match texts(spec, ["repo", "chart"]) {
        [_, ""] => return Err("it names no chart".into()),
        [_, chart] if chart.contains("%{KUBERNETES_API}%") => {
            return Err("its chart is served by the cluster".into());
        }
        ["", chart] if !chart.contains("://") => {
            let cause = "it has no repo, and its chart is no URL, so the cluster would not find it";
            (STABLE, chart.strip_prefix("stable/").ok_or(cause)?)
        }
        [repository, chart] => (repository, chart),
    };
    Ok(Chart::Remote(Remote::new(repository, chart, &spec["version"]).plain_if(&spec["plainHTTP"])))
}
