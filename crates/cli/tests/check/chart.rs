//! `--policies` with what the chart prints.

use picket_testkit::cluster::Scratch;
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::{Run, chart_policies, check, stream};

fn with_chart(values: &str, args: &str, objects: &[Value]) -> Run {
    let folder = Scratch::create();
    folder.write("policies.yaml", chart_policies(&format!("podSecurity.mode=protect,{values}")));
    check(&folder, &format!("--policies policies.yaml {args}"), &stream(objects))
}

fn plain_pod(context: Value) -> Value {
    let container = json!({"name": "a", "image": "a", "securityContext": context});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [container]}})
}

#[test]
fn a_compliant_pod_passes_without_a_note() {
    let run = with_chart("", "", &[pods::compliant()]);
    assert_eq!((run.status, &*run.stdout), (0, "1 object in 1 file: 0 denied, 1 passed\n"));
}

#[test]
fn a_stricter_level_gets_past_the_condition_for_compliant_pods() {
    let status = |args| {
        with_chart("podSecurity.settings.level=baseline", args, &[plain_pod(json!({}))]).status
    };
    assert_eq!([status(""), status("--level restricted")], [0, 1]);
}

#[test]
fn a_reserved_namespace_is_noted() {
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-flannel"}});
    assert!(with_chart("", "", &[namespace]).stdout.contains("whose name the policies reserve"));
}

#[test]
fn pod_defaults_fills_in_what_it_would_in_a_cluster() {
    let pod = plain_pod(json!({"runAsUser": 1000}));
    let objects = [pods::in_controller("Deployment", &pod), pod];
    assert_eq!(with_chart("", "--format json", &objects).json()["summary"]["denied"], 2);
    let run = with_chart("podDefaults.enabled=true", "", &objects);
    assert_eq!(run.status, 0, "{}", run.stdout);
    assert!(run.stdout.contains("changes the Pods of Deployment default/a"), "{}", run.stdout);

    // Nothing says who runs this one, so it is left to be denied.
    let unknown = [pods::in_controller("Deployment", &plain_pod(json!({})))];
    let results = with_chart("podDefaults.enabled=true", "--format json", &unknown).results();
    let findings = results.iter().flat_map(|result| result["findings"].as_array().unwrap());
    assert_eq!(Vec::from_iter(findings.map(|it| &it["fix"])), ["dependsOnImage", "dependsOnImage"]);
}
