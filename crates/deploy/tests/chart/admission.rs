//! What `kubectl` sees when the modules serve the chart's policies.

use picket_testkit::cluster::Cluster;
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::fixture::*;

const RESTRICTED: &str = r#"violates PodSecurity "restricted:latest""#;
const HINT: &str = "picket/ca-hint";

#[test]
fn protect_mode_denies_and_mutates() {
    let cluster = cluster();
    ensure_tiers(&cluster, &["default", "kube-admin", "team"]);
    let _webhooks = Webhooks::install(&cluster, &render(&everything("protect"))).unwrap();
    pod_security_denies(&cluster);
    guards_deny(&cluster);
    ca_hint_mutates(&cluster);
}

fn pod_security_denies(cluster: &Cluster) {
    try_create(cluster, "-n shop", &plain_pod("web"))
        .fails_with(&format!("{RESTRICTED}: allowPrivilegeEscalation != false"));
    try_create(cluster, "-n kube-system", &plain_pod("web")).ok();
    try_create(cluster, "-n shop", &job("batch")).fails_with(RESTRICTED);
    kubectl(cluster, "-n shop create deployment web --image=example.com/app")
        .fails_with(RESTRICTED);
    let mut rollout = custom("Rollout", "web");
    rollout["spec"]["template"]["spec"] = plain_pod("web")["spec"].take();
    try_create(cluster, "-n shop", &rollout).fails_with(RESTRICTED);

    let hardened = create(cluster, "-n shop", &recorded("pod-create-small", "hardened")).ok();
    assert_eq!(hardened.stderr, "");
    let debug = "-n shop debug hardened --image=example.com/tools --container=probe";
    kubectl(cluster, &format!("{debug} --profile=sysadmin")).fails_with(
        r#"privileged (container "probe" must not set securityContext.privileged=true)"#,
    );
    kubectl(cluster, &format!("{debug} --profile=restricted")).ok();

    // A pod that got in by an exemption can be relabelled, but cannot run something else.
    create(cluster, "-n shop --as=break-glass --as-group=system:masters", &plain_pod("old")).ok();
    kubectl(cluster, "-n shop label pod old tier=web").ok();
    kubectl(cluster, "-n shop set image pod/old app=example.com/other").fails_with(RESTRICTED);
}

fn guards_deny(cluster: &Cluster) {
    try_create(cluster, "-n kube-system", &custom("HelmChart", "rke2-calico"))
        .fails_with("denied the request: Flux manages rke2-calico now");
    try_create(cluster, "-n kube-system", &custom("HelmChart", "rke2-coredns")).ok();
    try_create(cluster, "-n kube-system", &job("helm-delete-metallb"))
        .fails_with("helmcharts.helm.cattle.io/unmanaged");

    let mut singleton = custom("MachineConfiguration", "cluster");
    try_create(cluster, "", &singleton).ok();
    for metadata in [json!({"name": "mine"}), json!({"generateName": "cluster"})] {
        singleton["metadata"] = metadata;
        try_create(cluster, "", &singleton)
            .fails_with(r#"the only one that is read is named "cluster""#);
    }

    kubectl(cluster, "delete tier team").ok();
    kubectl(cluster, "delete tier kube-admin").fails_with(r#"Tier "kube-admin" is protected"#);
    // `delete --all` would name the objects one by one. This is a true collection delete.
    kubectl(cluster, "delete --raw /apis/crd.projectcalico.org/v1/tiers")
        .fails_with("is protected");
    kubectl(cluster, "get tier default kube-admin").ok();
    kubectl(cluster, "delete crd tiers.crd.projectcalico.org")
        .fails_with("until it is annotated picket/allow-delete=true");
}

fn ca_hint_mutates(cluster: &Cluster) {
    let hint = || cluster.get("/api/v1/namespaces/edge").ok()["metadata"]["labels"][HINT].take();
    kubectl(cluster, "create namespace edge").ok();
    assert_eq!(hint(), Value::Null);
    kubectl(cluster, &format!("label namespace edge {WORKLOAD_LABEL}=yes")).ok();
    assert_eq!(hint(), "add-mgmt-ca-cm");
    kubectl(cluster, &format!("label namespace edge {WORKLOAD_LABEL}-")).ok();
    assert_eq!(hint(), Value::Null);

    let entry = json!([{"kind": "ConfigMap", "name": "add-mgmt-ca-cm", "valuesKey": "values"}]);
    assert_eq!(values_from(cluster, "tenant", "cluster"), entry);
    assert_eq!(values_from(cluster, "tenant", "other"), Value::Null);
    assert_eq!(values_from(cluster, "shop", "cluster"), Value::Null);
}

fn values_from(cluster: &Cluster, namespace: &str, name: &str) -> Value {
    let created =
        try_create(cluster, &format!("-n {namespace}"), &custom("HelmRelease", name)).ok();
    serde_json::from_str::<Value>(&created.stdout).unwrap()["spec"]["valuesFrom"].take()
}

#[test]
fn monitor_mode_only_warns() {
    let cluster = cluster();
    ensure_tiers(&cluster, &["default"]);
    let _webhooks = Webhooks::install(&cluster, &render(&everything("monitor"))).unwrap();
    try_create(&cluster, "-n shop", &plain_pod("web")).ok().warns_of("allowPrivilegeEscalation");
    try_create(&cluster, "-n kube-system", &custom("HelmChart", "metallb"))
        .ok()
        .warns_of("Flux manages metallb now");
    try_create(&cluster, "", &custom("MachineConfiguration", "mine"))
        .ok()
        .warns_of("would be ignored");
    kubectl(&cluster, "delete tier default").ok().warns_of("is protected");
    assert_eq!(values_from(&cluster, "tenant", "cluster"), Value::Null);
}

#[test]
fn namespaces_can_have_their_own_level() {
    let cluster = cluster();
    cluster.create_namespace("legacy", &[("example.com/level", "baseline")]);
    let policies = render(
        "podSecurity:
           mode: protect
           namespaceSelector:
             matchExpressions: [{key: example.com/level, operator: NotIn, values: [baseline]}]
           additional:
             legacy:
               namespaceSelector: {matchLabels: {example.com/level: baseline}}
               settings: {level: baseline}",
    );
    let _webhooks = Webhooks::install(&cluster, &policies).unwrap();
    let mut pod = plain_pod("web");
    try_create(&cluster, "-n legacy", &pod).ok();
    pod["spec"]["hostPID"] = true.into();
    try_create(&cluster, "-n legacy", &pod).fails_with(r#"violates PodSecurity "baseline:latest""#);
    try_create(&cluster, "-n shop", &pod).fails_with(RESTRICTED);
}
