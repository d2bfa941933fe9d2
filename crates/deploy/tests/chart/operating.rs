//! The commands of docs/operating.md find all of Picket's policies, whatever their names.

use picket_testkit::cluster::{Cluster, wait_for};
use picket_testkit::kubewarden::{POLICIES, install_crds};
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::fixture::*;

/// A pod-security policy under another name, as `picket import` would make it, or with another module.
fn renamed(policy: &Value, name: &str, module: &str) -> Value {
    let mut policy = policy.clone();
    policy["metadata"] = json!({"name": name});
    policy["spec"]["module"] = format!("registry://{REGISTRY}/{module}").into();
    policy
}

fn store(cluster: &Cluster, policies: &[Value]) {
    install_crds(cluster);
    cluster.delete(POLICIES).ok();
    for policy in policies {
        cluster.post(POLICIES, policy).ok();
    }
}

#[test]
fn the_documented_emergency_command_removes_picket_and_nothing_else() {
    let cluster = cluster();
    let protecting = render("podSecurity: {mode: protect}").remove(0);
    let mut policies = render(&everything("protect"));
    policies.extend([
        renamed(&protecting, "require-restricted", "pod-security:v0.1.0"),
        renamed(&protecting, "pinned", &format!("pod-security@sha256:{}", "0".repeat(64))),
        renamed(&render("")[0], "someone-elses", "pod-security-extras:v1"),
    ]);
    // The first webhook has outlived its policy.
    store(&cluster, &policies[1..]);
    let _outage = Webhooks::install_unserved(&cluster, &policies).unwrap();
    try_create(&cluster, "-n shop", &plain_pod("web")).fails_with("failed calling webhook");

    run_documented(&cluster, "webhookconfigurations").ok();
    let kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
    let left =
        kubectl(&cluster, &format!("get {kinds} -o jsonpath={{.items[*].metadata.name}}")).ok();
    assert_eq!(left.stdout, "clusterwide-someone-elses");
    wait_for("pods to be admitted", || {
        try_create(&cluster, "-n shop", &plain_pod("web")).succeeded
    });
}

#[test]
fn the_documented_audit_query_shows_failures_errors_and_missing_reports() {
    let cluster = cluster();
    let mut policies = render("{singletonName: {enabled: true}, deleteGuard: {enabled: true}}");
    let pod_security = render("").remove(0);
    policies.extend([
        renamed(&pod_security, "imported", "pod-security:v0.1.0"),
        renamed(&pod_security, "unreported", "helmchart-block:v0.1.0"),
        renamed(&pod_security, "someone-elses", "safe-labels:v1"),
    ]);
    store(&cluster, &policies);

    let api = "openreports.io/v1alpha1";
    let report = |kind: &str, path: &str, scope: Value, results: &[(&str, &str)]| {
        let results = results.iter().map(|(policy, result)| {
            json!({"policy": format!("clusterwide-{policy}"), "result": result, "message": "why"})
        });
        let report = json!({
            "apiVersion": api, "kind": kind, "metadata": {"name": scope["name"]}, "scope": scope,
            "results": Value::from_iter(results),
        });
        cluster.post(&format!("/apis/{api}/{path}"), &report).ok();
    };
    cluster.install_crd(api, "Report", "reports", "Namespaced");
    cluster.install_crd(api, "ClusterReport", "clusterreports", "Cluster");
    let pod = |name: &str| json!({"kind": "Pod", "namespace": "shop", "name": name});
    let (reports, main) = ("namespaces/shop/reports", "picket-pod-security-monitor");
    report("Report", reports, pod("a"), &[(main, "fail"), ("imported", "error")]);
    report("Report", reports, pod("b"), &[(main, "pass"), ("someone-elses", "fail")]);
    let singleton = json!({"kind": "MachineConfiguration", "name": "mine"});
    report(
        "ClusterReport",
        "clusterreports",
        singleton,
        &[("picket-singleton-name-protect", "fail")],
    );

    let printed = run_documented(&cluster, "openreports.io").ok().stdout;
    let expected = [
        "imported\terror\tshop\tPod\ta\twhy",
        "picket-pod-security-monitor\tfail\tshop\tPod\ta\twhy",
        "picket-singleton-name-protect\tfail\t\tMachineConfiguration\tmine\twhy",
        "unreported\tno results",
    ];
    assert_eq!(Vec::from_iter(printed.lines()), expected);
}
