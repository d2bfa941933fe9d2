//! What cannot be rendered, in whole or in part.

use std::fs::File;

use crate::{LOCAL_CHART, OWN_SOURCE, PICKET, Repository, chart, flux, pod, run};

fn without_source() -> Repository {
    let chart = "{chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: a}}}}";
    Repository::with(&format!("== all.yaml\n{} {chart}", flux("HelmRelease", "web")))
}

#[test]
fn it_is_not_clean_unless_that_is_allowed() {
    let repository = without_source();
    repository.add(&format!("== ../settings.yaml\n{{}}\n== pod.yaml\n{}", pod("a")));
    let cause = "HelmRelease shop/web was not rendered: its source, the HelmRepository a, is not in the input";
    for command in ["check", "fix", "exceptions"] {
        let args = format!("{command} . -l baseline -s ../settings.yaml");
        repository.picket(&args).says(2, &[cause, "all.yaml:1:1"]);
        repository.picket(&format!("{args} --allow-unrendered")).says(0, &[]);
        repository.picket(&format!("{args} --no-render")).says(2, &["charts are not rendered"]);
    }
    repository.picket("check . -l baseline --allow-unrendered").says(0, &[cause, "1 not rendered"]);
    repository.picket("check pod.yaml -l baseline").says(0, &[]);
    for (flag, errors) in [("", 1), ("--allow-unrendered", 0)] {
        let xml = repository.picket(&format!("check . -l baseline --format junit {flag}")).stdout;
        let junit = roxmltree::Document::parse(&xml).unwrap();
        let cases = junit.descendants().filter(|it| it.has_tag_name("error"));
        assert_eq!(
            cases.filter(|it| it.attribute("message").unwrap().contains(cause)).count(),
            errors
        );
    }
}

#[test]
fn a_pipe_is_checked_as_a_file_is_and_a_filter_passes_releases_on() {
    let repository = without_source();
    let piped = |args| {
        run(repository
            .command(PICKET, args)
            .stdin(File::open(repository.path("all.yaml")).unwrap()))
    };
    piped("check -").says(2, &["<stdin>:1:1", "its source, the HelmRepository a"]);
    let filtered = piped("fix -");
    assert_eq!(
        (filtered.status, filtered.stdout),
        (0, std::fs::read_to_string(repository.path("all.yaml")).unwrap())
    );
}

#[test]
fn encrypted_values_are_left_out_and_absent_ones_are_missed() {
    let repository = Repository::with(&format!(
        "{}\n== release.yaml\n{}\n  {LOCAL_CHART}\n  valuesFrom: [{{kind: Secret, name: a}}]\n  values: {{pod: {{hostPID: '${{HOST:=false}}'}}}}",
        chart("chart", "web", "1.0.0"),
        flux("HelmRelease", "web")
    ));
    repository.add("== chart/values.schema.json\n{\"required\": [\"password\"]}");
    repository
        .picket("check . -l baseline")
        .says(2, &["the Secret a are not in the input", "1 passed"]);
    for secret in [
        "apiVersion: v1, kind: Secret, stringData: {values.yaml: 'ENC[AES256_GCM,data:x]'}",
        "apiVersion: v1, kind: Secret, stringData: {values.yaml: 'pod: ENC[AES256_GCM,data:x]'}",
        "apiVersion: bitnami.com/v1alpha1, kind: SealedSecret",
    ] {
        repository
            .add(&format!("== secret.yaml\n{{{secret}, metadata: {{name: a, namespace: shop}}}}"));
        repository.picket("check . -l baseline").says(0, &["encrypted", "left out", "1 passed"]);
    }
}

#[test]
fn an_error_repeats_no_value() {
    let repository = Repository::with(&format!(
        "{}
== chart/templates/fail.yaml
{{{{ fail (print \"bad \" .Values.a \" \" .Values.b \" \" .Values.c.d) }}}}
== secret.yaml
{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, data: {{values.yaml: YTogaHVudGVyMQ==, d: aHVudGVyMw==}}}}
== release.yaml
{}
  {LOCAL_CHART}
  valuesFrom: [{{kind: Secret, name: a}}, {{kind: Secret, name: a, valuesKey: d, targetPath: c.d}}]
  values: {{b: hunter2}}",
        chart("chart", "web", "1.0.0"),
        flux("HelmRelease", "web")
    ));
    repository.picket("check .").says(2, &["helm template failed", "bad *** *** ***"]);
}

#[test]
fn an_error_deep_in_templates_keeps_its_cause_and_the_charts_own_words() {
    let helpers = r#"{{ define "a" }}{{ include "b" . }}{{ end }}{{ define "b" }}{{ include "c" . }}{{ end }}
{{ define "c" }}{{ .Values.ingress.enabled.deeper }}{{ end }}"#;
    let repository = Repository::with(&format!(
        "{}\n== chart/templates/_all.tpl\n{helpers}\n== chart/templates/pod.yaml\n{{{{ include \"a\" . }}}}\n\
         == release.yaml\n{}\n  {LOCAL_CHART}\n  values: {{mode: enabled, name: web}}",
        chart("chart", "web", "1.0.0"),
        flux("HelmRelease", "web")
    ));
    let parts = ["web/templates/pod.yaml:1", "<.Values.ingress.enabled.deeper>", "nil pointer"];
    repository.picket("check .").says(2, &parts);
}

#[test]
fn helms_cause_is_kept_whatever_comes_before_it() {
    let values = r#"{mode: enabled, url: 'https://a.example', map: {a: b}, text: "a\n{{ 'hunter2' }}",
    call: '{{ "hunter2" | first }}', deep: '{{ .Values.a.b }}'}"#;
    let long = format!(r#"{{{{ fail "the start {} the end" }}}}"#, "and so on ".repeat(200));
    for (template, parts) in [
        (
            r#"{{ fail "\n\nVALIDATION:\n\nset .Values.ingress.enabled\n\nsee https://docs.test" }}"#,
            &["VALIDATION: set .Values.ingress.enabled see https://docs.test"][..],
        ),
        ("{{ tpl .Values.deep . }}", &["<.Values.a.b>: nil pointer"]),
        ("{{ tpl .Values.call . }}", &["error calling first"]),
        ("{{ tpl .Values.text . }}", &["malformed character constant"]),
        ("{{ upper .Values.map }}", &["expected string; got map[string]interface {}"]),
        (&long, &["the start and so on", " ... ", "and so on the end"]),
    ] {
        let repository = Repository::with(&format!(
            "{}\n== chart/templates/pod.yaml\n{template}\n== release.yaml\n{}\n  {LOCAL_CHART}\n  values: {values}",
            chart("chart", "web", "1.0.0"),
            flux("HelmRelease", "web")
        ));
        let run = repository.picket("check .");
        run.says(2, parts);
        assert!(
            !run.stderr.contains("hunter2") && !run.stderr.contains("--debug"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_resource_set_is_not_clean_and_holds_back_what_it_may_deploy() {
    let inner = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, \
        spec: {path: 'apps/<< inputs.name >>', patches: [{patch: unseen}]}}";
    let set = |version: &str| {
        format!(
            "== set.yaml\n{{apiVersion: {version}, kind: ResourceSet, metadata: {{name: all}}, spec: {{resources: [{inner}]}}}}"
        )
    };
    let repository = Repository::with(&format!("== apps/a/pod.yaml\n{}", pod("a")));
    repository.add(&set("resources.cattle.io/v1")).picket("check . -l baseline").says(0, &[]);
    repository.add(&set("fluxcd.controlplane.io/v1"));
    let cause = "ResourceSet all was not rendered";
    repository.picket("check . -l baseline").says(2, &[cause, "set.yaml:1:1"]);
    repository.picket("check . -l baseline --no-render").says(2, &["ResourceSets"]);
    repository.picket("check . -l baseline --allow-unrendered").says(0, &[cause, "1 not rendered"]);
    repository.picket("fix apps --allow-unrendered").says(1, &["set.yaml may use its file too"]);
}

#[test]
fn a_submodule_that_is_not_checked_out_is_not_clean() {
    let apps =
        format!("== cluster.yaml\n{} {{path: apps, {OWN_SOURCE}}}", flux("Kustomization", "apps"));
    let repository = Repository::with(&apps);
    std::fs::create_dir(repository.path("apps")).unwrap();
    repository.picket("check .").says(2, &["its path \"apps\" is empty"]);
    repository.add("== apps/.gitkeep").picket("check .").says(0, &[]);

    repository.add(&chart("chart", "web", "1.0.0"));
    std::os::unix::fs::symlink("../../apps/shared", repository.path("chart/templates/shared"))
        .unwrap();
    repository.picket("check . -l baseline").says(2, &["chart/templates/shared"]);
}

#[test]
fn a_kustomization_that_needs_a_plugin_is_not_broken() {
    let function = r#", annotations: {config.kubernetes.io/function: "exec: {path: ksops}"}"#;
    for annotations in ["", function] {
        let repository = Repository::with(&format!(
            "== base/kustomization.yaml\nresources: [pod.yaml]\n== base/pod.yaml\n{}
== dev/kustomization.yaml\nresources: [../base]
== prod/kustomization.yaml\n{{resources: [../base], generators: [secrets.yaml]}}
== prod/secrets.yaml\n{{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {{name: a{annotations}}}}}",
            pod("a, namespace: shop")
        ));
        let cause = ["prod was not rendered", "external plugins disabled"];
        repository.picket("check . -l baseline").says(2, &cause);
        repository.picket("check . -l baseline --allow-unrendered").says(0, &cause);
        repository.picket("fix . --allow-unrendered").says(1, &["may use its file too"]);
    }
}
