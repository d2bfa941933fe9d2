//! Label selectors, to and from conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use picket::LabelSelector;
use serde_json::{Value, json};

use super::account::{Carried, Refusal, understand};
use super::condition::{Condition, Test};

/// The label that holds a namespace's name.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// That a label has one of `values`; if there are none, that it exists.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub key: String,
    pub values: Vec<String>,
}

impl Requirement {
    /// An entry of `matchExpressions`. Kubewarden discards a namespace selector's `matchLabels`.
    pub fn expression(&self, wanted: bool) -> Value {
        let Self { key, values } = self;
        if values.is_empty() {
            json!({"key": key, "operator": if wanted { "Exists" } else { "DoesNotExist" }})
        } else {
            json!({"key": key, "operator": if wanted { "In" } else { "NotIn" }, "values": values})
        }
    }
}

/// Reads a selector of the labels that `test` stands for. An absent one selects everything.
pub fn selected(selector: Option<&Value>, test: fn(Requirement) -> Test) -> Carried<Condition> {
    let Some(selector) = selector else {
        return Ok(Condition::TRUE);
    };
    understand::<LabelSelector>(selector)?
        .check()
        .map_err(|error| Refusal::beyond(format!("a label selector cannot be kept: {error}")))?;
    let meta::LabelSelector { match_labels, match_expressions } = understand(selector)?;
    let labels = match_labels.into_iter().flatten().map(|(key, value)| (key, vec![value], true));
    let expressions = match_expressions.into_iter().flatten().map(|expression| {
        let wanted = matches!(expression.operator.as_str(), "In" | "Exists");
        (expression.key, expression.values.unwrap_or_default(), wanted)
    });
    Ok(Condition::all(
        labels
            .chain(expressions)
            .map(|(key, values, wanted)| Condition::Is(test(Requirement { key, values }), wanted)),
    ))
}

/// A selector that holds `expressions`, if there are any.
pub fn selector(expressions: &[Value]) -> Option<Value> {
    (!expressions.is_empty()).then(|| json!({"matchExpressions": expressions}))
}

/// Whether the expressions are well formed, and some labels could satisfy them all.
pub fn can_select(expressions: &[Value]) -> bool {
    selector(expressions).is_none_or(|selector| {
        serde_json::from_value(selector).is_ok_and(|parsed: LabelSelector| parsed.check().is_ok())
    })
}
