//! What an imported pod-security policy lets through while its policy server is down.

use picket_testkit::cluster::{Cluster, wait_for};
use picket_testkit::pods;
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::support::*;

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
const NAMESPACES: &str = "/api/v1/namespaces?dryRun=All";

fn restricted() -> Value {
    pod_rule("p", &json!({"level": "restricted"}))
}

#[test]
fn compliant_pods_start_and_system_namespaces_stay_reserved() {
    let cluster = Cluster::start();
    let violating = with(pods::compliant(), "spec: {hostPID: true}");
    cluster.post(DEPLOYMENTS, &pods::in_controller("Deployment", &violating)).ok();
    let run = import(&[restricted()]).exits(0);
    let _webhooks = Webhooks::install_unserved(&cluster, &run.policies()).unwrap();

    cluster.dry_run("default", &pods::compliant()).ok();
    cluster.dry_run("default", &pods::in_controller("Job", &pods::compliant())).ok();
    assert!(cluster.dry_run("default", &violating).message().contains("failed calling webhook"));
    let edit = |patch| cluster.patch(&format!("{DEPLOYMENTS}/test"), &yaml(patch));
    edit("spec: {replicas: 0}").ok();
    let restart = edit("spec: {template: {metadata: {annotations: {restarted: now}}}}");
    assert!(restart.message().contains("failed calling webhook"));

    run.says(&["stricter:", "a system namespace may be created only by"]);
    apply(&cluster, &parse(&run.stdout)[1..], &[]).exits(0).says(&["2 created"]);
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let role = "{metadata: {name: maker}, rules: [{apiGroups: [''], resources: [namespaces], verbs: [create]}]}";
    cluster.post(&format!("{rbac}/clusterroles"), &yaml(role)).ok();
    let binding = "{metadata: {name: maker}, roleRef: {kind: ClusterRole, name: maker},
        subjects: [{kind: Group, name: 'system:serviceaccounts'}]}";
    cluster.post(&format!("{rbac}/clusterrolebindings"), &yaml(binding)).ok();
    let [tenant, operator] = ["default", "kube-system"].map(|namespace| {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        cluster.post(&accounts, &yaml("metadata: {name: a}")).ok();
        cluster.service_account(namespace, "a")
    });
    let [calico, shop] = ["calico-system", "shop"].map(|name| json!({"metadata": {"name": name}}));
    wait_for("the reservation", || {
        tenant.post(NAMESPACES, &calico).message().contains("is reserved")
    });
    tenant.post(NAMESPACES, &shop).ok();
    operator.post(NAMESPACES, &calico).ok();
}

#[test]
fn names_are_reserved_only_for_a_rule_that_judged_system_namespaces() {
    let mut narrow = restricted();
    narrow["spec"]["rules"][0]["match"]["any"][0]["resources"]["namespaces"] = json!(["shop"]);
    assert_eq!(parse(&import(&[narrow]).exits(0).stdout).len(), 1);

    // An export of a cluster's ValidatingAdmissionPolicies holds an earlier reservation.
    let first = import(&[restricted()]).stdout;
    let again = import(&[&parse(&first)[1..], &[restricted()]].concat()).exits(0);
    assert_eq!(again.says(&["skipped:", "Binding p-system-namespaces"]).stdout, first);
}
