//! Settings with very many exceptions.

use picket_testkit::cluster::Scratch;
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::{check, picket};

fn sets(count: usize, set: &Value) -> Value {
    (0..count).map(|index| (format!("set-{index}"), set.clone())).collect()
}

#[test]
fn settings_that_no_policy_server_could_hold_are_refused() {
    let folder = Scratch::create();
    let images = Vec::from_iter((0..100).map(|it| format!("example.com/{}-{it}", "a".repeat(100))));
    let set = json!({"images": images, "exceptions": [{"control": "hostPorts"}]});
    let settings = json!({"exceptionSets": sets(100, &set)});
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]});
    let policy = json!({
        "apiVersion": "policies.kubewarden.io/v1", "kind": "ClusterAdmissionPolicy", "metadata": {"name": "p"},
        "spec": {"module": "registry://example.com/picket/pod-security:latest", "rules": [rule], "settings": settings},
    });
    folder.write("settings.json", settings.to_string());
    folder.write("values.json", json!({"podSecurity": {"settings": settings}}).to_string());
    folder.write("policies.json", policy.to_string());
    for (command, verdict) in [("check", "1 passed"), ("exceptions", "missing for 0")] {
        for flag in ["settings", "values", "policies"] {
            let args = format!("{command} --{flag} {flag}.json");
            let run = picket(&folder, &args, &pods::compliant().to_string());
            assert_eq!(run.status, 2, "{args}: {}", run.stderr);
            assert!(
                run.stderr.contains("ConfigMap, which holds 1048576"),
                "{args}: {}",
                run.stderr
            );
            assert!(run.stdout.contains(verdict), "{args} judges all the same");
        }
    }
}

#[test]
fn every_one_of_many_overlapping_sets_counts_as_used() {
    let folder = Scratch::create();
    let mut pod = pods::compliant();
    pod["metadata"]["namespace"] = "shop".into();
    pod["spec"]["hostPID"] = true.into();
    pod["spec"]["containers"][0]["image"] = "example.com/app:1".into();
    let set = |control: &str| json!({"images": ["example.com/app"], "exceptions": [{"control": control}]});
    let mut all = sets(200, &set("hostNamespaces"));
    all["spare"] = set("hostPorts");
    folder.write("settings.json", json!({"exceptionSets": all}).to_string());
    folder.write("pod.json", pod.to_string());

    let text = check(&folder, "pod.json --settings settings.json", "").stdout;
    let unused = Vec::from_iter(text.lines().filter(|line| line.starts_with("unused exception")));
    assert!(unused.len() == 1 && unused[0].contains("exceptionSets.spare"), "{text}");
    let results = check(&folder, "pod.json --settings settings.json --format json", "").results();
    assert_eq!(results[0]["excused"][0]["by"].as_array().unwrap().len(), 200);
    let pruned =
        picket(&folder, "exceptions pod.json --settings settings.json --prune --format json", "");
    assert_eq!(pruned.json()["removed"], json!(["exceptionSets.spare"]));
}
