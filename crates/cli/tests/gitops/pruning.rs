//! `exceptions --prune` keeps what is needed by something that an ordinary deployment leaves out.

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::stdout_of;

use crate::{LOCAL_CHART, Repository, chart, flux, host_pod, pod};

const SETTINGS: &str = "== ../settings.yaml
level: baseline
exceptionSets:
  app: {namespaces: [shop], images: [app], exceptions: [{control: hostNamespaces}]}";

/// A release in `shop`, whose Pod has the set's image and does not need the set.
fn with_release(more: &str) -> Repository {
    let (chart, release) = (chart("chart", "web", "1.0.0"), flux("HelmRelease", "web"));
    Repository::with(&format!("{chart}\n== release.yaml\n{release}\n  {LOCAL_CHART}\n{more}"))
}

/// What the command says if it keeps the set.
fn why_kept(repository: &Repository) -> Option<String> {
    let run = repository.add(SETTINGS).picket("exceptions . -s ../settings.yaml --prune");
    assert!(run.status < 2, "{}", run.stderr);
    let settings = std::fs::read_to_string(repository.path("../settings.yaml")).unwrap();
    settings.contains("hostNamespaces").then_some(run.stdout)
}

#[track_caller]
fn assert_kept(cases: &[(String, Option<&str>)]) {
    for (files, cause) in cases {
        match (why_kept(&with_release(files)), cause) {
            (Some(said), Some(cause)) => assert!(said.contains(cause), "{files}\n{said}"),
            (said, cause) => assert_eq!(said.as_deref(), *cause, "{files}"),
        }
    }
}

#[test]
fn a_manifest_that_another_object_holds_as_text_counts() {
    let holding = |kind: &str, text: &str| {
        let (head, text) = ("metadata: {name: a, namespace: other}", serde_json::json!(text));
        format!("== held.yaml\n{{apiVersion: v1, kind: {kind}, {head}, data: {{a: {text}}}}}")
    };
    let needy = host_pod("inner, namespace: shop");
    let generated = "== own/kustomization.yaml\nconfigMapGenerator: [{name: a, files: [a.yaml]}]";
    let release = format!("{} {{}}", flux("HelmRelease", "inner"));
    assert_kept(&[
        (holding("ConfigMap", &needy), Some("Pod shop/inner")),
        (holding("Secret", &BASE64_STANDARD.encode(&needy)), Some("Pod shop/inner")),
        (format!("{generated}\n== own/a.yaml\n{needy}"), Some("Pod shop/inner")),
        (holding("ConfigMap", &host_pod("inner")), Some("its namespace is not known")),
        (holding("ConfigMap", &format!("{{{{ if a }}}}\n{needy}")), Some("see held.yaml")),
        (holding("ConfigMap", &format!("kubectl apply -f - <<< '{needy}'")), Some("see held.yaml")),
        (holding("ConfigMap", &release), Some("see held.yaml")),
        (holding("ConfigMap", &pod("inner, namespace: shop")), None),
        (holding("ConfigMap", "containers: 3"), None),
    ]);
}

#[test]
fn a_component_that_nothing_includes_may_change_any_pod() {
    let component = |patch: &str| {
        format!("== host/kustomization.yaml\n{{kind: Component, patches: [{patch}]}}")
    };
    let targeted = "{target: {kind: Pod}, patch: '- {op: add, path: /spec/hostPID, value: true}'}";
    let named = format!("{{patch: '{}'}}", host_pod("web"));
    let user = "== app/kustomization.yaml\ncomponents: [../host]";
    assert_kept(&[
        (component(targeted), Some("see host/kustomization.yaml")),
        (component(&named), Some("see host/kustomization.yaml")),
        (format!("{}\n{user}", component(targeted)), None),
    ]);
}

#[test]
fn a_helm_test_counts_although_its_release_runs_none() {
    let (name, file) = ("test, annotations: {helm.sh/hook: test}", "== chart/templates/test.yaml");
    assert_kept(&[
        (format!("{file}\n{}", host_pod(name)), Some("Pod shop/test")),
        (format!("{file}\n{}", pod(name)), None),
    ]);
}

#[test]
fn a_chart_that_asks_about_the_cluster_may_render_more_there() {
    let template =
        |condition: &str| format!("{{{{ if {condition} }}}}\n{}\n{{{{ end }}}}", host_pod("b"));
    let own = |condition| format!("== chart/templates/b.yaml\n{}", template(condition));
    let lookup = r#"lookup "v1" "Secret" "a" "b""#;
    assert_kept(&[
        (own(".Release.IsUpgrade"), Some("see release.yaml")),
        (own("not $.Release.IsInstall"), Some("see release.yaml")),
        (own("gt .Release.Revision 1"), Some("see release.yaml")),
        (own(lookup), Some("see release.yaml")),
        (own(".Values.lookup"), None),
        (format!("== chart/templates/_secret.tpl\n{{{{ $old := {lookup} }}}}"), None),
        ("== chart/templates/NOTES.txt\n{{ .Release.IsUpgrade }}".into(), None),
    ]);

    let inner = chart("../inner", "inner", "1.0.0");
    let repository = with_release(&inner);
    repository.add(&format!("== ../inner/templates/pod.yaml\n{}", template(lookup)));
    stdout_of(&mut repository.command("helm", "package ../inner --destination chart/charts"));
    assert!(why_kept(&repository).is_some_and(|said| said.contains("see release.yaml")));

    let elsewhere =
        format!("{} {{targetNamespace: other, {LOCAL_CHART}}}", flux("HelmRelease", "web"));
    repository
        .add(&format!("== release.yaml\n{elsewhere}\n== a.yaml\n{}", pod("a, namespace: shop")));
    assert_eq!(why_kept(&repository), None);
}

#[test]
fn a_release_with_unknown_values_holds_back_only_the_namespaces_that_it_reaches() {
    let release = |target: &str, values: &str| {
        let spec = format!("targetNamespace: {target}, {LOCAL_CHART}, values: {{a: '{values}'}}");
        format!("== b.yaml\n{} {{{spec}}}", flux("HelmRelease", "b"))
    };
    let stray = "== chart/templates/stray.yaml\n{{ if eq .Release.Namespace \"other\" }}";
    let inner = format!("{} {{{LOCAL_CHART}}}", flux("HelmRelease", "c").replace("shop", "third"));
    let cause = Some("input that was not judged may need it; see b.yaml");
    for values in ["${DOMAIN}", "ENC[AES256_GCM,data:x]"] {
        let with = |object: &str| {
            format!("{}\n{stray}\n{object}\n{{{{ end }}}}", release("other", values))
        };
        assert_kept(&[
            (release("other", values), None),
            (release("shop", values), cause),
            (with(&pod("stray, namespace: shop")), cause),
            (with(&inner), cause),
        ]);
    }
}

#[test]
fn further_values_for_a_deployed_chart_count() {
    let values = |file: &str, value: &str| format!("== {file}\npod: {{hostPID: {value}}}");
    let inner =
        format!("{{{{ if .Values.more }}}}\n{} {{}}\n{{{{ end }}}}", flux("HelmRelease", "b"));
    let more =
        format!("== chart/templates/b.yaml\n{inner}\n== prod.yaml\n{{pod: {{}}, more: true}}");
    assert_kept(&[
        (more, Some("see prod.yaml")),
        (values("chart/values-prod.yaml", "true"), Some("Pod shop/web")),
        (values("env/prod.yaml", "true"), Some("Pod shop/web")),
        (values("chart/values-prod.yaml", "false"), None),
        (values("chart/ci/a-values.yaml", "true"), None),
    ]);
}

#[test]
fn a_kyverno_pattern_is_no_pod() {
    let policy = |rule: &str| {
        let head = "apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: a}";
        let body = "{spec: {containers: [{name: a, image: a}]}}";
        format!("== policy.yaml\n{{{head}, spec: {{rules: [{{{}}}]}}}}", rule.replace('%', body))
    };
    assert_kept(&[
        (policy("validate: {pattern: %}"), None),
        (policy("mutate: {patchStrategicMerge: %}"), Some("the Pods of ClusterPolicy")),
    ]);
}
