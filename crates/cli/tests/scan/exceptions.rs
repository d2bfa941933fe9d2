//! `picket exceptions --context`, where clusters supply the evidence.

use std::fs;
use std::path::Path;
use std::process::Command;

use picket_testkit::cluster::{Cluster, wait_for};
use picket_testkit::relay::Relay;
use serde_json::{Value, json};

use crate::fixture::{Running, controller, create, items, list, pod, scan, title};
use crate::incomplete::refusal;
use crate::installed::GUARDED;

#[test]
fn only_a_set_that_no_cluster_uses_is_pruned_and_only_if_all_were_read() {
    let cluster = Cluster::start();
    cluster.create_namespace("ops", &[]);
    let account = json!({"metadata": {"name": "default"}});
    cluster.post("/api/v1/namespaces/ops/serviceaccounts", &account).ok();
    create(&cluster, "ops", &pod("agent", json!({"hostPID": true})));
    let kubeconfig = fs::read_to_string(cluster.kubeconfig()).unwrap();
    let context = picket_yaml::single(&kubeconfig).unwrap().value["current-context"].take();
    let (images, exceptions) =
        (["registry.example.com/app"], json!([{"control": "hostNamespaces"}]));
    let set = |name| json!({"namespaces": [name], "images": images, "exceptions": exceptions});
    let sets = json!({"exceptionSets": {"agent": set("ops"), "gone": set("old")}});
    let settings = cluster.scratch().write("settings.json", sets.to_string());
    let prune = |more: &[&str]| {
        let mut command: Command = cluster.command(env!("CARGO_BIN_EXE_picket"));
        command.args(["exceptions", "--prune", "--context", context.as_str().unwrap()]);
        let output = command.args(more).arg("--settings").arg(&settings).output().unwrap();
        let left: Value = serde_json::from_slice(&fs::read(&settings).unwrap()).unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text, left)
    };

    let (status, text, left) = prune(&["--context", "absent"]);
    assert!(status == 2 && text.contains("absent") && left == sets, "{text}");

    let (status, text, left) = prune(&[]);
    assert!(status == 0 && text.contains("Pod ops/agent"), "{text}");
    assert_eq!(left, json!({"exceptionSets": {"agent": set("ops")}}));

    // The set does not cover a debug container, but the pod's successor will have none.
    let debugger = json!({"spec": {"ephemeralContainers": [{"name": "a", "image": "busybox"}]}});
    cluster.patch("/api/v1/namespaces/ops/pods/agent/ephemeralcontainers", &debugger).ok();
    let (_, text, after) = prune(&[]);
    assert!(after == left && text.contains("0 unused"), "{text}");
}

#[test]
fn an_exception_that_only_a_rollback_needs_is_kept() {
    let cluster = Running::start();
    // Neither has a Pod, so only the revision is left of the first template.
    let unplaced = json!({"hostPID": true, "nodeSelector": {"absent": "true"}});
    for (kind, spec) in [("DaemonSet", json!({})), ("StatefulSet", json!({"replicas": 0}))] {
        let name = kind.to_lowercase();
        let path = format!("/apis/apps/v1/namespaces/{name}");
        let revisions = || items(&cluster, &format!("{path}/controllerrevisions")).len();
        cluster.create_namespace(&name, &[]);
        create(&cluster, &name, &controller(kind, &pod("app", unplaced.clone()), spec));
        wait_for("the first revision", || revisions() == 1);
        let fixed = json!({"spec": {"template": {"spec": {"hostPID": false}}}});
        cluster.patch(&format!("{path}/{name}s/app"), &fixed).ok();
        wait_for("the second revision", || revisions() == 2);
    }
    let foreign =
        json!({"kind": "ControllerRevision", "metadata": {"name": "a"}, "data": {"spec": 1}});
    create(&cluster, "default", &foreign);
    let sets = |entries: &[(&str, &str)]| {
        let entry = |&(name, control): &(&str, &str)| {
            let set = json!({"namespaces": [name], "exceptions": [{"control": control}]});
            (format!("{name}-{}", control.to_lowercase()), set)
        };
        json!({"exceptionSets": Value::from_iter(entries.iter().map(entry))})
    };
    let all = [
        ("daemonset", "hostNamespaces"),
        ("statefulset", "hostNamespaces"),
        ("daemonset", "sysctls"),
        ("default", "hostNamespaces"),
    ];
    let rule = json!({"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["list"]});
    let metadata = json!({"name": "webhooks", "labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}});
    let role = json!({"metadata": metadata, "rules": [rule]});
    cluster.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role).ok();
    let viewer = cluster.viewer("pruner", None);
    let view = || cluster.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/view").ok();
    wait_for("the role", || view()["rules"].to_string().contains("admissionregistration"));
    let prune = |code: Option<u16>| {
        let gateway = Relay::gateway(&cluster, &viewer, move |line| {
            refusal(code?, "refused", json!({})).filter(|_| line.contains("controllerrevisions"))
        });
        let config = gateway.kubeconfig(&cluster, "default");
        let settings = cluster.scratch().write("settings.json", sets(&all).to_string());
        let flag = format!("--settings={}", settings.display());
        let scanned = scan(&config, &[&flag], if code == Some(500) { 2 } else { 0 });
        let mut command = cluster.command(env!("CARGO_BIN_EXE_picket"));
        command.env("KUBECONFIG", config).args(["exceptions", "--prune", "--context=relay", &flag]);
        let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
        (scanned, text, serde_json::from_slice::<Value>(&fs::read(settings).unwrap()).unwrap())
    };

    let (_, text, left) = prune(None);
    assert_eq!(left, sets(&all[..2]), "{text}");
    assert!(text.contains("DaemonSet daemonset/app"), "{text}");

    let (scanned, text, left) = prune(Some(403));
    scanned.says("you may not list controllerrevisions").says("Ready: daemonset, default");
    assert_eq!(left, sets(&all[..3]), "{text}");

    let (scanned, text, left) = prune(Some(500));
    scanned.says("cannot list controllerrevisions: refused");
    assert_eq!(left, sets(&all), "{text}");
}

#[test]
fn the_level_flag_overrides_the_installed_policies() {
    let missing = |flags: &[&str]| {
        let mut command = GUARDED.command(env!("CARGO_BIN_EXE_picket"));
        command.args(["exceptions", "--context=test", "--format=json"]).args(flags);
        let document: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
        let found = list(&document, "missing").iter().find(|it| title(it) == "team/Pod/root");
        found.map(|it| it["controls"].clone())
    };
    assert_eq!(missing(&[]), None);
    let controls = missing(&["--level=restricted"]).expect("restricted denies user 0");
    assert!(controls.as_array().unwrap().contains(&json!("runAsUser")), "{controls}");
}

#[test]
fn an_exception_for_a_sidecar_is_kept_while_its_workload_has_no_pod() {
    let cluster = Running::start();
    let all = [("asleep", "on", 0), ("awake", "on", 1), ("unmeshed", "off", 0)];
    for (name, mesh, replicas) in all {
        cluster.create_namespace(name, &[("mesh", mesh)]);
        let spec = json!({"replicas": replicas});
        create(&cluster, name, &controller("Deployment", &pod("app", json!({})), spec));
    }
    wait_for("the pod", || items(&cluster, "/api/v1/pods").len() == 1);
    // No Pod is created after this, so it is never called.
    let webhook = json!({
        "name": "sidecar.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "mesh", "name": "injector"}},
        "namespaceSelector": {"matchLabels": {"mesh": "on"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    });
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.post(path, &json!({"metadata": {"name": "mesh"}, "webhooks": [webhook]})).ok();
    let exceptions = json!([{"control": "capabilities"}]);
    let set = |name| json!({"namespaces": [name], "images": ["proxy"], "exceptions": exceptions});
    let sets = json!({"exceptionSets": Value::from_iter(all.map(|(name, ..)| (name, set(name))))});
    let prune = |kubeconfig: &Path| {
        let settings = cluster.scratch().write("settings.json", sets.to_string());
        let mut command = cluster.command(env!("CARGO_BIN_EXE_picket"));
        command.env("KUBECONFIG", kubeconfig).args(["exceptions", "--prune", "--context=test"]);
        let output = command.arg("--format=json").arg("--settings").arg(settings).output().unwrap();
        let mut document: Value = serde_json::from_slice(&output.stdout).unwrap();
        (document["removed"].take(), document["notes"].to_string())
    };

    let (removed, notes) = prune(cluster.kubeconfig());
    assert_eq!(removed, json!(["exceptionSets.awake", "exceptionSets.unmeshed"]));
    assert!(notes.contains("what a webhook may add"), "{notes}");
    scan(cluster.kubeconfig(), &[], 0)
        .says("Ready: awake, default, unmeshed.")
        .says("Deployment asleep/app (sidecar.example.com may change it).");

    let (removed, notes) = prune(&cluster.viewer("pruner", None));
    assert_eq!(removed, json!(["exceptionSets.awake"]));
    assert!(notes.contains("mutatingwebhookconfigurations cannot be listed"), "{notes}");
}
