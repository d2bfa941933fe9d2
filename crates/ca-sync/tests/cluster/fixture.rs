//! One Helm release for each test, with its own Secret, selector and ConfigMap name.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::authority::Authority;
use picket_testkit::cluster::{
    Api, Cluster, Process, Scratch, free_port, metric, poll_until, stdout_of, wait_for,
};
use picket_testkit::files::repository;
use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_picket-ca-sync");
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const FLUX_WATCH: &str = "reconcile.fluxcd.io/watch";

/// The audit log also shows writes that change nothing, which a resource version does not.
static AUDIT: LazyLock<Scratch> = LazyLock::new(Scratch::create);

pub static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
    let verbs = ["create", "update", "patch", "delete", "deletecollection"];
    let rule =
        json!({"level": "Metadata", "userGroups": ["system:serviceaccounts"], "verbs": verbs});
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
    Cluster::start_with(&[
        &format!("--audit-policy-file={}", AUDIT.write("policy", policy.to_string()).display()),
        &format!("--audit-log-path={}", AUDIT.path("log").display()),
    ])
});

pub struct Release<'a> {
    pub cluster: &'a Cluster,
    /// Also the name of its namespace and of its copies.
    pub name: &'static str,
    pub account: Api,
    /// The key that lies beside every bundle in the Secret.
    pub authority: Authority,
}

pub fn new_root() -> String {
    Authority::generate().certificate
}

pub fn values_of(pem: &str) -> String {
    format!("additional_ca_delayed_update: {}\n", BASE64_STANDARD.encode(pem))
}

impl<'a> Release<'a> {
    /// `ca_sync` holds the chart's `caSync` values.
    pub fn install(name: &'static str, ca_sync: Value) -> Self {
        Self::install_in(&SHARED, name, ca_sync)
    }

    pub fn install_in(cluster: &'a Cluster, name: &'static str, mut ca_sync: Value) -> Self {
        ca_sync["secret"] = format!("{name}-source/ca").into();
        let selector = json!({"matchLabels": {"served-by": name}});
        let settings = json!({"configMap": name, "namespaceSelector": selector});
        cluster.create_namespace(&format!("{name}-source"), &[]);
        Self::with_values(
            cluster,
            name,
            json!({"caSync": ca_sync, "caHint": {"settings": settings}}),
        )
    }

    pub fn with_values(cluster: &'a Cluster, name: &'static str, values: Value) -> Self {
        cluster.create_namespace(name, &[("pod-security.kubernetes.io/enforce", "restricted")]);
        let values = cluster.scratch().write(&format!("{name}.json"), values.to_string());
        let set = "--set=registry=localhost/picket,caSync.enabled=true,podSecurity.enabled=false";
        let mut helm = cluster.helm();
        helm.args(["install", name]).arg(repository("charts/picket"));
        stdout_of(helm.args(["--namespace", name, set, "--values"]).arg(values));
        let account = cluster.service_account(name, &format!("{name}-ca-sync"));
        Self { cluster, name, account, authority: Authority::generate() }
    }

    pub fn pod_template(&self) -> Value {
        let path = format!("/apis/apps/v1/namespaces/{0}/deployments/{0}-ca-sync", self.name);
        self.cluster.get(&path).ok()["spec"]["template"].take()
    }

    /// The controller as its pod would run it. `flags` replace the chart's of the same name.
    pub fn command(&self, flags: &[&str]) -> Command {
        let pod = self.pod_template()["spec"].take();
        let (container, scratch) = (&pod["containers"][0], self.cluster.scratch());
        let volume = pod["volumes"][0]["configMap"]["name"].as_str().unwrap();
        let files = self.cluster.get(&config_map_path(self.name, volume)).ok();
        let folder = scratch.path(self.name);
        std::fs::create_dir_all(&folder).unwrap();
        for (name, text) in files["data"].as_object().unwrap() {
            std::fs::write(folder.join(name), text.as_str().unwrap()).unwrap();
        }
        let mount = container["volumeMounts"][0]["mountPath"].as_str().unwrap();
        let name_of = |flag: &str| flag.split('=').next().unwrap().to_owned();
        let arguments = (container["args"].as_array().unwrap().iter())
            .map(|flag| flag.as_str().unwrap().replace(mount, folder.to_str().unwrap()))
            .map(|flag| flag.replace("$(POD_IP)", "127.0.0.1"))
            .filter(|flag| flags.iter().all(|ours| name_of(ours) != name_of(flag)));
        let mut command = self.cluster.command(PROGRAM);
        command.env("KUBECONFIG", self.cluster.kubeconfig_for(&self.account, self.name));
        command.args(arguments).args(flags);
        command
    }

    /// An administrator's `--once` with `namespace` as the context's, and not told of any overlap.
    pub fn by_hand(&self, namespace: &str) -> Command {
        let charts = self.command(&["--once", "--port=0"]);
        let is_kept = |flag: &&std::ffi::OsStr| !flag.to_str().unwrap().starts_with("--overlap");
        let mut command = self.cluster.command(PROGRAM);
        command.args(charts.get_args().filter(is_kept));
        command.env("KUBECONFIG", self.cluster.kubeconfig_for(self.cluster, namespace));
        command
    }

    pub fn spawn(&self, flags: &[&str]) -> Controller {
        let port = free_port();
        let own = [&format!("--port={port}"), "--log-level=debug"];
        Controller::spawn(self.cluster, &mut self.command(&[flags, &own].concat()), port)
    }

    /// Starts the controller and waits until it has seen the whole cluster.
    pub fn start(&self) -> Controller {
        let controller = self.spawn(&[]);
        controller.wait_for_metric("ready", 1);
        controller
    }

    /// Runs it with `--once`, and checks the exit status.
    #[track_caller]
    pub fn once(&self, flags: &[&str], status: i32) -> Controller {
        let mut controller = self.spawn(&[flags, &["--once"]].concat());
        let actual = poll_until("--once to end", || controller.process.exit_status());
        assert_eq!(actual.code(), Some(status));
        controller
    }

    pub fn secret_path(&self) -> String {
        format!("/api/v1/namespaces/{}-source/secrets/ca", self.name)
    }

    pub fn set_source(&self, bundle: &str) {
        self.cluster.apply(&self.secret_path(), &self.authority.secret("ca", bundle)).ok();
    }

    /// Puts a new root in the Secret, and returns it.
    pub fn rotate(&self) -> String {
        let root = new_root();
        self.set_source(&root);
        root
    }

    pub fn namespace(&self, suffix: &str, labels: &[(&str, &str)]) -> Tenant<'_> {
        let namespace = format!("{}-{suffix}", self.name);
        self.cluster.create_namespace(&namespace, labels);
        Tenant {
            api: self.cluster,
            namespace_path: format!("/api/v1/namespaces/{namespace}"),
            copy_path: config_map_path(&namespace, self.name),
            copy_name: self.name,
            namespace,
        }
    }

    pub fn served(&self, suffix: &str) -> Tenant<'_> {
        self.namespace(suffix, &[("served-by", self.name)])
    }

    /// The number of writes that its service account has ever asked for.
    pub fn writes(&self) -> usize {
        let user = format!(r#""system:serviceaccount:{0}:{0}-ca-sync""#, self.name);
        let log = std::fs::read_to_string(AUDIT.path("log")).unwrap();
        log.lines().filter(|line| line.contains(&user) && line.contains("RequestReceived")).count()
    }
}

pub fn config_map_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps/{name}")
}

/// A namespace, and the place of the copy in it.
pub struct Tenant<'a> {
    api: &'a Api,
    copy_name: &'a str,
    pub namespace: String,
    pub namespace_path: String,
    pub copy_path: String,
}

impl Tenant<'_> {
    pub fn copy(&self) -> Option<Value> {
        Some(self.api.get(&self.copy_path)).filter(|it| it.status != 404).map(|it| it.ok())
    }

    pub fn holds(&self, pem: &str) -> bool {
        self.copy().is_some_and(|copy| copy["data"]["values"] == values_of(pem))
    }

    #[track_caller]
    pub fn wait_for(&self, pem: &str) {
        wait_for(&format!("the bundle in {}", self.namespace), || self.holds(pem));
    }

    /// Makes a ConfigMap with the copies' name.
    pub fn create(&self, mut object: Value) -> Value {
        object["metadata"]["name"] = self.copy_name.into();
        self.api.post(&format!("{}/configmaps", self.namespace_path), &object).ok()
    }

    pub fn edit(&self, patch: Value) -> Value {
        self.api.patch(&self.copy_path, &patch).ok()
    }

    pub fn deselect(&self) {
        let patch = json!({"metadata": {"labels": {"served-by": null}}});
        self.api.patch(&self.namespace_path, &patch).ok();
    }
}

pub struct Controller {
    pub process: Process,
    pub port: u16,
    log: PathBuf,
}

impl Controller {
    pub fn spawn(cluster: &Cluster, command: &mut Command, port: u16) -> Self {
        let log = cluster.scratch().path(&format!("controller-{port}.log"));
        Self { process: Process::spawn_logged(command, &log), port, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// How many lines hold all of the words.
    pub fn logged(&self, words: &[&str]) -> usize {
        self.log().lines().filter(|line| words.iter().all(|word| line.contains(word))).count()
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &[&str]) {
        wait_for(&format!("{words:?} in the log"), || self.logged(words) > 0);
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, value: usize) {
        let series = format!("picket_ca_sync_{series}");
        wait_for(&format!("{series} to be {value}"), || metric(self.port, &series) == Some(value));
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The controller's log:\n{}", self.log());
        }
    }
}
