//! Suggested exceptions, pasted back.

use std::fs;

use picket_testkit::cluster::Scratch;
use picket_testkit::pods;
use picket_yaml as yaml;
use serde_json::json;

use crate::{check, read_by_kubectl, real_manifests, stream};

/// Writes the suggestions for `input` to `settings.yaml`, and requires that they let it pass.
fn paste(folder: &Scratch, input: &str) -> String {
    let suggested = check(folder, &format!("{input} --suggest-exceptions"), "");
    assert_eq!(suggested.status, 1, "{}", suggested.stderr);
    folder.write("settings.yaml", &suggested.stdout);
    let again = check(folder, &format!("{input} --settings settings.yaml"), "");
    assert_eq!(again.status, 0, "{}{}", again.stdout, again.stderr);
    assert!(!again.stdout.contains("unused exception"), "{}", again.stdout);
    suggested.stdout
}

#[test]
fn they_let_varied_pods_and_controllers_pass() {
    let folder = Scratch::create();
    let objects = (0..120).map(pods::generate).map(crate::cluster::sometimes_in_a_controller);
    folder.write("pods.json", stream(&objects.collect::<Vec<_>>()));
    for flags in ["", "--level baseline", "--version v1.18"] {
        paste(&folder, &format!("pods.json {flags}"));
    }
}

#[test]
fn their_values_stay_text_for_kubectl_too() {
    let values = [
        "y",
        "Off",
        "0644",
        "1_0",
        "0o7",
        "1e3",
        "null",
        "~",
        "a: b",
        "a:",
        "a #b",
        "a,b",
        "[a]",
        "'\"",
        "a\nb",
        " a",
        "-",
        "é\u{85}\u{2028}\u{7f}",
    ];
    let mut pod = pods::compliant();
    pod["metadata"]["name"] = "a: #b\nc".into();
    pod["spec"]["containers"][0]["securityContext"]["capabilities"]["add"] = json!(values);
    let folder = Scratch::create();
    folder.write("pod.json", pod.to_string());
    let settings = paste(&folder, "pod.json");
    let manifest =
        format!("apiVersion: example.com/v1\nkind: Sample\nmetadata: {{name: a}}\n{settings}");
    let theirs = read_by_kubectl(&folder.write("sample.yaml", manifest));
    assert_eq!(theirs[0]["exceptions"], yaml::single(&settings).unwrap().value["exceptions"]);
}

#[test]
fn a_value_that_a_pattern_cannot_name_exactly_gets_none() {
    for value in ["a?b", "a*", "<<"] {
        let mut pod = pods::compliant();
        pod["spec"]["containers"][0]["securityContext"]["capabilities"]["add"] = json!([value]);
        let suggested = crate::piped("--suggest-exceptions", &pod.to_string()).stdout;
        assert!(
            suggested.starts_with("# No exception is suggested where the value"),
            "{suggested}"
        );
        assert_eq!(yaml::single(&suggested).unwrap().value, json!(null));
    }
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn they_let_real_manifests_pass_and_no_further_capability() {
    let folder = real_manifests();
    paste(&folder, "manifests");
    for (file, capability) in
        [("metallb.yaml", "NET_RAW"), ("kube-prometheus/nodeExporter-daemonset.yaml", "SYS_TIME")]
    {
        let text = fs::read_to_string(folder.path("manifests").join(file)).unwrap();
        let line = text.lines().find(|line| line.ends_with(capability)).unwrap();
        let more =
            text.replace(line, &format!("{line}\n{}", line.replace(capability, "SYS_ADMIN")));
        let results = check(&folder, "--settings settings.yaml --format json", &more).results();
        let findings: Vec<_> =
            results.iter().flat_map(|it| it["findings"].as_array().unwrap()).collect();
        assert!(matches!(findings[..], [only] if only["value"] == "SYS_ADMIN"), "{findings:?}");
        assert_eq!(results.iter().filter(|result| result["allowed"] == false).count(), 1);
    }
}
