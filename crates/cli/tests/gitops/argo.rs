//! Argo CD's Application and ApplicationSet.

use picket_testkit::cluster::stdout_of;
use serde_json::json;

use crate::server::{ChartRepository, registry};
use crate::{Repository, chart, host_pod, pod};

fn application(name: &str, fields: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\n\
         spec:\n  destination: {{namespace: shop}}\n  {fields}"
    )
}

#[test]
fn a_chart_gets_its_files_values_and_parameters_in_turn() {
    let (server, (_registry, oci)) = (ChartRepository::start(), registry());
    let repository =
        Repository::with("== values/prod.yaml\na: file\nb: file\nc: file\npod:\n  hostPID: true");
    let helm = "helm: {valueFiles: [large.yaml, $own/values/prod.yaml], values: '{b: text, c: text}', parameters: \
                [{name: c, value: 'x,$ARGOCD_APP_NAME'}, {name: d, value: '1', forceString: true}]}";
    let expected = format!(
        r"web web --repo {} --version 1.2.0 -n shop -f values/prod.yaml --set size=large,b=text,c=x\,web --set-string d=1",
        server.url
    );
    let expected = repository.helm_template(&expected);
    for source in [
        format!("repoURL: '{}', chart: web", server.url),
        format!("repoURL: '{}', chart: web", &oci[6..]),
        format!("repoURL: '{oci}/web', path: ."),
    ] {
        let sources = format!(
            "sources: [{{{source}, targetRevision: 1.*, {helm}}}, {{repoURL: 'https://git.example.com/a', ref: own}}]"
        );
        repository.add(&format!("== app.yaml\n{}", application("web", &sources)));
        assert_eq!(repository.rendered("Pod"), expected, "{source}");
    }
    assert_eq!(repository.findings("values/prod.yaml"), ["shop/web values/prod.yaml:5"]);
    assert_eq!(
        repository.deployers(),
        ["system:serviceaccount:argocd:argocd-application-controller"]
    );
}

#[test]
fn a_kustomization_gets_the_applications_changes() {
    let changes = "source: {path: app, kustomize: {namePrefix: a-, images: ['app=other:2'], commonLabels: {a: b}, \
                   patches: [{target: {kind: Pod}, patch: '- {op: add, path: /spec/hostPID, value: true}'}]}}";
    let repository = Repository::with(&format!(
        "== app.yaml\n{}\n== app/kustomization.yaml\nresources: [pod.yaml]\n== app/pod.yaml\n{}\n\
         == app/.argocd-source-web.yaml\nkustomize: {{nameSuffix: -z}}",
        application("web", changes),
        pod("web")
    ));
    let [pod] = &repository.rendered("Pod")[..] else { panic!() };
    assert_eq!(pod["metadata"], json!({"name": "a-web-z", "labels": {"a": "b"}}));
    assert_eq!(pod["spec"]["containers"][0]["image"], "other:2");
    assert_eq!(repository.findings("."), ["shop/a-web-z app.yaml:6"]);
}

#[test]
fn an_application_of_applications_leads_to_directories() {
    let child = application(
        "'{{ .Values.name }}'",
        "source: {path: plain, directory: {recurse: true, exclude: '{skip/*,*.json}'}}",
    );
    let repository = Repository::with(&format!(
        "
== root.yaml
{}
== apps/Chart.yaml
{{apiVersion: v2, name: apps, version: 1.0.0}}
== apps/templates/child.yaml
{child}
== plain/deep/a.yaml
{}
== plain/skip/b.yaml
{}",
        application("root", "source: {path: apps, helm: {valuesObject: {name: child}}}"),
        host_pod("a").replace("true", "yes"),
        host_pod("b"),
    ));
    assert_eq!(
        repository.findings("."),
        ["default/b ./plain/skip/b.yaml:1", "shop/a plain/deep/a.yaml:1"]
    );
    assert_eq!(repository.findings("plain/deep/a.yaml"), ["shop/a plain/deep/a.yaml:1"]);
}

#[test]
fn a_set_deploys_each_element_of_its_list() {
    let repository = Repository::with(&chart("chart", "web", "1.0.0"));
    let set = |is_go: bool, dot: &str, more: &str| {
        repository.add(&format!(
            "
== set.yaml
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: all}}
spec:
  goTemplate: {is_go}
  generators:
  - list: {{elements: [{{team: a, values: {{host: 'true'}}}}, {{team: b, values: {{host: 'false'}}}}]}}
  {more}
  template:
    metadata: {{name: 'web-{{{{{dot}team}}}}'}}
    spec:
      destination: {{namespace: '{{{{ {dot}team }}}}'}}
      source: {{path: chart, helm: {{parameters: [{{name: pod.hostPID, value: '{{{{{dot}values.host}}}}'}}]}}}}"
        ))
    };
    assert_eq!(set(false, "", "").findings("."), ["a/web-a set.yaml:1"]);
    assert_eq!(set(true, ".", "").findings("."), ["a/web-a set.yaml:1"]);
    set(true, "upper .", "").picket("check .").says(2, &["does more than fill in parameters"]);
    set(false, "", "- clusters: {}")
        .picket("check . -l baseline")
        .says(2, &["no plain list", "1 denied"]);
}

/// The values that the only Pod's chart got.
fn values_of(repository: &Repository) -> serde_json::Value {
    let [pod] = &repository.rendered("Pod")[..] else { panic!() };
    serde_json::from_str(pod["metadata"]["annotations"]["values"].as_str().unwrap()).unwrap()
}

#[test]
fn parameters_get_the_build_environment_and_an_empty_object_beats_the_text() {
    let helm = "{values: 'b: text', valuesObject: {}, parameters: \
                [{name: a, value: '$ARGOCD_APP_NAME_X/${ARGOCD_APP_SOURCE_PATH}/$ARGOCD_APP_NAMESPACE/$$A'}]}";
    let app = application("web", &format!("source: {{path: chart, helm: {helm}}}"));
    let repository =
        Repository::with(&format!("{}\n== app.yaml\n{app}", chart("chart", "web", "1.0.0")));
    assert_eq!(values_of(&repository), json!({"a": "/chart/shop/$A", "pod": {"hostPID": false}}));
}

#[test]
fn an_oci_url_names_the_whole_artifact() {
    let ((_registry, oci), repository) = (registry(), Repository::with(""));
    let digest =
        stdout_of(&mut repository.command("crane", &format!("digest {}/web:1.0.0", &oci[6..])));
    let add = |fields: &str| {
        let source =
            format!("{{repoURL: '{oci}/web', {fields}, helm: {{valueFiles: [/large.yaml]}}}}");
        repository
            .add(&format!("== app.yaml\n{}", application("web", &format!("sources: [{source}]"))))
    };
    for fields in [
        "chart: web, targetRevision: 1.0.0",
        &format!("ref: a, targetRevision: '{}'", digest.trim()),
    ] {
        assert_eq!(values_of(add(fields))["size"], "large", "{fields}");
    }
    add("path: inner").picket("check .").says(2, &["a directory in an OCI artifact"]);
}

#[test]
fn a_generators_template_is_completed_by_the_sets() {
    let repository = Repository::with(&format!(
        "{}
== set.yaml
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: all}}
spec:
  generators:
  - list:
      elements: [{{team/name: a}}]
      template: {{metadata: {{}}, spec: {{source: {{path: '', helm: {{valuesObject: {{own: '{{{{team/name}}}}{{{{b}}}}'}}}}}}}}}}
  template:
    metadata: {{name: web}}
    spec: {{source: {{path: chart, helm: {{valuesObject: {{other: 1}}}}}}}}",
        chart("chart", "web", "1.0.0")
    ));
    assert_eq!(values_of(&repository), json!({"own": "a{{b}}", "pod": {"hostPID": false}}));
}
