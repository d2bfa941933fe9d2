//! One module on its own: findings, Pods of controllers, and exceptions.

use picket::{Module, Operation};
use picket_check::exceptions::{Evidence, Inventory, Needs};
use picket_check::{Options, Policies, Report, Requester, check};
use serde_json::Value;

use crate::{alone, assert_notes, bad_pod, denied, first, object, source};

const SPEAKER: &str = "\
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: speaker, namespace: net}
spec:
  selector: {matchLabels: {app: speaker}}
  template:
    spec:
      hostNetwork: true
      containers:
      - name: main
        image: example.com/speaker:1
        ports:
        - containerPort: 7946
        - containerPort: 9120
";

fn baseline(settings: &str, manifests: &str) -> Report {
    alone(Module::PodSecurity, &format!("level: baseline\n{settings}"), manifests)
}

#[test]
fn a_controller_is_also_judged_by_its_pod() {
    let report = baseline("", SPEAKER);
    let [row] = Vec::from_iter(report.rows())[..] else { panic!("{report:?}") };
    let message = r#"violates PodSecurity "baseline:latest": host namespaces (hostNetwork=true)"#;
    assert_eq!(row.answer.message, message);
    assert!(row.answer.pod_message.ends_with("uses hostPorts 7946, 9120)"));
    let [_, (port, Some(mark)), _] = Vec::from_iter(row.objections())[..] else {
        panic!("{report:?}")
    };
    assert_eq!(port.path.to_string(), "spec.template.spec.containers[0].ports[0].hostPort");
    assert_eq!((port.value.as_deref(), port.is_pod_only), (Some("7946"), true));
    assert_eq!(port.remedy, "remove hostNetwork, which makes every container port a host port");
    assert_eq!(mark.marked.location.start, picket_yaml::Position { line: 13, column: 11 });
}

#[test]
fn pods_are_denied_even_where_their_controller_is_not() {
    for settings in ["controllers: ignore", "controllers: warn", "exempt: {users: [picket-check]}"]
    {
        let report = baseline(settings, SPEAKER);
        assert_eq!(denied(&report), ["speaker"], "{settings}");
        assert!(first(&report).message.starts_with("violates PodSecurity"), "{settings}");
    }
    let unused = object("v1", "PodTemplate", "name: t", "template: {spec: {hostPID: true}}");
    let report = baseline("controllers: warn", &unused);
    assert_eq!((report.summary().denied, report.summary().warned), (0, 1));
}

#[test]
fn custom_workloads_produce_pods_too() {
    let settings =
        "workloads: [{group: example.com, kind: Set, templates: [spec.jobs.*.template]}]";
    let pod = "{spec: {hostNetwork: true, containers: [{name: c, ports: [{containerPort: 80}]}]}}";
    let jobs = format!("spec: {{jobs: [{{}}, {{template: {pod}}}]}}");
    let report = baseline(settings, &object("example.com/v1", "Set", "name: s", &jobs));
    let fields: Vec<_> = first(&report).objections.iter().map(|it| it.path.to_string()).collect();
    let at = |field| format!("spec.jobs[1].template.spec.{field}");
    assert_eq!(fields, [at("hostNetwork"), at("containers[0].ports[0].hostPort")]);
}

#[test]
fn a_template_in_an_unknown_kind_is_said_not_to_be_judged() {
    let report = baseline("", &SPEAKER.replace("apps/v1", "example.com/v1"));
    assert!(report.rows().next().is_none());
    assert_notes(&report, "the Pods of DaemonSet in group \"example.com\"");
}

#[test]
fn suggestions_cover_the_pod_and_nothing_more() {
    let mut needs = Needs::default();
    needs.add(&baseline("", SPEAKER).objects[0], |_| true);
    let [sets] = &needs.into_sets(&[]).0[..] else { panic!() };
    let settings = sets.to_yaml();
    let expected = "\
exceptionSets:
  net-daemonset-speaker:
    namespaces: [net]
    images: [example.com/speaker]
    containers: [main]
    deployers: {administrators: true}
    exceptions:
      - {control: hostNamespaces, fields: [hostNetwork], values: [\"true\"], appliesTo: [pod]}
      - {control: hostPorts, fields: [ports.hostPort], values: [\"7946\", \"9120\"], appliesTo: [regular]}
";
    assert_eq!(settings, expected);
    assert_eq!(
        serde_json::json!(sets.sets["net-daemonset-speaker"]),
        picket_yaml::single(expected).unwrap().value["exceptionSets"]["net-daemonset-speaker"]
    );

    let report = baseline(&settings, SPEAKER);
    assert_eq!((report.summary().denied, report.summary().excused), (0, 3));
    for (old, new) in [("9120", "22"), ("net}", "other}"), ("example.com", "example.org")] {
        assert_eq!(denied(&baseline(&settings, &SPEAKER.replace(old, new))), ["speaker"], "{new}");
    }
}

#[test]
fn an_exception_that_excused_nothing_is_reported_where_it_is() {
    let settings = "exceptions:\n- control: hostPorts\n- {control: privileged, images: [example.com/speaker]}\n\
                    - {control: privileged, images: [example.com/elsewhere]}";
    let policies = Policies::of_settings(Module::PodSecurity, &[source(settings)]).unwrap();
    let report = check(&policies, &source(SPEAKER), &Options::default());
    let notes = Inventory::notes(&policies, &Evidence::default().with_manifests(&report));
    let [note] = &notes[..] else { panic!("{notes:?}") };
    assert_eq!(note.place.as_ref().unwrap().position.line, 3);
    assert_eq!(note.message, "pod-security: exceptions[1] (privileged) excused nothing");
}

#[test]
fn sidecars_are_mentioned_only_where_the_input_asks_for_them() {
    let annotated = |annotation: &str| {
        SPEAKER.replace(
            "  template:\n",
            &format!("  template:\n    metadata: {{annotations: {{{annotation}}}}}\n"),
        )
    };
    let namespace = object("v1", "Namespace", "name: net, labels: {istio-injection: enabled}", "");
    for manifests in
        [annotated("linkerd.io/inject: enabled"), annotated("dapr.io/enabled: 'true'"), namespace]
    {
        assert_notes(&baseline("", &manifests), "sidecars");
    }
    for manifests in [annotated("sidecar.istio.io/inject: 'false'"), SPEAKER.into()] {
        assert!(baseline("", &manifests).coverage.notes().is_empty());
    }
}

#[test]
fn bad_settings_are_located() {
    let settings = source("exceptions:\n- control: privileged\n  imagez: [a]");
    let error = Policies::of_settings(Module::PodSecurity, &[settings]).err().unwrap().to_string();
    assert!(error.starts_with("test.yaml:3:3: ") && error.contains("\"images\"?"), "{error}");
}

#[test]
fn an_unreadable_field_is_denied_where_it_is() {
    let report = baseline("", &SPEAKER.replace("hostNetwork: true", "hostNetwork: \"true\""));
    assert_eq!(denied(&report), ["speaker"]);
    assert!(first(&report).message.contains("must be true or false"));
    assert_eq!(report.rows().next().unwrap().mark().unwrap().marked.location.start.line, 8);
}

#[test]
fn a_generated_name_is_never_its_prefix() {
    let named = |metadata| object("operator.openshift.io/v1", "MachineConfiguration", metadata, "");
    let report = alone(Module::SingletonName, "", &named("generateName: cluster"));
    assert_eq!(denied(&report), ["cluster"]);
    let report = alone(Module::SingletonName, "", &named("name: cluster, generateName: other"));
    assert_eq!((report.summary().judged, report.summary().denied), (1, 0));
    let chart = object("helm.cattle.io/v1", "HelmChart", "generateName: metallb", "");
    assert_eq!(alone(Module::HelmChartBlock, "", &chart).summary().denied, 0);
    assert_eq!(alone(Module::HelmChartBlock, "names: [metallb*]", &chart).summary().denied, 1);
}

#[test]
fn the_operation_and_the_user_can_be_chosen() {
    let settings = source("rules: [{group: '', kind: Pod, names: [a], allowGroups: [admins]}]");
    let policies = Policies::of_settings(Module::DeleteGuard, &[settings]).unwrap();
    let denials = |operation, groups: &[String]| {
        let options =
            Options { operation, requester: Requester::new("me", groups), ..Options::default() };
        check(&policies, &source(&bad_pod("name: a")), &options).summary().denied
    };
    assert_eq!(denials(Operation::Create, &[]), 0);
    assert_eq!(denials(Operation::Delete, &[]), 1);
    assert_eq!(denials(Operation::Delete, &["admins".into()]), 0);
}

#[test]
fn a_mutation_gives_the_changed_object() {
    let metadata = "name: a, labels: {sylva-project.org/workload-cluster: null}";
    let report = alone(Module::CaHint, "", &object("v1", "Namespace", metadata, ""));
    let mutated = &first(&report).mutation.as_ref().unwrap().after;
    let mutated: Value = serde_json::from_str(mutated.get()).unwrap();
    assert_eq!(mutated["metadata"]["labels"]["picket/ca-hint"], "add-mgmt-ca-cm");
}
