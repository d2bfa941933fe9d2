//! Hands a condition to the API server, which evaluates it even while the policy server is down.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::account::{Carried, Refusal};
use super::cel;
use super::condition::{Condition, Field, Test};
use super::labels::{NAMESPACE_NAME, Requirement, can_select};
use super::patterns::Patterns;

/// How many policies one rule may become.
pub const MOST_POLICIES: usize = 64;
/// Kubernetes' limits for a webhook.
const MOST_MATCH_CONDITIONS: usize = 64;
const LONGEST_MATCH_CONDITION: usize = 100_000;

#[derive(Debug, Serialize)]
pub struct MatchCondition {
    pub name: String,
    pub expression: String,
}

/// The parts of a webhook that narrow its rules.
#[derive(Debug, Default)]
pub struct Filters {
    pub namespace_selector: Vec<Value>,
    pub object_selector: Vec<Value>,
    pub match_conditions: Vec<MatchCondition>,
}

pub fn too_many_policies() -> Refusal {
    Refusal::beyond(format!("it would take more than {MOST_POLICIES} policies"))
}

/// Splits a condition into ones that never overlap, and that ask about the namespace's labels
/// only in clauses of their own: just a selector can see those labels, and it has no "or".
pub fn selectable(condition: Condition) -> Carried<Vec<Condition>> {
    let on_labels = condition.tests().filter(|(test, _)| matches!(test, Test::NamespaceLabel(_)));
    if on_labels.collect::<HashSet<_>>().len() > MOST_POLICIES {
        return Err(Refusal::beyond(format!(
            "it makes over {MOST_POLICIES} tests of namespace labels"
        )));
    }
    let (mut pending, mut done) = (vec![condition], Vec::new());
    for _ in 0..MOST_POLICIES * 8 {
        let Some(condition) = pending.pop() else { return Ok(done) };
        let nested =
            condition.clauses().iter().filter(|clause| matches!(clause, Condition::Any(_)));
        let mut tests = nested.flat_map(Condition::tests).map(|(test, _)| test);
        match tests.find(|test| matches!(test, Test::NamespaceLabel(_))) {
            Some(test) => pending.extend([true, false].map(|answer| {
                condition.assuming(test, answer).and(Condition::Is(test.clone(), answer))
            })),
            None if condition == Condition::FALSE => {}
            None => done.push(condition.clone()),
        }
    }
    Err(too_many_policies())
}

impl Filters {
    /// Takes a [`selectable`] condition. `object` is the CEL variable that holds the object.
    /// Gives nothing if no request could pass.
    pub fn new(condition: &Condition, object: &str, is_namespaced: bool) -> Carried<Option<Self>> {
        let mut filters = Self::default();
        let mut rest = Vec::new();
        for clause in condition.clauses() {
            match clause {
                Condition::Is(Test::NamespaceLabel(label), wanted) => {
                    filters.namespace_selector.push(label.expression(*wanted));
                }
                Condition::Is(Test::ObjectLabel(label), wanted) => {
                    filters.object_selector.push(label.expression(*wanted));
                }
                Condition::Is(Test::Matches(Field::Namespace, names), wanted) => {
                    rest.push(filters.select_namespaces(names, *wanted, is_namespaced));
                }
                other => rest.push(other.clone()),
            }
        }
        filters.add_match_conditions(Condition::all(rest).clauses(), object)?;
        let can_pass =
            can_select(&filters.namespace_selector) && can_select(&filters.object_selector);
        Ok(can_pass.then_some(filters))
    }

    /// The audit scanner honours selectors alone, so they take what they can. Returns the rest.
    fn select_namespaces(
        &mut self,
        names: &Patterns,
        wanted: bool,
        is_namespaced: bool,
    ) -> Condition {
        let expression = |names: &Patterns| {
            let values = names.iter().map(str::to_owned).collect();
            Requirement { key: NAMESPACE_NAME.into(), values }.expression(wanted)
        };
        let plain = names.keeping(|name| {
            !name.is_empty() && can_select(&[expression(&[name].iter().collect())])
        });
        let others = names.keeping(|name| !plain.contains(name));
        let is_used = !plain.is_empty() && (!wanted || others.is_empty());
        if is_used {
            self.namespace_selector.push(expression(&plain));
        }
        match wanted {
            false => !Condition::matches(Field::Namespace, others),
            // A namespace selector lets every cluster-scoped object through.
            true if is_used && is_namespaced => Condition::TRUE,
            true => Condition::matches(Field::Namespace, names.clone()),
        }
    }

    fn add_match_conditions(&mut self, clauses: &[Condition], object: &str) -> Carried<()> {
        // One place is left for a module's own condition.
        let per_condition = clauses.len().div_ceil(MOST_MATCH_CONDITIONS - 1).max(1);
        for (index, clauses) in clauses.chunks(per_condition).enumerate() {
            let condition = Condition::all(clauses.iter().cloned());
            let expression = cel::write(&condition, object)
                .filter(|expression| expression.len() <= LONGEST_MATCH_CONDITION)
                .ok_or_else(|| Refusal::beyond("its conditions do not fit in a webhook"))?;
            let name = format!("{}-{}", topic(&condition), index + 1);
            self.match_conditions.push(MatchCondition { name, expression });
        }
        Ok(())
    }
}

fn topic(condition: &Condition) -> &'static str {
    match condition {
        Condition::Is(Test::Matches(field, _), _) => match field {
            Field::ApiGroup | Field::ApiVersion | Field::Resource | Field::Kind => "kind",
            Field::Name => "name",
            Field::Namespace => "namespace",
            Field::User => "user",
            Field::UserGroup => "group",
            Field::RuntimeClass => "runtime-class",
        },
        _ => "scope",
    }
}
