//! `--values`, run as users run it.

use std::fs;
use std::process::Command;

use picket_check::{Policies, Source};
use picket_testkit::cluster::Scratch;
use picket_testkit::pods;
use picket_yaml::Edit;
use serde_json::{Value, json};

const VALUES: &str = "\
podSecurity:
  presets: [openshift]
  namespaceSelector:
    matchLabels: {tier: app}
  settings:
    exceptionSets:
      agent: # For the agent.
        namespaces: [logs]
        exceptions: [{control: hostNamespaces, fields: [hostPID]}]
";

/// The exit status, and all that was printed.
fn picket(folder: &Scratch, args: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_picket"));
    // With no PATH there is no helm.
    command.args(args.split_whitespace()).current_dir(folder.path(".")).env("PATH", "");
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// A namespace with one label, and a pod in it that uses the node's processes.
fn tenant(name: &str, tier: &str) -> String {
    let metadata = json!({"name": name, "labels": {"tier": tier}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    let mut pod = pods::compliant();
    (pod["metadata"]["namespace"], pod["spec"]["hostPID"]) = (name.into(), true.into());
    format!("{namespace}\n{pod}\n")
}

/// Picket's HelmRelease, between two other documents.
fn flux(more: &str) -> String {
    let values = String::from_iter(VALUES.lines().map(|line| format!("    {line}\n")));
    let release = |name: &str| {
        format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\n\
             spec:\n  chart: {{spec: {{chart: {name}}}}}\n"
        )
    };
    let (before, after) = (release("kubewarden"), release("other"));
    format!("{before}--- # Ours.\n{}  values:\n{values}{more}---\n{after}", release("picket"))
}

#[test]
fn values_are_judged_by_as_the_chart_would_install_them() {
    let folder = Scratch::create();
    folder.write("values.yaml", VALUES);
    folder.write("flux.yaml", format!("\u{feff}{}", flux("").replace('\n', "\r\n")));
    for (namespace, tier, status) in [
        ("shop", "app", 1),
        ("shop", "other", 0),
        ("logs", "app", 0),
        ("kube-system", "app", 0),
        ("openshift-dns", "app", 0),
    ] {
        folder.write("in.json", tenant(namespace, tier));
        for file in ["values.yaml", "flux.yaml"] {
            let (found, said) = picket(&folder, &format!("check in.json --values {file}"));
            assert_eq!((found, said.contains("hostPID")), (status, status == 1), "{said}");
        }
    }
}

#[test]
fn a_later_file_revokes_a_set_and_a_set_has_its_place() {
    let folder = Scratch::create();
    folder.write("flux.yaml", flux(""));
    folder.write("later.yaml", "podSecurity: {settings: {exceptionSets: {agent: null}}}");
    folder.write("empty.yaml", "# Nothing yet.\n");
    folder.write("in.json", tenant("logs", "app"));
    assert_eq!(picket(&folder, "check in.json --values flux.yaml --values empty.yaml").0, 0);
    assert_eq!(picket(&folder, "check in.json --values flux.yaml --values later.yaml").0, 1);

    folder.write("later.yaml", "podSecurity: {settings: {level: privileged}}");
    let (_, said) = picket(&folder, "check in.json --values flux.yaml --values later.yaml");
    assert!(said.contains("flux.yaml:21") && said.contains("could never match"), "{said}");
}

#[test]
fn pod_defaults_counts_only_where_it_fills_in() {
    let folder = Scratch::create();
    let container = json!({"name": "a", "image": "a", "securityContext": {"runAsUser": 1000}});
    let spec: Value = json!({"containers": [container]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    folder.write("in.json", pod.to_string());
    for (mode, status) in [("protect", 0), ("monitor", 1)] {
        folder.write("values.yaml", format!("podDefaults: {{enabled: true, mode: {mode}}}"));
        assert_eq!(picket(&folder, "check in.json --values values.yaml").0, status);
        let (_, said) = picket(&folder, "exceptions in.json --values values.yaml");
        assert!(said.contains(&format!("missing for {status} workload")), "{said}");
    }
}

#[test]
fn what_is_wrong_or_cannot_be_known_is_refused_at_its_line() {
    let folder = Scratch::create();
    folder.write("in.json", tenant("shop", "app"));
    for (text, expected) in [
        (flux("  valuesFrom: [{kind: Secret, name: a}]\n"), "v.yaml:22:3: spec.valuesFrom: takes"),
        (flux("  postRenderers: [{kustomize: {}}]\n"), "v.yaml:22:3: spec.postRenderers: may"),
        (flux("").replace("hostPID", "hostPid"), "v.yaml:21:"),
        (flux("    podSecurity: {}\n"), "the key podSecurity is also on line 13"),
        (format!("{}---\n{}", flux(""), flux("")), "chart picket, and found 2"),
        ("\nlevel: baseline".into(), "v.yaml:2:1: invalid values: level: is not a key here"),
        ("podSecurity: {enabled: false}".into(), "these values enable none"),
        ("[a]".into(), "expected a map"),
        (pods::compliant().to_string(), "expected the chart's values, or a HelmRelease"),
    ] {
        folder.write("v.yaml", text);
        let (status, said) = picket(&folder, "check in.json --values v.yaml");
        assert!(status == 2 && said.contains(expected), "{expected}: {said}");
    }
}

#[test]
fn fix_leaves_what_the_chart_would_not_judge() {
    let folder = Scratch::create();
    folder.write("values.yaml", "podSecurity: {extraSystemNamespaces: [cni]}");
    for (namespace, is_fixed) in [("cni", false), ("shop", true)] {
        let mut pod = pods::compliant();
        pod["metadata"]["namespace"] = namespace.into();
        pod["spec"]["containers"][0]["securityContext"] = json!({});
        folder.write("in.json", pod.to_string());
        assert_eq!(picket(&folder, "fix in.json --values values.yaml --write").0, 0);
        assert_eq!(fs::read_to_string(folder.path("in.json")).unwrap().contains("ALL"), is_fixed);
    }
}

#[test]
fn an_edit_changes_only_pickets_own_document() {
    let file = Source { name: "flux.yaml".into(), text: flux("").replace('\n', "\r\n") };
    let policies = Policies::of_values(std::slice::from_ref(&file)).unwrap();
    let edited = policies.edit_settings("picket-pod-security-monitor", &file, |own, root| {
        picket_yaml::edit(&own.text, &[Edit::Set(root.clone().key("level"), "baseline".into())])
    });
    let (edited, line) = (edited.unwrap(), "        level: baseline\r\n");
    assert!(edited.contains(line), "{edited}");
    assert_eq!(edited.replace(line, ""), file.text);
}

#[test]
fn settings_from_a_cluster_merge_and_compare_as_the_written_sets_do() {
    let folder = Scratch::create();
    let set = |namespace: &str| {
        json!({"exceptionSets": {namespace: {
            "namespaces": [namespace], "exceptions": [{"control": "hostNamespaces"}],
        }}})
    };
    let values = json!({"podSecurity": {"settings": set("logs")}});
    let mut release = picket_deploy::values::Release::new("picket", values).unwrap();
    let packed = release.policies.remove(0).policy.spec.settings["exceptionSets"].take();
    assert!(packed.is_string());
    folder.write("installed.json", json!({"exceptionSets": packed}).to_string());
    folder.write("written.json", set("logs").to_string());
    folder.write("team.json", set("shop").to_string());
    folder.write("pods.json", tenant("logs", "app") + &tenant("shop", "app"));

    for files in ["-s installed.json -s team.json", "-s team.json -s installed.json"] {
        let (status, said) = picket(&folder, &format!("check pods.json {files}"));
        assert_eq!(status, 0, "{said}");
    }
    let (status, said) =
        picket(&folder, "diff --old installed.json --new written.json --format json");
    assert_eq!(status, 0, "{said}");
    assert_eq!(serde_json::from_str::<Value>(&said).unwrap()["narrowed"], json!([]));
}
