//! What the cluster refuses whatever the exceptions say, and what no exception can name.

use picket_testkit::cluster::Scratch;
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::cluster::CLUSTER;
use crate::{case, check, piped, stream};

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

#[test]
fn an_exception_does_not_get_past_the_namespaces_label() {
    let folder = case("psa-label");
    folder.write("settings.yaml", "exceptions: [{control: capabilities, values: [NET_RAW]}]");
    let args = "in.yaml --level baseline --settings settings.yaml";
    let run = check(&folder, args, "");
    assert_eq!(run.status, 1);
    assert!(run.stdout.starts_with("error: Pod Security Admission denies Pod shop/probe"));
    assert!(run.stdout.contains(&format!("label {ENFORCE} refuses it")), "{}", run.stdout);
    let results = check(&folder, &format!("{args} --format json"), "").results();
    let verdicts: Vec<_> =
        results.iter().map(|it| json!([it["enforcer"], it["allowed"]])).collect();
    assert_eq!(verdicts, [json!(["policy", true]), json!(["podSecurityAdmission", false])]);
}

#[test]
fn the_label_and_its_version_give_the_servers_verdicts() {
    let mut denied = 0;
    for (level, version) in
        [("baseline", "v1.26"), ("restricted", "v1.21"), ("privileged", "latest")]
    {
        let name = format!("labelled-{level}");
        let namespace =
            namespace(&name, json!({ENFORCE: level, format!("{ENFORCE}-version"): version}));
        CLUSTER.post("/api/v1/namespaces", &namespace).ok();
        let pods: Vec<_> = (200..230).map(pods::generate).collect();
        let in_namespace = pods.iter().cloned().map(|mut pod| {
            pod["metadata"]["namespace"] = name.as_str().into();
            pod
        });
        let input = stream(&in_namespace.chain([namespace.clone()]).collect::<Vec<_>>());
        let results = piped("--level privileged --format json", &input).results();
        for (pod, line) in pods.iter().zip(1..) {
            let response = CLUSTER.dry_run(&name, pod);
            let theirs = response.message().split_once("is forbidden: ").map(|(_, text)| text);
            let ours = results.iter().find(|it| it["line"] == line && it["allowed"] == false);
            assert_eq!(ours.and_then(|it| it["message"].as_str()), theirs, "{pod}");
            denied += usize::from(theirs.is_some());
        }
    }
    assert!(denied >= 10, "{denied}");
}

#[test]
fn a_label_that_the_server_refuses_is_refused() {
    let namespace = namespace("mistyped", json!({ENFORCE: "basline"}));
    assert!(CLUSTER.post("/api/v1/namespaces", &namespace).message().contains("Invalid value"));
    let run = piped("", &namespace.to_string());
    assert!(run.status == 1 && run.stdout.contains("did you mean \"baseline\""), "{}", run.stdout);
}

#[test]
fn a_privileged_container_is_led_to_an_exception() {
    let folder = case("privileged-remedy");
    let before = check(&folder, "before.yaml --settings settings.yaml --format json", "").results();
    let remedy = before[0]["findings"][0]["remedy"].as_str().unwrap();
    assert!(remedy.contains("exception") && !remedy.contains("set it to false"), "{remedy}");
    let after = check(&folder, "after.yaml --settings settings.yaml", "");
    assert_eq!(after.status, 1);
    assert!(after.stdout.contains("the API server denies Pod"), "{}", after.stdout);
}

#[test]
fn escalation_conflicts_are_those_of_the_server() {
    let contexts = [
        json!({"privileged": true}),
        json!({"privileged": false}),
        json!({"capabilities": {"add": ["CAP_SYS_ADMIN"]}}),
        json!({"capabilities": {"add": ["SYS_ADMIN"]}}),
    ];
    let mut refused = 0;
    for (mut context, list) in contexts
        .into_iter()
        .zip(["containers", "initContainers"].repeat(2))
        .chain([(json!({"privileged": true}), "initContainers")])
    {
        context["allowPrivilegeEscalation"] = false.into();
        let mut pod = pods::compliant();
        pod["spec"][list] = json!([{"name": "other", "image": "a", "securityContext": context}]);
        for object in [pods::in_controller("CronJob", &pod), pod] {
            let response = CLUSTER.dry_run("open", &object);
            let run = piped("--level privileged", &object.to_string());
            let conflict = "cannot set `allowPrivilegeEscalation` to false";
            assert_eq!(
                run.stdout.contains(conflict),
                response.message().contains(conflict),
                "{object}"
            );
            assert_eq!(run.status, i32::from(!response.is_success()), "{}", response.message());
            refused += run.status;
        }
    }
    assert_eq!(refused, 6);
}

#[test]
fn every_format_says_why_no_exception_is_suggested() {
    let folder = case("placeholders");
    for format in ["text", "json", "junit", "sarif"] {
        let run = check(&folder, &format!("web.yaml --suggest-exceptions --format {format}"), "");
        assert_eq!(run.status, 1);
        let names_it = run.stdout.contains("NS}") && run.stdout.contains("is a placeholder");
        assert!(names_it && !(run.stdout + &run.stderr).contains("control: "), "{format}");
    }
    folder.write("suggested.yaml", check(&folder, "web.yaml --suggest-exceptions", "").stdout);
    assert_eq!(check(&folder, "other.yaml --settings suggested.yaml", "").status, 1);
}

#[test]
fn a_drop_list_in_lower_case_lacks_all() {
    let mut pod = pods::compliant();
    pod["spec"]["containers"][0]["securityContext"]["capabilities"]["drop"] = json!(["all"]);
    assert!(piped("", &pod.to_string()).stdout.contains("capabilities.drop lacks ALL"));
}

#[test]
fn a_guard_that_is_never_called_is_noted_and_denies_nothing() {
    let folder = Scratch::create();
    let (group, kind) = ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration");
    folder
        .write("guard.yaml", format!("rules:\n- {{group: {group}, kind: {kind}, names: [mesh]}}"));
    let webhook = format!("{{apiVersion: {group}/v1, kind: {kind}, metadata: {{name: mesh}}}}");
    let run = check(&folder, "--module delete-guard -s guard.yaml --operation delete", &webhook);
    assert_eq!(run.status, 0);
    assert!(run.stdout.contains("never calls a webhook") && run.stdout.contains("guard.yaml:2"));
}
