//! "Ready" and `PASSES` must hold, and no exception that could be needed again is called unused.

use std::sync::LazyLock;

use picket::pod_security::DEFAULTED_ANNOTATION;
use picket_testkit::cluster::wait_for;
use picket_testkit::kubewarden::API_VERSION;
use serde_json::{Value, json};

use crate::fixture::*;

/// Each test has namespaces of its own here.
static CLUSTER: LazyLock<Running> = LazyLock::new(Running::start);

fn host_pid(name: &str) -> Value {
    pod(name, json!({"hostPID": true}))
}

fn settings(name: &str, settings: Value) -> String {
    format!("--settings={}", CLUSTER.scratch().write(name, settings.to_string()).display())
}

fn set_status(object: &Value, status: Value) {
    let [namespace, name] =
        ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap());
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
    CLUSTER.patch(&path, &json!({"status": status})).ok();
}

#[test]
fn the_old_pods_of_a_rollout_are_on_their_way_out() {
    CLUSTER.create_namespace("rolling", &[]);
    let pods = || items(&CLUSTER, "/api/v1/namespaces/rolling/pods");
    let path = |kind: &str| format!("/apis/apps/v1/namespaces/rolling/{kind}s/{kind}");
    // No pod gets ready here, so none of the old ones is removed.
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    for (kind, spec) in
        [("Deployment", json!({})), ("DaemonSet", on_delete.clone()), ("StatefulSet", on_delete)]
    {
        create(&CLUSTER, "rolling", &controller(kind, &host_pid(&kind.to_lowercase()), spec));
    }
    wait_for("the first pods", || pods().len() == 3);
    for kind in ["deployment", "daemonset", "statefulset"] {
        CLUSTER
            .patch(&path(kind), &json!({"spec": {"template": {"spec": {"hostPID": false}}}}))
            .ok();
        wait_for("the controller", || {
            CLUSTER.get(&path(kind)).ok()["status"]["observedGeneration"] == 2
        });
    }
    wait_for("the new pod", || pods().len() == 4);
    let scan = |flags: &[&str], status| {
        scan(CLUSTER.kubeconfig(), &[&["-n=rolling"], flags].concat(), status)
    };

    scan(&[], 0).says("rolling 3 0 restricted").says("Ready: no namespace.").says(
        "on their way out, in: DaemonSet rolling/daemonset, Deployment rolling/deployment, StatefulSet",
    );
    scan(&["--suggest-exceptions"], 0).says("No finding needs an exception");

    CLUSTER.patch(&path("deployment"), &json!({"spec": {"paused": true}})).ok();
    scan(&[], 1).says("rolling 3 1 privileged").says("denies Deployment rolling/deployment");
}

#[test]
fn finished_pods_that_would_be_denied_are_a_caveat() {
    for (namespace, pod) in [("builds", host_pid("build")), ("reports", pod("report", json!({})))] {
        CLUSTER.create_namespace(namespace, &[]);
        set_status(&create(&CLUSTER, namespace, &pod), json!({"phase": "Succeeded"}));
    }
    let flags = ["-n=builds", "-n=reports"];

    let run = scan(CLUSTER.kubeconfig(), &flags, 0);

    run.says("Ready: reports.").says("see the caveats, in: builds.");
    run.says("would be denied if they ran again, in: Pod builds/build.");
    let document = scan_json(CLUSTER.kubeconfig(), &flags, 0);
    let builds = &document["namespaces"][0];
    assert_eq!([&builds["ready"], &builds["caveats"]], [&json!(false), &json!(["finishedPods"])]);
    assert_eq!(document["caveats"][0]["subjects"], json!(["Pod builds/build"]));
}

#[test]
fn two_fields_with_one_value_are_two_findings() {
    CLUSTER.create_namespace("twice", &[]);
    let volumes =
        ["one", "two"].map(|name| json!({"name": name, "hostPath": {"path": "/var/log"}}));
    create(&CLUSTER, "twice", &pod("logs", json!({"volumes": volumes})));

    let document = scan_json(CLUSTER.kubeconfig(), &["-n=twice", "--level=baseline"], 1);

    assert_eq!(list(&document["results"][0], "findings").len(), 2);
}

#[test]
fn a_kind_that_is_not_served_is_a_caveat() {
    let kind = json!({"group": "argoproj.io", "kind": "Rolout", "resource": "rollouts", "templates": ["spec.template"]});
    let settings = settings("unserved", json!({"workloads": [kind]}));

    let run = scan(CLUSTER.kubeconfig(), &[&settings, "-n=default"], 0);

    run.says("Ready: no namespace.").says("workloads setting: Rolout in argoproj.io.");
}

#[test]
fn an_exception_beyond_baseline_needs_a_label_and_is_counted() {
    let mut root = pod("root", json!({}));
    root["spec"]["securityContext"]["runAsUser"] = 0.into();
    for (name, pod) in [("bare", host_pid("pid")), ("open", host_pid("pid")), ("mild", root)] {
        CLUSTER
            .create_namespace(name, (name == "open").then_some((ENFORCE, "privileged")).as_slice());
        create(&CLUSTER, name, &pod);
    }
    let exceptions = ["hostNamespaces", "runAsUser"]
        .map(|it| json!({"control": it, "namespaces": ["bare", "open", "mild"]}));
    let flags =
        [&*settings("beyond", json!({"exceptions": exceptions})), "-n=bare", "-n=open", "-n=mild"];

    let run = scan(CLUSTER.kubeconfig(), &flags, 0);

    run.says("Ready: mild, open.").says("own default may still refuse: Pod bare/pid.");
    run.says("LABEL EXCUSED").says("open 1 0 restricted privileged 1");
    assert_eq!(scan_json(CLUSTER.kubeconfig(), &flags, 0)["namespaces"][0]["excused"], 1);
}

#[test]
fn pods_that_crash_after_pod_defaults_are_named() {
    CLUSTER.create_namespace("ingress", &[]);
    let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
    for (name, is_defaulted, state) in [
        ("crashing", true, waiting("CrashLoopBackOff")),
        ("exited", true, json!({"terminated": {"exitCode": 255}})),
        ("refused", true, waiting("CreateContainerConfigError")),
        ("pulling", true, waiting("ImagePullBackOff")),
        ("running", true, json!({"running": {}})),
        ("unchanged", false, waiting("CrashLoopBackOff")),
    ] {
        let mut pod = pod(name, json!({}));
        if is_defaulted {
            pod["metadata"]["annotations"] = json!({DEFAULTED_ANNOTATION: "capabilities"});
        }
        let container = json!({"name": pod["spec"]["containers"][0]["name"], "state": state, "restartCount": 3});
        set_status(&create(&CLUSTER, "ingress", &pod), json!({"containerStatuses": [container]}));
    }

    let run = scan(CLUSTER.kubeconfig(), &["-n=ingress"], 0);

    run.says("cannot start: ingress/crashing, ingress/exited, ingress/refused.")
        .says("Ready: no namespace.");
}

#[test]
fn another_policys_exception_does_not_raise_the_level() {
    CLUSTER.create_namespace("both", &[]);
    create(&CLUSTER, "both", &host_pid("pid"));
    let policy = |name: &str, settings: Value| json!({"apiVersion": API_VERSION, "kind": "ClusterAdmissionPolicy", "metadata": {"name": name}, "spec": pod_security(settings)});
    let exception = json!({"control": "hostNamespaces", "namespaces": ["both"]});
    let text = format!(
        "{}\n---\n{}",
        policy("lenient", json!({"exceptions": [exception]})),
        policy("strict", json!({}))
    );
    let policies = format!("--policies={}", CLUSTER.scratch().write("both.yaml", text).display());

    scan(CLUSTER.kubeconfig(), &[&policies, "-n=both"], 1).says("both 1 1 privileged");
}

#[test]
fn an_exception_is_used_by_whatever_could_need_it_again() {
    let names = ["old-set", "ended-job", "ended-pod", "suspended", "static", "nothing"];
    for name in names {
        CLUSTER.create_namespace(name, &[]);
    }
    create(
        &CLUSTER,
        "old-set",
        &controller("ReplicaSet", &host_pid("old"), json!({"replicas": 0})),
    );
    set_status(&create(&CLUSTER, "ended-pod", &host_pid("ended")), json!({"phase": "Failed"}));
    let mut job = controller("Job", &host_pid("job"), json!({"completions": 0}));
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    create(&CLUSTER, "ended-job", &job);
    let spec = json!({"schedule": "@daily", "suspend": true, "jobTemplate": {"spec": job["spec"]}});
    create(
        &CLUSTER,
        "suspended",
        &json!({"kind": "CronJob", "metadata": {"name": "job"}, "spec": spec}),
    );
    let mut mirror = pod("mirror", json!({"hostPID": true, "nodeName": "node"}));
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    create(&CLUSTER, "static", &mirror);
    let job = || CLUSTER.get("/apis/batch/v1/namespaces/ended-job/jobs/job").ok();
    wait_for("the Job to end", || job()["status"]["completionTime"].is_string());
    let unused = |names: &[&str]| {
        let set = |name: &str| json!({"namespaces": [name], "exceptions": [{"control": "hostNamespaces"}]});
        let sets = Value::from_iter(names.iter().map(|name| (*name, set(name))));
        let flag = settings("usage", json!({"level": "baseline", "exceptionSets": sets}));
        let document = scan_json(CLUSTER.kubeconfig(), &[&flag], 1);
        let notes = list(&document, "notes").iter().filter(|it| it["kind"] == "unusedException");
        Vec::from_iter(notes.map(|note| note["message"].as_str().unwrap().to_owned()))
    };
    // This keeps the exit status the same, whatever the other tests have made.
    CLUSTER.create_namespace("denied", &[]);
    create(&CLUSTER, "denied", &host_pid("pid"));

    let expected =
        ["pod-security: exceptionSets.nothing.exceptions[0] (hostNamespaces) excused nothing"];
    assert_eq!(unused(&names), expected);
    assert_eq!(unused(&["nothing"]), expected, "also if no exception is used");
}

#[test]
fn only_kubernetes_own_controllers_are_taken_to_send_their_pods() {
    for (namespace, api_version) in [("native", "batch/v1"), ("volcano", "batch.volcano.sh/v1")] {
        CLUSTER.create_namespace(namespace, &[]);
        let mut pod = host_pid("worker");
        pod["metadata"]["ownerReferences"] = json!([{
            "apiVersion": api_version, "kind": "Job", "name": "train", "uid": namespace, "controller": true,
        }]);
        create(&CLUSTER, namespace, &pod);
    }
    let exempt = json!({"users": ["system:serviceaccount:kube-system:job-controller"]});
    let settings = settings("senders", json!({"exempt": exempt}));

    let run = scan(CLUSTER.kubeconfig(), &[&settings, "-n=native", "-n=volcano"], 1);

    run.says("native 1 0").says("volcano 1 1").says("denies Job volcano/train");
}

#[test]
fn a_namespace_that_only_warns_is_not_ready() {
    for (namespace, pod) in [("warned", host_pid("pid")), ("warned-ok", pod("app", json!({})))] {
        CLUSTER.create_namespace(namespace, &[]);
        create(&CLUSTER, namespace, &pod);
    }
    let settings = settings("warned", json!({"warnNamespaces": ["warned*"]}));

    let run = scan(CLUSTER.kubeconfig(), &[&settings, "-n=warned", "-n=warned-ok"], 0);

    run.says("warned 1 0 privileged").says("Ready: warned-ok.");
    run.says("without warnNamespaces: Pod warned/pid.");
}

#[test]
fn a_rollout_at_zero_whose_scale_up_would_be_refused_is_not_ready() {
    for (namespace, has_pod) in [("asleep", false), ("awake", true)] {
        CLUSTER.create_namespace(namespace, &[]);
        let uid = namespace;
        let rollout = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web", "uid": uid}});
        for (pod, replicas) in [(host_pid("a"), 0), (pod("b", json!({})), u8::from(has_pod))] {
            let set = controller("ReplicaSet", &pod, json!({"replicas": replicas}));
            create(&CLUSTER, namespace, &owned(set, &rollout));
        }
    }
    wait_for("the pod", || items(&CLUSTER, "/api/v1/namespaces/awake/pods").len() == 1);

    let run = scan(CLUSTER.kubeconfig(), &["-n=asleep", "-n=awake"], 0);

    run.says("Ready: awake.")
        .says("may be denied: Rollout asleep/web (its ReplicaSet would be refused).");
}
