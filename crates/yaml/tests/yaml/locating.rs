//! Where a field is written, and what is shown of it.

use picket::path;
use picket_yaml::{self as yaml, Position};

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
        assert_eq!(document.mark(&path).excerpt.text, excerpt);
    }
}

#[test]
fn an_excerpt_shows_only_harmless_context() {
    let text = "- name: web # hush\n- {env: hush, securityContext: {add: [A, B]}, args: [hush]}\n- {<<: {a: hush}}\n";
    let document = yaml::single(text).unwrap();
    assert_eq!(document.mark(&path![0, "securityContext"]).excerpt.text, "- name: web");
    let excerpt = document.mark(&path![1, "securityContext", "add", 1]).excerpt;
    assert_eq!(excerpt.text.trim_start(), "... securityContext: {add: [A, B]}");
    assert_eq!(&excerpt.text[excerpt.field], "B");
    assert!(!document.mark(&path![2, "securityContext"]).excerpt.text.contains("hush"));
}

#[test]
fn an_unset_field_is_found_at_the_name_of_its_container() {
    let text = "- args: [a]\n  image: web\n  name: app\n- image: nameless\n";
    let document = yaml::single(text).unwrap();
    let named = document.mark(&path![0, "securityContext", "runAsNonRoot"]);
    assert_eq!(named.location.start, Position { line: 3, column: 3 });
    assert_eq!(&named.excerpt.text[named.excerpt.field], "name: app");
    assert_eq!(document.mark(&path![1, "securityContext"]).excerpt.text, "- image");
}
