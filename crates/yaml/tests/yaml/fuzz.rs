//! Seeded damage to texts that use every part of the syntax.

use std::collections::HashMap;

use fastrand::Rng;
use picket::{FieldPath, path};
use picket_testkit::cluster::Scratch;
use picket_yaml::{self as yaml, Document, Position};
use serde_json::Value;

use crate::kubectl::read_folder;

/// The value that no error may repeat.
const SECRET: &str = "hush";
const SAMPLES: [&str; 5] = [
    "spec:\n  hostPID: yes\n  containers:\n  - name: app # why\n    args: [a, -f, \"b c\", 'hush']\n\n    \
     ports:\n      - port: 0x50\n        host: hush\n  - {name: é, env: {a: hush}}\n",
    "base: &base\n  a: 1\n  b: &b [hush, 2.5]\nuse:\n  <<: *base\n  c: *b\n  ? d\n  : !!str 3\n\
     more: {! <<: [*base, {e: ~}]}\n",
    "text: |+\n  hush\n   two\n\nfolded: >-\n  one\n\n  two\nplain: one\n  hush\n\
     quoted: \"a\\n\\u00e9\n  hush\"\nbytes: !!binary aGk=\n",
    "a:\r\n- - 1\r\n  - hush\r\n-\r\n  b: {}\r\n  c: []\r\n  d:\r\n",
    "{\"a\": {\"b\": [1, -2e3, true, null, \"hush\\\"\\ud83d\\ude00\"],\n\t\"c\": {}}}\n",
];
const PIECES: [&str; 48] = [
    " ", "  ", "\n", "\n  ", "\r\n", "\r", "\t", ":", ": ", "-", "- ", "? ", ",", "[", "]", "{",
    "}", "#", " #", "&a ", "*a", "*base", "<<", "<<: ", "!", "! ", "!!int ", "!!merge ", "|", ">2",
    "'", "\"", "\\", "%", "\n---\n", "\n...\n", "\0", "\u{85}", "\u{2028}", "\u{feff}", "é", "😀",
    "0", "_", ".", "e", "~", "no",
];

/// One of the samples, with a few pieces added, removed or copied.
pub fn damaged(rng: &mut Rng) -> String {
    let mut text = rng.choice(SAMPLES).unwrap().to_owned();
    for _ in 0..rng.usize(1..4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..8));
        match rng.u8(..8) {
            0 | 1 => text.replace_range(start..end, ""),
            2 => text.insert_str(start, &text.clone()[start..end]),
            3 => text.truncate(start),
            _ => text.insert_str(start, rng.choice(PIECES).unwrap()),
        }
    }
    text
}

/// `make fuzz` asks for more than the usual number.
pub fn cases(usual: usize) -> usize {
    std::env::var("PICKET_FUZZ_CASES").map_or(usual, |count| count.parse().unwrap())
}

fn is_within(text: &str, Position { line, column }: Position) -> bool {
    let breaks = text.matches(['\n', '\r', '\u{85}', '\u{2028}']).count();
    (1..=breaks + 2).contains(&(line as usize)) && (1..=text.len() + 1).contains(&(column as usize))
}

fn assert_fields_are_found(text: &str, document: &Document<'_>, path: FieldPath, value: &Value) {
    let marked = document.mark(&path);
    assert!(is_within(text, marked.location.start), "{path} in {text:?}");
    assert!(marked.excerpt.text.get(marked.excerpt.field).is_some(), "{path} in {text:?}");
    assert!(!marked.excerpt.text.contains(char::is_control), "{path} in {text:?}");
    for (key, value) in value.as_object().into_iter().flatten() {
        assert_fields_are_found(text, document, path.clone().key(key), value);
    }
    for (index, value) in value.as_array().into_iter().flatten().enumerate() {
        assert_fields_are_found(text, document, path.clone().index(index), value);
    }
}

#[test]
fn damaged_text_gives_a_value_or_an_error_with_its_place() {
    let (mut rng, mut read, mut refused) = (Rng::with_seed(1), 0, 0);
    for _ in 0..cases(6_000) {
        let text = damaged(&mut rng);
        for document in yaml::documents(&text) {
            match document {
                Ok(document) => {
                    assert_fields_are_found(&text, &document, path![], &document.value);
                    read += 1;
                }
                Err(error) => {
                    assert!(is_within(&text, error.position), "{error} in {text:?}");
                    assert!(
                        !error.problem.is_empty() && !error.problem.contains(SECRET),
                        "{error}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(read > 2_000 && refused > 2_000, "{read} read, {refused} refused");
}

#[test]
fn what_both_read_means_the_same_to_kubectl() {
    let (mut rng, folder, mut texts) = (Rng::with_seed(2), Scratch::create(), HashMap::new());
    for index in 0..1_500 {
        let (name, body) = (format!("n{index}"), damaged(&mut rng));
        let key = if body.starts_with('{') { "json: " } else { "" };
        let text = format!("apiVersion: a/v1\nkind: A\nmetadata: {{name: {name}}}\n{key}{body}");
        folder.write(&format!("{name}.yaml"), &text);
        texts.insert(name, text);
    }
    let (theirs, mut same) = (read_folder(&folder).0, 0);
    for object in &theirs {
        let text = &texts[object["metadata"]["name"].as_str().unwrap()];
        if let Ok(ours) = yaml::documents(text).next().unwrap() {
            assert_eq!(ours.value, *object, "{text:?}");
            same += 1;
        }
    }
    assert!(same > 300 && same * 100 > theirs.len() * 97, "{same} of {}", theirs.len());
}
