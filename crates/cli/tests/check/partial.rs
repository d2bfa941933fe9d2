//! What was only partly judged never counts as clean, and what has no effect is named at once.

use picket_testkit::cluster::Scratch;
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::{check, piped, stream};

fn fragment() -> Value {
    let mut deployment = pods::in_controller("Deployment", &pods::compliant());
    deployment["spec"]["selector"].take();
    deployment
}

#[test]
fn a_fragment_does_not_count_as_passed() {
    let input = stream(&[fragment(), pods::compliant()]);
    let run = piped("", &input);
    assert_eq!(run.status, 0);
    assert!(
        run.stdout.ends_with(": 0 denied, 1 passed, 1 judged only in part\n"),
        "{}",
        run.stdout
    );

    let report = piped("--format json", &input).json();
    assert_eq!([&report["summary"]["judged"], &report["summary"]["partial"]], [2, 1]);
    assert_eq!(report["results"][0]["partial"], true);
    assert_eq!(report["results"][1].get("partial"), None);

    let junit = piped("--format junit", &input).stdout;
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let skipped = junit.descendants().filter(|it| it.has_tag_name("skipped"));
    let cases = Vec::from_iter(skipped.map(|it| it.parent().unwrap().attribute("name").unwrap()));
    assert!(cases.len() == 1 && cases[0].starts_with("Deployment"), "{cases:?}");

    let sarif = piped("--format sarif", &input).json();
    let note = &sarif["runs"][0]["invocations"][0]["toolExecutionNotifications"][0];
    assert!(note["message"]["text"].as_str().unwrap().contains("such a fragment"), "{note}");
}

#[test]
fn a_denied_fragment_counts_as_denied() {
    let mut fragment = fragment();
    fragment["spec"]["template"]["spec"]["hostPID"] = true.into();
    let run = piped("", &fragment.to_string());
    assert!(run.stdout.ends_with(": 1 denied, 0 passed\n"), "{}", run.stdout);
}

#[test]
fn a_custom_kind_with_an_unnamed_template_does_not_count_as_passed() {
    let folder = Scratch::create();
    folder
        .write("s.yaml", "workloads: [{group: example.com, kind: Run, templates: [spec.driver]}]");
    let pod = json!({"spec": pods::compliant()["spec"]});
    let summary = |spec: Value| {
        let run = json!({"apiVersion": "example.com/v1", "kind": "Run", "metadata": {"name": "a"}, "spec": spec});
        check(&folder, "--settings s.yaml", &run.to_string()).stdout
    };
    assert!(summary(json!({"driver": pod})).ends_with("0 denied, 1 passed\n"));
    let both = summary(json!({"driver": pod, "worker": pod}));
    assert!(both.ends_with("0 denied, 0 passed, 1 judged only in part\n"), "{both}");
}

#[test]
fn a_miscased_kind_is_an_error_for_pod_defaults_too() {
    let mut deployment = pods::in_controller("Deployment", &pods::compliant());
    deployment["kind"] = "deployment".into();
    let run = piped("--module pod-defaults", &deployment.to_string());
    assert_eq!(run.status, 2);
    assert!(
        run.stderr.contains("no API server serves deployment; write Deployment"),
        "{}",
        run.stderr
    );
}

#[test]
fn a_misplaced_field_is_named_beside_other_objections() {
    let mut pod = pods::compliant();
    pod["spec"]["hostPID"] = true.into();
    pod["spec"]["securityContext"]["readOnlyRootFilesystem"] = true.into();
    let warning = "spec.securityContext.readOnlyRootFilesystem is misplaced";
    for object in [pods::in_controller("Deployment", &pod), pod] {
        for format in ["text", "json", "junit", "sarif"] {
            let run = piped(&format!("--format {format}"), &object.to_string());
            assert_eq!(run.status, 1);
            assert_eq!(run.stdout.matches(warning).count(), 1, "{}", run.stdout);
        }
    }
}

#[test]
fn the_misplaced_fields_of_every_template_are_named() {
    let folder = Scratch::create();
    let kind = json!({"group": "example.com", "kind": "Run", "templates": ["spec.*"]});
    folder.write("s.json", json!({"controllers": "ignore", "workloads": [kind]}).to_string());
    let mut pod = json!({"spec": pods::compliant()["spec"]});
    pod["spec"]["hostPID"] = true.into();
    pod["spec"]["securityContext"]["readOnlyRootFilesystem"] = true.into();
    let spec = json!({"driver": pod, "worker": pod});
    let run = json!({"apiVersion": "example.com/v1", "kind": "Run", "metadata": {"name": "a"}, "spec": spec});

    let text = check(&folder, "--settings s.json", &run.to_string()).stdout;

    for name in ["driver", "worker"] {
        let warning = format!("{name}.spec.securityContext.readOnlyRootFilesystem is misplaced");
        assert_eq!(text.matches(&warning).count(), 1, "{text}");
    }
}
