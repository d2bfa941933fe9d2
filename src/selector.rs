//! Kubernetes label selectors.

use std::collections::BTreeMap;
use std::slice;

use serde::Deserialize;

use crate::error::{each, require};
use crate::json::null_as_default;
use crate::{FieldError, List, syntax};

/// A label selector. The empty one selects everything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[serde(deserialize_with = "null_as_default")]
    match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    match_expressions: List<Expression>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: List<String>,
}

from_objects_only!(LabelSelector, Expression);

keywords! {
    enum Operator {
        In = "In",
        NotIn = "NotIn",
        Exists = "Exists",
        DoesNotExist = "DoesNotExist",
    }
}

/// An entry of either list.
#[derive(Clone, Copy)]
struct Requirement<'s> {
    key: &'s str,
    operator: Operator,
    values: &'s [String],
}

impl Requirement<'_> {
    fn holds_for(self, label: Option<&str>) -> bool {
        let is_listed = label.is_some_and(|label| self.values.iter().any(|value| value == label));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }
}

impl LabelSelector {
    pub(crate) fn has_label(key: &str) -> Self {
        let expression =
            Expression { key: key.into(), operator: Operator::Exists, values: List::default() };
        Self { match_expressions: vec![expression].into(), ..Self::default() }
    }

    /// Whether it selects an object whose labels `label` looks up.
    pub fn matches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.requirements().all(|requirement| requirement.holds_for(label(requirement.key)))
    }

    /// The label keys that it reads.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.requirements().map(|requirement| requirement.key)
    }

    /// Refuses what Kubernetes would, and requirements that contradict each other.
    pub fn check(&self) -> Result<(), FieldError> {
        for (key, value) in &self.match_labels {
            syntax::LABEL_KEY.exact("matchLabels", key)?;
            syntax::LABEL_VALUE.exact(key, value).map_err(|error| error.under("matchLabels"))?;
        }
        each("matchExpressions", &self.match_expressions, Expression::check)?;
        self.keys().try_for_each(|key| {
            let problem = format!("could never match: its requirements on {key} contradict");
            require(self.can_hold(key), "", &problem)
        })
    }

    fn can_hold(&self, key: &str) -> bool {
        const UNLISTED: &str = "no label has this value";
        let on_key = || self.requirements().filter(|requirement| requirement.key == key);
        let listed = on_key().flat_map(|requirement| requirement.values);
        let mut labels = listed.map(|value| Some(value.as_str())).chain([None, Some(UNLISTED)]);
        labels.any(|label| on_key().all(|requirement| requirement.holds_for(label)))
    }

    fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> {
        let labels = self.match_labels.iter().map(|(key, value)| Requirement {
            key,
            operator: Operator::In,
            values: slice::from_ref(value),
        });
        labels.chain(self.match_expressions.iter().map(|expression| Requirement {
            key: &expression.key,
            operator: expression.operator,
            values: &expression.values,
        }))
    }
}

impl Expression {
    fn check(&self) -> Result<(), FieldError> {
        syntax::LABEL_KEY.exact("key", &self.key)?;
        let takes_values = matches!(self.operator, Operator::In | Operator::NotIn);
        let problem = "must be given for In and NotIn, and only for those";
        require(takes_values != self.values.is_empty(), "values", problem)?;
        each("values", &self.values, |value| syntax::LABEL_VALUE.exact("", value))
    }
}
