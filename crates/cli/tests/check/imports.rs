//! The match conditions that `picket import` writes, evaluated by `picket check --policies`.

use std::process::Command;

use picket_testkit::cluster::{Scratch, stdout_of};
use serde_json::{Value, json};

use crate::{PICKET, check, stream};

/// No selector and no setting can say what these leave out, so match conditions do.
const SOURCES: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]
  matchConditions: [{name: people, expression: "!request.userInfo.groups.exists(g, g == 'robots')"}]
  validations:
  - expression: "request.namespace == 'prod' ? oldObject.metadata.name != 'one' : !oldObject.metadata.name.endsWith('.ed') || request.userInfo.username == 'bot'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: keep, validationActions: [Deny]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: pods}
spec:
  validationFailureAction: Enforce
  rules:
  - name: main
    match: {any: [{resources: {kinds: [Pod]}}]}
    exclude:
      any:
      - resources: {names: ['debug-?.*'], namespaces: ['dev-*']}
      - resources: {selector: {matchLabels: {tier: infra}}, namespaces: [prod]}
      - {subjects: [{kind: Group, name: robots}], resources: {names: [job]}}
    validate: {podSecurity: {level: baseline, version: latest}}
"#;

/// The objects that the imported policies deny. No verdict may rest on an assumption.
fn denied(objects: &[Value], flags: &str) -> Vec<String> {
    let folder = Scratch::create();
    let mut import = Command::new(PICKET);
    import.args(["import", "--registry", "example.com/picket"]);
    folder.write("policies.yaml", stdout_of(import.arg(folder.write("sources.yaml", SOURCES))));

    let run = check(&folder, &format!("-p policies.yaml --format json {flags}"), &stream(objects));
    let denials = run.results().into_iter().filter(|result| result["allowed"] == false);
    let names = denials.map(|result| {
        let text = |key: &str| result[key].as_str().unwrap();
        assert!(!text("message").contains("match condition"), "{result}");
        assert_eq!(result["assumptions"], Value::Null, "{result}");
        format!("{}/{}", text("namespace"), text("name"))
    });
    names.collect()
}

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

#[test]
fn an_imported_kyverno_rule_leaves_out_what_its_source_did() {
    let pods = [
        ("dev-1", "debug-a.x", Value::Null),
        ("dev-1", "debug-a-x", Value::Null),
        ("dev-1", "infra", json!({"tier": "infra"})),
        ("prod", "debug-a.x", Value::Null),
        ("prod", "infra", json!({"tier": "infra"})),
        ("prod", "job", json!({"tier": "web"})),
    ];
    let pods = pods.map(|(namespace, name, labels)| {
        let mut pod = object("Pod", namespace, name);
        pod["metadata"]["labels"] = labels;
        pod["spec"] = json!({"hostPID": true});
        pod
    });
    let for_anyone = ["dev-1/debug-a-x", "dev-1/infra", "prod/debug-a.x"];
    assert_eq!(denied(&pods, "--as-group robots"), for_anyone);
    assert_eq!(denied(&pods, ""), [&for_anyone[..], &["prod/job"]].concat());
}

#[test]
fn an_imported_delete_guard_keeps_what_its_source_did() {
    let names = ["one", "a.ed", "a-ed"];
    let maps = ["prod", "dev"].map(|place| names.map(|name| object("ConfigMap", place, name)));
    let kept = |flags: &str| denied(&maps.concat(), &format!("--operation delete {flags}"));
    assert_eq!(kept(""), ["prod/one", "dev/a.ed"]);
    assert_eq!(kept("--as bot"), ["prod/one"]);
    assert_eq!(kept("--as-group robots"), [""; 0]);
}
