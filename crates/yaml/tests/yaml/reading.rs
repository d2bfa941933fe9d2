//! Documents, errors and limits.

use picket::path;
use picket_yaml::{self as yaml, DEEPEST_NESTING, PART_SIZE, Position};
use serde_json::{Value, json};

use crate::{problem, values};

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
fn settings_may_not_repeat_a_key() {
    assert_eq!(
        problem("a: 1\nb: 2\n'a': 3"),
        "3:1: the key a is also on line 1; join the two into one"
    );
    assert!(problem("a:\n- {b: 1, c: 2, b: 1}").starts_with("2:16: the key b"));
    assert!(problem("{\"a\": {\"b\": 1,\n\"b\": 2}}").starts_with("2:1: the key b"));
    assert!(problem("<<: {b: {c: 1, c: 2}}").contains("the key c"));
    let merged = yaml::single("a: &a {b: 1}\nc: {<<: *a, <<: *a, b: 2}").unwrap();
    assert_eq!(merged.value["c"], json!({"b": 2}));
}

/// Each document's value and line, or its error.
fn read(text: &str) -> Vec<Result<(Value, u32), String>> {
    let documents = yaml::documents(text).map(|it| it.map_err(|error| error.problem));
    documents
        .map(|it| it.map(|it| (it.value.clone(), it.locate(&path!["metadata"]).start.line)))
        .collect()
}

#[test]
fn a_long_list_is_read_in_parts_and_means_what_a_short_one_does() {
    let yaml_items = "- metadata: {name: a}\n  data: PAD\n# between\n\n-\n  metadata: {name: b}\n  data: |\n    - a && b *\n\
                      - null\n- {kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {}}]}\n";
    let indented: String = yaml_items.lines().map(|line| format!("  {line}\r\n")).collect();
    let json_items = r#"[{"metadata": {}, "data": "PAD"}, null,
        {"metadata": {}}]"#;
    for (list, is_cut) in [
        (format!("apiVersion: v1\nitems:\n{yaml_items}kind: PodList\nmetadata: {{}}\n"), true),
        (format!("apiVersion: v1\nkind: PodList\nitems: # all\r\n{indented}"), true),
        (format!(r#"{{"apiVersion": "v1", "items": {json_items}, "kind": "PodList"}}"#), true),
        (format!("apiVersion: v1\nitems:\n{yaml_items}"), false),
        (format!("apiVersion: v1\nitems:\n{yaml_items}kind: List\nitems: []"), false),
        (format!("apiVersion: v1\nkind: Pod\nmetadata: {{}}\nitems:\n{yaml_items}"), false),
        (format!("apiVersion: v1\nkind: PodList\nitems:\n- &a {{}}\n{yaml_items}- *a"), false),
        ("kind: List\na: 'PAD\nitems:\n- b\n- c\nd'\nitems: []".into(), false),
    ] {
        let long = list.replace("PAD", &"x".repeat(PART_SIZE));
        let shortened = format!("{:?}", read(&long)).replace(&"x".repeat(PART_SIZE), "PAD");
        assert_eq!(shortened, format!("{:?}", read(&list)));
        assert_eq!(yaml::parts(&long).count() > 1, is_cut, "{list}");
    }
}

#[test]
fn nothing_is_lost_behind_a_comment_that_an_odd_line_break_ends() {
    for end in ["\r", "\u{85}", "\u{2028}"] {
        for start in ["---\n# c\n", "--- # c\n"] {
            let text = format!("{start}a: 1\n---\nb: 2\n").replace('\n', end);
            assert_eq!(values(&text), [json!({"a": 1}), json!({"b": 2})], "{text:?}");
        }
        let items = format!("# c{end}- {{}}\n- {{a: {}}}\n", "x".repeat(PART_SIZE));
        for gap in [" ", "\n"] {
            assert_eq!(
                values(&format!("apiVersion: v1\nkind: PodList\nitems:{gap}{items}")).len(),
                2
            );
        }
    }
}
