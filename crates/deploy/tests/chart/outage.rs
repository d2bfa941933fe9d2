//! What goes through while the policy server is down.

use picket::pod_security::WORKLOAD_KINDS;
use picket_testkit::cluster::{Cluster, Response};
use picket_testkit::pods;
use picket_testkit::probe::Probe;
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::fixture::*;

#[track_caller]
fn assert_waits_for(policy: &str, outcome: Outcome) {
    outcome.fails_with(&format!("failed calling webhook \"clusterwide-picket-{policy}-protect."));
}

#[test]
fn protect_mode_refuses_only_what_it_guards() {
    let cluster = cluster();
    ensure_tiers(&cluster, &["default", "team"]);
    let mut pod = plain_pod("finishing");
    pod["metadata"]["finalizers"] = json!(["example.com/hold"]);
    create(&cluster, "-n shop", &pod).ok();
    let _outage = Webhooks::install_unserved(&cluster, &render(&everything("protect"))).unwrap();

    the_cluster_can_start(&cluster);
    exemptions_hold(&cluster);
    kubectl(&cluster, "-n shop delete pod finishing --wait=false").ok();
    kubectl(&cluster, r#"-n shop patch pod finishing --patch={"metadata":{"finalizers":null}}"#)
        .ok();

    assert_waits_for("pod-security", try_create(&cluster, "-n shop", &plain_pod("web")));
    for blocked in [custom("HelmChart", "rke2-calico"), job("helm-delete-rke2-calico")] {
        assert_waits_for("helmchart-block", try_create(&cluster, "-n kube-system", &blocked));
    }
    assert_waits_for(
        "singleton-name",
        try_create(&cluster, "", &custom("MachineConfiguration", "mine")),
    );
    for target in [
        "tier default",
        "--raw /apis/crd.projectcalico.org/v1/tiers",
        "crd tiers.crd.projectcalico.org",
    ] {
        assert_waits_for("delete-guard", kubectl(&cluster, &format!("delete {target}")));
    }
    let release = custom("HelmRelease", "cluster");
    assert_waits_for("ca-hint-helmreleases", try_create(&cluster, "-n tenant", &release));
}

fn the_cluster_can_start(cluster: &Cluster) {
    for namespace in ["kube-system", "calico-system", "kubewarden", "openshift-dns"] {
        cluster
            .apply(
                &format!("/api/v1/namespaces/{namespace}"),
                &crate::fixture::namespace(namespace, json!({})),
            )
            .ok();
        try_create(cluster, &format!("-n {namespace}"), &plain_pod("agent")).ok();
    }
    try_create(cluster, "-n kube-system", &custom("HelmChart", "rke2-coredns")).ok();
    try_create(cluster, "-n kube-system", &job("helm-install-rke2-calico")).ok();
    try_create(cluster, "-n kube-system", &job("helm-delete-rke2-coredns")).ok();
    try_create(cluster, "", &custom("MachineConfiguration", "cluster")).ok();
    try_create(cluster, "", &custom("Tier", "security")).ok();
    kubectl(cluster, "delete tier team").ok();
    kubectl(cluster, "delete crd widgets.example.com --dry-run=server").ok();
    try_create(cluster, "", &namespace("plain", json!({}))).ok();
    try_create(cluster, "", &namespace("selected", json!({WORKLOAD_LABEL: ""}))).ok();
    try_create(cluster, "-n tenant", &custom("HelmRelease", "other")).ok();
    try_create(cluster, "-n shop", &custom("HelmRelease", "cluster")).ok();
}

fn exemptions_hold(cluster: &Cluster) {
    let mut pod = plain_pod("web");
    let admin = "-n shop --as-group=system:masters";
    try_create(cluster, &format!("{admin} --as=break-glass"), &pod).ok();
    try_create(cluster, &format!("{admin} --as=someone --as-group=sre"), &pod).ok();
    assert_waits_for(
        "pod-security",
        try_create(cluster, &format!("{admin} --as=no-break-glass"), &pod),
    );

    let class = json!({"metadata": {"name": "kata-qemu"}, "handler": "kata"});
    cluster.post("/apis/node.k8s.io/v1/runtimeclasses", &class).ok();
    pod["spec"]["runtimeClassName"] = "kata-qemu".into();
    try_create(cluster, "-n shop", &pod).ok();

    let crd = "crd tiers.crd.projectcalico.org";
    kubectl(cluster, &format!("annotate {crd} picket/allow-delete=true")).ok();
    kubectl(cluster, &format!("delete {crd} --dry-run=server")).ok();
    kubectl(cluster, &format!("annotate {crd} picket/allow-delete-")).ok();
}

#[test]
fn monitor_mode_refuses_nothing() {
    let cluster = cluster();
    ensure_tiers(&cluster, &["default"]);
    let _outage = Webhooks::install_unserved(&cluster, &render(&everything("monitor"))).unwrap();
    try_create(&cluster, "-n shop", &plain_pod("web")).ok();
    try_create(&cluster, "-n kube-system", &custom("HelmChart", "metallb")).ok();
    try_create(&cluster, "", &custom("MachineConfiguration", "mine")).ok();
    try_create(&cluster, "-n tenant", &custom("HelmRelease", "cluster")).ok();
    kubectl(&cluster, "delete tier default").ok();
}

#[track_caller]
fn assert_sent(response: Response) {
    let message = response.message();
    assert!(message.contains("failed calling webhook"), "{message:?}");
}

#[test]
fn compliant_pods_start_unless_they_are_to_be_sent() {
    let cluster = cluster();
    let (hardened, plain) = (recorded("pod-create-small", "web"), plain_pod("web"));
    let mut privileged = plain.clone();
    privileged["spec"]["hostPID"] = true.into();
    for (values, started) in [
        ("settings: {}", 1),
        ("settings: {level: baseline, version: v1.25}", 2),
        ("sendCompliantPods: true", 0),
    ] {
        let policies = render(&format!("podSecurity: {{mode: protect, {values}}}"));
        let _outage = Webhooks::install_unserved(&cluster, &policies).unwrap();
        for (index, pod) in [&hardened, &plain, &privileged].into_iter().enumerate() {
            for workload in [pod, &pods::in_controller("Deployment", pod)] {
                let response = cluster.dry_run("shop", workload);
                if index < started { drop(response.ok()) } else { assert_sent(response) }
            }
        }
    }
}

#[test]
fn a_controller_that_keeps_its_template_can_scale_and_be_deleted() {
    let cluster = cluster();
    let controllers = WORKLOAD_KINDS.iter().filter(|it| !it.route.is_empty()).map(|workload| {
        let api =
            if workload.group.is_empty() { "api" } else { &format!("apis/{}", workload.group) };
        let collection = format!("/{api}/v1/namespaces/shop/{}", workload.resource);
        cluster.post(&collection, &pods::in_controller(workload.kind, &plain_pod("old"))).ok();
        (workload, format!("{collection}/old"))
    });
    let controllers = Vec::from_iter(controllers);
    let _outage =
        Webhooks::install_unserved(&cluster, &render("podSecurity: {mode: protect}")).unwrap();

    for (workload, path) in controllers {
        // A Job's template cannot be changed.
        if workload.kind != "Job" {
            let restart = json!({"metadata": {"annotations": {"restarted": "now"}}});
            let patch = workload.route.rsplit('.').fold(restart, |inner, key| json!({key: inner}));
            assert_sent(cluster.patch(&path, &patch));
        }
        let stop = match workload.kind {
            "Job" | "CronJob" => json!({"spec": {"suspend": true}}),
            "DaemonSet" | "PodTemplate" => json!({"metadata": {"labels": {"stage": "old"}}}),
            _ => json!({"spec": {"replicas": 0}}),
        };
        cluster.patch(&path, &stop).ok();
        // The garbage collector ends a foreground delete by removing its finalizer.
        cluster.delete(&format!("{path}?propagationPolicy=Foreground")).ok();
        cluster.patch(&path, &json!({"metadata": {"finalizers": null}})).ok();
        assert_eq!(cluster.get(&path).status, 404, "{path}");
    }
}

#[test]
fn a_custom_controller_of_any_shape_is_sent_only_if_its_templates_change() {
    let cluster = cluster();
    let template = json!({"spec": plain_pod("web")["spec"]});
    let rollouts = "/apis/argoproj.io/v1alpha1/namespaces/shop/rollouts";
    let specs = [
        ("whole", json!({"template": template, "jobs": [{"template": template}]})),
        ("empty", json!({})),
        ("text", json!("no map")),
        ("list", json!(["template"])),
        ("absent", Value::Null),
    ];
    for (name, spec) in &specs {
        let mut rollout = custom("Rollout", name);
        rollout["spec"] = spec.clone();
        cluster.post(rollouts, &rollout).ok();
    }
    let policies = render(
        "podSecurity: {mode: protect, settings: {workloads: [
           {group: argoproj.io, kind: Rollout, resource: rollouts, templates: [spec.template]},
           {group: argoproj.io, kind: Rollout, resource: rollouts, templates: [spec.jobs.*.template]}]}}",
    );
    let _outage = Webhooks::install_unserved(&cluster, &policies).unwrap();
    for (name, _) in specs {
        let patch = |body: Value| {
            Probe::new("PATCH", format!("{rollouts}/{name}"), Some(body)).send(&cluster)
        };
        patch(json!({"metadata": {"labels": {"stage": "old"}}})).ok();
        patch(json!({"spec": {"replicas": 0}})).ok();
        assert_sent(patch(json!({"spec": {"template": {"spec": {"hostPID": true}}}})));
        assert_sent(patch(json!({"spec": {"jobs": [{"template": {"spec": {"hostPID": true}}}]}})));
    }
    assert_sent(Probe::create(rollouts, custom("Rollout", "new")).send(&cluster));
    assert_sent(cluster.dry_run("shop", &plain_pod("web")));
}
