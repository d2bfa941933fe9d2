//! What goes through while the policy server is down.

use picket_testkit::cluster::{Cluster, wait_for};
use serde_json::json;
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
    let mut webhooks = Webhooks::install(&cluster, &render(&everything("protect"))).unwrap();
    webhooks.stop_server();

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
    let mut webhooks = Webhooks::install(&cluster, &render(&everything("monitor"))).unwrap();
    webhooks.stop_server();
    try_create(&cluster, "-n shop", &plain_pod("web")).ok();
    try_create(&cluster, "-n kube-system", &custom("HelmChart", "metallb")).ok();
    try_create(&cluster, "", &custom("MachineConfiguration", "mine")).ok();
    try_create(&cluster, "-n tenant", &custom("HelmRelease", "cluster")).ok();
    kubectl(&cluster, "delete tier default").ok();
}

#[test]
fn the_documented_emergency_command_removes_picket_and_nothing_else() {
    let cluster = cluster();
    let mut policies = render(&everything("protect"));
    let mut foreign = render("podSecurity: {}").remove(0);
    foreign["metadata"]["name"] = "someone-elses".into();
    policies.push(foreign);
    let mut webhooks = Webhooks::install(&cluster, &policies).unwrap();
    webhooks.stop_server();
    assert_waits_for("pod-security", try_create(&cluster, "-n shop", &plain_pod("web")));

    run_documented(&cluster, "webhookconfigurations").ok();
    let kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
    let left =
        kubectl(&cluster, &format!("get {kinds} -o jsonpath={{.items[*].metadata.name}}")).ok();
    assert_eq!(left.stdout, "clusterwide-someone-elses");
    wait_for("pods to be admitted", || {
        try_create(&cluster, "-n shop", &plain_pod("web")).succeeded
    });
}
