//! kubectl says what a text means.

use std::process::Command;

use picket_testkit::cluster::Scratch;
use serde_json::Value;

use crate::values;

/// Every object that kubectl reads from the files in `folder`, and whether it read them all.
pub fn read_folder(folder: &Scratch) -> (Vec<Value>, bool) {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["annotate", "--local", "--output=json", "absent-", "--filename"]);
    kubectl.arg(folder.path(".")).env("KUBECONFIG", folder.path("absent"));
    let output = kubectl.output().expect("kubectl");
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let objects = objects.map(Result::unwrap).map(|mut object| {
        object["metadata"].as_object_mut().unwrap().remove("annotations");
        object
    });
    (objects.collect(), output.status.success())
}

/// Every object in `text` as kubectl reads it, or `None` if kubectl refuses any of it.
pub fn read_by_kubectl(text: &str) -> Option<Vec<Value>> {
    let folder = Scratch::create();
    folder.write("input.yaml", text);
    let (objects, is_whole) = read_folder(&folder);
    is_whole.then_some(objects)
}

#[test]
fn yaml_means_what_it_means_to_kubectl() {
    let text = r#"
apiVersion: example.com/v1
kind: Sample
metadata: {name: sample}
base: &base {a: 1, b: 2}   # a comment
other: &other {a: 3, c: 4}
merged:
# another
- {a: 0, <<: *base}
- {<<: *base, a: 0}
- {<<: [*base, *other]}
- {! "<<": *base}
- {! <<: *base}
- {!!merge "<<": *base}
- {!<tag:yaml.org,2002:merge> '<<': *base}
- {!!merge x: *base}
- {!!str <<: *base}
- {!custom <<: *base}
keys: {a: 1, a: 2, 1: a, yes: b, 0x10: c, 1.5: d, "<<": e}
words: [yes, No, y, n, oN, OFF, "yes", ~, Null, nULL, 12:30, 2001-01-02, +, ., =, <<, -inf, +nan]
numbers: [0644, 0o17, 0x1F, 0b11, -0b11, 08, 09.5, 1_000, 1__0, _1, 1e3, 1.0, .5, -.5, +1, ._5, .5_0,
  .5_, 1., 0x, -0, +0x1f, 1e999, 0_8, 1e, 1.2.3, 9223372036854775807]
tags: [!!str 1, !!int "1", !!bool "yes", !custom 1, !!binary aGk=, ! 12, !!float 1]
empty:
escapes: "\u00e9\x41\_"
loose: [
a]
args: [apply, -f, -]
tabs:<TAB>[
<TAB>a, {b: -},#no space
<TAB>"b"]#no space
quoted:
  text: "not
indented"
anchors: [&x 1, {*x: 2}, &x [&x 3], *x]
folded: >-
  one
  two
literal: |
  ---"#
        .replace("<TAB>", "\t");
    assert_eq!(Some(values(&text)), read_by_kubectl(&text));
}
