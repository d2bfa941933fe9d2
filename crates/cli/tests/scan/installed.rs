//! A cluster with the chart's policies, and with more Pods than fit on a page.

use std::sync::LazyLock;

use picket_testkit::cluster::{Cluster, Scratch, stdout_of};
use picket_testkit::files::repository;
use picket_testkit::kubewarden::{self, POLICIES};
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::fixture::*;

/// One more than a page holds.
pub const GENERATED: usize = 501;

/// The chart's pod-security policy at `baseline` in monitor mode, which nothing enforces.
pub static GUARDED: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    kubewarden::install_crds(&cluster);
    cluster.install_crd("example.com/v1", "PodSet", "podsets", "Namespaced");
    let settings = json!({
        "level": "baseline",
        "exempt": {"namespaces": ["legacy"]},
        "workloads": [{"group": "example.com", "kind": "PodSet", "resource": "podsets", "templates": ["spec.template"]}],
        "exceptions": [
            {"control": "hostNamespaces", "namespaces": ["team"], "fields": ["hostIPC"]},
            {"control": "sysctls", "namespaces": ["team"]},
        ],
    });
    let values = json!({"registry": "example.com/picket", "podSecurity": {"mode": "monitor", "settings": settings}});
    let mut helm = cluster.helm();
    helm.args(["template", "picket"]).arg(repository("charts/picket"));
    helm.arg("--values").arg(cluster.scratch().write("values.json", values.to_string()));
    for document in picket_yaml::documents(&stdout_of(&mut helm)) {
        let object = document.unwrap().value;
        if object["kind"] == "ClusterAdmissionPolicy" {
            cluster.post(POLICIES, &object).ok();
        }
    }
    for name in ["team", "legacy", "generated"] {
        cluster.create_namespace(name, &[]);
    }
    cluster.create_namespace("oracle", &[(ENFORCE, "restricted")]);
    for namespace in ["team", "legacy", "kube-system"] {
        create(&cluster, namespace, &pod("pid", json!({"hostPID": true})));
    }
    create(&cluster, "team", &pod("ipc", json!({"hostIPC": true})));
    create(&cluster, "team", &pod("root", json!({"securityContext": {"runAsUser": 0}})));
    let mut pod_set = controller("PodSet", &pod("idle", json!({"hostPID": true})), json!({}));
    pod_set["apiVersion"] = "example.com/v1".into();
    create(&cluster, "team", &pod_set);

    let stored = (0..).filter(|&seed| {
        let mut pod = pods::generate(seed);
        pod["metadata"]["name"] = format!("pod-{seed}").into();
        pod["metadata"]["namespace"] = "generated".into();
        cluster.post("/api/v1/namespaces/generated/pods", &pod).is_success()
    });
    assert_eq!(stored.take(GENERATED).count(), GENERATED);
    cluster
});

fn denied(document: &Value) -> Vec<String> {
    let results = list(document, "results").iter().filter(|it| it["allowed"] == false);
    results.map(title).filter(|title| !title.starts_with("generated/")).collect()
}

#[test]
fn installed_policies_judge_as_if_they_protected() {
    let document = scan_json(GUARDED.kubeconfig(), &[], 1);

    assert_eq!(denied(&document), ["team/Pod/pid", "team/PodSet/idle"]);
    let result =
        |name: &str| list(&document, "results").iter().find(|it| title(it) == name).unwrap();
    assert_eq!(result("team/Pod/ipc")["excused"][0]["control"], "hostNamespaces");
    assert_eq!(result("kube-system/Pod/pid")["allowed"], true);
    let run = scan(GUARDED.kubeconfig(), &[], 1);
    run.says("judged by the installed picket-pod-security-monitor at baseline:");
    run.says("of 505 workloads would be denied. No pod-security policy applies to 2 more.");
    run.says("legacy 1 exempt privileged").says("kube-system 1 exempt privileged");
    run.says("exceptions[1] (sysctls) excused nothing").says("Ready: default, oracle.");

    let stricter = scan_json(GUARDED.kubeconfig(), &["--level=restricted"], 1);
    assert_eq!(denied(&stricter), ["team/Pod/pid", "team/Pod/root", "team/PodSet/idle"]);
}

#[test]
fn the_verdict_on_each_pod_is_the_api_servers() {
    let folder = Scratch::create();
    let settings = format!("--settings={}", folder.write("settings", "version: v1.34").display());
    let label = json!({"metadata": {"labels": {format!("{ENFORCE}-version"): "v1.34"}}});
    GUARDED.patch("/api/v1/namespaces/oracle", &label).ok();

    let document = scan_json(GUARDED.kubeconfig(), &[&settings, "-n=generated"], 1);

    let (results, pods) =
        (list(&document, "results"), items(&GUARDED, "/api/v1/namespaces/generated/pods"));
    assert_eq!(results.len(), GENERATED);
    for (result, pod) in results.iter().zip(&pods) {
        assert_eq!(result["name"], pod["metadata"]["name"]);
        assert_eq!(result["allowed"], api_server_admits(&GUARDED, pod), "{pod}");
    }
    assert!(results.iter().any(|result| result["allowed"] == true));
}
