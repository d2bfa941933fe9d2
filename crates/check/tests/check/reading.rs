//! Documents, places and limits. What scalars mean is compared with kubectl in the command's tests.

use picket::{Module, path};
use picket_yaml::{self as yaml, DEEPEST_NESTING, Position};
use serde_json::{Value, json};

use crate::{alone, bad_pod, denied, object};

fn values(text: &str) -> Vec<Value> {
    yaml::documents(text).map(|document| document.unwrap().value).collect()
}

fn problem(text: &str) -> String {
    yaml::single(text).unwrap_err().to_string()
}

#[test]
fn empty_documents_are_dropped_and_lines_are_kept() {
    let text = "# only a comment\n---\n--- # nothing\n\na: 1\n...\n--- {b: 2}\n---\nnull\n---\r\n\u{feff}c: 3";
    let lines: Vec<_> = yaml::documents(text).map(|it| it.unwrap().position().line).collect();
    assert_eq!(values(text), [json!({"a": 1}), json!({"b": 2}), json!({"c": 3})]);
    assert_eq!(lines, [5, 7, 11]);
}

#[test]
fn json_values_may_follow_each_other() {
    let text = "{\n\t\"a\":\"\\ud83d\\ude00\\/\"\n}\n{\"é\":1}{\"b\":2}\n---\nc: 3";
    assert_eq!(
        values(text),
        [json!({"a": "😀/"}), json!({"é": 1}), json!({"b": 2}), json!({"c": 3})]
    );
    let third = yaml::documents(text).nth(2).unwrap().unwrap();
    assert_eq!(third.locate(&path!["b"]).start, Position { line: 4, column: 9 });
}

#[test]
fn lists_give_their_items() {
    let text = "
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}]}
- {apiVersion: v1, kind: List, items: null}
- {apiVersion: example.com/v1, kind: AllowList}
- {apiVersion: v1, kind: ConfigMap, items: [{apiVersion: v1, kind: Secret}]}";
    let kinds: Vec<_> = values(text).into_iter().map(|mut it| it["kind"].take()).collect();
    assert_eq!(kinds, ["Pod", "AllowList", "ConfigMap", "Secret"]);
}

#[test]
fn fields_are_found_through_aliases_and_dotted_keys() {
    let text = "base: &base\n  a.b/c: [x, y]\nuse:\n  <<: *base\n  é: {z: 1}\n";
    let document = yaml::single(text).unwrap();
    for (path, line, column, excerpt) in [
        (path!["use", "a.b/c", 1], 2, 14, "         ... y"),
        (path!["use", "a.b/c"], 2, 3, "  a.b/c"),
        (path!["use", "é", "z"], 5, 7, "  ... z: 1"),
        (path!["use", "absent", "too"], 3, 1, "use"),
    ] {
        assert_eq!(document.locate(&path).start, Position { line, column }, "{path}");
        assert_eq!(document.excerpt(&path).text, excerpt);
    }
}

#[test]
fn an_excerpt_shows_only_harmless_context() {
    let text = "- name: web # hush\n- {env: hush, securityContext: {add: [A, B]}, args: [hush]}\n- {<<: {a: hush}}\n";
    let document = yaml::single(text).unwrap();
    assert_eq!(document.excerpt(&path![0, "securityContext"]).text, "- name: web");
    let excerpt = document.excerpt(&path![1, "securityContext", "add", 1]);
    assert_eq!(excerpt.text.trim_start(), "... securityContext: {add: [A, B]}");
    assert_eq!(&excerpt.text[excerpt.field], "B");
    assert!(!document.excerpt(&path![2, "securityContext"]).text.contains("hush"));
}

#[test]
fn a_broken_document_does_not_stop_the_rest() {
    let text = format!("{}---\na: [\n{}", bad_pod("name: a"), bad_pod("name: b"));
    let report = alone(Module::PodSecurity, "", &text);
    assert_eq!(report.results.iter().map(|it| it.line).collect::<Vec<_>>(), [2, 6]);
    assert_eq!(report.errors.len(), 1);
    assert!(report.errors[0].to_string().starts_with("test.yaml:4:"), "{:?}", report.errors);
}

#[test]
fn errors_name_their_cause() {
    assert!(problem("name: {{ .Values.name }}").contains("render it first"));
    assert!(problem("a: .inf").contains("put the value in quotes"));
    assert!(problem("a: &a [*a]").contains("contains itself"));
    assert!(problem("a: *b").contains("names no anchor"));
    assert!(problem("<<: 1").contains("takes a map"));
    assert_eq!(problem("a: 1\n---\nb: 2"), "3:1: expected only one document");
}

#[test]
fn syntax_errors_point_at_the_line_to_mend() {
    for (text, start, end) in [
        ("a: 'open\nb: 1\n", "1:4: ", "a quoted scalar"),
        ("a: [1,\n  2", "1:4: ", "a flow sequence"),
        ("a: 1\nb\nc: 2\n", "2:1: ", "could not find expected ':' while scanning a simple key"),
        ("a:\n  b: 1\n c: 2\n", "3:2: ", "that starts on line 1"),
        ("a:\n\tb: 1\n", "2:1: ", "indent with spaces, not tabs"),
        ("a: 1\né: \u{1b}", "2:4: ", "control characters are not allowed"),
        ("a: 1\n{{- if .Values.b }}\nb: 2\n", "2:", "render it first"),
        ("a:\n  b: {{ .Values.b }}-c\n", "2:", "render it first"),
    ] {
        let problem = problem(text);
        assert!(problem.starts_with(start) && problem.ends_with(end), "{text}: {problem}");
    }
}

#[test]
fn a_file_of_many_parts_gives_one_report_in_order() {
    let padding = format!("# {}\n", "-".repeat(50_000));
    let pods = (0..30).map(|index| bad_pod(&format!("name: pod-{index}")) + &padding + "---\n]\n");
    let report = alone(Module::PodSecurity, "", &pods.collect::<String>());
    let lines: Vec<_> = report.results.iter().map(|it| it.line).collect();
    let errors: Vec<_> = report.errors.iter().map(|it| it.position.unwrap().line).collect();
    assert_eq!(lines, Vec::from_iter((0..30).map(|index| 2 + 5 * index)));
    assert_eq!(errors, Vec::from_iter((0..30).map(|index| 5 + 5 * index)));
    assert_eq!((report.summary.files, report.summary.denied), (1, 30));
    let [note] = &report.notes[..] else { panic!("{:?}", report.notes) };
    assert_eq!((note.position.line, note.objects), (2, 30));
}

#[test]
fn nesting_is_limited_also_through_aliases() {
    let nested = |depth, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(yaml::single(&nested(DEEPEST_NESTING, "")).is_ok());
    assert!(problem(&nested(DEEPEST_NESTING + 1, "")).contains("nested more than 125"));
    assert!(yaml::single(&format!("{{\"a\": {}}}", nested(20_000, ""))).is_err());
    let through_alias = format!("a: &a {}\nb: {}", nested(100, ""), nested(100, "*a"));
    assert!(problem(&through_alias).contains("nested more than 125"));
}

#[test]
fn alias_expansion_is_limited_across_documents() {
    let bomb = |levels: usize| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
        format!("---\na0: &a0 x\n{}", (1..=levels).map(level).collect::<String>())
    };
    assert!(yaml::single(&bomb(5)).is_ok());
    assert!(problem(&bomb(30)).contains("aliases expand"));
    assert!(yaml::documents(&bomb(5).repeat(100)).filter(Result::is_ok).count() < 10);
}

#[test]
fn other_documents_are_counted_and_skipped() {
    let others = "replicas: 2\n---\n[1]\n---\ntext\n---\n{apiVersion: v2, name: chart}\n---\n\
                  {apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, metadata: {}}\n";
    let report = alone(Module::PodSecurity, "", &(others.to_owned() + &bad_pod("name: a")));
    assert_eq!((denied(&report), report.summary.skipped), (vec!["a"], 5));
    let errors = alone(Module::PodSecurity, "", others).errors;
    assert_eq!(errors[0].to_string(), "found no Kubernetes object in the input");
}

#[test]
fn an_object_that_no_server_would_take_is_an_error() {
    for (text, message) in [
        ("{kind: Pod, metadata: {name: a}}".into(), "apiVersion: is missing"),
        ("{apiVersion: v1, Kind: Pod, metadata: {name: a}}".into(), "kind: is missing"),
        ("{apiVersion: v1, kind: Pod, spec: {}}".into(), "metadata.name: is missing"),
        ("{apiVersion: v1, kind: Pod, metadata: 3}".into(), "metadata.name: is missing"),
        (bad_pod("name: a, namespace: no"), "metadata.namespace: must be a string"),
        (object("v1", "Namespace", "name: a, labels: [x]", ""), "metadata.labels: must be a map"),
        (bad_pod("name: a, labels: {v: 1.5}"), "metadata.labels.v: must be a string"),
    ] {
        let errors = alone(Module::PodSecurity, "", &text).errors;
        assert!(errors[0].message.starts_with(message), "{text}: {errors:?}");
    }
}
