//! What the writer prints is read back as it was.

use picket_yaml::{self as yaml, Edit};
use serde_json::{Value, json};

use crate::kubectl::read_by_kubectl;

#[test]
fn fields_keep_their_order() {
    #[derive(serde::Serialize)]
    struct Sample {
        name: &'static str,
        items: Value,
    }
    let items = json!([{"a": 1, "b": [[], {}, [0]]}, "x == \"y\"", "one\n  two\n", "long ".repeat(30) + "line"]);
    let start = "name: \"no\"\nitems:\n  - a: 1\n    b:\n      - []\n      - {}\n      - - 0\n";
    let end =
        format!("  - x == \"y\"\n  - |\n    one\n      two\n  - {}line\n", "long ".repeat(30));
    assert_eq!(yaml::to_string(&Sample { name: "no", items }), [start, &end].concat());
}

#[test]
fn any_string_stays_that_string() {
    let words =
        "y No off null ~ 0644 0X1F 1_0 1e3 .5 12:30 2027-01-01 * &a !b #c a,b a? a: [ } << = %";
    let odd = [
        "",
        " a",
        "a ",
        "a: b",
        "a #b",
        "a\nb",
        "a\n\n#b\n",
        "a\n\n",
        "a\n ",
        "a,\n b",
        "a\n---\nb",
        "a\r\nb",
        "\u{85}\u{2028}\u{feff}\x7f\0\u{92}\u{ffff}",
        "🙂",
        "'\"\\",
        "a'b",
        "- a",
    ];
    let data: Value = words
        .split(' ')
        .chain(odd)
        .map(|it| (it.replace('?', ""), json!([it, {"key": it}])))
        .collect();
    let object = json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "data": data});
    let block = yaml::to_string(&object);
    let set = Edit::Set(picket::path!["data"], yaml::to_string(&data));
    let flow = yaml::edit("---\n{apiVersion: v1, kind: A, metadata: {name: a}}", &[set]).unwrap();
    for text in [block, flow] {
        assert_eq!(yaml::single(&text).unwrap().value, object, "{text}");
        assert_eq!(read_by_kubectl(&text), Some(vec![object.clone()]), "{text}");
    }
}
