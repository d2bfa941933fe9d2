//! Flux's HelmRelease, and the HelmChart of K3s and RKE2.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::stdout_of;

use crate::server::{ChartRepository, registry};
use crate::{LOCAL_CHART, OWN_SOURCE, PICKET, Repository, chart, flux, pod, run};

fn with_chart(files: &str) -> Repository {
    Repository::with(&(chart("chart", "web", "1.0.0") + files))
}

#[test]
fn every_source_gives_what_helm_renders() {
    let (server, (_registry, oci)) = (ChartRepository::start(), registry());
    let (url, repository) = (&server.url, with_chart(""));
    let digest =
        stdout_of(&mut repository.command("crane", &format!("digest {}/web:1.0.0", &oci[6..])));
    let template =
        "chart: {spec: {chart: web, version: 1.x, sourceRef: {kind: HelmRepository, name: a}}}";
    let by_reference = |kind| format!("chartRef: {{kind: {kind}, name: a}}");
    let artifact = |reference: &str| {
        format!("{} {{url: '{oci}/web', ref: {{{reference}}}}}", flux("OCIRepository", "a"))
    };
    let index = format!("{} {{url: '{url}/'}}", flux("HelmRepository", "a"));
    let (from_index, from_registry) =
        (format!("web --repo {url} --version"), format!("{oci}/web --plain-http --version"));
    let own_chart = format!(
        "{index}\n---\n{} {{chart: web, sourceRef: {{kind: HelmRepository, name: a}}}}",
        flux("HelmChart", "a")
    );
    for (chart, source, expected) in [
        (template.into(), index.clone(), format!("{from_index} 1.2.0")),
        (by_reference("HelmChart"), own_chart, format!("{from_index} 2.0.0")),
        (
            template.into(),
            format!("{} {{type: oci, insecure: true, url: '{oci}'}}", flux("HelmRepository", "a")),
            format!("{from_registry} 1.2.0"),
        ),
        (by_reference("OCIRepository"), artifact("tag: 1.0.0"), format!("{from_registry} 1.0.0")),
        (
            by_reference("OCIRepository"),
            artifact("tag: 1.0.0, semver: '>=1.0.0'"),
            format!("{from_registry} 2.0.0"),
        ),
        (
            by_reference("OCIRepository"),
            artifact(&format!("digest: '{}'", digest.trim())),
            format!("{from_registry} 1.0.0"),
        ),
        (LOCAL_CHART.into(), String::new(), "./chart".into()),
    ] {
        let head = flux("HelmRelease", "web");
        repository.add(&format!("== release.yaml\n{head}\n  {chart}\n  targetNamespace: team\n  values: {{a: [1]}}\n== source.yaml\n{source}"));
        let mut rendered = repository.rendered("Pod");
        rendered.retain(|it| it["metadata"]["name"] != "release-name");
        assert_eq!(
            rendered,
            repository.helm_template(&format!("team-web {expected} -n team --set a[0]=1")),
            "{source}"
        );
    }
}

#[test]
fn values_merge_in_fluxs_order() {
    let head = flux("HelmRelease", "web");
    let repository = with_chart(&format!(
        "
== app/kustomization.yaml
namespace: shop
resources: [release.yaml]
configMapGenerator: [{{name: one, files: [values.yaml], literals: [port=80]}}]
secretGenerator: [{{name: two, literals: ['own=b: {{c: secret, d: secret}}']}}]
generatorOptions: {{disableNameSuffixHash: true}}
== app/values.yaml
{{a: map, b: {{c: map, d: map, e: map}}}}
== app/release.yaml
{head}
  chart:
    spec: {{chart: chart, valuesFiles: [chart/large.yaml], {OWN_SOURCE}}}
  releaseName: {}
  valuesFrom:
  - {{kind: ConfigMap, name: one}}
  - {{kind: Secret, name: two, valuesKey: own}}
  - {{kind: ConfigMap, name: one, valuesKey: port, targetPath: b.port}}
  - {{kind: ConfigMap, name: three, optional: true}}
  values: {{b: {{c: inline, port: 1}}}}",
        "n".repeat(54)
    ));
    let [pod] = &repository.rendered("Pod")[..] else { panic!() };
    let values = r#"{"a":"map","b":{"c":"inline","d":"secret","e":"map","port":80},"pod":{},"size":"large"}"#;
    assert_eq!(pod["metadata"]["annotations"]["values"], values);
    let hash = stdout_of(
        repository.command("sh", "-c").arg(format!("printf {} | sha256sum", "n".repeat(54))),
    );
    assert_eq!(pod["metadata"]["name"], format!("{}-{}", "n".repeat(40), &hash[..12]));
    assert_eq!(repository.deployers(), ["system:serviceaccount:flux-system:helm-controller"]);
}

#[test]
fn a_finding_points_to_what_sets_it() {
    let head = flux("HelmRelease", "web");
    let repository = with_chart(
        "
== map.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: shop}
data:
  values.yaml: |
    other: 1
    pod:
      hostPID: true",
    );
    let patch = "postRenderers:\n  - kustomize:\n      patches:\n      - target: {kind: Pod}\n        patch: |\n          - {op: add, path: /spec/hostIPC, value: true}";
    for (fields, place) in [
        ("values:\n    pod:\n      hostPID: true", "release.yaml:8"),
        ("valuesFrom: [{kind: ConfigMap, name: a}]", "map.yaml:8"),
        (patch, "release.yaml:11"),
        ("values: {pod: {hostPID: 'yes'}}", "release.yaml:1"),
    ] {
        repository.add(&format!("== release.yaml\n{head}\n  {LOCAL_CHART}\n  {fields}"));
        assert_eq!(repository.findings("."), [format!("shop/web {place}")]);
        repository.picket("check . -l baseline").says(1, &[place, "HelmRelease shop/web"]);
    }
}

#[test]
fn only_hooks_that_run_are_judged() {
    let hook = |name: &str, events: &str| {
        let metadata = format!("{name}, annotations: {{helm.sh/hook: '{events}'}}");
        format!(
            "\n== chart/templates/{name}.yaml\n{}",
            pod(&metadata).replace("spec: {", "spec: {hostPID: true, ")
        )
    };
    let repository = with_chart(&(hook("test", "test") + &hook("both", "test,pre-install")));
    let removal = "postRenderers: [{kustomize: {patches: [{target: {kind: Pod}, patch: '- {op: remove, path: /spec/hostPID}'}]}}]";
    for (fields, count) in [
        ("", 1),
        ("test: {enable: true}", 2),
        (removal, 0),
        (&format!("{removal}\n  postRenderStrategy: nohooks"), 1),
    ] {
        repository.add(&format!(
            "== release.yaml\n{}\n  {LOCAL_CHART}\n  {fields}",
            flux("HelmRelease", "web")
        ));
        assert_eq!(repository.findings(".").len(), count, "{fields}");
    }
}

#[test]
fn a_commit_hook_renders_only_what_its_files_can_affect() {
    let server = ChartRepository::start();
    let repository = Repository::with(&format!(
        "== sources/kustomization.yaml\nresources: [a.yaml]\n== sources/a.yaml\n{} {{url: '{}'}}",
        flux("HelmRepository", "charts"),
        server.url
    ));
    for name in ["sources", "one", "two", "three"] {
        let head = flux("Kustomization", name);
        repository.add(&format!("== cluster/{name}.yaml\n{head} {{path: {name}, {OWN_SOURCE}}}"));
    }
    for name in ["one", "two"] {
        let chart = "chart: {spec: {chart: web, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}";
        let head = flux("HelmRelease", name);
        repository.add(&format!(
            "== {name}/release.yaml\n{head}\n  {chart}\n  values: {{pod: {{hostPID: true}}}}"
        ));
    }
    repository.add(&format!("== three/pod.yaml\n{}", pod("three")));
    let log = repository.log_programs("$1");
    for (files, denied, builds, templates) in [
        ("one/release.yaml", "1 denied", 2, 1),
        ("cluster/two.yaml", "1 denied", 2, 1),
        ("sources/a.yaml", "2 denied", 3, 2),
        ("three/pod.yaml", "0 denied", 1, 0),
    ] {
        fs::write(&log, "").unwrap();
        let mut picket = repository.command(PICKET, &format!("check -l baseline {files}"));
        let run = run(picket.env("PATH", repository.path("../bin")));
        run.says((templates > 0).into(), &[denied]);
        let log = fs::read_to_string(&log).unwrap();
        assert_eq!(
            ["build", "template"].map(|it| log.matches(it).count()),
            [builds, templates],
            "{files}"
        );
    }
    assert_eq!(repository.findings("one"), ["shop/one one/release.yaml:6"]);
}

#[test]
fn an_edit_beside_a_release_is_proven_without_its_random_output() {
    let repository = with_chart(&format!(
        "
== chart/templates/pod.yaml
{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringData: {{a: '{{{{ randAlpha 9 }}}}'}}}}
== cluster.yaml
{} {{path: app, {OWN_SOURCE}}}
== app/all.yaml
{}
---
{}
  {LOCAL_CHART}",
        flux("Kustomization", "app"),
        pod("plain"),
        flux("HelmRelease", "web")
    ));
    repository.picket("fix . --write --assume-non-root").says(0, &[]);
    repository.picket("check .").says(0, &["1 passed"]);
}

#[test]
fn a_helm_chart_config_changes_its_chart() {
    let (server, repository) = (ChartRepository::start(), with_chart(""));
    stdout_of(&mut repository.command("helm", "package chart --destination .."));
    fs::remove_dir_all(repository.path("chart")).unwrap();
    let archive = BASE64_STANDARD.encode(fs::read(repository.path("../web-1.0.0.tgz")).unwrap());
    let head = |kind| {
        format!(
            "apiVersion: helm.cattle.io/v1\nkind: {kind}\nmetadata: {{name: web, namespace: kube-system}}\nspec:"
        )
    };
    repository.add(&format!(
        "== config.yaml\n{}\n  valuesContent: |-\n    b: config\n    pod:\n      hostPID: true",
        head("HelmChartConfig")
    ));
    for source in [
        format!("repo: {}\n  chart: web\n  version: 1.0.0", server.url),
        format!("chart: {}/web-1.0.0.tgz", server.url),
        format!("chartContent: {archive}"),
    ] {
        let values = "valuesContent: '{a: chart, b: chart}'\n  set: {c: 'x,y', d: 1, e: 'true'}";
        repository.add(&format!(
            "== chart.yaml\n{}\n  {source}\n  targetNamespace: team\n  {values}",
            head("HelmChart")
        ));
        let expected = r"web ../web-1.0.0.tgz -n team --set a=chart,b=config,c=x\,y,d=1,e=true,pod.hostPID=true";
        assert_eq!(repository.rendered("Pod"), repository.helm_template(expected), "{source}");
    }
    assert_eq!(repository.findings("config.yaml"), ["team/web config.yaml:8"]);
    assert_eq!(repository.deployers(), ["system:serviceaccount:kube-system:helm-web"]);
}

fn k3s(kind: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: helm.cattle.io/v1, kind: {kind}, metadata: {{name: web, namespace: kube-system}}, spec: {{{spec}}}}}"
    )
}

#[test]
fn a_helm_chart_config_without_its_chart_is_not_clean() {
    let config = |spec| format!("== own/config.yaml\n{}", k3s("HelmChartConfig", spec));
    let repository = Repository::with(&config("failurePolicy: abort"));
    repository.picket("check .").says(0, &[]);

    repository.add(&config("valuesContent: 'pod: {hostPID: true}'"));
    let cause =
        "HelmChartConfig kube-system/web was not rendered: it changes a HelmChart that is not in";
    for path in [".", "own/config.yaml"] {
        repository.picket(&format!("check {path}")).says(2, &[cause, "own/config.yaml:1:1"]);
    }
    repository.picket("check . --allow-unrendered").says(0, &[cause, "1 not rendered"]);

    let server = ChartRepository::start();
    let chart = k3s("HelmChart", &format!("repo: '{}', chart: web", server.url));
    repository.add(&format!(
        "== bundled/kustomization.yaml\nresources: [web.yaml]\n== bundled/web.yaml\n{chart}"
    ));
    for path in [".", "own", "own/config.yaml"] {
        assert_eq!(repository.findings(path).len(), 1, "{path}");
    }
}

#[test]
fn a_helm_chart_without_a_repo_needs_a_url_or_a_stable_chart() {
    for (chart, cause) in [
        ("web", "it has no repo, and its chart is no URL"),
        ("ours/web", "it has no repo, and its chart is no URL"),
        ("stable/web", "the chart web from https://charts.helm.sh/stable could not be fetched"),
    ] {
        let files = format!("== web.yaml\n{}", k3s("HelmChart", &format!("chart: {chart}")));
        Repository::with(&files).picket("check . --offline").says(2, &[cause]);
    }
}

#[test]
fn values_files_replace_the_defaults_as_in_flux() {
    let repository = with_chart("\n== chart/small.yaml\nsize: small");
    for (fields, values) in [
        (
            "valuesFiles: [chart/large.yaml], valuesFile: chart/small.yaml",
            r#"{"pod":{"a":1},"size":"large"}"#,
        ),
        ("valuesFiles: [absent.yaml], ignoreMissingValuesFiles: true", r#"{"pod":{"a":1}}"#),
    ] {
        let chart = format!("chart: {{spec: {{chart: chart, {fields}, {OWN_SOURCE}}}}}");
        let head = flux("HelmRelease", "web");
        repository.add(&format!("== web.yaml\n{head} {{{chart}, values: {{pod: {{a: 1}}}}}}"));
        assert_eq!(repository.rendered("Pod")[0]["metadata"]["annotations"]["values"], values);
    }
}
