//! What an imported pod-security policy lets through while its policy server is down.

use picket_deploy::reservation::reserved_by;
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

fn excluding(namespaces: &str) -> Value {
    let mut policy = restricted();
    policy["spec"]["rules"][0]["exclude"] = json!({"resources": {"namespaces": yaml(namespaces)}});
    policy
}

/// The names that an import reserves beyond the six of the system, and what a violation does.
fn reserved(run: &Run) -> (Vec<String>, Value) {
    let [.., policy, binding] = &parse(&run.stdout)[..] else { panic!("{}", run.stderr) };
    let names = reserved_by(policy).expect("a reservation");
    (names[6..].to_vec(), binding["spec"]["validationActions"][0].clone())
}

#[test]
fn compliant_pods_start_and_system_and_exempt_namespaces_stay_reserved() {
    let cluster = Cluster::start();
    let violating = with(pods::compliant(), "spec: {hostPID: true}");
    cluster.post(DEPLOYMENTS, &pods::in_controller("Deployment", &violating)).ok();
    let run = import(&[excluding("[infra, ci-*]")]).exits(0);
    let _webhooks = Webhooks::install_unserved(&cluster, &run.policies()).unwrap();

    cluster.dry_run("default", &pods::compliant()).ok();
    cluster.dry_run("default", &pods::in_controller("Job", &pods::compliant())).ok();
    assert!(cluster.dry_run("default", &violating).message().contains("failed calling webhook"));
    let edit = |patch| cluster.patch(&format!("{DEPLOYMENTS}/test"), &yaml(patch));
    edit("spec: {replicas: 0}").ok();
    let restart = edit("spec: {template: {metadata: {annotations: {restarted: now}}}}");
    assert!(restart.message().contains("failed calling webhook"));

    run.says(&["stricter:", "a system namespace may be created only by"]);
    run.says(&["stricter:", "an exempt namespace may be created only by", ": infra, ci-*"]);
    run.says(&["stricter:", "AKS"]);
    apply(&cluster, &parse(&run.stdout)[1..], &[]).exits(0).says(&["2 created"]);
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let role = "{metadata: {name: maker}, rules: [{apiGroups: [''], resources: [namespaces], verbs: [create]}]}";
    cluster.post(&format!("{rbac}/clusterroles"), &yaml(role)).ok();
    let binding = "{metadata: {name: maker}, roleRef: {kind: ClusterRole, name: maker},
        subjects: [{kind: Group, name: 'system:serviceaccounts'}]}";
    cluster.post(&format!("{rbac}/clusterrolebindings"), &yaml(binding)).ok();
    cluster.create_namespace("infra", &[]);
    let [tenant, operator, exempt] = ["default", "kube-system", "infra"].map(|namespace| {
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
    let job = json!({"metadata": {"name": "ci-1"}});
    for user in [tenant, exempt] {
        assert!(user.post(NAMESPACES, &job).message().contains("is reserved"));
    }
    cluster.post(NAMESPACES, &job).ok();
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

#[test]
fn a_namespace_is_reserved_only_if_its_rule_judges_nothing_there() {
    let overridden = |usual: &str, other: &str| {
        let overrides = json!([{"action": other, "namespaces": ["dev-*", "prod"]}]);
        let mut policy = excluding("[infra]");
        policy["spec"]["validationFailureAction"] = usual.into();
        policy["spec"]["validationFailureActionOverrides"] = overrides;
        import(&[policy]).exits(0)
    };
    for run in [overridden("Enforce", "Audit"), overridden("Audit", "Enforce")] {
        assert_eq!(reserved(&run), (vec!["infra".into()], json!("Deny")));
    }
    let whole =
        exception("e", "p", "match: {any: [{resources: {kinds: [Pod], namespaces: [lab]}}]}");
    assert_eq!(reserved(&import(&[restricted(), whole])).0, ["lab"]);

    // A rule that left out every system namespace itself is as easy to escape.
    let system = json!(picket_deploy::SYSTEM_NAMESPACES).to_string();
    assert_eq!(reserved(&import(&[excluding(&system)])), (vec![], json!("Deny")));
}

#[test]
fn a_rule_that_only_monitors_denies_no_namespace() {
    let audit = "{metadata: {name: q}, spec: {validationFailureAction: Audit}}";
    let audit = with(excluding("[lab]"), audit);
    let alone = import(std::slice::from_ref(&audit)).exits(0);
    assert_eq!(reserved(&alone), (vec!["lab".into()], json!("Warn")));
    assert!(!alone.stderr.contains("may be created"), "{}", alone.stderr);
    let both = import(&[audit, excluding("[infra]")]).exits(0);
    assert_eq!(reserved(&both), (vec!["infra".into()], json!("Deny")));
}
