//! The crate reads values as Helm and the chart do.

use std::fs;

use picket_deploy::SYSTEM_NAMESPACES;
use picket_deploy::values::{Release, defaults, merge};
use picket_testkit::files::repository;
use serde_json::{Value, json};

use crate::fixture::{REGISTRY, template_files};
use crate::planning::assert_planned;
use crate::schema::pointers;

fn parsed(text: &str) -> Value {
    picket_yaml::single(text).unwrap().value
}

fn chart_file(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// Whether Helm takes these files. Either way, the crate must agree.
#[track_caller]
fn helm_takes(files: &[&str]) -> bool {
    let mut values = json!({"registry": REGISTRY});
    files.iter().for_each(|text| merge(&mut values, &parsed(text)));
    let helm = template_files(files);
    let ours = Release::new("picket", values.clone());
    assert_eq!(ours.is_ok(), helm.succeeded, "{files:?}: {:?} {}", ours.err(), helm.stderr);
    if helm.succeeded {
        let objects = picket_yaml::documents(&helm.stdout).map(|it| it.unwrap().value);
        let is_admission = |it: &Value| it["kind"].as_str().unwrap().contains("Admission");
        assert_planned(&values, &Vec::from_iter(objects.filter(is_admission)));
    }
    helm.succeeded
}

#[test]
fn the_default_system_namespaces_are_those_of_the_other_tools() {
    assert_eq!(defaults()["podSecurity"]["systemNamespaces"], json!(SYSTEM_NAMESPACES));
}

#[test]
fn the_crate_refuses_whatever_the_schema_does() {
    let schema: Value = parsed(&chart_file("charts/picket/values.schema.json"));
    let validator = jsonschema::draft7::new(&schema).unwrap();
    let mut complete = defaults();
    let more = "
        digests: {ca-hint: 'sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'}
        podSecurity: {presetNamespaces: {rke2: [a]}, additional: {a: {previousPolicyServer: a}}}
        caSync: {imagePullSecrets: [{name: a}], nodeSelector: {a: b}, tolerations: [{}]}";
    merge(&mut complete, &parsed(more));
    let long = "a".repeat(64);
    let others =
        json!(["", "a", "A", "a/b", "..", "a*", long, 1, 2, 2.5, 31, true, [], [1], {"A": {}}]);
    let mut refused = 0;
    for pointer in pointers(&complete, "").iter().filter(|it| !it.contains("/settings/")) {
        for other in others.as_array().unwrap() {
            let mut values = complete.clone();
            *values.pointer_mut(pointer).unwrap() = other.clone();
            // A map is merged with its default.
            let mut whole = defaults();
            merge(&mut whole, &values);
            let error = Release::new("picket", values).err();
            // The modules refuse more of their settings.
            let is_explained = pointer.ends_with("/settings") && error.is_some();
            assert!(
                validator.is_valid(&whole) == error.is_none() || is_explained,
                "{pointer}: {other}: {error:?}"
            );
            refused += usize::from(error.is_some());
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn the_chart_and_the_crate_take_the_registries_that_policy_server_can_parse() {
    let valid = "localhost GHCR.io/a_b oci://a.io:65535/b--c/d__e/ 127.0.0.1:5000 my_org/a";
    let invalid = "a.io/b- a.io/b..c a.io/b___c a.io:65536 a.io:99999 [::1]:5000/a a-.io/b a..io \
                   my_host:5000 a.io/b// a.io/B a.io/b:v1 oci://oci://a.io";
    for (registries, is_valid) in [(valid, true), (invalid, false)] {
        for registry in registries.split(' ') {
            assert_eq!(helm_takes(&[&format!("registry: '{registry}'")]), is_valid, "{registry}");
        }
    }
}

#[test]
fn the_values_of_earlier_releases_and_the_examples_open_whole() {
    let examples = fs::read_dir(repository("charts/picket/examples")).unwrap();
    let stored = fs::read_dir(repository("crates/deploy/tests/stored-values")).unwrap();
    for file in examples.chain(stored) {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(helm_takes(&[&text, &format!("registry: {REGISTRY}")]));
    }
}

#[test]
fn a_null_means_what_it_means_to_helm() {
    let first = "
        podSecurity:
          mode: protect
          presets: [rke2]
          reserveAksLabels: false
          namespaceSelector: {matchLabels: {a: b}}
          additional: {ci: {mode: monitor}}
          settings: {exceptionSets: {a: {namespaces: [a], exceptions: [{control: hostPorts}]}}}
        podDefaults: {enabled: true, mode: monitor}";
    for (later, is_taken) in [
        ("podSecurity: {presets: null, reserveAksLabels: null, namespaceSelector: null}", true),
        ("podSecurity: {settings: null, additional: null}", true),
        ("podSecurity: {settings: {exceptionSets: {a: null}}}", true),
        ("{podDefaults: {mode: null}, timeoutEvalSeconds: null, tag: null, digests: null}", true),
        ("podDefaults: null", true),
        ("podSecurity: {settings: {exceptionSets: {a: {namespaces: null}}}}", false),
        ("podSecurity: {additional: {ci: null}}", false),
        ("podSecurity: {presetNamespaces: {rke2: null}}", false),
        ("podSecurity: {systemNamespaces: null}", false),
        ("podSecurity: {mode: null}", false),
        ("podSecurity: {backgroundAudit: null}", false),
        ("podSecurity: null", false),
        ("deleteGuard: {settings: {rules: null}}", false),
    ] {
        assert_eq!(helm_takes(&[first, later]), is_taken, "{later}");
    }
}

#[test]
fn what_the_chart_refuses_is_refused_at_its_key() {
    for (text, key) in [
        ("level: baseline", "level"),
        ("registry: Not A Registry", "registry"),
        ("tag: 1", "tag"),
        ("digests: {pod-security: 'sha256:0'}", "digests.pod-security"),
        ("timeoutSeconds: 31", "timeoutSeconds"),
        ("timeoutEvalSeconds: 11", "timeoutEvalSeconds"),
        ("policyServer: A", "policyServer"),
        ("podSecurity: {mode: enforce}", "podSecurity.mode"),
        ("podSecurity: {enabled: 'no'}", "podSecurity.enabled"),
        ("podSecurity: {presets: [k3s]}", "podSecurity.presets[0]"),
        ("podSecurity: {extraSystemNamespaces: [A]}", "podSecurity.extraSystemNamespaces[0]"),
        ("podSecurity: {settings: {levl: baseline}}", "podSecurity.settings.levl"),
        ("podSecurity: {additional: {a: {presets: []}}}", "podSecurity.additional.a.presets"),
        (
            "podSecurity: {additional: {a: {enabled: false, settings: {level: 1}}}}",
            "podSecurity.additional.a.settings.level",
        ),
        ("podDefaults: {settings: {}}", "podDefaults.settings"),
        (
            "deleteGuard: {settings: {rules: [{group: a.b, kind: C, names: [d]}]}}",
            "deleteGuard.settings.rules[0].resource",
        ),
        ("caSync: {overlap: soon}", "caSync.overlap"),
        ("caSync: {secret: ca}", "caSync.secret"),
    ] {
        assert!(!helm_takes(&[text]), "{text}");
        assert_eq!(Release::new("picket", parsed(text)).unwrap_err().path.to_string(), key);
    }
}
