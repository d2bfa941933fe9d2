//! Seeded, varied pods that an API server takes for valid.

use fastrand::Rng;
use serde_json::{Value, json};

const NAMES: [&str; 8] = ["web", "app", "z-proxy", "db", "c10", "c9", "init", "a"];
/// The images of generated containers.
pub const IMAGES: [&str; 6] = [
    "nginx",
    "busybox:1.37",
    "istio/proxyv2:1.24.0",
    "docker.io/library/redis:7",
    "registry.example.com/team/app:2",
    "localhost:5000/tool",
];
const CAPABILITIES: [&str; 10] = [
    "NET_BIND_SERVICE",
    "CHOWN",
    "SYS_CHROOT",
    "NET_ADMIN",
    "NET_RAW",
    "SYS_ADMIN",
    "ALL",
    "chown",
    "CAP_KILL",
    "né \"odd\"\\\t",
];
const SYSCTLS: [&str; 10] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_notsent_lowat",
    "net/ipv4/tcp_syncookies",
    "net.core.somaxconn",
    "kernel.msgmax",
];
const SELINUX_TYPES: [&str; 6] =
    ["", "container_t", "container_kvm_t", "container_engine_t", "spc_t", "unconfined_t"];

/// A Pod that passes at `restricted`, with one container, `app`.
pub fn compliant() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "test"},
        "spec": {
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [compliant_container("app", "registry.example.com/app:1")],
        },
    })
}

/// A container that passes at `restricted` in a [`compliant`] pod.
pub fn compliant_container(name: &str, image: &str) -> Value {
    let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({"name": name, "image": image, "securityContext": context})
}

/// The Pod `pod-<seed>`, in no namespace: from fully hardened to at fault in every way.
pub fn generate(seed: u64) -> Value {
    let mut pod = Generator::new(seed).pod();
    pod["metadata"]["name"] = format!("pod-{seed}").into();
    pod
}

/// An ephemeral container that can be added to the pod of the same seed.
pub fn ephemeral_container(seed: u64) -> Value {
    let mut generator = Generator::new(seed);
    generator.fault_rate = 0.15;
    generator.container("debugger")
}

/// The built-in kinds that hold a pod template.
pub const CONTROLLERS: [&str; 8] = [
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "ReplicationController",
    "PodTemplate",
];

/// One of the [`CONTROLLERS`], with the pod's name, and with its annotations and spec as the template.
pub fn in_controller(kind: &str, pod: &Value) -> Value {
    let labels = json!({"app": "test"});
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod["spec"]});
    if let Some(annotations) = pod["metadata"].get("annotations") {
        template["metadata"]["annotations"] = annotations.clone();
    }
    if kind.ends_with("Job") {
        template["spec"]["restartPolicy"] = "Never".into();
    }
    let spec = json!({"template": template});
    let (api_version, key, content) = match kind {
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => {
            ("apps/v1", "spec", json!({"selector": {"matchLabels": labels}, "template": template}))
        }
        "Job" => ("batch/v1", "spec", spec),
        "CronJob" => {
            ("batch/v1", "spec", json!({"schedule": "@daily", "jobTemplate": {"spec": spec}}))
        }
        "ReplicationController" => ("v1", "spec", spec),
        "PodTemplate" => ("v1", "template", template),
        _ => panic!("{kind} is not a built-in controller"),
    };
    let metadata = json!({"name": pod["metadata"]["name"]});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, key: content})
}

struct Generator {
    rng: Rng,
    /// How often each field departs from the hardened pod.
    fault_rate: f32,
    is_windows: bool,
    has_user_namespace: bool,
    has_host_network: bool,
    is_host_process: bool,
    free_ports: Vec<u16>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let fault_rate = [0.0, 0.01, 0.03, 0.1, 0.3, 0.6][rng.usize(..6)];
        let is_windows = rng.f32() < 0.1;
        let has_user_namespace = !is_windows && rng.f32() < 0.2;
        let has_host_network = !has_user_namespace && rng.f32() < fault_rate;
        let is_host_process = has_host_network && rng.f32() < 0.4;
        let mut free_ports =
            vec![9, 80, 443, 1000, 8080, 9100, 53, 22, 65535, 10, 100, 2, 3, 4, 5, 6];
        rng.shuffle(&mut free_ports);
        Self {
            rng,
            fault_rate,
            is_windows,
            has_user_namespace,
            has_host_network,
            is_host_process,
            free_ports,
        }
    }

    fn departs(&mut self) -> bool {
        self.rng.f32() < self.fault_rate
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Sets a key to one of `choices` now and then. Null removes it.
    fn vary(&mut self, object: &mut Value, key: &str, choices: Value) {
        if self.departs() {
            object[key] = self.pick(choices.as_array().expect("a list"));
            object.as_object_mut().expect("a map").retain(|_, value| !value.is_null());
        }
    }

    fn pod(&mut self) -> Value {
        let mut pod = compliant();
        let spec = &mut pod["spec"];
        spec["securityContext"] = self.pod_context();
        let mut names = NAMES.to_vec();
        self.rng.shuffle(&mut names);
        for (list, count) in [("containers", 1..4), ("initContainers", 0..3)] {
            let chosen = names.split_off(names.len() - self.rng.usize(count));
            spec[list] = chosen.iter().map(|name| self.lasting_container(name, list)).collect();
        }
        let count = self.rng.usize(..4);
        spec["volumes"] = NAMES[..count].iter().map(|name| self.volume(name)).collect();
        if self.has_host_network {
            spec["hostNetwork"] = true.into();
        }
        if self.is_windows {
            spec["os"] = json!({"name": "windows"});
        } else if self.has_user_namespace {
            spec["hostUsers"] = false.into();
        } else {
            self.vary(spec, "hostPID", json!([true, false]));
            if spec["securityContext"]["sysctls"].is_null() {
                self.vary(spec, "hostIPC", json!([true, false]));
            }
        }
        self.annotate(&mut pod);
        pod
    }

    fn pod_context(&mut self) -> Value {
        let mut context = compliant()["spec"]["securityContext"].take();
        self.vary_shared_fields(&mut context);
        if self.is_host_process {
            context["windowsOptions"] = json!({"hostProcess": true});
        }
        if self.is_windows {
            context.as_object_mut().expect("a map").remove("seccompProfile");
        } else if !self.has_host_network && self.departs() {
            let count = self.rng.usize(1..4);
            let mut names = self.rng.choose_multiple(SYSCTLS, count);
            self.rng.shuffle(&mut names);
            context["sysctls"] =
                names.iter().map(|name| json!({"name": name, "value": "1"})).collect();
        }
        context
    }

    fn vary_shared_fields(&mut self, context: &mut Value) {
        self.vary(context, "runAsNonRoot", json!([true, false, null]));
        if self.is_windows {
            return;
        }
        let profiles = json!([
            null, {"type": "Unconfined"}, {"type": "RuntimeDefault"},
            {"type": "Localhost", "localhostProfile": "own"},
        ]);
        self.vary(context, "seccompProfile", profiles.clone());
        self.vary(context, "appArmorProfile", profiles);
        self.vary(context, "runAsUser", json!([0, 1000]));
        let (user, role) = (self.pick(&["", "", "system_u"]), self.pick(&["", "", "system_r"]));
        let kind = self.pick(&SELINUX_TYPES);
        let options = json!([{"type": kind, "user": user, "role": role}, {"level": "s0"}, {}]);
        self.vary(context, "seLinuxOptions", options);
    }

    fn container(&mut self, name: &str) -> Value {
        let mut container = compliant_container(name, self.pick(&IMAGES));
        let context = &mut container["securityContext"];
        if self.is_windows {
            *context = json!({});
        } else {
            self.vary(context, "allowPrivilegeEscalation", json!([true, null]));
            let add: Vec<_> = (0..self.rng.usize(..4)).map(|_| self.pick(&CAPABILITIES)).collect();
            let drop =
                self.pick(&[json!(["ALL"]), json!(["NET_RAW", "ALL"]), json!(["all"]), json!([])]);
            self.vary(
                context,
                "capabilities",
                json!([{"add": add, "drop": drop}, {"add": add}, null]),
            );
            self.vary(context, "privileged", json!([true, false]));
            if context["privileged"] == true {
                context["allowPrivilegeEscalation"] = true.into();
            }
            let mount = if self.has_user_namespace { "Unmasked" } else { "Default" };
            self.vary(context, "procMount", json!([mount]));
        }
        self.vary_shared_fields(context);
        self.vary(context, "windowsOptions", json!([{"hostProcess": self.is_host_process}]));
        if self.rng.f32() < self.fault_rate / 4.0 {
            container.as_object_mut().expect("a map").remove("securityContext");
        }
        container
    }

    /// A container with what ephemeral ones may not have: ports, probes and hooks.
    fn lasting_container(&mut self, name: &str, list: &str) -> Value {
        let mut container = self.container(name);
        container["ports"] = (0..self.rng.usize(..3)).map(|_| self.port()).collect();
        if list == "initContainers" {
            if self.rng.bool() {
                return container;
            }
            container["restartPolicy"] = "Always".into();
        }
        for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
            let handler = self.handler();
            self.vary(&mut container, probe, json!([handler]));
        }
        let hooks = json!([{"postStart": self.handler()}, {"preStop": self.handler()}]);
        self.vary(&mut container, "lifecycle", hooks);
        container
    }

    fn port(&mut self) -> Value {
        let number = self.free_ports.pop().expect("a free port");
        let mut port = json!({"containerPort": number});
        self.vary(&mut port, "hostPort", json!([number, number, 0]));
        port
    }

    fn handler(&mut self) -> Value {
        let host = self.pick(&["", "", "node.example.com", "localhost", "127.0.0.1"]);
        json!({self.pick(&["httpGet", "tcpSocket"]): {"host": host, "port": 80}})
    }

    fn volume(&mut self, name: &str) -> Value {
        let safe = [
            json!({}),
            json!({"emptyDir": {}}),
            json!({"configMap": {"name": "config"}}),
            json!({"secret": {"secretName": "secret"}}),
            json!({"persistentVolumeClaim": {"claimName": "claim"}}),
            json!({"projected": {"sources": []}}),
            json!({"downwardAPI": {}}),
            json!({"csi": {"driver": "csi.example.com"}}),
            json!({"image": {"reference": "busybox"}}),
        ];
        let restricted = [
            json!({"hostPath": {"path": "/var/log"}}),
            json!({"hostPath": {"path": "/var/log/pods/"}}),
            json!({"hostPath": {"path": "/etc"}}),
            json!({"nfs": {"server": "nfs.example.com", "path": "/"}}),
            json!({"gitRepo": {"repository": "repository"}}),
            json!({"flexVolume": {"driver": "example.com/driver"}}),
            json!({"azureFile": {"secretName": "secret", "shareName": "share"}}),
            json!({"gcePersistentDisk": {"pdName": "disk"}}),
        ];
        let mut volume = if self.departs() { self.pick(&restricted) } else { self.pick(&safe) };
        volume["name"] = name.into();
        volume
    }

    /// A legacy annotation must agree with its field, so it goes only where that is unset.
    fn annotate(&mut self, pod: &mut Value) {
        let spec = &pod["spec"];
        let mut annotations = json!({"example.com/note": "line\n\"two\" é"});
        let values = json!(["unconfined", "runtime/default", "localhost/own"]);
        if spec["securityContext"]["seccompProfile"].is_null() {
            self.vary(&mut annotations, "seccomp.security.alpha.kubernetes.io/pod", values.clone());
        }
        let lists =
            ["containers", "initContainers"].map(|list| spec[list].as_array().expect("a list"));
        for container in lists.into_iter().flatten() {
            for (field, prefix) in [
                ("appArmorProfile", "container.apparmor.security.beta.kubernetes.io"),
                ("seccompProfile", "container.seccomp.security.alpha.kubernetes.io"),
            ] {
                let is_inherited =
                    field == "appArmorProfile" && !spec["securityContext"][field].is_null();
                if container["securityContext"][field].is_null() && !is_inherited {
                    let key = format!("{prefix}/{}", container["name"].as_str().expect("a name"));
                    self.vary(&mut annotations, &key, values.clone());
                }
            }
        }
        pod["metadata"]["annotations"] = annotations;
    }
}
