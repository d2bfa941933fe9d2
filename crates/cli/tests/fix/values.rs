//! Fixes that are made through a chart's values, or a HelmRelease's post-renderers.

use std::fs;

use picket_testkit::cluster::Scratch;
use serde_json::{Value, json};

use crate::{objects, picket, read};

/// The keys have unusual names, and the password differs in each rendering.
const TEMPLATE: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: web, annotations: {}}
stringData: {password: {{ randAlpha 16 }} }
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  securityContext: {{ .Values.web.outerSecurityContext | default (dict \"runAsUser\" 1000) | toJson }}
  containers:
  - {name: app, image: app, securityContext: {{ toJson .Values.web.innerSecurityContext }} }
";
const DEFAULTS: &str = "web:\n  # For the container.\n  innerSecurityContext: {}\n";
const SIDECAR: &str = "  - {name: sidecar, image: sidecar}\n";
const RELEASE: &str = "\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: shop}
spec:
  chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system}}}
";

/// A repository with a chart, whose template ends with `more`, and with further files.
fn repository(more: &str, files: &[(&str, &str)]) -> Scratch {
    let (folder, template) = (Scratch::create(), TEMPLATE.to_owned() + more);
    let chart = [
        (".git/HEAD", ""),
        ("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("chart/values.yaml", DEFAULTS),
        ("chart/templates/web.yaml", &template),
    ];
    for (name, text) in chart.iter().chain(files) {
        fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        folder.write(name, text);
    }
    folder
}

fn fixed_values() -> Value {
    json!({
        "innerSecurityContext": {
            "allowPrivilegeEscalation": false,
            "capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]},
            "runAsNonRoot": true,
        },
        "outerSecurityContext": {"runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    })
}

/// Fixes everything, and gives the document in `file`.
#[track_caller]
fn fix_all(folder: &Scratch, file: &str) -> Value {
    picket(folder, "fix . --write").assert_says(0, &["0 with them"]);
    picket(folder, "check .").assert_says(0, &["0 denied"]);
    objects(&read(folder, file)).remove(0)
}

#[test]
fn a_local_chart_gets_its_values_file_edited() {
    for defaults in [DEFAULTS, "web: {} # For the container.\n"] {
        let folder = repository("", &[("chart/values.yaml", defaults)]);
        assert_eq!(fix_all(&folder, "chart/values.yaml")["web"], fixed_values());
        assert!(read(&folder, "chart/values.yaml").contains("# For the container."));
    }
}

#[test]
fn a_charts_defaults_get_no_fix_that_another_file_of_values_cannot_take() {
    let privileged = ("deploy/prod.yaml", "web: {innerSecurityContext: {privileged: true}}");
    let folder = repository("", &[privileged]);
    picket(&folder, "fix chart --write")
        .assert_says(1, &["chart with deploy/prod.yaml uses its file too"]);
    assert!(!read(&folder, "chart/values.yaml").contains("allowPrivilegeEscalation"));

    let folder = repository("", &[("chart/values-prod.yaml", "web: {replicas: 3}")]);
    assert_eq!(fix_all(&folder, "chart/values.yaml")["web"], fixed_values());
    picket(&folder, "check .").assert_says(0, &["has its default values", "values-prod.yaml"]);
}

#[test]
fn a_key_is_found_by_the_field_that_it_fills() {
    for field in [
        "securityContext: {{ toJson .Values.side }}",
        "{{- with .Values.side }}\n    securityContext: {{ toJson . }}\n    {{- end }}",
    ] {
        let folder = repository(&format!("  - name: b\n    image: b\n    {field}\n"), &[]);
        let values = fix_all(&folder, "chart/values.yaml");
        assert_eq!(values["side"], fixed_values()["innerSecurityContext"]);
    }
}

#[test]
fn a_helm_release_gets_values_and_the_chart_stays() {
    let kustomization = ("apps/kustomization.yaml", "resources: [web.yaml]");
    let folder = repository("", &[("apps/web.yaml", RELEASE), kustomization]);
    picket(&folder, "fix .")
        .assert_says(1, &["+++ b/apps/web.yaml", "+      innerSecurityContext:"]);
    let spec = &fix_all(&folder, "apps/web.yaml")["spec"];
    assert_eq!((&spec["values"]["web"], &spec["postRenderers"]), (&fixed_values(), &Value::Null));
    assert_eq!(read(&folder, "chart/values.yaml"), DEFAULTS);
}

#[test]
fn what_no_value_reaches_goes_to_a_post_renderer_or_is_named() {
    let folder = repository(SIDECAR, &[("web.yaml", RELEASE)]);
    let spec = &fix_all(&folder, "web.yaml")["spec"];
    assert_eq!(spec["values"]["web"], fixed_values());
    let patch = spec["postRenderers"][0]["kustomize"]["patches"][0]["patch"].as_str().unwrap();
    assert!(patch.contains("containers/1/") && !patch.contains("containers/0/"), "{patch}");

    picket(&repository(SIDECAR, &[]), "fix . --write")
        .assert_says(1, &["is not fixed in full", "no value of the chart sets"]);
}

#[test]
fn a_generic_chart_gets_a_context_beside_each_image() {
    let more = "  - {{ toJson (first .Values.more) }}\n  {{- if .Values.securityContext }}\
        {{ fail \"that key has moved\" }}{{ end }}\n";
    let release = format!("{RELEASE}  values:\n    more:\n    - {{name: b, image: b}}\n");
    let spec = &fix_all(&repository(more, &[("web.yaml", &release)]), "web.yaml")["spec"];
    assert_eq!(
        spec["values"]["more"][0]["securityContext"],
        fixed_values()["innerSecurityContext"]
    );
    assert_eq!(spec["postRenderers"], Value::Null);
}

#[test]
fn a_key_that_does_more_than_the_fix_is_left_with_the_cause() {
    let other = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: \
        {{ toJson .Values.web.innerSecurityContext | quote }} }}";
    let shared = "  - {name: b, image: b, securityContext: {{ merge (dict \"privileged\" true) \
        .Values.web.innerSecurityContext | toJson }} }";
    let schema = r#"{"properties": {"web": {"properties": {"innerSecurityContext": {"maxProperties": 0}}}}}"#;
    for (more, schema, cause) in [
        (other, "{}", "web.innerSecurityContext, more would change than the fix"),
        (shared, "{}", "web.innerSecurityContext also goes where the fix is not needed"),
        ("", schema, "web.innerSecurityContext, it would not render"),
    ] {
        let folder = repository(more, &[("chart/values.schema.json", schema)]);
        picket(&folder, "fix . --write").assert_says(1, &[cause]);
        let values = read(&folder, "chart/values.yaml");
        assert!(values.contains("RuntimeDefault") && !values.contains("Escalation"), "{values}");
    }
}

#[test]
fn a_release_is_left_if_another_cluster_needs_less_or_was_not_rendered() {
    let merged = "patches: [{target: {kind: HelmRelease}, patch: '{kind: HelmRelease, metadata: \
        {name: web}, spec: {values: {web: {innerSecurityContext: {privileged: true}}}}}'}]";
    let broken = merged.replace("{innerSecurityContext: {privileged: true}}", "3");
    for (patches, cause) in [(merged, "does not need"), (&broken, "and was not rendered")] {
        let folder = repository(
            "",
            &[
                ("base/web.yaml", RELEASE),
                ("base/kustomization.yaml", "resources: [web.yaml]"),
                ("test/kustomization.yaml", "resources: [../base]"),
                ("prod/kustomization.yaml", &format!("resources: [../base]\n{patches}")),
            ],
        );
        let run = picket(&folder, "fix base test --write --allow-unrendered");
        run.assert_says(1, &[cause]);
        assert!(!read(&folder, "base/web.yaml").contains("Escalation"), "{run:#?}");
    }
}

#[test]
fn an_application_and_a_fleet_bundle_get_values_where_they_have_them() {
    let application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\n\
        spec:\n  destination: {namespace: shop}\n  source:\n    path: chart\n";
    let folder = repository("", &[("web.yaml", application)]);
    let helm = &fix_all(&folder, "web.yaml")["spec"]["source"]["helm"];
    assert_eq!(helm["valuesObject"]["web"], fixed_values());

    let start = "    helm:\n      values: |\n        # Mine.\n        a: 1\n";
    let end = "\n      releaseName: web\n";
    let folder = repository("", &[("web.yaml", &format!("{application}{start}{end}"))]);
    let helm = &fix_all(&folder, "web.yaml")["spec"]["source"]["helm"];
    assert_eq!(objects(helm["values"].as_str().unwrap())[0]["web"], fixed_values());
    let text = read(&folder, "web.yaml");
    assert!(text.contains(start) && text.ends_with(end), "{text}");

    let folder = repository("", &[("chart/fleet.yaml", "# Mine.\ndefaultNamespace: shop\n")]);
    assert_eq!(fix_all(&folder, "chart/fleet.yaml")["helm"]["values"]["web"], fixed_values());
}

#[test]
fn a_helm_chart_gets_its_values_as_text() {
    let folder = repository("", &[]);
    let mut pack = std::process::Command::new("sh");
    pack.args(["-c", "tar cz chart | base64 -w0 && rm -r chart"]).current_dir(folder.path("."));
    let archive = picket_testkit::cluster::stdout_of(&mut pack);
    let object =
        "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: web, namespace: a}";
    let values = "valuesContent: |-\n    web: {innerSecurityContext: {}, outerSecurityContext: {}}";
    folder.write("web.yaml", format!("{object}\nspec:\n  {values}\n  chartContent: {archive}\n"));
    let spec = &fix_all(&folder, "web.yaml")["spec"];
    assert_eq!(objects(spec["valuesContent"].as_str().unwrap())[0]["web"], fixed_values());
}

#[test]
fn a_release_is_left_if_values_that_are_not_known_may_set_a_context() {
    let sealed = "---\napiVersion: bitnami.com/v1alpha1\nkind: SealedSecret\n\
        metadata: {name: a, namespace: shop}\n";
    let from = |more: &str| format!("valuesFrom: [{{kind: Secret, name: a{more}}}]\n{sealed}");
    let variable =
        "values:\n    web:\n      innerSecurityContext:\n        privileged: ${P:=false}\n";
    for (more, status, says) in [
        (from(""), 1, "its encrypted values may set security contexts"),
        (from(", targetPath: password"), 0, "0 with them"),
        (variable.into(), 1, "would rest on a variable"),
    ] {
        let release = format!("{RELEASE}  {more}");
        let folder = repository("", &[("web.yaml", &release)]);
        picket(&folder, "fix . --write").assert_says(status, &[says]);
        assert_eq!(read(&folder, "web.yaml") == release, status == 1, "{more}");
    }
}

#[test]
fn a_release_that_takes_no_patches_is_not_advised_to() {
    let folder = repository(SIDECAR, &[("chart/fleet.yaml", "defaultNamespace: shop\n")]);
    let run = picket(&folder, "fix . --write");
    run.assert_says(1, &["no value of the chart sets", "turn on pod-defaults"]);
    assert!(!run.stdout.contains("--patches"), "{run:#?}");

    let pod = crate::pod("a", &["web"]);
    let folder = repository("", &[("app/fleet.yaml", "namespace: shop\n"), ("app/pod.yaml", &pod)]);
    let run = picket(&folder, "fix app/fleet.yaml");
    run.assert_says(1, &["pod.yaml is not in the input", "turn on pod-defaults"]);
}

#[test]
fn the_diff_shows_a_new_post_renderer() {
    picket(&repository(SIDECAR, &[("web.yaml", RELEASE)]), "fix .")
        .assert_says(1, &["+  postRenderers:", "op: add"]);
}

#[test]
fn each_of_a_kustomizations_charts_gets_its_values_inline() {
    let charts =
        "helmGlobals: {chartHome: .}\nhelmCharts:\n- name: chart # Mine.\n  releaseName: a\n";
    let folder = repository("", &[("kustomization.yaml", charts)]);
    let chart = &fix_all(&folder, "kustomization.yaml")["helmCharts"][0];
    assert_eq!(chart["valuesInline"], json!({"web": fixed_values()}));
    assert!(read(&folder, "kustomization.yaml").starts_with(charts));
    assert_eq!(read(&folder, "chart/values.yaml"), DEFAULTS);
}

#[test]
fn an_application_set_gets_values_in_its_template() {
    let set = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: web}\nspec:\n  \
        generators: [{list: {elements: [{a: one}, {a: two}]}}]\n  template:\n    \
        metadata: {name: '{{a}}'}\n    spec: {destination: {namespace: '{{a}}'}, source: {path: chart}}\n";
    let template = &fix_all(&repository("", &[("web.yaml", set)]), "web.yaml")["spec"]["template"];
    assert_eq!(template["spec"]["source"]["helm"]["valuesObject"]["web"], fixed_values());
}
