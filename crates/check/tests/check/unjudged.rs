//! Nothing that holds containers passes without a verdict or the reason why it has none.

use picket::Module;
use picket_check::{GapKind, NoteKind, Report};
use picket_testkit::files::repository;

use crate::{alone, assert_notes, first, object};

fn case(name: &str) -> Report {
    let path = repository(&format!("crates/check/tests/cases/custom-kinds/{name}.yaml"));
    alone(Module::PodSecurity, "", &std::fs::read_to_string(path).unwrap())
}

#[test]
fn each_gets_its_true_reason() {
    for (name, reasons) in [
        ("dep.enc", &["SOPS has encrypted"][..]),
        ("prometheus", &["at spec.containers.*, which are in no pod template"]),
        ("task", &["at spec.steps.*, which are in no pod template"]),
        (
            "custom-kinds",
            &[
                "with the template spec.replicatedJobs.*.template.spec.template",
                "with the template spec.jobTargetRef.template",
                "the objects that Template in group \"template.openshift.io\" holds at objects.*",
            ],
        ),
    ] {
        let report = case(name);
        assert!(report.rows().next().is_none() && report.coverage.errors.is_empty(), "{report:?}");
        assert_eq!(report.coverage.notes().len(), reasons.len(), "{:#?}", report.coverage.notes());
        for (note, reason) in report.coverage.notes().iter().zip(reasons) {
            assert!(matches!(note.kind, NoteKind::Gap(GapKind::NotJudged | GapKind::Encrypted)));
            assert!(note.message.contains(reason) && !note.message.contains("ENC["), "{note:?}");
        }
    }
}

#[test]
fn containers_beside_a_named_template_are_noted() {
    let settings = "workloads: [{group: example.com, kind: Run, templates: [spec.driver]}]";
    let pod = "{spec: {containers: [{name: a, image: a}]}}";
    let run = |spec: String| {
        alone(Module::PodSecurity, settings, &object("example.com/v1", "Run", "name: r", &spec))
    };
    assert_notes(&run(format!("spec: {{driver: {pod}, worker: {pod}}}")), "template spec.worker");
    let notes = run(format!("spec: {{driver: {pod}}}")).coverage.notes().to_vec();
    assert!(notes.iter().all(|note| !note.message.contains("Run")), "{notes:?}");
}

#[test]
fn a_script_is_noted() {
    let workflow = object(
        "argoproj.io/v1alpha1",
        "Workflow",
        "name: a",
        "spec: {templates: [{script: {image: a}}]}",
    );
    assert_notes(&alone(Module::PodSecurity, "", &workflow), "at spec.templates.*.script");
}

#[test]
fn an_image_alone_is_not_a_container() {
    let schema = "spec: {properties: {containers: {items: {properties: {image: {type: string}}}}}}";
    let manifests = object("example.com/v1", "Policy", "name: a", "spec: {image: example.com/a}")
        + &object("example.com/v1", "Schema", "name: a", schema);
    assert!(alone(Module::PodSecurity, "", &manifests).coverage.notes().is_empty());
}

#[test]
fn an_encrypted_environment_does_not_stop_a_verdict() {
    let pod = |field: &str| {
        let spec = format!("sops: {{}}, spec: {{containers: [{{name: a, image: a, {field}}}]}}");
        alone(Module::PodSecurity, "", &object("v1", "Pod", "name: a", &spec))
    };
    assert_eq!(pod("env: [{name: a, value: 'ENC[x]'}]").summary().judged, 1);
    assert_notes(&pod("securityContext: {privileged: 'ENC[x]'}"), "SOPS has encrypted");
}

#[test]
fn a_fragment_is_denied_only_for_what_it_sets() {
    let judged = |selector: &str, container: &str| {
        let spec = format!(
            "spec: {{{selector} template: {{spec: {{containers: [{{name: a, {container}}}]}}}}}}"
        );
        alone(Module::PodSecurity, "", &object("apps/v1", "Deployment", "name: a", &spec))
    };
    let controls = |report: &Report| {
        Vec::from_iter(first(report).objections.iter().map(|it| it.control.name()))
    };
    assert_eq!(controls(&judged("selector: {},", "image: a")).len(), 4);
    for (selector, image) in [("", "image: a,"), ("selector: {},", "")] {
        let report = judged(selector, image);
        assert!(first(&report).allowed);
        assert_notes(&report, "such a fragment is denied only for what it sets");
        let sets = format!(
            "{image} securityContext: {{privileged: true, capabilities: {{drop: [NET_RAW]}}}}"
        );
        assert_eq!(controls(&judged(selector, &sets)), ["privileged", "capabilities"]);
    }
}

#[test]
fn a_workload_without_containers_does_not_count_as_passed() {
    let sidecar = "{spec: {initContainers: [{name: a, image: a}]}}";
    for (version, kind, spec) in [
        ("apps/v1", "Deployment", "{replicas: 2}"),
        ("apps/v1", "Deployment", "{selector: {}, template: {spec: {nodeName: a}}}"),
        ("batch/v1", "CronJob", "{schedule: '@daily'}"),
        ("batch/v1", "Job", &format!("{{template: {sidecar}}}")),
    ] {
        let manifest = object(version, kind, "name: a", &format!("spec: {spec}"));
        let report = alone(Module::PodSecurity, "", &manifest);
        assert_notes(&report, "such a fragment");
        assert_eq!(report.summary().partial, 1, "{spec}");
    }
}

#[test]
fn a_helm_chart_config_is_noted_as_not_rendered() {
    let config = object("helm.cattle.io/v1", "HelmChartConfig", "name: traefik", "spec: {}");
    let report = alone(Module::PodSecurity, "", &config);
    assert_notes(&report, "HelmChartConfigs of K3s or RKE2, whose charts are not rendered");
    assert_eq!(report.summary().unread, 1);
}
