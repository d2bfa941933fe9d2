//! Edits keep what the user wrote, in every way of writing it.

use std::collections::BTreeMap;

use fastrand::Rng;
use picket::{FieldPath, path};
use picket_yaml::{self as yaml, Edit, edit};
use serde_json::Value;

fn set(path: FieldPath, yaml: &str) -> Edit {
    Edit::Set(path, yaml.into())
}

fn push(path: FieldPath, yaml: &str) -> Edit {
    Edit::Push(path, yaml.into())
}

/// Each case must hold with CRLF too.
#[track_caller]
fn assert_edits(edits: &[Edit], cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (before, after) in cases {
        for newline in ["\n", "\r\n"].into_iter().take(1 + usize::from(before.contains('\n'))) {
            let [before, after] = [before, after].map(|text| text.replace('\n', newline));
            let actual = edit(&before, edits);
            if actual.as_ref() != Ok(&after) {
                wrong.push(format!("{before:?} gave {actual:?}, not {after:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_item_is_appended() {
    assert_edits(
        &[push(path!["list"], "c: x")],
        &[
            ("", "list:\n  - c: x\n"),
            ("# only\n", "# only\nlist:\n  - c: x\n"),
            ("---", "---\nlist:\n  - c: x"),
            ("{} # none", "list:\n  - c: x # none"),
            ("--- {}", "--- {list: [{c: x}]}"),
            ("null\n", "list:\n  - c: x\n"),
            ("a:   1 # one\n\n# end\n...\n", "a:   1 # one\nlist:\n  - c: x\n\n# end\n...\n"),
            ("\u{feff}a: 1", "\u{feff}a: 1\nlist:\n  - c: x"),
            ("  a:\n    - 1\n", "  a:\n    - 1\n  list:\n    - c: x\n"),
            ("a:\n  # b: 1\n# end\n", "a:\n  # b: 1\nlist:\n  - c: x\n# end\n"),
            ("list:\na: 1", "list:\n  - c: x\na: 1"),
            ("list: # soon\n", "list: # soon\n  - c: x\n"),
            ("list: [] # soon\na: 1", "list: # soon\n  - c: x\na: 1"),
            ("list: ~", "list:\n  - c: x"),
            ("list: [ # soon\n  ]", "list: [{c: x} # soon\n  ]"),
            ("'list':\n- c: a # why\n# next\nb: 1", "'list':\n- c: a # why\n- c: x\n# next\nb: 1"),
            ("list:\n  - r: |\n      t\n\nb: 1", "list:\n  - r: |\n      t\n  - c: x\n\nb: 1"),
            ("list:\n- |+\n  t\n\nb: 1", "list:\n- |+\n  t\n\n- c: x\nb: 1"),
            ("list: &e\n  - &a {c: a}\n  - *a", "list: &e\n  - &a {c: a}\n  - *a\n  - c: x"),
            ("list: [{c: a}] # why", "list: [{c: a}, {c: x}] # why"),
            ("list: [\n  {c: a}, # why\n  ]", "list: [\n  {c: a}, # why\n  {c: x},\n  ]"),
            ("<<: {list: [a]}", "<<: {list: [a]}\nlist: [a, {c: x}]"),
            (r#"{"list": null}"#, r#"{"list": [{"c":"x"}]}"#),
            (
                "{\n\t\"a\": 1\n}",
                "{\n\t\"a\": 1,\n\t\"list\": [\n\t\t{\n\t\t\t\"c\": \"x\"\n\t\t}\n\t]\n}",
            ),
        ],
    );
}

#[test]
fn a_word_is_set() {
    assert_edits(
        &[set(path!["level"], "b")],
        &[
            ("level:  a # why", "level:  b # why"),
            ("level: 'a'", "level: 'b'"),
            (r#"{"level":"a"}"#, r#"{"level":"b"}"#),
            ("level:\nx: 1", "level: b\nx: 1"),
            ("level: # why", "level: b # why"),
            ("level: &a a", "level: &a b"),
            ("x: &a a\nlevel: *a", "x: &a a\nlevel: b"),
            ("level: # why\n- a\nx: 1", "level: b # why\nx: 1"),
            ("{level, x: 1}", "{level: b, x: 1}"),
            ("x: {level: a}\n", "x: {level: a}\nlevel: b\n"),
        ],
    );
}

#[test]
fn new_maps_are_indented_as_their_neighbours_are() {
    assert_edits(
        &[set(path!["a", 0, "b", "z"], "false"), push(path!["a", 0, "b", "c", "d"], "ALL")],
        &[
            ("a:\n- e: 1\n", "a:\n- e: 1\n  b:\n    z: false\n    c:\n      d: [ALL]\n"),
            (
                "a:\n- b:\n      y: 1\n",
                "a:\n- b:\n      y: 1\n      z: false\n      c:\n          d: [ALL]\n",
            ),
            (
                "a:\n- b: {} # why\n  e: 1",
                "a:\n- b: # why\n    z: false\n    c:\n      d: [ALL]\n  e: 1",
            ),
            ("a: [{b: }]", "a: [{b: {c: {d: [ALL]}, z: false}}]"),
            ("a: [{b: {c: {d: [\"X\"]}}}]", "a: [{b: {c: {d: [\"X\", \"ALL\"]}, z: false}}]"),
        ],
    );
}

/// The edits of a fix that drops all capabilities but one.
fn capabilities() -> [Edit; 2] {
    [push(path!["s", "c", "add"], "NET"), push(path!["s", "c", "drop"], "ALL")]
}

#[test]
fn two_new_lists_share_one_new_map() {
    assert_edits(
        &capabilities(),
        &[
            ("a: b\n", "a: b\ns:\n  c:\n    add: [NET]\n    drop: [ALL]\n"),
            (
                "s:\n  c:\n    add:\n    - X\n",
                "s:\n  c:\n    add:\n    - X\n    - NET\n    drop: [ALL]\n",
            ),
            ("{a: b, s: {}}", "{a: b, s: {c: {add: [NET], drop: [ALL]}}}"),
            (r#"{"s": {"c": {}}}"#, r#"{"s": {"c": {"add":["NET"],"drop":["ALL"]}}}"#),
            (
                "{\n \"s\": {}\n}",
                "{\n \"s\": {\n  \"c\": {\n   \"add\": [\n    \"NET\"\n   ],\n   \"drop\": [\n    \
                 \"ALL\"\n   ]\n  }\n }\n}",
            ),
        ],
    );
}

#[test]
fn new_strings_are_quoted_as_their_neighbours_are() {
    assert_edits(
        &capabilities(),
        &[
            (
                "{\n  a: \"b\",\n}",
                "{\n  a: \"b\",\n  s: {c: {add: [\"NET\"], drop: [\"ALL\"]}},\n}",
            ),
            ("{a: \"b\", s: {}}", "{a: \"b\", s: {c: {add: [\"NET\"], drop: [\"ALL\"]}}}"),
            (
                "a: 'b'\ns:\n  u: 1\n",
                "a: 'b'\ns:\n  u: 1\n  c:\n    add: ['NET']\n    drop: ['ALL']\n",
            ),
            (
                "'a': 'b'\n's':\n",
                "'a': 'b'\n's':\n  'c':\n    'add': ['NET']\n    'drop': ['ALL']\n",
            ),
            (
                "{'s': {'c': {'add': ['X']}}}",
                "{'s': {'c': {'add': ['X', 'NET'], 'drop': ['ALL']}}}",
            ),
            (
                "a: b\ns:\n  c:\n    add:\n    - \"X\"\n",
                "a: b\ns:\n  c:\n    add:\n    - \"X\"\n    - \"NET\"\n    drop: [\"ALL\"]\n",
            ),
            (
                "a: &a {b: 'c'}\ns: *a",
                "a: &a {b: 'c'}\ns: {<<: *a, c: {add: ['NET'], drop: ['ALL']}}",
            ),
            // Quotes that are needed, or that only some strings have, are no style.
            ("{a: '1', s: {}}", "{a: '1', s: {c: {add: [NET], drop: [ALL]}}}"),
            ("{a: 'b', d: e, s: {}}", "{a: 'b', d: e, s: {c: {add: [NET], drop: [ALL]}}}"),
        ],
    );
    assert_edits(
        &[push(path!["a"], "b: it's\nc: [1, \"2\", true]\nd: |-\n  e\n  f")],
        &[("a:\n- 'x'\n", "a:\n- 'x'\n- b: 'it''s'\n  c: [1, '2', true]\n  d: |-\n    e\n    f\n")],
    );
}

#[test]
fn a_block_of_text_hangs_one_step_below_its_key_however_it_was_indented() {
    for block in ["|\n x\n   z\n", "|\n  x\n    z\n", "|\n    x\n      z\n"] {
        assert_edits(
            &[set(path!["a", "b"], block)],
            &[
                ("a:\n  b: 1\n", "a:\n  b: |\n    x\n      z\n"),
                ("a:\n    c: 1\n", "a:\n    c: 1\n    b: |\n        x\n          z\n"),
            ],
        );
    }
    assert_edits(
        &[push(path!["a"], ">-\n  x\n  z")],
        &[("a:\n- 1\n", "a:\n- 1\n- >-\n  x\n  z\n")],
    );
}

#[test]
fn the_comments_of_a_replaced_value_stay() {
    assert_edits(
        &[set(path!["a", "b"], "1")],
        &[
            ("a:\n  {} # why\nz: 1", "a:\n  # why\n  b: 1\nz: 1"),
            ("a:\n  ~ # why", "a:\n  # why\n\n  b: 1"),
            ("a:\n  b: [x, # why\n    '# no']\n", "a:\n  # why\n  b: 1\n"),
            ("a:\n  b: | # why\n    # no\n", "a:\n  # why\n  b: 1\n"),
            ("a:\n  b:\n  - x # one\n  # two\n  - y\n", "a:\n  b: 1\n  # one\n  # two\n"),
            (r##"{"a": {"b": "# no"}}"##, r#"{"a": {"b": 1}}"#),
        ],
    );
}

#[test]
fn a_block_scalar_that_ends_the_file_stays_last() {
    assert_edits(
        &[set(path!["a", 0, "b"], "1"), set(path!["c"], "2")],
        &[
            (
                "a:\n- n: x\n  # why\n  r: |\n    t",
                "c: 2\na:\n- n: x\n  b: 1\n  # why\n  r: |\n    t",
            ),
            ("z: 0\na:\n- r:\n  - >\n    t ", "z: 0\nc: 2\na:\n- b: 1\n  r:\n  - >\n    t "),
            ("a:\n- r: |-\n    t", "a:\n- r: |-\n    t\n  b: 1\nc: 2"),
        ],
    );
}

#[test]
fn entries_and_items_are_removed_and_comments_between_them_stay() {
    assert_edits(
        &[Edit::Remove(path!["a", 1]), Edit::Remove(path!["b", "c"])],
        &[
            (
                "a:\n- x # one\n# two\n- y: 1 # gone\n  z: 2\n# three\n- z\nb:\n  c: 1\n  d: 2\n",
                "a:\n- x # one\n# two\n# three\n- z\nb:\n  d: 2\n",
            ),
            ("b: # why\n  # one\n  c:\n    d: 1\na: [x, y]", "b: {} # why\n  # one\na: [x]"),
            ("{a: [x, y, z], b: {c: 1, d: 2}}", "{a: [x, z], b: {d: 2}}"),
            ("a: [\n  x, # one\n  y, # gone\n]\nb: {c: 1}", "a: [\n  x, # one\n]\nb: {}"),
            (
                "{\n  \"a\": [\n    1,\n    2\n  ],\n  \"b\": {\n    \"c\": 1\n  }\n}\n",
                "{\n  \"a\": [\n    1\n  ],\n  \"b\": {}\n}\n",
            ),
        ],
    );
    assert_edits(
        &[Edit::Remove(path!["a", 0]), set(path!["a", 1], "z"), push(path!["a"], "w")],
        &[("a:\n- x\n- y\n", "a:\n- z\n- w\n"), ("a: [x, y]", "a: [z, w]")],
    );
    assert_edits(
        &[Edit::Remove(path!["a", 0]), Edit::Remove(path!["a", 1])],
        &[("a:\n- x\n# why\n- y\nb: 1", "a: []\n# why\nb: 1")],
    );
}

#[test]
fn an_anchor_is_edited_only_if_all_its_aliases_are_to_change() {
    let text = "z: &shared\n  x: 1\na: *shared # why\n";
    let [anchor, alias] = ["z", "a"].map(|key| set(path![key, "k"], "2"));
    assert_edits(
        &[alias.clone(), anchor.clone()],
        &[(text, "z: &shared\n  x: 1\n  k: 2\na: *shared # why\n")],
    );
    assert_edits(&[alias], &[(text, "z: &shared\n  x: 1\na: {<<: *shared, k: 2} # why\n")]);
    assert!(edit(text, &[anchor]).unwrap_err().problem.contains("shares an anchor"));
    let error = edit("level: &a a\nother: *a", &[set(path!["level"], "b")]).unwrap_err();
    assert!(error.problem.contains("shares an anchor"));
}

#[test]
fn an_edit_that_makes_no_sense_is_refused() {
    for (text, edits, problem) in [
        ("a: [", vec![set(path!["a"], "1")], "did not find expected"),
        ("a: 1", vec![set(path!["a", "b"], "1")], "a is not a map"),
        ("a: {b: 1}", vec![push(path!["a"], "1")], "a is not a list"),
        ("- a", vec![set(path!["a"], "1")], "the document is not a map"),
        ("a: []", vec![Edit::Remove(path!["a", 0])], "a[0] is not there"),
        ("a: 1", vec![set(path!["a"], "{}"), set(path!["a", "b"], "1")], "two edits overlap"),
        ("<<: {a: 1}", vec![Edit::Remove(path!["a"])], "make it by hand"),
        ("a:\n- |\n  t", vec![push(path!["a"], "1")], "make it by hand"),
        ("z: &z\n- ${V}\na: *z", vec![push(path!["a"], "1")], "shares an anchor"),
    ] {
        let error = edit(text, &edits).unwrap_err();
        assert!(error.problem.contains(problem), "{text}: {error}");
    }
}

#[test]
fn one_item_that_cannot_be_edited_does_not_stop_the_others() {
    let item = |spec: &str| format!("- {{apiVersion: v1, kind: Pod, spec: {spec}}}\n");
    let items = [item("&a {x: 1}"), item("*a"), item("{x: 1}"), item("7")].concat();
    let text = format!("broken: [\n---\nkind: List\nitems:\n{items}");
    let positions = Vec::from_iter(yaml::documents(&text).flatten().map(|it| it.position()));
    let edits = [0, 2, 3].map(|index| (positions[index], vec![set(path!["spec", "k"], "2")]));
    let edited = yaml::parts(&text).next().unwrap().edit(&BTreeMap::from(edits));
    assert_eq!(yaml::spliced(&text, &edited.splices), text.replace(": {x: 1}", ": {x: 1, k: 2}"));
    assert_eq!(edited.documents, [positions[2]]);
    let [senseless, shared] = &edited.refused[..] else { panic!("{:?}", edited.refused) };
    assert!(shared.position == positions[0] && shared.problem.contains("shares an anchor"));
    assert_eq!(senseless.to_string(), "8:3: spec is not a map");
}

/// A random edit of `value`, which it also makes there.
fn random_edit(rng: &mut Rng, path: FieldPath, value: &mut Value) -> Edit {
    let new = rng.choice(["word", "{a: [1]}", "a:\n  b: 1", "- 1"]).unwrap();
    let new_value = yaml::single(new).unwrap().value;
    match (value, rng.u8(..5)) {
        (Value::Object(map), 0) => {
            map.insert("new".into(), new_value);
            set(path.key("new"), new)
        }
        (Value::Array(items), 0) => {
            items.push(new_value);
            push(path, new)
        }
        (Value::Object(map), choice) if !map.is_empty() => {
            let key = rng.choice(map.keys().cloned().collect::<Vec<_>>()).unwrap();
            if choice > 1 {
                return random_edit(rng, path.key(&key), &mut map[&key]);
            }
            map.remove(&key);
            Edit::Remove(path.key(&key))
        }
        (Value::Array(items), choice) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            if choice > 1 {
                return random_edit(rng, path.index(index), &mut items[index]);
            }
            items.remove(index);
            Edit::Remove(path.index(index))
        }
        (value, _) => {
            *value = new_value;
            set(path, new)
        }
    }
}

/// `text` with a numbered comment at the end of some lines, and on a line above some others.
fn commented(rng: &mut Rng, text: &str) -> String {
    let lines = text.split_inclusive('\n').zip(0..).map(|(line, number)| {
        let content = line.trim_end_matches(['\r', '\n']);
        match rng.u8(..6) {
            0 | 1 => format!("{content} #e{number};{}", &line[content.len()..]),
            2 => format!("{}#a{number};\n{line}", " ".repeat(rng.usize(..4))),
            _ => line.into(),
        }
    });
    lines.collect()
}

/// The numbered comments, each with its line's index. It is one if the value does not depend on it.
fn comments(text: &str) -> Vec<(&str, usize)> {
    let value = |text: &str| yaml::single(text).ok().map(|document| document.value);
    let marks = text.match_indices('#').filter_map(|(start, _)| {
        let mark = text[start..].split_inclusive(';').next()?;
        let is_numbered = mark.len() <= 5 && mark.ends_with(';');
        let line = text[..start].matches('\n').count();
        (is_numbered && value(&text.replace(mark, "#?")) == value(text)).then_some((mark, line))
    });
    marks.collect()
}

/// Whether the line at `index` is within what `change` removes: it is not above the key or the dash,
/// and the next line that has more than a comment is gone too.
fn is_removed_with(change: &Edit, text: &str, edited: &str, index: usize) -> bool {
    let Edit::Remove(path) = change else { return false };
    let lines = Vec::from_iter(text.lines());
    let offset =
        lines.iter().take(index + 1).map(|line| line.matches(['\r', '\u{85}', '\u{2028}']));
    let line = index + 1 + offset.flatten().count();
    let first = yaml::single(text).unwrap().locate(path).start.line as usize;
    let has_dash = lines.iter().take(index + 1).any(|line| line.trim_start().starts_with('-'));
    let is_item = matches!(path.last(), Some(picket::Step::Index(_))) && has_dash;
    let next =
        lines[index..].iter().find(|it| !it.trim().is_empty() && !it.trim().starts_with('#'));
    (is_item || line >= first)
        && next.is_some_and(|next| edited.matches(next).count() < text.matches(next).count())
}

#[test]
fn an_edit_of_fuzzed_text_is_right_or_refused() {
    let (mut rng, mut made, mut refused, mut kept) = (Rng::with_seed(3), 0, 0, 0);
    for _ in 0..crate::fuzz::cases(12_000) {
        let text = crate::fuzz::damaged(&mut rng);
        let text = if rng.bool() { commented(&mut rng, &text) } else { text };
        let Ok(mut document) = yaml::single(&text) else { continue };
        let change = random_edit(&mut rng, path![], &mut document.value);
        match edit(&text, std::slice::from_ref(&change)) {
            Ok(edited) => {
                assert_eq!(yaml::single(&edited).unwrap().value, document.value, "{text:?}");
                let lost = comments(&text).into_iter().filter(|(mark, _)| {
                    kept += 1;
                    !edited.contains(mark)
                });
                for (mark, line) in lost {
                    assert!(
                        is_removed_with(&change, &text, &edited, line),
                        "{change:?} lost {mark} in {text:?}"
                    );
                }
                made += 1;
            }
            Err(_) if text.contains(['*', '?']) => {}
            Err(_) => refused += 1,
        }
    }
    assert!(made > 2_000 && refused * 50 < made, "{made} made, {refused} refused");
    assert!(kept > 1_000, "{kept} comments");
}
