//! Seeded pods and exclusion lists that are about the same few findings, so that they meet.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{with, yaml};

/// One of Kyverno's controls: ways to violate it, and paths and values that an entry may give.
pub struct Control {
    pub name: &'static str,
    in_pod: &'static [&'static str],
    in_container: &'static [&'static str],
    /// From the pod spec, or with a leading `.` from a container.
    paths: &'static [&'static str],
    values: &'static [&'static str],
}

#[rustfmt::skip]
pub const CONTROLS: [Control; 15] = [
    Control { name: "Host Namespaces", in_pod: &["spec: {hostPID: true}", "spec: {hostIPC: true}"], in_container: &[],
        paths: &["hostPID", "hostIPC", "template.spec.hostPID"], values: &["true", "false", "*"] },
    Control { name: "HostPath Volumes", in_container: &[], in_pod: &[
            "spec: {volumes: [{name: a, hostPath: {path: /var/log}}]}",
            "spec: {volumes: [{name: a, hostPath: {path: /var/log}}, {name: b, hostPath: {path: /data}}]}",
            "spec: {volumes: [{name: a, hostPath: {path: /var/log/../../etc}}]}",
            "spec: {volumes: [{name: a, hostPath: {path: //data}}]}"],
        paths: &["volumes[*].hostPath"], values: &["/var/log", "/var/log*", "/data"] },
    Control { name: "Volume Types", in_container: &[], in_pod: &[
            "spec: {volumes: [{name: a, nfs: {server: s, path: /}}]}",
            "spec: {volumes: [{name: a, nfs: {server: s, path: /}}, {name: b, gitRepo: {repository: r}}]}",
            "spec: {volumes: [{name: a, hostPath: {path: /data}}]}"],
        paths: &["volumes[*].nfs", "volumes[*].gitRepo", "volumes[*].hostPath", "volumes[*].unknown"], values: &["junk"] },
    Control { name: "Sysctls", in_container: &[], in_pod: &[
            "spec: {securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}}",
            "spec: {securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}, {name: net.core.somaxconn, value: '1'}]}}",
            "spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat, value: '1'}]}}"],
        paths: &["securityContext.sysctls[*].name"], values: &["kernel.*", "kernel.msgmax", "net.*"] },
    Control { name: "Privileged Containers", in_pod: &[], in_container: &["securityContext: {privileged: true}"],
        paths: &[".securityContext.privileged"], values: &["true", "false"] },
    Control { name: "Host Ports", in_pod: &[], in_container: &[
            "ports: [{containerPort: 1, hostPort: 80}]",
            "ports: [{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 443}]",
            "livenessProbe: {tcpSocket: {host: 127.0.0.1, port: 1}}"],
        paths: &[".ports[*].hostPort"], values: &["80", "8*", "443", "1-500"] },
    Control { name: "/proc Mount Type", in_pod: &["spec: {hostUsers: false}"], in_container: &["securityContext: {procMount: Unmasked}"],
        paths: &[".securityContext.procMount"], values: &["Unmasked", "Default"] },
    Control { name: "Capabilities", in_pod: &[], in_container: &[
            "securityContext: {capabilities: {add: [NET_ADMIN]}}", "securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}",
            "securityContext: {capabilities: {add: [CHOWN]}}", "securityContext: {capabilities: null}",
            "securityContext: {capabilities: {drop: [KILL]}}"],
        paths: &[".securityContext.capabilities.add", ".securityContext.capabilities.drop"], values: &["NET_ADMIN", "NET_RAW", "NET_*", "KILL"] },
    Control { name: "Privilege Escalation", in_pod: &[], in_container: &[
            "securityContext: {allowPrivilegeEscalation: true}", "securityContext: {allowPrivilegeEscalation: null}", "securityContext: null"],
        paths: &[".securityContext.allowPrivilegeEscalation"], values: &["true", "nil", "*"] },
    Control { name: "HostProcess", in_pod: &["spec: {securityContext: {windowsOptions: {hostProcess: true}}}"],
        in_container: &["securityContext: {windowsOptions: {hostProcess: true}}"],
        paths: &["securityContext.windowsOptions.hostProcess", ".securityContext.windowsOptions.hostProcess"], values: &["true"] },
    Control { name: "SELinux", in_pod: &["spec: {securityContext: {seLinuxOptions: {type: spc_t}}}"],
        in_container: &["securityContext: {seLinuxOptions: {type: spc_t}}", "securityContext: {seLinuxOptions: {user: u, role: r}}"],
        paths: &["securityContext.seLinuxOptions.type", ".securityContext.seLinuxOptions.type", ".securityContext.seLinuxOptions.user",
            ".securityContext.seLinuxOptions.role"], values: &["spc_t", "u", "r"] },
    Control { name: "AppArmor", in_pod: &[
            "spec: {securityContext: {appArmorProfile: {type: Unconfined}}}",
            "metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}"],
        in_container: &["securityContext: {appArmorProfile: {type: Unconfined}}"],
        paths: &["securityContext.appArmorProfile.type", ".securityContext.appArmorProfile.type",
            "metadata.annotations[container.apparmor.security.beta.kubernetes.io/app]"], values: &["Unconfined", "unconfined"] },
    Control { name: "Seccomp", in_pod: &[
            "spec: {securityContext: {seccompProfile: {type: Unconfined}}}", "spec: {securityContext: {seccompProfile: null}}"],
        in_container: &["securityContext: {seccompProfile: {type: Unconfined}}"],
        paths: &["securityContext.seccompProfile.type", ".securityContext.seccompProfile.type"], values: &["Unconfined", "junk"] },
    Control { name: "Running as Non-root", in_pod: &[
            "spec: {securityContext: {runAsNonRoot: false}}", "spec: {securityContext: {runAsNonRoot: null}}"],
        in_container: &["securityContext: {runAsNonRoot: false}"],
        paths: &["securityContext.runAsNonRoot", ".securityContext.runAsNonRoot"], values: &["false", "junk"] },
    Control { name: "Running as Non-root user", in_pod: &["spec: {securityContext: {runAsUser: 0}}", "spec: {hostUsers: false}"],
        in_container: &["securityContext: {runAsUser: 0}"],
        paths: &["securityContext.runAsUser", ".securityContext.runAsUser"], values: &["0", "1"] },
];

const IMAGES: [&str; 7] = [
    "example.com/team/app:1",
    "example.com/team/app:1",
    "example.com/team/app:1",
    "example.com/mesh/proxy:2",
    "redis:7",
    "docker.io/library/redis:7",
    "redis.example/x/y:1",
];
const IMAGE_GLOBS: [&str; 8] = [
    "*",
    "*",
    "example.com/team/*",
    "example.com/team/*",
    "*/proxy*",
    "redis*",
    "redis",
    "example.com/*",
];

fn pick<'t>(rng: &mut Rng, items: &[&'t str]) -> &'t str {
    items[rng.usize(..items.len())]
}

impl Control {
    /// A restricted pod with one to three edits.
    pub fn pod(&self, rng: &mut Rng) -> Value {
        let mut container = |name: &str| {
            let context = yaml("{allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}");
            json!({"name": name, "image": pick(rng, &IMAGES), "securityContext": context})
        };
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container("app"), container("side")],
            "initContainers": [container("setup")],
        }});
        let mut places = vec!["/spec/containers/0", "/spec/containers/1", "/spec/initContainers/0"];
        if rng.bool() {
            places.truncate(1);
            pod["spec"]["containers"].as_array_mut().unwrap().truncate(1);
            pod["spec"]["initContainers"] = json!([]);
        }
        for _ in 0..rng.usize(1..=3) {
            let index = rng.usize(..self.in_pod.len() + self.in_container.len());
            let (place, edit) = match index.checked_sub(self.in_pod.len()) {
                None => ("", self.in_pod[index]),
                Some(index) => (pick(rng, &places), self.in_container[index]),
            };
            let part = pod.pointer_mut(place).unwrap();
            *part = with(part.take(), edit);
        }
        pod
    }

    /// An entry that Kyverno's validation accepts.
    pub fn entry(&self, rng: &mut Rng) -> Value {
        let mut entry = json!({"controlName": self.name});
        let is_optional = self.paths.iter().any(|path| path.starts_with('.'))
            && self.paths.iter().any(|path| !path.starts_with('.'));
        if if is_optional { rng.bool() } else { self.paths[0].starts_with('.') } {
            entry["images"] = json!([pick(rng, &IMAGE_GLOBS)]);
        }
        if rng.u8(..3) > 0 {
            let list = pick(rng, &["containers", "containers", "initContainers"]);
            entry["restrictedField"] = match pick(rng, self.paths) {
                path if path.starts_with('.') => format!("spec.{list}[*]{path}"),
                path if path.starts_with("metadata") => path.to_owned(),
                path => format!("spec.{path}"),
            }
            .into();
            entry["values"] = (0..rng.usize(1..=2)).map(|_| pick(rng, self.values)).collect();
        }
        entry
    }
}
