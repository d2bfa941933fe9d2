//! Runs Kyverno's command line, and finds what imported policies make of the same objects.

use std::collections::BTreeSet;
use std::process::Command;

use picket::{AnyPolicy, Request};
use picket_testkit::cluster::Scratch;
use serde_json::{Value, json};

use crate::support::*;

/// The kind, namespace and name of an object, or of a report's reference to one.
pub fn identity(object: &Value) -> String {
    // The reports differ on the namespace of an object that has none.
    let is_global = object["kind"] == "Namespace" || object["kind"] == "ClusterRole";
    let keys = if is_global { &["kind", "name"][..] } else { &["kind", "namespace", "name"] };
    let text = |key: &&str| object[key].as_str().or(object["metadata"][key].as_str()).unwrap();
    keys.iter().map(text).collect::<Vec<_>>().join(" ")
}

/// The pairs of policy and resource that Kyverno fails.
pub fn kyverno_failures(
    sources: &[Value],
    resources: &[Value],
    namespaces: &Value,
) -> BTreeSet<(String, String)> {
    let folder = Scratch::create();
    let (exceptions, policies): (Vec<_>, Vec<_>) =
        sources.iter().cloned().partition(|source| source["kind"] == "PolicyException");
    let values = json!({"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Values", "namespaceSelector": namespaces});
    let mut command = Command::new("kyverno");
    command.arg("apply").arg(folder.write("policies.yaml", stream(&policies)));
    command.arg("--resource").arg(folder.write("resources.yaml", stream(resources)));
    command.arg("--values-file").arg(folder.write("values.yaml", values.to_string()));
    if !exceptions.is_empty() {
        command.arg("--exceptions").arg(folder.write("exceptions.yaml", stream(&exceptions)));
    }
    command.args(["--policy-report", "--output-format", "json"]);
    // Collecting less often saves it a quarter of its time.
    command.env("GOGC", "400");
    let run = Run::of(command.env("KUBECONFIG", folder.path("none")));
    let reports = run.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let results: Vec<Value> =
        reports.flat_map(|report| report["results"].as_array().cloned()).flatten().collect();
    let text = |value: &Value| value.as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let ran: BTreeSet<String> = results.iter().map(|result| text(&result["policy"])).collect();
    assert_eq!(ran.len(), policies.len(), "Kyverno skipped a policy: {run:?}");
    assert_eq!(results.iter().find(|result| result["result"] == "error"), None);
    let failed = results.iter().filter(|result| result["result"] == "fail");
    failed.map(|result| (text(&result["policy"]), identity(&result["resources"][0]))).collect()
}

/// The pairs of policy and resource that `picket check` denies under the imported `policies`.
pub fn denied_by_check(policies: &str, resources: &[Value]) -> BTreeSet<(String, String)> {
    let folder = Scratch::create();
    let mut check = Command::new(PICKET);
    check.args(["check", "--format", "json", "--policies"]);
    check.arg(folder.write("policies.yaml", policies));
    let report =
        yaml(&Run::of(check.arg(folder.write("in.yaml", stream(resources)))).exits(1).stdout);
    let denied = report["results"].as_array().unwrap().iter().filter(|it| it["allowed"] == false);
    denied.map(|result| (result["policy"].as_str().unwrap().to_owned(), identity(result))).collect()
}

pub fn allows(policy: &AnyPolicy, request: &str) -> bool {
    let denial = policy.review(Request::from_json(request).unwrap()).denial;
    denial
        .inspect(|denial| assert!(denial.starts_with("violates PodSecurity"), "{denial}"))
        .is_none()
}

/// The phrase of the account that explains a different verdict. Each of the `explanations` is a
/// label, a phrase, and texts of which the object's JSON must hold one.
pub fn explanation(
    explanations: &[(&str, &'static str, &[&str])],
    account: &[&str],
    is_allowed: bool,
    pod: &Value,
) -> Option<&'static str> {
    let (direction, pod) = (if is_allowed { "looser" } else { "stricter" }, pod.to_string());
    let mut fitting = explanations.iter().filter(|(own, phrase, signs)| {
        *own == direction
            && account
                .iter()
                .any(|line| line.trim().starts_with(direction) && line.contains(phrase))
            && signs.iter().any(|sign| pod.contains(sign))
    });
    fitting.next().map(|(_, phrase, _)| *phrase)
}
