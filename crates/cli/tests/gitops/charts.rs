//! Fetching charts, their dependencies and capabilities, and Kustomize's `helmCharts`.

use std::fs;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::stdout_of;

use crate::server::{ChartRepository, guarded, registry};
use crate::{PICKET, Repository, chart, flux, objects, run};

/// Some releases of one chart.
fn releases(url: &str, version: &str) -> String {
    let chart = format!(
        "{{chart: {{spec: {{chart: web, version: {version}, sourceRef: {{kind: HelmRepository, name: a}}}}}}}}"
    );
    let releases =
        ["a", "b", "c"].map(|name| format!("\n---\n{} {chart}", flux("HelmRelease", name)));
    format!("== all.yaml\n{} {{url: '{url}'}}{}", flux("HelmRepository", "a"), releases.concat())
}

#[test]
fn a_chart_is_fetched_once_and_a_range_once_in_each_run() {
    let server = ChartRepository::start();
    let repository = Repository::with(&releases(&server.url, "1.0.0"));
    repository.picket("check . --offline").says(2, &["not in the cache, and --offline"]);
    let start =
        || repository.command(PICKET, "check . -l baseline").stdout(Stdio::null()).spawn().unwrap();
    for mut run in [start(), start(), start()] {
        assert!(run.wait().unwrap().success());
    }
    repository.picket("check . -l baseline").says(0, &["3 passed"]);
    assert_eq!(server.requests(), ["/index.yaml", "/web-1.0.0.tgz"]);

    repository.add(&releases(&server.url, "1.x"));
    for (flag, requests) in [("", 2), ("", 2), ("--offline", 0)] {
        repository.picket(&format!("check . -l baseline {flag}")).says(0, &["3 passed"]);
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn offline_fetches_nothing_that_a_schema_refers_to() {
    let server = ChartRepository::start();
    let absolute = format!(r#"{{"$ref": "{}/pod.json"}}"#, server.url);
    let relative = format!(r#"{{"$id": "{}/values.json", "$ref": "pod.json"}}"#, server.url);
    let inflater = "== kustomization.yaml\nhelmCharts: [{name: web, releaseName: web}]";
    for (schema, user) in [(&absolute, ""), (&relative, ""), (&relative, inflater)] {
        let web = chart("charts/web", "web", "1.0.0");
        let repository =
            Repository::with(&format!("{web}\n== charts/web/values.schema.json\n{schema}\n{user}"));
        repository.picket("check . -l baseline --offline").says(0, &["1 passed"]);
        assert_eq!(server.requests(), [""; 0], "{schema}");
        repository.picket("check . -l baseline").says(2, &[]);
        assert_eq!(server.requests(), ["/pod.json"], "{schema}");
    }
}

#[test]
fn helms_login_is_used_and_never_shown() {
    let server = ChartRepository::start();
    let url = format!("{}/private", server.url);
    let repository = Repository::with(&releases(&url, "1.0.0"));
    repository.picket("check .").says(2, &["401"]);
    assert_eq!(server.requests().len(), 1);
    stdout_of(
        &mut repository
            .command("helm", &format!("repo add ours {url} --username user --password hunter2")),
    );
    repository.picket("check . -l baseline").says(0, &["3 passed"]);

    for (version, status) in [("1.2.0", 0), ("9.0.0", 2)] {
        repository.add(&releases(&url.replace("//", "//user:hunter2@"), version));
        let run = repository.picket("check . -l baseline");
        run.says(status, &[]);
        let names = stdout_of(&mut repository.command("find", "../cache"));
        assert!(![run.stdout, run.stderr, names].concat().contains("hunter2"));
    }
}

#[test]
fn dependencies_are_fetched_without_writing_to_the_repository() {
    let server = ChartRepository::start();
    let web = |version| format!("{{name: web, version: {version}, repository: '{}'}}", server.url);
    let near = "{name: near, version: 1.0.0, repository: 'file://../near'}";
    let repository = Repository::with(&format!(
        "{}
== all/Chart.yaml
{{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{}, {near}]}}
== all/Chart.lock
dependencies: [{}, {near}]",
        chart("near", "near", "1.0.0"),
        web("1.x"),
        web("1.0.0"),
    ));
    let before = stdout_of(&mut repository.command("find", "."));
    let pods = repository.rendered("Pod");
    let mut charts = Vec::from_iter(
        pods.iter().map(|it| it["metadata"]["annotations"]["chart"].as_str().unwrap()),
    );
    charts.sort_unstable();
    // One of them is a chart of its own too.
    assert_eq!(charts, ["near-1.0.0", "near-1.0.0", "web-1.0.0"]);
    assert_eq!(stdout_of(&mut repository.command("find", ".")), before);
}

#[test]
fn charts_see_the_capabilities() {
    let repository = Repository::with(&chart("chart", "web", "1.0.0"));
    for (condition, without, with) in [
        (r#".Capabilities.APIVersions.Has "apps/v1/Deployment""#, 1, ""),
        (r#".Capabilities.APIVersions.Has "a.io/v1/B""#, 0, "--api-versions c.io/v1,a.io/v1/B"),
        (r#"semverCompare "<1.29" .Capabilities.KubeVersion.Version"#, 0, "--kube-version 1.28.3"),
    ] {
        let template = crate::TEMPLATE.replace(".Values.pod.hostPID", condition);
        repository.add(&format!("== chart/templates/pod.yaml\n{template}"));
        assert_eq!(
            [repository.findings(".").len(), repository.findings(&format!(". {with}")).len()],
            [without, 1]
        );
    }
}

#[test]
fn kustomize_gets_its_helm_charts_from_the_cache() {
    let server = ChartRepository::start();
    let repository = Repository::with(&format!(
        "{}
== app/kustomization.yaml
namespace: team
helmCharts:
- {{name: near, releaseName: near, valuesFile: own.yaml}}
- name: web
  repo: {}
  version: 1.2.0
  releaseName: far
  valuesInline:
    pod: {{hostPID: true}}
== app/own.yaml
{{a: 1}}",
        chart("app/charts/near", "near", "1.0.0"),
        server.url
    ));
    let rendered = repository.rendered("Pod");
    assert_eq!(repository.findings(". --offline").len(), 1);
    repository.picket("check . -l baseline").says(1, &["app/kustomization.yaml:9"]);
    assert_eq!(server.requests().len(), 2);
    assert!(!repository.path("app/charts/web-1.2.0").exists());
    assert_eq!(
        rendered,
        objects(&stdout_of(&mut repository.command("kustomize", "build --enable-helm app")))
    );

    repository.add("== app/kustomization.yaml\nhelmCharts: [{name: near, releaseName: --debug}]");
    repository.picket("check .").says(2, &["unsafe name"]);
    repository.add(
        "== app/kustomization.yaml\n{helmCharts: [{name: near}], helmChartInflationGenerator: []}",
    );
    repository.picket("check .").says(2, &["use helmCharts for every chart"]);
    repository.add(&format!("== app/kustomization.yaml\nresources: ['{}/a.yaml']", server.url));
    server.requests();
    repository.picket("check . --offline").says(2, &["it has a remote base"]);
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn helms_registry_login_is_used() {
    let (registry, _) = registry();
    let address = guarded(&registry);
    let repository = Repository::with(&releases(&format!("oci://{address}/charts"), "1.x"));
    repository.picket("check .").says(2, &["could not be fetched", "credential"]);
    let login = format!("registry login {address} --plain-http -u user -p hunter2");
    stdout_of(&mut repository.command("helm", &login));
    repository.picket("check . -l baseline").says(0, &["3 passed"]);
}

#[test]
fn helms_variables_say_where_its_logins_are() {
    let server = ChartRepository::start();
    let url = format!("{}/private", server.url);
    for variable in ["HELM_CONFIG_HOME", "HELM_REPOSITORY_CONFIG"] {
        let repository = Repository::with(&releases(&url, "1.0.0"));
        let place = repository.path("../elsewhere");
        let add = format!("repo add ours {url} --username user --password hunter2");
        stdout_of(repository.command("helm", &add).env(variable, &place));
        let mut picket = repository.command(PICKET, "check . -l baseline");
        run(picket.env(variable, &place)).says(0, &["3 passed"]);
    }
}

#[test]
fn helm_starts_once_for_a_chart_and_once_for_each_release_and_rarely_collects_garbage() {
    let server = ChartRepository::start();
    let repository = Repository::with(&releases(&server.url, "1.0.0"));
    let log = repository.log_programs("$1 $GOGC");
    let mut picket = repository.command(PICKET, "check . -l baseline");
    run(picket.env("PATH", repository.path("../bin")).env_remove("GOGC")).says(0, &["3 passed"]);
    run(picket.env("GOGC", "50")).says(0, &["3 passed"]);
    let expected = ["pull 400\n", &"template 400\n".repeat(3), &"template 50\n".repeat(3)];
    assert_eq!(fs::read_to_string(log).unwrap(), expected.concat());
}

#[test]
fn offline_fetches_nothing_for_a_schema_in_an_archive() {
    let server = ChartRepository::start();
    let repository = Repository::with(&chart("../inner", "inner", "1.0.0"));
    repository.add("== charts/web/Chart.yaml\n{apiVersion: v2, name: web, version: 1.0.0}");
    let package = || {
        stdout_of(&mut repository.command("helm", "package ../inner -d charts/web/charts"));
        BASE64_STANDARD
            .encode(fs::read(repository.path("charts/web/charts/inner-1.0.0.tgz")).unwrap())
    };
    for key in ["$ref", "$dynamicRef", "$schema"] {
        let schema = format!(r#"{{"{key}": "{}/pod.json"}}"#, server.url);
        repository.add(&format!("== ../inner/values.schema.json\n{schema}"));
        let packed = format!(
            "{{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {{name: a}}, spec: {{chartContent: {}}}}}",
            package()
        );
        repository.add(&format!("== packed.yaml\n{packed}"));
        repository.picket("check . -l baseline --offline").says(0, &["2 passed"]);
        assert_eq!(server.requests(), [""; 0], "{key}");
        repository.picket("check . -l baseline").says(2, &[]);
        assert_eq!(server.requests(), ["/pod.json"; 2], "{key}");
    }
    repository.add("== ../inner/values.schema.json\n{\"required\": [\"password\"]}");
    package();
    repository.picket("check charts -l baseline --offline").says(2, &["password"]);
}

#[test]
fn urls_that_differ_in_their_query_are_different_charts() {
    let server = ChartRepository::start();
    let releases = ["a", "b"].map(|name| {
        let spec = format!("{{chart: '{}/web-1.0.0.tgz?branch={name}'}}", server.url);
        format!("{{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {{name: {name}}}, spec: {spec}}}")
    });
    let repository = Repository::with(&format!("== all.yaml\n{}", releases.join("\n---\n")));
    repository.picket("check . -l baseline").says(0, &["2 passed"]);
    assert_eq!(server.requests(), ["/web-1.0.0.tgz"; 2]);
}
