//! Variables that Flux or envsubst would fill in.

use crate::{case, check, piped};

#[test]
fn a_default_is_used_with_a_note() {
    let folder = case("placeholders");
    for (args, variable) in
        [("uid.yaml", "${APP_UID}"), ("tag.yaml --settings settings.yaml", "${TAG}")]
    {
        let run = check(&folder, args, "");
        assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
        assert!(run.stdout.contains(&format!("assumed: the variable {variable} has its default")));
    }
}

fn pod(fields: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{name: a, image: a, {fields}}}]}}}}"
    )
}

#[test]
fn a_default_can_be_denied_too() {
    for default in [":=true", ":-yes", "=true", ":=${Q:=true}"] {
        let run = piped(
            "-l baseline",
            &pod(&format!("securityContext: {{privileged: '${{P{default}}}'}}")),
        );
        assert!(run.status == 1 && run.stdout.contains("privileged is true"), "{}", run.stdout);
    }
}

#[test]
fn an_empty_default_leaves_the_field_unset() {
    assert_eq!(piped("-l baseline", &pod("securityContext: {privileged: '${P:=}'}")).status, 0);
}

#[test]
fn one_without_a_default_is_named_where_it_decides_the_verdict() {
    for fields in [
        "securityContext: {runAsUser: '${X}'}",
        "securityContext: {capabilities: {add: ['${X}']}}",
        "securityContext: {seccompProfile: {type: 'Un${X}'}}",
        "ports: [{hostPort: '${X}'}]",
    ] {
        let run = piped("-l baseline", &pod(fields));
        assert!(
            run.status == 2 && run.stderr.contains("depends on the variable ${X}"),
            "{}",
            run.stderr
        );
        assert!(!run.stdout.contains("denies"), "{}", run.stdout);
    }
}

#[test]
fn it_is_named_also_where_only_the_pods_are_judged() {
    let folder = case("placeholders");
    folder.write("settings.yaml", "controllers: ignore");
    let deployment =
        std::fs::read_to_string(folder.path("uid.yaml")).unwrap().replace(":=1000", "");
    let run = check(&folder, "--settings settings.yaml", &deployment);
    assert!(run.status == 2 && run.stderr.contains("the variable ${APP_UID}"), "{}", run.stderr);
}

#[test]
fn those_that_decide_nothing_are_left_alone() {
    let fields = "args: ['${A:-a}', '${B}'], workingDir: '${C}', env: [{name: a, value: '${D:=hunter2}'}], \
                  terminationMessagePath: '$${E:=e}'";
    let run = piped("-l baseline", &pod(fields));
    assert_eq!((run.status, &*run.stdout), (0, "1 object in 1 file: 0 denied, 1 passed\n"));
}
