//! Nobody gets around pod-security by creating a system namespace that does not exist yet.

use picket_deploy::SYSTEM_NAMESPACES;
use picket_deploy::reservation::reserved_by;
use picket_testkit::cluster::{Cluster, wait_for};
use serde_json::{Value, json};

use crate::fixture::{Outcome, kubectl, template};

const RESERVED: &str = "this name is reserved for a system namespace";

/// Applies what `helm template` prints, as Argo CD would, without Kubewarden's own kinds.
fn apply(cluster: &Cluster, values: &str) {
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(&template(values).ok().stdout).unwrap();
    objects.retain(|object| object["kind"] != "ClusterAdmissionPolicy");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let file = cluster.scratch().write("objects.json", list.to_string());
    Outcome::of(cluster.kubectl().args(["apply", "--server-side", "--filename"]).arg(file)).ok();
}

#[test]
fn only_administrators_and_system_components_create_system_namespaces() {
    let cluster = Cluster::start();
    for grant in [
        "clusterrole creator --verb=create --resource=namespaces",
        "clusterrolebinding creator --clusterrole=creator --group=system:authenticated",
        "clusterrolebinding editor --clusterrole=editor --user=platform",
    ] {
        kubectl(&cluster, &format!("create {grant}")).ok();
    }
    let rule = json!({
        "apiGroups": ["policies.kubewarden.io"], "resources": ["clusteradmissionpolicies"],
        "verbs": ["patch"],
    });
    let editor = json!({"metadata": {"name": "editor"}, "rules": [rule]});
    cluster.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &editor).ok();
    let create = |user: &str, name: &str| {
        kubectl(&cluster, &format!("create namespace {name} --dry-run=server --as={user}"))
    };

    apply(&cluster, "");
    wait_for("the warning", || create("tenant", "kube-flannel").stderr.contains(RESERVED));
    create("tenant", "kube-flannel").ok().warns_of(RESERVED);

    // One protecting policy is enough to make a system namespace worth having.
    apply(&cluster, "podSecurity: {presets: [openshift], additional: {pilot: {mode: protect}}}");
    wait_for("the denial", || !create("tenant", "openshift-mine").succeeded);
    for name in ["kube-flannel", "calico-system", "tigera-operator", "openshift-mine"] {
        create("tenant", name).fails_with(RESERVED);
    }
    for user in ["system:serviceaccount:shop:default", "system:serviceaccount:kube-system2:a"] {
        create(user, "calico-system").fails_with(RESERVED);
    }
    let generated = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "openshift-"}});
    crate::fixture::try_create(&cluster, "--as=tenant", &generated).fails_with(RESERVED);

    assert_eq!(create("tenant", "calico-system2").ok().stderr, "");
    for user in [
        "platform",
        "system:serviceaccount:tigera-operator:tigera-operator",
        "system:serviceaccount:kube-system:helm-rke2-calico",
        "system:serviceaccount:openshift-network-operator:default",
    ] {
        create(user, "calico-system").ok();
    }

    // The API server makes its own system namespaces again, as on a new cluster.
    cluster.delete("/api/v1/namespaces/kube-node-lease").ok();
    let mut namespace = cluster.get("/api/v1/namespaces/kube-node-lease").ok();
    namespace["spec"]["finalizers"] = json!([]);
    cluster.put("/api/v1/namespaces/kube-node-lease/finalize", &namespace).ok();
    cluster.stop_api_server();
    cluster.start_api_server();
    wait_for("the namespace", || {
        cluster.get("/api/v1/namespaces/kube-node-lease").body["status"]["phase"] == "Active"
    });

    let path = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    let mut stored = cluster.get(&format!("{path}/picket-system-namespaces")).ok();
    assert_eq!(reserved_by(&stored).unwrap()[..SYSTEM_NAMESPACES.len()], SYSTEM_NAMESPACES);
    stored["spec"]["validations"][0]["expression"] = "true".into();
    assert_eq!(reserved_by(&stored), None);
}

#[test]
fn the_reservation_can_be_left_out() {
    for values in ["reserveSystemNamespaces: false", "enabled: false", "systemNamespaces: []"] {
        let rendered = template(&format!("podSecurity: {{{values}}}")).ok().stdout;
        assert!(!rendered.contains("ValidatingAdmissionPolicy"), "{values}");
    }
}
