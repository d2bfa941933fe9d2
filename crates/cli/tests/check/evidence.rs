//! `picket exceptions --prune` removes only what is proven to be unused.

use std::fs;

use picket_testkit::cluster::Scratch;

use crate::{Run, case, picket};

const SETTINGS: &str = "\
level: baseline
exceptionSets:
  agent:
    namespaces: [ops]
    images: [example.com/agent]
    exceptions: [{control: hostNamespaces}]
";

/// A Pod that the set is for. `more` are further entries of its spec.
fn pod(namespace: &str, more: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: agent, namespace: '{namespace}'}}, \
         spec: {{containers: [{{name: agent, image: 'example.com/agent:1'}}], {more}}}}}"
    )
}

/// Prunes in a repository with these files, and tells whether the set is gone.
fn prune(settings: &str, files: &[(&str, &str)], args: &str) -> (bool, Run) {
    let folder = Scratch::create();
    fs::create_dir(folder.path(".git")).unwrap();
    folder.write("settings.yaml", settings);
    for (name, text) in files {
        fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        folder.write(name, text);
    }
    let run = picket(&folder, &format!("exceptions in -s settings.yaml --prune {args}"), "");
    (fs::read_to_string(folder.path("settings.yaml")).unwrap() != settings, run)
}

#[test]
fn a_set_goes_once_its_own_workload_no_longer_needs_it() {
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a, namespace: shop}}";
    let task = "{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: a, namespace: shop}, spec: {steps: [{name: a, image: a}]}}";
    for (other, args) in [("", ""), (task, ""), (release, "--allow-unrendered")] {
        let (is_gone, run) =
            prune(SETTINGS, &[("in/a.yaml", &pod("ops", "")), ("in/b.yaml", other)], args);
        assert!(is_gone && run.status == 0, "{other}: {}{}", run.stdout, run.stderr);
    }
    assert!(prune(SETTINGS, &[("in/a.yaml", &pod("", ""))], "--namespace ops").0);
}

#[test]
fn a_workload_that_is_not_seen_is_no_evidence() {
    let (is_gone, run) = prune(SETTINGS, &[("in/a.yaml", &pod("shop", ""))], "");
    assert!(!is_gone && run.status == 1 && run.stdout.contains("unmatched: "), "{}", run.stdout);
    for (old, new, cause) in [
        ("[ops]", "[ops, prod]", "matches no workload"),
        ("[example.com/agent]", "[example.com/agent, example.com/proxy]", "matches no workload"),
        ("    images: [example.com/agent]\n", "", "it names no image"),
        ("example.com/agent", "'example.com/*'", "it names no image"),
        ("level: baseline", "exempt: {namespaces: [ops]}", "is exempt"),
    ] {
        let (is_gone, run) =
            prune(&SETTINGS.replace(old, new), &[("in/a.yaml", &pod("ops", ""))], "");
        assert!(!is_gone && run.status == 1 && run.stdout.contains(cause), "{new}: {}", run.stdout);
    }
}

#[test]
fn a_set_stays_while_anything_else_may_need_it() {
    let (needless, needy) = (pod("ops", ""), pod("ops", "hostPID: true"));
    let in_ops = |kind: &str, rest: &str| {
        format!("{{{kind}, metadata: {{name: a, namespace: ops}}, {rest}}}")
    };
    let patch = "{resources: [../in/a.yaml], patches: [{target: {kind: Pod}, patch: '- {op: add, path: /spec/hostPID, value: true}'}]}";
    for (name, text, args, cause) in [
        ("in/b.yaml", "kind: Pod\n apiVersion: v1", "", "input that was not judged"),
        (
            "in/b.yaml",
            "{apiVersion: 'ENC[a]', kind: 'ENC[b]', metadata: {}, sops: {}}",
            "",
            "input that was not judged",
        ),
        (
            "in/b.yaml",
            &in_ops("apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease", ""),
            "--allow-unrendered",
            "input that was not judged",
        ),
        (
            "in/b.yaml",
            &in_ops(
                "apiVersion: tekton.dev/v1, kind: Task",
                "spec: {steps: [{name: a, image: a}]}",
            ),
            "",
            "input that was not judged",
        ),
        ("in/b.yaml", &pod("", "hostPID: true"), "", "its namespace is not known"),
        ("in/b.yaml", &pod("${NS:=dev}", "hostPID: true"), "", "its namespace is not known"),
        ("in/b.yaml", &pod("ops", "hostPID: '${PID:=false}'"), "", "its final form is not known"),
        (
            "in/b.yaml",
            &needy.replace("example.com/agent:1", "${IMAGE}"),
            "",
            "its final form is not known",
        ),
        (
            "in/b.yaml",
            &needy.replace("}], ", "}, {name: proxy, image: proxy}], "),
            "",
            "still has the finding",
        ),
        ("in/.hidden/b.yaml", &needy, "", "input that was not judged"),
        ("in/b.yaml", &needy, "--exclude b.yaml", "Pod ops/agent"),
        ("elsewhere/b.yaml", &needy, "", "Pod ops/agent"),
        ("prod/kustomization.yaml", patch, "", "Pod ops/agent"),
        ("prod/kustomization.yaml", "resources: [absent.yaml]", "", "could not be judged"),
        ("in/b.yaml.j2", &needy, "", "input that was not judged"),
        ("in/helmfile.yaml", "releases: []", "", "input that was not judged"),
        (
            "elsewhere/b.jsonnet",
            "k.container.new('agent')",
            "",
            "may need it; see elsewhere/b.jsonnet",
        ),
        ("elsewhere/helmfile.d/b.yaml.gotmpl", "releases: []", "", "could not be judged"),
        (
            "elsewhere/patch.yaml",
            &in_ops(
                "apiVersion: apps/v1, kind: DaemonSet",
                "spec: {template: {spec: {hostPID: true}}}",
            ),
            "",
            "its final form is not known",
        ),
        ("in/b.yaml", "", "--level privileged", "a flag overrides the level"),
        ("prod/kustomization.yaml", patch, "--no-render", "--no-render does not show"),
        (
            "elsewhere/patch.yaml",
            &in_ops("apiVersion: batch/v1, kind: Job", "spec: {template: {spec: {hostPID: true}}}"),
            "",
            "Job ops/a may need it",
        ),
        (
            "elsewhere/b.yaml",
            &pod("ops", "hostPID: true, securityContext: {runAsUser: $UID}"),
            "",
            "Pod ops/agent may have pods that only a scan can show",
        ),
        ("in/b.yaml", &needy.replace("example.com", "$(HOST)"), "", "its final form is not known"),
        ("in/b.yaml", &needy.replace("example.com/agent", "IMAGE"), "", "its final form is not"),
        ("in/b.yaml", &needy.replace("example.com", "ko://a.io"), "", "its final form is not"),
    ] {
        let (is_gone, run) = prune(SETTINGS, &[("in/a.yaml", &needless), (name, text)], args);
        assert!(
            !is_gone && run.stdout.contains(cause),
            "{name} {text}: {}{}",
            run.stdout,
            run.stderr
        );
    }
}

#[test]
fn a_set_stays_while_an_operator_may_make_pods_that_need_it() {
    let image = "spec: {driver: {image: example.com/agent}}";
    for (file, metadata, spec, args, is_needless) in [
        ("in/b.yaml", "namespace: ops", image, "", false),
        ("elsewhere/b.yaml", "namespace: ops", image, "", false),
        ("in/b.yaml", "namespace: '${NS:=dev}'", image, "", false),
        ("in/b.yaml", "", image, "--namespace ops", false),
        ("in/b.yaml", "", image, "", false),
        ("in/b.yaml", "", "spec: {toolImage: {registry: example.com, name: 'agent:1'}}", "", false),
        ("in/b.yaml", "namespace: shop", image, "", true),
        ("in/b.yaml", "namespace: ops", "spec: {image: example.com/other}", "", true),
        ("in/b.yaml", "namespace: ops", "spec: {selector: {app: agent}}", "", true),
    ] {
        let resource = format!(
            "{{apiVersion: example.com/v1, kind: Fleet, metadata: {{name: a, {metadata}}}, {spec}}}"
        );
        let files = [("in/a.yaml", &*pod("ops", "")), (file, &resource)];
        let (is_gone, run) = prune(SETTINGS, &files, args);
        assert_eq!(is_gone, is_needless, "{resource}: {}{}", run.stdout, run.stderr);
        let is_explained = run.stdout.contains("/a may have pods that only a scan can show");
        assert!(is_gone || is_explained && run.status == 1, "{}", run.stdout);
    }
}

#[test]
fn a_set_stays_while_a_chart_may_be_installed_with_other_values() {
    let (template, about) =
        (pod("", "hostPID: {{ .Values.pid }} "), "{apiVersion: v2, name: a, version: 1.0.0}");
    for (name, text, is_needless) in [
        ("in/values-prod.yaml", "pid: true", false),
        ("deploy/prod.yaml", "{pid: true, extra: 1}", false),
        ("in/prod.yaml", "pid: true\nmore:\n- apiVersion: v1\n  kind: Secret", false),
        ("in/ci/pid-values.yaml", "pid: true", true),
        ("a.yaml.orig", "containers: []", true),
        ("mkdocs.yaml", "{pid: true, a: 1, b: 2}", true),
        ("talos.yaml.j2", "containerd: {{ storage_container }}", true),
    ] {
        let chart = [
            ("in/Chart.yaml", about),
            ("in/values.yaml", "pid: false"),
            ("in/templates/a.yaml", &template),
        ];
        let (is_gone, run) =
            prune(SETTINGS, &[&chart[..], &[(name, text)]].concat(), "--namespace ops");
        assert_eq!(is_gone, is_needless, "{name}: {}{}", run.stdout, run.stderr);
        assert!(is_gone || run.stdout.contains("judged may need it"), "{}", run.stdout);
    }
}

#[test]
fn no_set_is_removed_or_written_for_a_guessed_namespace() {
    for name in ["prune-chart-namespace", "prune-flux-default", "prune-after-write"] {
        let folder = case(name);
        let before = fs::read_to_string(folder.path("s.yaml")).unwrap();
        let run = picket(&folder, "exceptions d --settings s.yaml --write --prune", "");
        assert!(
            run.status == 1 && run.stdout.contains("name it with --namespace"),
            "{}",
            run.stdout
        );
        assert_eq!(fs::read_to_string(folder.path("s.yaml")).unwrap(), before);
    }
}
