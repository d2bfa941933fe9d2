//! The clusters that the tests share, and the command.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use picket_testkit::cluster::{Cluster, Process, poll_until, wait_for};
use picket_testkit::pods;
use serde_json::{Value, json};

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
/// The value of an environment variable, which no output may hold.
pub const SECRET: &str = "s3cret-value";

/// A cluster with the workload controllers and one Node. It has no kubelet, so Pods stay pending.
pub struct Running {
    _controller_manager: Process,
    cluster: Cluster,
}

impl Running {
    pub fn start() -> Self {
        let cluster = Cluster::start();
        cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "node"}})).ok();
        let linux = json!({"labels": {"kubernetes.io/os": "linux"}});
        cluster
            .patch("/api/v1/nodes/node", &json!({"metadata": linux, "spec": {"taints": null}}))
            .ok();
        let mut command = Command::new("kube-controller-manager");
        command.arg("--kubeconfig").arg(cluster.kubeconfig()).env("NO_PROXY", "127.0.0.1").args([
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--controllers=deployment,replicaset,daemonset,statefulset,job,clusterrole-aggregation",
        ]);
        let log = cluster.scratch().path("kube-controller-manager.log");
        Self { _controller_manager: Process::spawn_logged(&mut command, &log), cluster }
    }

    /// A kubeconfig for a new account that has the `view` role in one namespace, or everywhere.
    pub fn viewer(&self, name: &str, namespace: Option<&str>) -> std::path::PathBuf {
        let metadata = json!({"name": name});
        self.post("/api/v1/namespaces/default/serviceaccounts", &json!({"metadata": metadata}))
            .ok();
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        });
        let (bindings, scope) = match namespace {
            Some(it) => (format!("namespaces/{it}/rolebindings"), format!("namespaces/{it}/")),
            None => ("clusterrolebindings".into(), String::new()),
        };
        self.post(&format!("/apis/rbac.authorization.k8s.io/v1/{bindings}"), &binding).ok();
        let account = self.service_account("default", name);
        wait_for("the view role", || account.get(&format!("/api/v1/{scope}pods")).is_success());
        self.kubeconfig_for(&account, "default")
    }
}

impl Deref for Running {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub fn items(cluster: &Cluster, path: &str) -> Vec<Value> {
    serde_json::from_value(cluster.get(path).ok()["items"].take()).unwrap()
}

/// Whether Kubernetes' own `restricted` takes the Pod. The cluster needs the namespace `oracle`.
pub fn api_server_admits(cluster: &Cluster, pod: &Value) -> bool {
    let metadata = json!({"name": "pod", "annotations": pod["metadata"]["annotations"]});
    let copy = json!({"metadata": metadata, "spec": pod["spec"]});
    let answer = cluster.post("/api/v1/namespaces/oracle/pods?dryRun=All", &copy);
    assert!(answer.is_success() || answer.message().contains("PodSecurity"), "{answer:?}");
    answer.is_success()
}

/// A pod that passes `restricted`, with some fields of its spec replaced.
pub fn pod(name: &str, spec: Value) -> Value {
    let mut pod = pods::compliant();
    pod["metadata"] = json!({"name": name, "labels": {"app": name}});
    spec.as_object().unwrap().iter().for_each(|(key, value)| pod["spec"][key] = value.clone());
    pod
}

/// A controller of `pod`, with some further fields in its spec.
pub fn controller(kind: &str, pod: &Value, spec: Value) -> Value {
    let template = json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
    let mut object =
        json!({"kind": kind, "metadata": {"name": pod["metadata"]["name"]}, "spec": spec});
    object["spec"]["template"] = template;
    if kind != "Job" {
        object["spec"]["selector"] = json!({"matchLabels": pod["metadata"]["labels"]});
    }
    object
}

/// The spec of a policy that judges Pods.
pub fn pod_security(settings: Value) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    let module =
        format!("registry://example.com/picket/pod-security:v{}", env!("CARGO_PKG_VERSION"));
    json!({"module": module, "mutating": false, "rules": [rule], "settings": settings})
}

pub fn create(cluster: &Cluster, namespace: &str, object: &Value) -> Value {
    let kind = object["kind"].as_str().unwrap().to_lowercase();
    let group = match kind.as_str() {
        "pod" | "configmap" => "api/v1",
        "job" | "cronjob" => "apis/batch/v1",
        "kafka" | "podset" => "apis/example.com/v1",
        _ => "apis/apps/v1",
    };
    cluster.post(&format!("/{group}/namespaces/{namespace}/{kind}s"), object).ok()
}

pub fn owned(mut object: Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true,
    }]);
    object
}

/// One of each kind of workload. No test changes them.
pub static SHOP: LazyLock<Running> = LazyLock::new(|| {
    let cluster = Running::start();
    for name in ["shop", "mesh", "data", "labelled", "clean"] {
        cluster.create_namespace(name, &[]);
    }
    cluster.create_namespace("oracle", &[(ENFORCE, "restricted")]);
    let add = |namespace: &str, object: Value| create(&cluster, namespace, &object);
    let pods_of = |app: &str| items(&cluster, &format!("/api/v1/pods?labelSelector=app={app}"));
    let host_pid = |name: &str| pod(name, json!({"hostPID": true}));
    let env = json!([{"name": "PASSWORD", "value": SECRET}]);
    let bare = json!([{"name": "app", "image": "example.com/app:1", "env": env}]);
    let unhardened = |name: &str, context: Value| {
        pod(name, json!({"securityContext": context, "containers": bare}))
    };

    let recreate = json!({"replicas": 3, "strategy": {"type": "Recreate"}});
    add("shop", controller("Deployment", &host_pid("web"), recreate));
    add("shop", controller("DaemonSet", &host_pid("agent"), json!({})));
    add("shop", controller("StatefulSet", &unhardened("db", json!({})), json!({})));
    let mut job = controller("Job", &host_pid("done"), json!({}));
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    add("shop", job.clone());
    job["spec"]["template"]["metadata"]["labels"]["app"] = "nightly".into();
    job["metadata"]["name"] = "nightly-1".into();
    let schedule = json!({"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}});
    let nightly =
        add("shop", json!({"kind": "CronJob", "metadata": {"name": "nightly"}, "spec": schedule}));
    add("shop", owned(job, &nightly));
    add("clean", controller("Deployment", &pod("good", json!({})), json!({"replicas": 2})));

    // A ReplicaSet will adopt this Pod, which is as a mesh's webhook would have left it.
    let (plain, mut injected) = (pod("meshed", json!({})), pod("meshed", json!({})));
    let mut proxy = pods::compliant_container("proxy", "example.com/proxy:1");
    proxy["securityContext"]["capabilities"]["add"] = json!(["NET_ADMIN"]);
    injected["spec"]["containers"].as_array_mut().unwrap().insert(0, proxy);
    add("mesh", injected);

    let [kafka, pod_set] = ["Kafka", "PodSet"].map(|kind| {
        cluster.install_crd(
            "example.com/v1",
            kind,
            &format!("{}s", kind.to_lowercase()),
            "Namespaced",
        );
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "events"}})
    });
    let kafka = add("data", kafka);
    let pod_set = add("data", owned(pod_set, &kafka));
    for name in ["broker-0", "broker-1"] {
        add("data", owned(unhardened(name, json!({"runAsUser": 1000})), &pod_set));
    }
    add("data", owned(controller("Deployment", &pod("exporter", json!({})), json!({})), &kafka));
    let notes = add("data", json!({"kind": "ConfigMap", "metadata": {"name": "notes"}}));
    let driver = add("data", owned(pod("driver", json!({})), &notes));
    add("data", owned(pod("executor", json!({})), &driver));

    add("labelled", host_pid("early"));
    let label = json!({"metadata": {"labels": {ENFORCE: "baseline"}}});
    cluster.patch("/api/v1/namespaces/labelled", &label).ok();
    add("kube-system", host_pid("proxy"));
    let mut mirror = pod("static-node", json!({"hostPID": true, "nodeName": "node"}));
    mirror["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    add("clean", owned(mirror, &cluster.get("/api/v1/nodes/node").ok()));

    let done = poll_until("the Job's Pod", || pods_of("done").pop());
    let path = format!(
        "/api/v1/namespaces/shop/pods/{}/status",
        done["metadata"]["name"].as_str().unwrap()
    );
    cluster.patch(&path, &json!({"status": {"phase": "Succeeded"}})).ok();
    wait_for("the first revision", || pods_of("web").len() == 3);
    // The ReplicaSet must see the injected Pod, or it would make a second one and may keep that.
    // Pods are seen in order, so that holds once a later one has been counted.
    wait_for("a later Pod to be counted", || {
        let exporter = cluster.get("/apis/apps/v1/namespaces/data/deployments/exporter").ok();
        exporter["status"]["replicas"] == 1
    });
    add("mesh", controller("ReplicaSet", &plain, json!({})));
    let mut second =
        unhardened("web", json!({"runAsUser": 1000, "runAsNonRoot": null, "seccompProfile": null}));
    second["spec"]["hostPID"] = false.into();
    let edit = json!({"spec": {"template": {"spec": second["spec"]}}});
    cluster.patch("/apis/apps/v1/namespaces/shop/deployments/web", &edit).ok();
    wait_for("the controllers", || {
        let job = cluster.get("/apis/batch/v1/namespaces/shop/jobs/done").ok();
        let counts =
            ["web", "agent", "db", "nightly", "good", "exporter"].map(|it| pods_of(it).len());
        counts == [3, 1, 1, 1, 2, 1]
            && pods_of("web").iter().all(|pod| pod["spec"]["hostPID"] != true)
            && pods_of("meshed")[0]["metadata"]["ownerReferences"].is_array()
            && job["status"]["completionTime"].is_string()
    });
    cluster
});

pub struct Run {
    pub stdout: String,
    pub stderr: String,
}

/// Runs `picket scan`, and checks its exit status.
#[track_caller]
pub fn scan(kubeconfig: &Path, flags: &[&str], status: i32) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_picket"));
    let output =
        command.env_clear().env("KUBECONFIG", kubeconfig).arg("scan").args(flags).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout:.3000}{stderr}");
    assert!(!stdout.contains(SECRET) && !stderr.contains(SECRET));
    Run { stdout, stderr }
}

#[track_caller]
pub fn scan_json(kubeconfig: &Path, flags: &[&str], status: i32) -> Value {
    serde_json::from_str(&scan(kubeconfig, &[flags, &["--format=json"]].concat(), status).stdout)
        .unwrap()
}

impl Run {
    /// Asserts that a line of either stream holds `text`, however many spaces pad its words.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let mut lines = self.stdout.lines().chain(self.stderr.lines());
        let is_said =
            lines.any(|line| Vec::from_iter(line.split_whitespace()).join(" ").contains(text));
        assert!(is_said, "no line has {text:?}:\n{}{}", self.stdout, self.stderr);
        self
    }
}

/// Such as `shop/Deployment/web`.
pub fn title(result: &Value) -> String {
    ["namespace", "kind", "name"].map(|key| result[key].as_str().unwrap()).join("/")
}

pub fn list<'v>(document: &'v Value, key: &str) -> &'v [Value] {
    document[key].as_array().unwrap_or_else(|| panic!("no {key} in {document}"))
}
