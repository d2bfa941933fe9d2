//! The operating systems and architectures that a pod may run on.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::pod::PodSpec;
use crate::json::Map;
use crate::{List, Operator, Requirement, Text};

const OS: &str = "kubernetes.io/os";
const ARCH: &str = "kubernetes.io/arch";

/// What a pod's `os.name`, `nodeSelector` and required node affinity say of its node. The default
/// allows every node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Platform {
    /// All of these must hold.
    limits: Vec<Requirement>,
    /// The terms of the affinity. One of them must hold, if there are any.
    terms: Vec<Vec<Requirement>>,
}

views! {
    struct Affinity<'a> {
        node_affinity: Option<NodeAffinity<'a>>,
    }

    struct NodeAffinity<'a> {
        required_during_scheduling_ignored_during_execution: Option<NodeSelector<'a>>,
    }

    struct NodeSelector<'a> {
        node_selector_terms: List<Term<'a>>,
    }

    struct Term<'a> {
        match_expressions: List<Expression<'a>>,
        match_fields: List<IgnoredAny>,
    }

    struct Expression<'a> {
        key: Text<'a>,
        operator: Text<'a>,
        values: List<Text<'a>>,
    }
}

impl Platform {
    /// Whether the pod may run on such a node. The names are Go's, such as `linux` and `arm64`.
    pub fn allows(&self, os: &str, architecture: &str) -> bool {
        self.holds(|it| it.holds_for(Some(if it.key == OS { os } else { architecture })))
    }

    /// Whether the pod can only run on Windows.
    pub fn is_windows(&self) -> bool {
        let allows = |os: &str| self.holds(|it| it.key != OS || it.holds_for(Some(os)));
        !allows("linux") && allows("windows")
    }

    fn holds(&self, test: impl Fn(&Requirement) -> bool) -> bool {
        let holds = |limits: &Vec<Requirement>| limits.iter().all(&test);
        holds(&self.limits) && (self.terms.is_empty() || self.terms.iter().any(holds))
    }

    pub(super) fn of(spec: &PodSpec<'_>) -> Self {
        let os = spec.os.iter().filter(|os| !os.name.is_empty());
        let mut limits = Vec::from_iter(os.filter_map(|os| limit(OS, "In", &[(*os.name).into()])));
        for (key, value) in read::<Map<'_, Text<'_>>>(spec.node_selector).0 {
            limits.extend(limit(&key, "In", &[value]));
        }
        let affinity = read::<Affinity<'_>>(spec.affinity).node_affinity.unwrap_or_default();
        let required = affinity.required_during_scheduling_ignored_during_execution;
        let terms = required.iter().flat_map(|it| it.node_selector_terms.iter());
        // An empty term selects no node.
        let terms = terms.filter(|it| it.match_expressions.len() + it.match_fields.len() > 0);
        let limits_of = |term: &Term<'_>| {
            let expressions = term.match_expressions.iter();
            expressions.filter_map(|it| limit(&it.key, &it.operator, &it.values)).collect()
        };
        Self { limits, terms: terms.map(limits_of).collect() }
    }
}

/// No verdict depends on these fields, so one that cannot be read says nothing.
fn read<'a, T: Deserialize<'a> + Default>(json: Option<&'a RawValue>) -> T {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}

/// What a test of a node's label says of its operating system or architecture, if anything.
fn limit(key: &str, operator: &str, values: &[Text<'_>]) -> Option<Requirement> {
    match (key.strip_prefix("beta.").unwrap_or(key), operator) {
        (key @ (OS | ARCH), "In" | "NotIn") => Some(Requirement {
            key: key.into(),
            operator: if operator == "In" { Operator::In } else { Operator::NotIn },
            values: values.iter().map(|value| value.to_string()).collect(),
        }),
        // Only Windows nodes have this label.
        ("node.kubernetes.io/windows-build", "In" | "Exists") => {
            limit(OS, "In", &["windows".into()])
        }
        _ => None,
    }
}
