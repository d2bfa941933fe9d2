//! What the fixes leave alone, and what the summary tells the user.

use serde_json::{Value, json};

use crate::{DEPLOYMENT, FIXED, case, objects, picket, piped, pod, read};

fn context(text: &str) -> Value {
    objects(text)[0]["spec"]["containers"][0]["securityContext"].take()
}

#[test]
fn the_capability_for_low_ports_is_kept_and_each_risk_is_named() {
    let folder = case("low-port-capability");
    let run = picket(&folder, "fix pod.yaml --write");
    run.assert_says(0, &["risk: ", "setuid", "file capability", "user namespaces", "below 1024"]);
    let capabilities = json!({"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]});
    assert_eq!(context(&read(&folder, "pod.yaml"))["capabilities"], capabilities);

    let safe = piped("fix -", &FIXED.replace("          runAsNonRoot: true\n", ""));
    assert!(safe.stdout == FIXED && !safe.stderr.contains("risk"), "{safe:#?}");
}

#[test]
fn escalation_is_left_beside_an_added_capability_with_the_reason() {
    let folder = case("added-capability-voided");
    let run = picket(&folder, "fix pod.yaml --settings settings.yaml --write");
    run.assert_says(1, &["left: Pod shop/prober (pod.yaml:1): allowPrivilegeEscalation (", "void"]);
    assert_eq!(context(&read(&folder, "pod.yaml"))["allowPrivilegeEscalation"], Value::Null);
    assert!(!run.stdout.contains("setuid"), "{run:#?}");
}

#[test]
fn a_pod_for_windows_nodes_gets_advice_and_no_linux_field() {
    let run = picket(&case("windows-by-selector"), "fix iis.yaml");
    run.assert_says(1, &["left: Deployment shop/iis", "os.name"]);
    assert_eq!(run.stdout, "");
}

#[test]
fn misplaced_fields_are_named() {
    let run = picket(&case("misplaced-field"), "fix pod.yaml");
    run.assert_says(1, &["allowPrivilegeEscalation is misplaced", "capabilities is misplaced"]);
    // A field without a finding of its own is named beside the findings of others too.
    let unfixed = DEPLOYMENT.replace("runAsUser: 1000", "readOnlyRootFilesystem: true");
    piped("fix -", &unfixed).assert_says(0, &["readOnlyRootFilesystem is misplaced"]);
    let text = FIXED.replace("runAsUser: 1000", "readOnlyRootFilesystem: true");
    piped("fix -", &text).assert_says(0, &["securityContext.readOnlyRootFilesystem is misplaced"]);
}

#[test]
fn each_changed_job_is_named() {
    let job = |text: &str, name| {
        text.replace("apps/v1\nkind: Deployment", "batch/v1\nkind: Job").replace("name: web", name)
    };
    let jobs =
        [job(DEPLOYMENT, "name: one"), job(FIXED, "name: two"), job(DEPLOYMENT, "name: six")];
    let run = piped("fix -", &format!("{}---\n{DEPLOYMENT}", jobs.join("---\n")));
    let named = run.stderr.lines().filter(|it| it.contains("cannot be applied over the old one"));
    let names = Vec::from_iter(named.map(|line| line.split(' ').nth(2).unwrap()));
    assert_eq!(names, ["default/one", "default/six"]);
}

#[test]
fn a_user_namespace_is_mentioned_only_where_it_would_help() {
    let root = pod("a", &["web"]) + "    securityContext: {runAsUser: 0}\n";
    let mentions = |args: &str, text: &str| {
        let run = piped(&format!("fix - {args}"), text);
        assert!(run.status == 0 && !run.stdout.contains("hostUsers"), "{run:#?}");
        run.stderr.contains("hostUsers: false")
    };
    assert!(mentions("--version v1.35", &root));
    assert!(!mentions("--version v1.34", &root));
    assert!(!mentions("--version v1.35", &root.replace("0}", "0, privileged: true}")));
}

#[test]
fn new_strings_are_quoted_as_their_neighbours_are() {
    let run = picket(&case("kyaml-quotes"), "fix web.yaml");
    run.assert_says(1, &[r#""RuntimeDefault""#, r#""ALL""#, r#""NET_BIND_SERVICE""#]);
}

#[test]
fn no_comment_variable_or_string_changes() {
    let folder = case("edit-loses-text");
    let rendered = || {
        let mut kustomize = std::process::Command::new("kustomize");
        let text = picket_testkit::cluster::stdout_of(kustomize.arg("build").arg(folder.path("k")));
        objects(&text)[0]["spec"]["template"]["spec"]["containers"][0].take()
    };
    let before = rendered();
    picket(&folder, "fix . --write").assert_says(1, &["changed 3"]);
    assert!(read(&folder, "comment.yaml").contains("# keep me"));
    assert!(read(&folder, "variable.yaml").contains("- ${DROP:=all}\n"));
    let after = rendered();
    assert_eq!(after["args"], before["args"]);
    assert_eq!(after["securityContext"]["allowPrivilegeEscalation"], false);
}

#[test]
fn an_unknown_namespace_takes_nothing_from_an_exception() {
    let (folder, fix) = (case("fix-takes-excused"), "fix pod.yaml --settings settings.yaml");
    let run = picket(&folder, fix);
    run.assert_says(1, &["name its namespace with --namespace"]);
    assert_eq!(run.stdout, "");
    picket(&folder, &format!("{fix} --namespace shop")).assert_says(1, &["RuntimeDefault"]);
}
