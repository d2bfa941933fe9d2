//! Writes a condition as match conditions that no request can make fail, since a failing one denies.

use picket_deploy::{LONGEST_MATCH_CONDITION, MatchCondition, cel};

use crate::Result;
use crate::request::{Attribute, Condition, Patterns, Test};

/// At most `most` match conditions. `object` is the CEL variable that holds the object.
pub fn write(condition: &Condition, object: &str, most: usize) -> Result<Vec<MatchCondition>> {
    let clauses = condition.clauses();
    let chunks = clauses.chunks(clauses.len().div_ceil(most).max(1)).zip(1..);
    let written = chunks.map(|(clauses, number)| {
        let condition = Condition::all(clauses.iter().cloned());
        let expression = expression(&condition, object)
            .filter(|expression| expression.len() <= LONGEST_MATCH_CONDITION)
            .ok_or("its conditions do not fit in a webhook")?;
        // Each piece comes in parentheses, which the whole does not need.
        let bare = expression.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        let topic = match &condition {
            Condition::Is(Test::Matches(attribute, any), _) => matches(*attribute, any, object).0,
            _ => "scope",
        };
        Ok(MatchCondition::new(format!("{topic}-{number}"), bare.unwrap_or(&expression)))
    });
    written.collect()
}

/// Gives nothing for what a match condition cannot see: the labels of the namespace.
fn expression(condition: &Condition, object: &str) -> Option<String> {
    let each = |parts: &[Condition]| -> Option<Vec<String>> {
        parts.iter().map(|part| expression(part, object)).collect()
    };
    match condition {
        Condition::All(parts) => each(parts).map(cel::all),
        Condition::Any(parts) => each(parts).map(cel::any),
        Condition::Is(_, false) => Some(format!("!{}", expression(&!condition.clone(), object)?)),
        Condition::Is(Test::Matches(attribute, any), _) => Some(matches(*attribute, any, object).1),
        Condition::Is(Test::ObjectLabel(requirement), _) => Some(cel::meets(object, requirement)),
        _ => None,
    }
}

/// The word for a test in the name of a match condition, and the test's CEL.
fn matches(attribute: Attribute, patterns: &Patterns, object: &str) -> (&'static str, String) {
    let required = |subject: &str| cel::matches(subject, patterns.iter());
    let optional = |path: &str| match patterns.matches("") {
        true => required(&cel::or_empty(path)),
        false => cel::present_and_matches(path, patterns.iter()),
    };
    match attribute {
        Attribute::ApiGroup => ("kind", required("request.kind.group")),
        Attribute::ApiVersion => ("kind", required("request.kind.version")),
        Attribute::Resource => ("kind", required("request.resource.resource")),
        Attribute::Kind => ("kind", required("request.kind.kind")),
        Attribute::Name => ("name", required(&cel::name(object))),
        Attribute::Namespace => ("namespace", optional("request.namespace")),
        Attribute::User => ("user", optional("request.userInfo.username")),
        Attribute::UserGroup => {
            ("group", cel::requester(&[""; 0], &Vec::from_iter(patterns.iter())))
        }
        Attribute::RuntimeClass => {
            let class = optional("object.spec.runtimeClassName");
            ("runtime-class", cel::all([cel::is_kind("", "Pod"), class]))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clauses_share_match_conditions_when_there_are_too_many() {
        let attributes = [Attribute::Kind, Attribute::Name, Attribute::User];
        let condition = Condition::all(attributes.map(|it| Condition::matches(it, ["a"])));
        let names = |most| -> Vec<String> {
            write(&condition, "object", most).unwrap().into_iter().map(|it| it.name).collect()
        };
        assert_eq!(names(3), ["kind-1", "name-2", "user-3"]);
        assert_eq!(names(2), ["scope-1", "user-2"]);
    }

    #[test]
    fn a_condition_that_the_api_server_would_refuse_is_an_error() {
        let condition = Condition::matches(Attribute::Name, ["a".repeat(LONGEST_MATCH_CONDITION)]);
        let error = write(&condition, "object", 1).unwrap_err();
        assert_eq!(error.reason, "its conditions do not fit in a webhook");
    }
}
