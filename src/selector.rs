//! Kubernetes label selectors.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use crate::error::{each, require};
use crate::json::null_as_default;
use crate::{FieldError, syntax};

/// A label selector. The empty one selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct LabelSelector {
    /// Labels that must have exactly these values.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<Requirement>>"))]
    pub match_expressions: Vec<Requirement>,
}

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(remote = "Self", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How the label is tested.
    pub operator: Operator,
    /// The values for `In` and `NotIn`.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<String>>"))]
    pub values: Vec<String>,
}

from_objects_only!(LabelSelector, Requirement);

// `remote = "Self"` leaves the traits to be finished by hand, in this direction too.
impl Serialize for LabelSelector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl Serialize for Requirement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

keywords! {
    /// How a requirement tests a label.
    pub enum Operator {
        In = "In",
        NotIn = "NotIn",
        Exists = "Exists",
        DoesNotExist = "DoesNotExist",
    }
}

impl Requirement {
    /// Whether it holds for an object whose label has this value, or is absent.
    pub fn holds_for(&self, label: Option<&str>) -> bool {
        let is_listed = label.is_some_and(|label| self.values.iter().any(|value| value == label));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }

    /// Refuses what Kubernetes would.
    pub fn check(&self) -> Result<(), FieldError> {
        syntax::LABEL_KEY.exact("key", &self.key)?;
        let takes_values = matches!(self.operator, Operator::In | Operator::NotIn);
        let problem = "must be given for In and NotIn, and only for those";
        require(takes_values != self.values.is_empty(), "values", problem)?;
        each("values", &self.values, |value| syntax::LABEL_VALUE.exact("", value))
    }
}

impl LabelSelector {
    pub(crate) fn has_label(key: &str) -> Self {
        let exists =
            Requirement { key: key.into(), operator: Operator::Exists, values: Vec::new() };
        Self { match_expressions: vec![exists], ..Self::default() }
    }

    /// Whether it selects an object whose labels `label` looks up.
    pub fn matches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.match_labels.iter().all(|(key, value)| label(key) == Some(value))
            && self.match_expressions.iter().all(|it| it.holds_for(label(&it.key)))
    }

    /// The label keys that it reads.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let of_expressions = self.match_expressions.iter().map(|it| &it.key);
        self.match_labels.keys().chain(of_expressions).map(String::as_str)
    }

    /// The same selector as one list, which starts with `matchLabels`.
    pub fn requirements(&self) -> Vec<Requirement> {
        let labels = self.match_labels.iter().map(|(key, value)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        });
        labels.chain(self.match_expressions.iter().cloned()).collect()
    }

    /// Refuses what Kubernetes would, and requirements that contradict each other.
    pub fn check(&self) -> Result<(), FieldError> {
        for (key, value) in &self.match_labels {
            syntax::LABEL_KEY.exact("matchLabels", key)?;
            syntax::LABEL_VALUE.exact(key, value).map_err(|error| error.under("matchLabels"))?;
        }
        each("matchExpressions", &self.match_expressions, Requirement::check)?;
        let requirements = self.requirements();
        self.keys().try_for_each(|key| {
            let problem = format!("could never match: its requirements on {key} contradict");
            require(can_hold(&requirements, key), "", &problem)
        })
    }
}

fn can_hold(requirements: &[Requirement], key: &str) -> bool {
    const UNLISTED: &str = "no label has this value";
    let on_key = || requirements.iter().filter(|requirement| requirement.key == key);
    let listed = on_key().flat_map(|requirement| &requirement.values);
    let mut labels = listed.map(|value| Some(value.as_str())).chain([None, Some(UNLISTED)]);
    labels.any(|label| on_key().all(|requirement| requirement.holds_for(label)))
}
