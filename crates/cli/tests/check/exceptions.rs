//! `picket exceptions`, and settings from several files.

use std::fs;
use std::process::Command;

use picket_testkit::cluster::Scratch;
use serde_json::json;

use crate::{PICKET, check, picket};

const AGENT: &str = "\
apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: ops}
spec:
  hostPID: true
  containers: [{name: agent, image: 'example.com/agent:1'}]
";

const SETTINGS: &str = "\
# The platform's settings.
level: baseline   # for now

exceptionSets:
  agent:
    namespaces: [ops]
    owner: platform
    reviewBy: 2999-01-01
    exceptions:
      # It reads the process table.
      - {control: hostNamespaces, fields: [hostPID]}
";

fn folder(settings: &str) -> Scratch {
    let folder = Scratch::create();
    fs::create_dir(folder.path("in")).unwrap();
    folder.write("in/agent.yaml", AGENT);
    folder.write("settings.yaml", settings);
    folder
}

fn text(folder: &Scratch, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn the_table_shows_who_owns_what() {
    let run = picket(&folder(SETTINGS), "exceptions in -s settings.yaml", "");
    let expected = "\
EXCEPTION  OWNER     REVIEW BY   STATUS  REACH  EXCUSES
agent      platform  2999-01-01  open    node   Pod ops/agent

grants: agent: Pods of any image in ops may see the node's processes (hostPID)
exempt: pod-security denies nothing for system namespace kube-system, kube-public, kube-node-lease, kube-flannel, calico-system, tigera-operator
open: agent has no deployers, so anybody who may create its pods can use it (settings.yaml:5)
1 exception: 0 unused, 0 overdue, 0 wide; missing for 0 workloads
";
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, expected, ""));
}

#[test]
fn missing_unused_and_overdue_fail_and_wide_only_warns() {
    for (settings, status, line) in [
        (
            "level: baseline".into(),
            1,
            "missing: Pod ops/agent has no exception for hostNamespaces (in/agent.yaml:1)",
        ),
        (
            SETTINGS.replace("2999", "2020"),
            1,
            "overdue: agent was to be reviewed by 2020-01-01 (settings.yaml:5)",
        ),
        (
            format!("{SETTINGS}      - {{control: privileged}}"),
            1,
            "unused: exceptionSets.agent.exceptions[1] (privileged) excused nothing (settings.yaml:12)",
        ),
        (format!("{SETTINGS}      - {{control: runAsUser}}"), 1, "could never match"),
        (
            SETTINGS.replace("[ops]", "['*']"),
            0,
            "excuses hostNamespaces for every image in every namespace",
        ),
    ] {
        let folder = folder(&settings);
        let run = picket(&folder, "exceptions in -s settings.yaml", "");
        assert!(run.status == status && run.stdout.contains(line), "{}{}", run.stdout, run.stderr);
        assert_eq!(
            picket(&folder, "exceptions in -s settings.yaml --format json", "").status,
            status
        );
    }
}

#[test]
fn an_auditor_gets_json() {
    let folder = folder(SETTINGS);
    let listing = picket(&folder, "exceptions in -s settings.yaml --format json", "").json();
    let set = &listing["exceptions"][0];
    let fields = json!(["name", "owner", "reviewBy", "controls", "line"].map(|key| &set[key]));
    assert_eq!(fields, json!(["agent", "platform", "2999-01-01", ["hostNamespaces"], 5]));
    assert_eq!(set["workloads"], json!([{"kind": "Pod", "namespace": "ops", "name": "agent"}]));

    let results = check(&folder, "in -s settings.yaml --format json", "").results();
    let by = json!([{"set": "agent", "entry": "exceptionSets.agent.exceptions[0]"}]);
    let excused =
        json!([{"control": "hostNamespaces", "field": "spec.hostPID", "value": "true", "by": by}]);
    assert_eq!(results[0]["excused"], excused);
}

#[test]
fn writing_and_pruning_leave_the_rest_of_the_file_alone() {
    for settings in [SETTINGS.to_owned(), format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n"))] {
        let folder = folder(&settings);
        let run = |flags: &str| {
            let run = picket(&folder, &format!("exceptions in -s settings.yaml {flags}"), "");
            assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
            text(&folder, "settings.yaml")
        };
        let router = AGENT.replace("agent", "router").replace("ops", "net");
        folder.write("in/router.yaml", &router);
        let written = run("--write");
        assert!(written.starts_with(&settings) && written.contains("net-pod-router:"), "{written}");
        assert_eq!(run("--write --prune"), written);

        // A further need joins the workload's set.
        folder.write("in/router.yaml", router.clone() + "  hostIPC: true\n");
        let extended = run("--write");
        assert_eq!(extended.lines().count(), written.lines().count() + 1, "{extended}");

        folder.write("in/router.yaml", router.replace("  hostPID: true\n", ""));
        assert_eq!(run("--prune"), settings);
    }
}

#[test]
fn what_no_manifest_could_use_is_not_pruned() {
    let settings = format!(
        "{SETTINGS}      - {{control: capabilities, values: [SYS_PTRACE], appliesTo: [ephemeral]}}\n"
    );
    let folder = folder(&settings);
    for (flags, status) in [("", 0), ("--operation delete", 2)] {
        assert_eq!(
            picket(&folder, &format!("exceptions in -s settings.yaml --prune {flags}"), "").status,
            status
        );
        assert_eq!(text(&folder, "settings.yaml"), settings);
    }
}

#[test]
fn every_capability_and_the_whole_node_are_wide() {
    for (entry, is_wide) in [
        ("capabilities, values: [ALL]", true),
        ("capabilities", true),
        ("capabilities, values: [NET_RAW]", false),
        ("hostPathVolumes, values: [/]", true),
        ("hostPathVolumes, values: ['/var/log/*']", false),
    ] {
        let folder = folder(&format!("{SETTINGS}      - {{control: {entry}}}"));
        let run = picket(&folder, "exceptions in -s settings.yaml", "");
        assert_eq!(
            run.stdout.contains("wide: exceptionSets.agent.exceptions[1] excuses every"),
            is_wide,
            "{entry}"
        );
    }
}

#[test]
fn settings_merge_as_helm_values_do() {
    let folder = folder(SETTINGS);
    let status = |later: &str| {
        folder.write("later.yaml", later);
        check(&folder, "in -s settings.yaml -s later.yaml", "")
    };
    assert_eq!(status("# nothing").status, 0);
    assert_eq!(status("exceptionSets: {other: {exceptions: [{control: hostPorts}]}}").status, 0);
    assert_eq!(status("exceptionSets: {agent: null}").status, 1);
    assert_eq!(status("exceptionSets: {agent: {namespaces: [dev]}}").status, 1);
    assert!(status("level: null").stdout.contains("restricted:latest"));
    assert!(status("\nlevel: high").stderr.contains("later.yaml:2:"));
    let replaced = status("exceptionSets: {agent: {exceptions: [{control: hostPorts}]}}");
    assert!(replaced.status == 1 && replaced.stdout.contains("replaces the list in settings.yaml"));
}

#[test]
fn an_unused_set_is_pruned_from_every_file_that_has_a_part_of_it() {
    let folder = folder(&format!(
        "{SETTINGS}  old:\n    images: [example.com/agent]\n    exceptions: [{{control: hostPorts}}]\n"
    ));
    folder.write("later.yaml", "version: latest\nexceptionSets:\n  old: {owner: b}\n");
    let run = picket(&folder, "exceptions in -s settings.yaml -s later.yaml --prune", "");
    assert!(run.status == 0 && run.stdout.contains("removed: exceptionSets.old"), "{}", run.stderr);
    assert_eq!(text(&folder, "settings.yaml"), SETTINGS);
    assert!(!text(&folder, "later.yaml").contains("old"));
}

#[test]
fn check_says_when_an_exception_nearly_matched() {
    let folder = folder(&SETTINGS.replace("namespaces: [ops]", "images: [example.com/agent]"));
    let injected = AGENT.replace("}]", "}, {name: vault-agent, image: vault}]");
    for format in ["text", "json", "junit", "sarif"] {
        let run = check(&folder, &format!("-s settings.yaml --format {format}"), &injected);
        assert!(
            run.status == 1 && run.stdout.contains("does not cover container"),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn a_remedy_comes_with_the_class_of_its_fix() {
    let run = check(&folder(""), "in", "");
    assert!(run.stdout.contains("ports below 1024 [fix: needs a test]"), "{}", run.stdout);
    let results = check(&folder(""), "in --format json", "").results();
    let findings = results[0]["findings"].as_array().unwrap();
    let class =
        |control: &str| &findings.iter().find(|it| it["control"] == control).unwrap()["fix"];
    assert_eq!(
        [class("runAsNonRoot"), class("hostNamespaces")],
        [&json!("dependsOnImage"), &json!(null)]
    );
}

#[test]
fn the_report_says_what_is_granted_to_whom_and_how_far_it_reaches() {
    let set = |entry: &str| {
        let sets = format!(
            "agent: {{images: [example.com/agent], deployers: {{groups: [sre]}}, exceptions: [{entry}]}}"
        );
        let folder = folder(&format!("exempt: {{users: [root]}}\nexceptionSets: {{{sets}}}"));
        picket(&folder, "exceptions in -s settings.yaml --format json", "").json()
    };
    for (entry, reach, is_wide, words) in [
        ("{control: runAsUser}", "baseline", false, "may run as user 0"),
        (
            "{control: hostPathVolumes, values: [/var/log], readOnly: true}",
            "node",
            false,
            "may mount /var/log, read-only",
        ),
        (
            "{control: hostPathVolumes, values: [/run/containerd/containerd.sock]}",
            "whole-node",
            true,
            "containerd.sock, writable",
        ),
        ("{control: privileged}", "whole-node", true, "may run privileged"),
    ] {
        let listing = set(entry);
        let (listed, text) = (
            &listing["exceptions"][0],
            listing["exceptions"][0]["grants"][0]["text"].as_str().unwrap(),
        );
        assert_eq!(
            (&listed["reach"], &listed["open"], listed["wide"] != json!([])),
            (&json!(reach), &json!(false), is_wide)
        );
        assert!(
            [words, "image example.com/agent", "the group sre"].iter().all(|it| text.contains(it)),
            "{text}"
        );
        let exemptions = listing["exemptions"].as_array().unwrap();
        for (kind, name) in [("user", "root"), ("system namespace", "kube-system")] {
            assert!(
                exemptions.contains(&json!({"policy": "pod-security", "kind": kind, "name": name}))
            );
        }
    }
}

#[test]
fn text_stays_text_in_a_spreadsheet() {
    let owner = r#"owner: "=1+1;@a, \"b\"\nc""#;
    let folder = folder(&SETTINGS.replace("owner: platform", owner));
    let run = picket(&folder, "exceptions in -s settings.yaml --format csv", "");
    let rows: Vec<_> = csv::Reader::from_reader(run.stdout.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert!(rows[0][4].starts_with("'=1+1;'@a, \"b\"") && !rows[0][4].contains('\n'), "{rows:?}");
    assert_eq!(
        [3, 7, 10, 13].map(|cell| &rows[0][cell]),
        ["agent", "node", "anybody", "Pod ops/agent"]
    );
    assert_eq!([&rows[1][2], &rows[1][3]], ["system namespace", "kube-system"]);
}

#[test]
fn writing_never_changes_a_signed_set() {
    for upgrade in ["v2-socket.yaml", "v2-sidecar.yaml"] {
        let folder = crate::case("signed-set");
        let signed = text(&folder, "signed.yaml");
        for _ in 0..2 {
            let run = picket(
                &folder,
                &format!("exceptions {upgrade} -s signed.yaml --write --prune"),
                "",
            );
            let added =
                text(&folder, "signed.yaml").strip_prefix(&signed).expect(&run.stdout).to_owned();
            assert!(
                added.starts_with("  logs-daemonset-agent-2:") && !added.contains("owner"),
                "{added}"
            );
            assert!(
                run.stdout.contains("grants: logs-daemonset-agent-2: Pods of image"),
                "{}",
                run.stdout
            );
        }
    }
}

#[test]
fn writing_never_brings_back_what_a_null_removes() {
    let folder = folder(&SETTINGS.replace("  agent:", "  ops-pod-agent:"));
    let write = |later: &str| {
        folder.write("later.yaml", later);
        picket(&folder, "exceptions in -s settings.yaml -s later.yaml --write", "")
    };
    for later in ["exceptionSets: {ops-pod-agent: null}", "exceptionSets:"] {
        let run = write(later);
        assert!(run.status == 2 && run.stderr.contains("would bring back"), "{}", run.stderr);
        assert_eq!(text(&folder, "later.yaml"), later);
    }
    folder.write("settings.yaml", SETTINGS);
    assert_eq!(write("exceptionSets: {agent: null}").status, 0);
    folder.write("settings.yaml", "level: baseline");
    assert_eq!(write("exceptionSets:").status, 0);
}

#[test]
fn the_sets_are_edited_where_they_stand_in_a_helm_release() {
    let release = "# Picket\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: picket}\n\
                   spec:\n  values:\n    podSecurity:\n      settings:\n        level: baseline\n\
                   ---\n{apiVersion: v1, kind: Namespace, metadata: {name: kubewarden}}\n";
    let folder = folder(release);
    let run =
        |flag: &str| picket(&folder, &format!("exceptions in --values settings.yaml {flag}"), "");
    let written = run("--write");
    assert_eq!(written.status, 0, "{}{}", written.stdout, written.stderr);
    assert!(
        text(&folder, "settings.yaml")
            .contains("\n        exceptionSets:\n          ops-pod-agent:")
    );
    folder.write("in/agent.yaml", AGENT.replace("  hostPID: true\n", ""));
    assert!(run("--prune").stdout.contains("removed: exceptionSets.ops-pod-agent"));
    let pruned = text(&folder, "settings.yaml");
    assert!(
        !pruned.contains("ops-pod")
            && pruned.starts_with("# Picket")
            && pruned.ends_with("kubewarden}}\n")
    );
}

#[test]
fn a_reader_that_has_seen_enough_changes_no_status() {
    let folder =
        folder(&SETTINGS.replace("owner: platform", &format!("reason: {}", "a".repeat(200))));
    let entries = "      - {control: hostNamespaces}\n".repeat(500);
    folder.write("settings.yaml", text(&folder, "settings.yaml") + &entries);
    for args in ["exceptions in -s settings.yaml --format csv", "completions bash"] {
        let mut command = Command::new(PICKET);
        command.args(args.split(' ')).current_dir(folder.path("."));
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = command.stdout(writer).output().unwrap();
        assert!(output.status.success(), "{args}: {output:?}");
    }
}
