//! The diff shows no secret, and `git apply` and `patch` make of it what `--write` makes.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use picket_testkit::cluster::{Scratch, stdout_of};
use serde_json::json;

use crate::{DEPLOYMENT, case, layouts, objects, picket, pod, read};

const SECRET: &str = "hunter2";

/// For each text, whether the diff has it. It checks that diff with both tools.
fn shown(texts: &[String]) -> Vec<bool> {
    let names = Vec::from_iter((0..texts.len()).map(|index| format!("{index}.yaml")));
    let [written, by_git, by_patch] = [(); 3].map(|()| {
        let folder = Scratch::create();
        names.iter().zip(texts).for_each(|(name, text)| _ = folder.write(name, text));
        folder
    });
    let run = picket(&written, "fix .");
    assert!(run.status == 1 && !(run.stdout.clone() + &run.stderr).contains(SECRET), "{run:#?}");
    picket(&written, "fix . --write");
    let diff = written.write("diff", &run.stdout);
    let mut git = Command::new("git");
    git.args(["apply", "--whitespace=nowarn"]).arg(&diff).env("GIT_DIR", by_git.path("absent"));
    stdout_of(git.current_dir(by_git.path(".")));
    let mut patch = Command::new("patch");
    stdout_of(
        patch.args(["-p1", "--binary", "-F0", "-i"]).arg(&diff).current_dir(by_patch.path(".")),
    );
    assert_eq!(fs::read_dir(by_patch.path(".")).unwrap().count(), texts.len());

    let is_shown = |(name, text): (&String, &String)| {
        let (fixed, is_shown) = (read(&written, name), run.stdout.contains(&format!("a/{name}\n")));
        assert_ne!(&fixed, text);
        assert_ne!(is_shown, run.stderr.contains(&format!("not in the diff: ./{name}:")), "{name}");
        let expected = if is_shown { &fixed } else { text };
        assert_eq!([&read(&by_git, name), &read(&by_patch, name)], [expected; 2]);
        is_shown
    };
    names.iter().zip(texts).map(is_shown).collect()
}

#[test]
fn a_file_that_cannot_be_shown_is_named_with_its_changes() {
    let folder = case("secret-in-diff");
    assert_eq!(shown(&[read(&folder, "a.yaml"), read(&folder, "list.json")]), [true, false]);
    let change =
        "Pod default/p: spec.containers[0].securityContext.allowPrivilegeEscalation: false";
    picket(&folder, "fix .").assert_says(1, &["list.json:1: a diff would have to show", change]);
}

#[test]
fn a_diff_is_shown_wherever_it_can_do_without_the_secret() {
    let block = |rest: &str| pod("a", &["web"]) + &rest.replace('@', SECRET);
    let line = |container: &str, neighbour: &str| {
        let spec = format!("spec: {{containers: [{{name: a, image: web, {container}}}]}}");
        let pod = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, {spec}}}");
        format!("{{apiVersion: v1, kind: List, items: [{pod}, {neighbour}]}}\n")
            .replace('@', SECRET)
    };
    let object = |kind: &str, rest: &str| {
        format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: b}}, {rest}}}")
    };
    let env = "    env:\n    - name: A\n      value:";
    let cases = [
        (block(&format!("{env} @\n")), true),
        (block(&format!("{env} @\n  - name: b\n    image: web\n")), true),
        (block(&format!("{env} |\n        # @\n        *@\n")), true),
        (block(&format!("{env}\n        \"a\n        @\"\n  restartPolicy: Never\n")), true),
        (block(&format!("{env} @\n      value: shadows\n")), true),
        (block("    args: [--password=@]\n    # value: @\n    tty: true\n"), true),
        (block("    workingDir: &dir @\n    env: [{name: A, value: *dir}]\n"), true),
        (block(&format!("---\n{}\n", object("Secret", "data: {a: @}"))), true),
        (block("  - {name: b, image: web, ports: [{containerPort: 80}]}\n"), true),
        (block("  - args:\n    - @\n    name: b\n    image: web\n"), true),
        (block("  tolerations: [{key: a, value: b}]\n"), true),
        (block("  terminationGracePeriodSeconds: 5\n"), true),
        (block("  # - name: b\n"), true),
        (block(&format!("    # a\u{2028}    # b\n{env} @\n  restartPolicy: Never\n")), true),
        (block("    # TODO: move the secret\n  # env:\n"), true),
        (
            format!(
                "apiVersion: v1\nitems:\n-{}\nkind: List\n",
                block(&format!("{env} @"))[3..].replace('\n', "\n  ")
            ),
            true,
        ),
        (line("tty: true", &object("Service", "spec: {type: NodePort}")), true),
        (line("env: [{name: A, valueFrom: {secretKeyRef: {name: b, key: c}}}]", ""), true),
        (block("  - {name: b, image: web, env: [{name: A, value: @}]}\n"), false),
        (
            block(
                "  - {name: &b @, image: web}\n  initContainers:\n  - name: c\n    image: web\n    env:\n    - {name: A, value: *b}\n",
            ),
            false,
        ),
        (line("env: [{name: A, value: @}]", ""), false),
        (line("env: [{name: A, value: @, value: ''}]", ""), false),
        (line("", &object("Secret", "stringData: {name: @}")), false),
        (line("", &object("ConfigMap", "data: {image: @}")), false),
        (
            line(
                "",
                &object("Template", &format!("objects: [{}]", object("Secret", "data: {a: @}"))),
            ),
            false,
        ),
        (line("", &object("App", "spec: {extraEnv: {name: @}}")), false),
        (line("", &object("App", "spec: {env: [A=@]}")), false),
        (block("  - {name: b, image: web, args: [--password=@]}\n"), false),
        (block("  - command: [run, -p, @]\n    name: b\n    image: web\n"), false),
        (block("    args:\n    - @"), false),
        (block("    # args: [-p, @]\n"), false),
        (block("    args:\n    - a\n    # - @\n"), false),
        (block("  volumes: [{name: a, flexVolume: {driver: a, options: {pin: @}}}]\n"), false),
        (line("lifecycle: {preStop: {exec: {command: [@]}}}", ""), false),
        (line("livenessProbe: {httpGet: {port: 80, path: '/?key=@'}}", ""), false),
        (line("", &object("App", "spec: {resources: [{spec: {url: @}}]}")), false),
    ];
    let (texts, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(shown(&texts), expected);
}

#[test]
fn no_layout_shows_a_secret() {
    let (mut rng, mut workload) = (Rng::with_seed(1), objects(DEPLOYMENT).remove(0));
    let env =
        json!([{"name": "A", "value": SECRET}, {"name": "B", "value": format!("a\n{SECRET}")}]);
    let containers = ["a", "b"].map(|name| json!({"name": name, "image": "web", "env": env}));
    workload["spec"]["template"]["spec"]["containers"] = json!(containers);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"name": SECRET}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [secret, workload, secret]});
    let texts = (0..300).map(|index| layouts::write([&workload, &list][index % 2], &mut rng));
    let count = shown(&Vec::from_iter(texts)).into_iter().filter(|is_shown| *is_shown).count();
    assert!((60..300).contains(&count), "{count} diffs were shown");
}
