use picket::Operation;

use super::{Named, Reader};
use crate::request::{Attribute, Condition};
use crate::{Changes, Result};

fn read(operation: Operation, text: &str) -> Result<Condition> {
    Reader::new(operation, &[]).condition(&serde_json::from_value(text.into()).unwrap())
}

#[test]
fn tests_of_a_request_become_patterns() {
    let cases = [
        ("object.metadata.name in ['a', 'b']", Attribute::Name, &["a", "b"][..]),
        ("request.namespace.startsWith('a')", Attribute::Namespace, &["a*"]),
        ("request.userInfo.username.contains('a')", Attribute::User, &["*a*"]),
        ("request.userInfo.groups.exists(g, g.endsWith('a'))", Attribute::UserGroup, &["*a"]),
    ];
    for (text, attribute, patterns) in cases {
        assert_eq!(read(Operation::Create, text), Ok(Condition::matches(attribute, patterns)));
    }
}

#[test]
fn only_an_exception_may_test_labels_and_only_in_ways_that_can_be_kept() {
    let exception = |text: &str| {
        let named = serde_json::json!([{"name": "c", "expression": text}]);
        let named: Vec<Named> = serde_json::from_value(named).unwrap();
        let reader = Reader::new(Operation::Update, &[]);
        reader.exception(&named, &mut Changes::default()).map_err(|error| error.reason)
    };
    let labelled = "object.metadata.?labels.?a.orValue('') == 'b'";
    assert!(exception(labelled).unwrap().reads_object_labels());
    assert!(read(Operation::Create, labelled).unwrap_err().reason.contains("more than a test"));
    let refused = [
        ("has(object.metadata.labels)", "any labels at all"),
        ("!('a' in object.metadata.labels)", "any labels at all"),
        ("oldObject.metadata.labels.a == 'b'", "the old object"),
        ("object.metadata.?labels.?a == 'b'", "more than a test"),
        ("object.metadata.labels.a == 'no label'", "more than a test"),
    ];
    for (text, reason) in refused {
        assert!(exception(text).unwrap_err().contains(reason), "{text}");
    }
}

#[test]
fn the_operation_decides_whether_there_is_an_object() {
    let guarded = "request.operation == 'DELETE' || object.metadata.name == 'a'";
    assert_eq!(read(Operation::Delete, guarded), Ok(Condition::TRUE));
    let unguarded = read(Operation::Delete, "object.metadata.name == 'a'").unwrap();
    assert!(unguarded.infallible().unwrap_err().reason.contains("new object on DELETE"));
}
