//! Fleet's bundles.

use crate::server::ChartRepository;
use crate::{Repository, chart, host_pod, pod};

#[test]
fn each_target_gets_its_overlays() {
    let repository = Repository::with(&format!(
        "
== app/fleet.yaml
defaultNamespace: shop
targetCustomizations:
- {{name: edge, yaml: {{overlays: [edge]}}}}
- {{name: lab, namespace: lab, yaml: {{overlays: [edge, lab]}}}}
- {{name: never, doNotDeploy: true, defaultNamespace: never, yaml: {{overlays: [edge]}}}}
== app/web.yaml
{}
== app/overlays/edge/web_patch.yaml
spec:
  hostPID: true
== app/overlays/lab/web.yaml
{}
== app/inner/fleet.yaml
defaultNamespace: inner
== app/inner/a.yaml
{}",
        pod("web"),
        host_pod("other, namespace: own"),
        host_pod("inner"),
    ));
    let patched = "shop/web app/overlays/edge/web_patch.yaml:2";
    let others = ["inner/inner app/inner/a.yaml:1", "lab/other app/overlays/lab/web.yaml:1"];
    assert_eq!(repository.findings("."), [others[0], others[1], patched]);
    assert_eq!(repository.findings("app/overlays/edge/web_patch.yaml"), [patched]);
    repository.picket("check . -l baseline").says(1, &["app for the target edge"]);
    assert_eq!(repository.deployers()[0], "system:serviceaccount:cattle-fleet-system:fleet-agent");
    repository.add("== app/fleet.yaml\na: [").picket("check .").says(2, &["cannot be read"]);
}

#[test]
fn a_chart_gets_each_targets_values_and_kustomization() {
    let server = ChartRepository::start();
    let repository = Repository::with(&chart("chart", "web", "1.0.0"));
    for source in [format!("repo: '{}', chart: web", server.url), "chart: ../chart".into()] {
        repository.add(&format!(
            "
== app/fleet.yaml
namespace: shop
helm: {{{source}, version: 1.0.0, releaseName: web, values: {{a: inline}}, valuesFiles: [own.yaml]}}
targetCustomizations:
- name: edge
  helm:
    releaseName: edge
    values: {{pod: {{hostPID: true}}}}
- {{name: rest, clusterSelector: {{}}, kustomize: {{dir: rest}}}}
== app/own.yaml
a: file
== app/rest/kustomization.yaml
namePrefix: rest-"
        ));
        let mut pods = repository.rendered("Pod");
        pods.retain(|it| it["metadata"]["namespace"] == "shop");
        let seen = pods
            .iter()
            .map(|it| [&it["metadata"]["name"], &it["metadata"]["annotations"]["values"]]);
        let values = |host| format!(r#"{{"a":"file","pod":{{"hostPID":{host}}}}}"#);
        assert_eq!(Vec::from_iter(seen), [["edge", &values(true)], ["rest-web", &values(false)]]);
        assert_eq!(repository.findings("."), ["shop/edge app/fleet.yaml:7"]);
    }
}

/// A Fleet object whose spec has these fields.
fn fleet(kind: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: fleet.cattle.io/v1alpha1, kind: {kind}, metadata: {{name: own}}, spec: {{{spec}}}}}"
    )
}

#[test]
fn a_git_repo_forces_its_namespace_and_account_on_its_bundles() {
    let repository = Repository::with(&format!(
        "
== repos/shop.yaml
{}
== apps/web/deep/fleet.yaml
{{namespace: own, targetCustomizations: [{{name: edge, namespace: edge}}]}}
== apps/web/deep/web.yaml
{}
== apps/bare/bare.yaml
{}
== other/fleet.yaml
namespace: own
== other/other.yaml
{}",
        fleet("GitRepo", "paths: [/apps/*], targetNamespace: shop, serviceAccount: robot"),
        host_pod("web"),
        host_pod("bare"),
        host_pod("other"),
    ));
    let (bare, web) = ("shop/bare apps/bare/bare.yaml:1", "shop/web apps/web/deep/web.yaml:1");
    assert_eq!(repository.findings("."), ["own/other other/other.yaml:1", bare, web]);
    assert_eq!(repository.findings("repos/shop.yaml"), [bare, web]);
    assert_eq!(repository.findings("apps/web/deep/fleet.yaml"), [web]);
    let robots = repository.deployers().into_iter().filter(|it| it.ends_with("-system:robot"));
    assert_eq!(robots.count(), 2);
}

#[test]
fn a_git_repo_may_deploy_itself() {
    let repository = Repository::with(&format!(
        "== app/fleet.yaml\nnamespace: shop\n== app/repo.yaml\n{}\n== app/web.yaml\n{}",
        fleet("GitRepo", "paths: [app]"),
        host_pod("web"),
    ));
    assert_eq!(repository.findings("."), ["shop/web app/web.yaml:1"]);
}

#[test]
fn a_helm_op_is_rendered_for_its_targets_alone() {
    let server = ChartRepository::start();
    let helm = format!("helm: {{repo: '{}', chart: web, version: 1.0.0}}", server.url);
    let target = "targets: [{namespace: shop, helm: {values: {pod: {hostPID: true}}}}]";
    let op = fleet("HelmOp", &format!("{helm}, {target}"));
    let repository = Repository::with(&format!(
        "== op.yaml\n{op}\n== kustomization.yaml\nresources: [op.yaml]\nnameSuffix: -a"
    ));
    assert_eq!(repository.findings("."), ["shop/own-a op.yaml:1"]);
    assert_eq!(repository.rendered("Pod").len(), 1);
}

#[test]
fn what_fleet_deploys_from_elsewhere_is_not_clean() {
    let repository = Repository::with(&format!("== app/web.yaml\n{}", pod("web")));
    for (kind, spec, cause) in [
        ("GitRepo", "paths: [absent]", "is not in this repository"),
        ("GitRepo", "", "is not in this repository"),
        ("GitRepo", "paths: [app/*]", "matches no directory"),
        ("GitRepo", "bundles: [{base: app, options: a.yaml}]", "other files of options"),
        ("HelmOp", "", "names no chart"),
        ("Bundle", "resources: [{content: a}]", "its resources are not read"),
    ] {
        repository.add(&format!("== fleet-objects.yaml\n{}", fleet(kind, spec)));
        repository.picket("check . -l baseline").says(2, &["was not rendered", cause]);
        repository.picket("check . -l baseline --allow-unrendered").says(0, &[cause]);
    }
}

#[test]
fn a_value_from_a_clusters_label_is_an_assumption() {
    let repository = Repository::with(&chart("app", "web", "1.0.0"));
    repository.add("== app/fleet.yaml\nhelm: {values: {a: global.fleet.clusterLabels.a}}");
    repository
        .picket("check . -l baseline")
        .says(0, &["assumed: what Fleet takes from the cluster"]);
}

#[test]
fn a_helm_op_never_means_a_directory_beside_it() {
    let op = fleet("HelmOp", "helm: {chart: web}");
    let repository =
        Repository::with(&format!("{}\n== op.yaml\n{op}", chart("web", "web", "1.0.0")));
    repository.picket("check . -l baseline").says(2, &["its chart is in another repository"]);
}
