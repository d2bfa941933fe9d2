//! Label selectors, to and from conditions.

use picket::{LabelSelector, Operator, Requirement};
use serde_json::Value;

use super::condition::{Condition, Test};
use crate::Result;
use crate::fields::parse;

/// The API server calls a webhook if its selector picks either the old object or the new one.
pub const OLD_LABELS_COUNT: &str =
    "an UPDATE may be excused by its labels only if the old ones match too";

/// The requirement itself if it is `wanted`, and otherwise its opposite.
pub fn requirement(test: &Requirement, wanted: bool) -> Requirement {
    let operator = match (test.operator, wanted) {
        (operator, true) => operator,
        (Operator::In, false) => Operator::NotIn,
        (Operator::NotIn, false) => Operator::In,
        (Operator::Exists, false) => Operator::DoesNotExist,
        (Operator::DoesNotExist, false) => Operator::Exists,
    };
    Requirement { operator, ..test.clone() }
}

/// Reads a selector of the labels that `test` stands for. A null one selects everything.
pub fn selected(selector: &Value, test: fn(Requirement) -> Test) -> Result<Condition> {
    let selector = parse::<Option<LabelSelector>>(selector)?.unwrap_or_default();
    selector.check().map_err(|error| format!("a label selector cannot be kept: {error}"))?;
    Ok(Condition::all(selector.requirements().iter().map(|written| {
        let wanted = matches!(written.operator, Operator::In | Operator::Exists);
        Condition::Is(test(requirement(written, wanted)), wanted)
    })))
}
