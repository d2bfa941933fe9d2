//! What Kubewarden has made of the policies: its namespace, and the live webhooks.

use picket_deploy::{POLICY_NAME_ANNOTATION, POLICY_NAMESPACE_ANNOTATION};
use picket_testkit::cluster::Cluster;
use picket_testkit::kubewarden::{self, API_VERSION, POLICIES};
use serde_json::{Value, json};

use crate::fixture::*;

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const RANCHERS: &str = "cattle-kubewarden-system";

fn add_policy(cluster: &Cluster, name: &str, mode: &str, selector: Value) {
    let mut spec = pod_security(json!({}));
    (spec["mode"], spec["namespaceSelector"]) = (mode.into(), selector);
    let policy = json!({"apiVersion": API_VERSION, "kind": "ClusterAdmissionPolicy", "metadata": {"name": name}, "spec": spec});
    cluster.post(POLICIES, &policy).ok();
}

/// It has no rules, so it is never called.
fn add_webhook(cluster: &Cluster, prefix: &str, policy: &str, selector: Value) {
    let webhook = json!({
        "name": "policy.kubewarden.admission", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": RANCHERS, "name": "policy-server-default"}},
        "namespaceSelector": selector,
    });
    let annotations = json!({POLICY_NAME_ANNOTATION: policy, POLICY_NAMESPACE_ANNOTATION: ""});
    let metadata = json!({"name": format!("{prefix}{policy}"), "annotations": annotations});
    cluster.post(WEBHOOKS, &json!({"metadata": metadata, "webhooks": [webhook]})).ok();
}

#[test]
fn the_live_webhooks_tell_what_the_policies_do() {
    let cluster = Running::start();
    kubewarden::install_crds(&cluster);
    cluster.create_namespace(RANCHERS, &[]);
    cluster.create_namespace("hidden", &[("tier", "app"), ("control-plane", "true")]);
    cluster.create_namespace("app", &[("tier", "app")]);
    cluster.create_namespace("other", &[]);
    create(&cluster, "other", &pod("pid", json!({"hostPID": true})));
    let mut server = controller("Deployment", &pod("server", json!({"hostPID": true})), json!({}));
    server["metadata"]["labels"] = json!({"kubewarden/policy-server": "default"});
    create(&cluster, RANCHERS, &server);
    let (admin, name) = (cluster.kubeconfig(), "picket-pod-security-protect");
    let labels = json!({"tier": "app"});
    add_policy(&cluster, name, "protect", json!({"matchLabels": labels}));

    scan(admin, &[], 0).says(&format!("nothing enforces them: {name}."));

    // A newer release keeps the labels, and AKS adds its own requirement.
    let of_aks = json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]});
    add_webhook(
        &cluster,
        "kw.cap.",
        name,
        json!({"matchLabels": labels, "matchExpressions": [of_aks]}),
    );
    let run = scan(admin, &[], 0);
    run.says(&format!("that its policy selects: hidden ({name})."))
        .says("Ready: app.")
        .says("other 1 exempt");
    assert!(
        !run.stdout.contains("matchLabels") && !run.stdout.contains("no webhook"),
        "{}",
        run.stdout
    );

    // 1.36 discards them.
    cluster.request("DELETE", &format!("{WEBHOOKS}/kw.cap.{name}"), &[], None).ok();
    add_webhook(&cluster, "clusterwide-", name, json!({}));
    let run = scan(admin, &[], 1);
    run.says("other 1 1").says("its webhook lacks namespaceSelector.matchLabels");
    run.says(&format!("{RANCHERS} 1 exempt"));
    assert!(!run.stdout.contains("Caveat"), "{}", run.stdout);
    scan(admin, &["--kubewarden-namespace=other"], 1)
        .says(&format!("{RANCHERS} 1 1"))
        .says("other 1 exempt");

    add_policy(&cluster, "picket-pod-security-monitor", "monitor", json!({}));
    scan(admin, &[], 1).says(&format!("does not prune, delete it: {name}."));

    let rule =
        json!({"apiGroups": ["policies.kubewarden.io"], "resources": ["*"], "verbs": ["list"]});
    let metadata = json!({"name": "policies", "labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    cluster
        .post(
            "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            &json!({"metadata": metadata, "rules": [rule]}),
        )
        .ok();
    let run = scan(&cluster.viewer("auditor", None), &[], 1);
    run.says("the webhook configurations cannot be listed").says(&format!("{RANCHERS} 1 exempt"));
    run.says(&format!("Kubewarden runs in {RANCHERS}, which has the only policy servers"));
    assert!(!run.stdout.contains("nothing enforces"), "{}", run.stdout);
}

#[test]
fn pod_defaults_in_monitor_mode_fills_in_nothing() {
    let cluster = Cluster::start();
    kubewarden::install_crds(&cluster);
    create(&cluster, "default", &pod("unset", json!({"securityContext": {"runAsNonRoot": true}})));
    add_policy(&cluster, "judge", "monitor", json!({}));
    let mut spec = pod_security(json!({}));
    spec["module"] = spec["module"].as_str().unwrap().replace("security", "defaults").into();
    (spec["mode"], spec["mutating"]) = ("monitor".into(), true.into());
    let policy = json!({"apiVersion": API_VERSION, "kind": "ClusterAdmissionPolicy", "metadata": {"name": "fill"}, "spec": spec});
    cluster.post(POLICIES, &policy).ok();

    scan(cluster.kubeconfig(), &[], 1).says("default 1 1 baseline - 0 seccompProfile");

    cluster.patch(&format!("{POLICIES}/fill"), &json!({"spec": {"mode": "protect"}})).ok();
    scan(cluster.kubeconfig(), &[], 0).says("Ready: default");
}
