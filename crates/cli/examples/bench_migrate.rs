//! Times `picket import`, and `picket apply` beside kubectl. Takes the path of a release build.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use picket_testkit::cluster::{Cluster, Scratch, stdout_of};
use serde_json::json;

const KUBERNETES: &str = "admissionregistration.k8s.io/v1";

fn main() {
    let picket = std::env::args().nth(1).expect("the path of picket");
    let folder = Scratch::create();
    println!("| Command | Input | Time | kubectl apply --server-side |\n|---|---|---|---|");
    for count in [1, 500, 5000] {
        let input = folder.write("rules.yaml", validating("p", count) + &kyverno(count));
        let mut import = Command::new(&picket);
        import.args(["import", "--registry", "example.com/picket"]).arg(input);
        let best = (0..3).map(|_| milliseconds(&mut import)).min().unwrap_or_default();
        println!("| `picket import` | {} rules | {best} ms | |", count * 2);
    }
    let cluster = Cluster::start();
    for count in [1, 100] {
        let [ours, theirs] = ["ours", "theirs"]
            .map(|owner| folder.write(owner, validating(&format!("{owner}{count}"), count)));
        for state in ["new", "unchanged"] {
            let (own, kubectl) = apply(&cluster, &picket, &ours, &theirs);
            println!(
                "| `picket apply` | {} objects, {state} | {own} ms | {kubectl} ms |",
                count * 2
            );
        }
    }
}

fn apply(cluster: &Cluster, picket: &str, ours: &Path, theirs: &Path) -> (u128, u128) {
    (
        milliseconds(cluster.command(picket).arg("apply").arg(ours)),
        milliseconds(cluster.kubectl().args(["apply", "--server-side", "-f"]).arg(theirs)),
    )
}

fn milliseconds(command: &mut Command) -> u128 {
    let start = Instant::now();
    stdout_of(command);
    start.elapsed().as_millis()
}

fn validating(prefix: &str, count: usize) -> String {
    let pair = |number: usize| {
        let name = format!("{prefix}-{number}");
        let rule = json!({
            "apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["widgets"],
            "operations": ["DELETE"],
        });
        let expression = format!("!(oldObject.metadata.name in ['a', '{name}'])");
        let policy = json!({
            "apiVersion": KUBERNETES, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name},
            "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]},
        });
        let binding = json!({
            "apiVersion": KUBERNETES, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name},
            "spec": {"policyName": name, "validationActions": ["Deny"]},
        });
        format!("---\n{policy}\n---\n{binding}\n")
    };
    (0..count).map(pair).collect()
}

fn kyverno(count: usize) -> String {
    let policy = |number: usize| {
        let exclude = json!([{"controlName": "Capabilities", "images": ["redis*"]}]);
        let rule = json!({
            "name": "main", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
            "validate": {"podSecurity": {"level": "restricted", "exclude": exclude}},
        });
        let policy = json!({
            "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy",
            "metadata": {"name": format!("k-{number}")}, "spec": {"rules": [rule]},
        });
        format!("---\n{policy}\n")
    };
    (0..count).map(policy).collect()
}
