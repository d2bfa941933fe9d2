//! Runs the command, and builds the objects that it reads.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;

use picket_testkit::cluster::{Cluster, Scratch};
use serde_json::{Value, json};

pub const PICKET: &str = env!("CARGO_BIN_EXE_picket");
pub const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
pub const POLICIES: &str = "/apis/policies.kubewarden.io/v1/clusteradmissionpolicies";

/// A server as it comes: without Kubewarden, and with MutatingAdmissionPolicy off.
pub static PLAIN: LazyLock<Cluster> = LazyLock::new(Cluster::start);

pub const ADMISSION_CONFIGURATION: &str = "
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: baseline, enforce-version: v1.30, warn: restricted}
      exemptions: {namespaces: [psa-exempt], usernames: [bot], runtimeClasses: [kata]}";

/// A server with [`ADMISSION_CONFIGURATION`], and with MutatingAdmissionPolicy on, at v1beta1
/// beside the validating kinds at v1.
pub static CONFIGURED: LazyLock<Cluster> = LazyLock::new(|| {
    let folder = Scratch::create();
    let file = folder.write("admission.yaml", ADMISSION_CONFIGURATION);
    Cluster::start_with(&[
        &format!("--admission-control-config-file={}", file.display()),
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ])
});

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: status.code().expect("no crash"),
            stdout: text(stdout),
            stderr: text(stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one line, of either stream, holds all the parts.
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        let mut lines = self.stdout.lines().chain(self.stderr.lines());
        let is_said = lines.any(|line| parts.iter().all(|part| line.contains(part)));
        assert!(is_said, "no line has {parts:?}:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// The ClusterAdmissionPolicies that were printed.
    pub fn policies(&self) -> Vec<Value> {
        xtask::webhooks::policies_in(&self.stdout).unwrap()
    }

    /// The spec of the only policy that was printed.
    #[track_caller]
    pub fn spec(&self) -> Value {
        let [policy] = &self.policies()[..] else { panic!("{}{}", self.stdout, self.stderr) };
        policy["spec"].clone()
    }

    /// The lines of the account's entry whose heading holds `subject`.
    #[track_caller]
    pub fn entry(&self, subject: &str) -> Vec<&str> {
        let is_heading = |line: &str| !line.starts_with(' ') && line.contains(subject);
        let mut lines = self.stderr.lines().skip_while(|line| !is_heading(line));
        let heading = lines.next().unwrap_or_else(|| panic!("no {subject} in {}", self.stderr));
        [heading].into_iter().chain(lines.take_while(|line| line.starts_with(' '))).collect()
    }

    /// Asserts that nothing was printed but a refusal that gives `reason`.
    #[track_caller]
    pub fn refuses(self, reason: &str) {
        assert_eq!(self.stdout, "", "{}", self.stderr);
        self.exits(1).says(&["not carried over:"]).says(&["because:", reason]).says(&["instead:"]);
    }
}

pub fn parse(text: &str) -> Vec<Value> {
    picket_yaml::documents(text).map(|document| document.unwrap().value).collect()
}

pub fn yaml(text: &str) -> Value {
    picket_yaml::single(text).unwrap().value
}

pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

pub fn import_path(path: &Path, flags: &[&str]) -> Run {
    let mut command = Command::new(PICKET);
    Run::of(command.args(["import", "--registry", "example.com/picket"]).arg(path).args(flags))
}

pub fn import_text(text: &str) -> Run {
    import_path(&Scratch::create().write("input.yaml", text), &[])
}

pub fn import(objects: &[Value]) -> Run {
    import_text(&stream(objects))
}

pub fn apply_path(cluster: &Cluster, path: &Path, flags: &[&str]) -> Run {
    Run::of(cluster.command(PICKET).arg("apply").arg(path).args(flags))
}

pub fn apply(cluster: &Cluster, objects: &[Value], flags: &[&str]) -> Run {
    apply_path(cluster, &Scratch::create().write("input.yaml", stream(objects)), flags)
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// `base` with the keys of a YAML map laid over it.
pub fn with(mut base: Value, overlay: &str) -> Value {
    fn lay(base: &mut Value, overlay: Value) {
        match overlay {
            Value::Object(map) if base.is_object() => {
                map.into_iter().for_each(|(key, value)| lay(&mut base[key], value));
            }
            other => *base = other,
        }
    }
    lay(&mut base, yaml(overlay));
    base
}

/// A ValidatingAdmissionPolicy on `widgets.example.com`.
pub fn vap(name: &str, operations: &[&str], expression: &str) -> Value {
    let rule = json!({
        "apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["widgets"],
        "operations": operations,
    });
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": expression}],
    });
    object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", name, spec)
}

pub fn binding(policy: &str) -> Value {
    let spec = json!({"policyName": policy, "validationActions": ["Deny"]});
    object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", policy, spec)
}

/// An enforcing ClusterPolicy with one rule, named `main`.
pub fn kyverno(name: &str, rule: &str) -> Value {
    let rule = with(json!({"name": "main"}), rule);
    let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
    object("kyverno.io/v1", "ClusterPolicy", name, spec)
}

/// An enforcing podSecurity rule for Pods.
pub fn pod_rule(name: &str, pod_security: &Value) -> Value {
    let rule = json!({
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "validate": {"podSecurity": pod_security},
    });
    kyverno(name, &rule.to_string())
}

/// A PolicyException for the rule `main` of a policy, and its generated copies.
pub fn exception(name: &str, policy: &str, spec: &str) -> Value {
    let named = json!({"exceptions": [{"policyName": policy, "ruleNames": ["main", "autogen-*"]}]});
    let exception = object("kyverno.io/v2", "PolicyException", name, with(named, spec));
    with(exception, "metadata: {namespace: kyverno}")
}

/// A PolicyException for a ValidatingPolicy.
pub fn cel_exception(name: &str, policy: &str, expression: &str) -> Value {
    let spec = json!({
        "policyRefs": [{"name": policy, "kind": "ValidatingPolicy"}],
        "matchConditions": [{"name": "c", "expression": expression}],
    });
    let exception = object("policies.kyverno.io/v1", "PolicyException", name, spec);
    with(exception, "metadata: {namespace: kyverno}")
}

/// Set `PICKET_SEED` to try other generated input.
pub fn seed() -> u64 {
    std::env::var("PICKET_SEED").map_or(1, |seed| seed.parse().unwrap())
}
