//! Hands a draft's requests to the API server, which picks them even while the policy server is down.

use itertools::Itertools;
use picket::syntax::LABEL_VALUE;
use picket::{Module, Operator, Requirement};
use picket_deploy::{MOST_MATCH_CONDITIONS, NAMESPACE_NAME_LABEL, PolicySpec, Rule};

use super::match_conditions;
use crate::draft::{Draft, MOST_POLICIES, TOO_MANY_POLICIES};
use crate::request::{ANY, Attribute, Call, Condition, Patterns, Test, requirement};
use crate::{Result, grouped, require};

/// Webhook rules that cover just `calls`.
pub fn webhook_rules(calls: &[Call]) -> Vec<Rule> {
    let by_resource = calls.iter().map(|Call { resource, operation }| {
        ((&resource.group, &resource.version, resource.scope, &resource.plural), *operation)
    });
    let by_resource = grouped(by_resource.unique()).into_iter();
    // A wildcard may not share a list with other resources.
    let by_rule = by_resource.map(|((group, version, scope, plural), operations)| {
        ((group, version, scope, operations, plural == ANY), plural)
    });
    let rules =
        grouped(by_rule).into_iter().map(|((group, version, scope, operations, _), plurals)| {
            Rule { scope, ..Rule::new(group, version, plurals, &operations) }
        });
    rules.collect()
}

/// Splits a condition into ones that never overlap, and that ask about the namespace's labels
/// only in clauses of their own: just a selector can see those labels, and it has no "or".
pub fn selectable(condition: Condition) -> Result<Vec<Condition>> {
    let is_on_labels = |(test, _): &(&Test, bool)| matches!(test, Test::NamespaceLabel(_));
    let count = condition.tests().filter(is_on_labels).unique().count();
    let reason = format!("it makes over {MOST_POLICIES} tests of namespace labels");
    require(count <= MOST_POLICIES, reason)?;
    let (mut pending, mut done) = (vec![condition], Vec::new());
    for _ in 0..MOST_POLICIES * 8 {
        let Some(condition) = pending.pop() else { return Ok(done) };
        let nested = condition.clauses().iter().filter(|it| matches!(it, Condition::Any(_)));
        match nested.flat_map(Condition::tests).find(is_on_labels) {
            Some((test, _)) => pending.extend([true, false].map(|answer| {
                condition.assuming(|it| it == test, answer).and(Condition::Is(test.clone(), answer))
            })),
            None => done.extend(condition.can_hold().then(|| condition.clone())),
        }
    }
    Err(TOO_MANY_POLICIES.into())
}

/// Narrows `spec` to a [`selectable`] part of its draft's condition. Gives nothing if no request
/// could pass. It writes no `matchLabels`, which Kubewarden 1.36 discards from a namespace selector.
pub fn narrowed(
    mut spec: PolicySpec,
    draft: &Draft,
    part: &Condition,
) -> Result<Option<PolicySpec>> {
    let namespaces = &mut spec.namespace_selector.match_expressions;
    let objects = &mut spec.object_selector.match_expressions;
    let mut rest = Vec::new();
    for clause in part.clauses() {
        match clause {
            Condition::Is(Test::NamespaceLabel(it), is) => namespaces.push(requirement(it, *is)),
            Condition::Is(Test::ObjectLabel(it), is) => objects.push(requirement(it, *is)),
            Condition::Is(Test::Matches(Attribute::Namespace, names), wanted) => {
                rest.push(select_namespaces(namespaces, names, *wanted, draft));
            }
            other => rest.push(other.clone()),
        }
    }
    let object = if draft.module == Module::DeleteGuard { "oldObject" } else { "object" };
    let most = MOST_MATCH_CONDITIONS - spec.match_conditions.len();
    let own = match_conditions::write(&Condition::all(rest), object, most)?;
    spec.match_conditions.splice(..0, own);
    let can_pass = spec.namespace_selector.check().is_ok() && spec.object_selector.check().is_ok();
    Ok(can_pass.then_some(spec))
}

/// Gives a selector all that it can take, since the audit scanner honours nothing else. Returns
/// what is left for a match condition.
fn select_namespaces(
    requirements: &mut Vec<Requirement>,
    names: &Patterns,
    wanted: bool,
    draft: &Draft,
) -> Condition {
    let plain = names.filter(|name| !name.is_empty() && LABEL_VALUE.exact("", name).is_ok());
    let others = names.without(&plain);
    let is_used = !plain.is_empty() && (!wanted || others.is_empty());
    if is_used {
        let operator = if wanted { Operator::In } else { Operator::NotIn };
        let values = plain.iter().map(String::from).collect();
        requirements.push(Requirement { key: NAMESPACE_NAME_LABEL.into(), operator, values });
    }
    let is_namespaced = draft.calls.iter().all(|call| call.resource.is_namespaced == Some(true));
    match wanted {
        false => !Condition::within(others.iter()),
        // A namespace selector lets every cluster-scoped object through.
        true if is_used && is_namespaced => Condition::TRUE,
        true => Condition::within(names.iter()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled(key: &str) -> Condition {
        let label = Requirement { key: key.into(), operator: Operator::Exists, values: vec![] };
        Condition::Is(Test::NamespaceLabel(label), true)
    }

    #[test]
    fn an_alternative_of_namespace_labels_is_split_without_overlap() {
        let parts = selectable(Condition::any([labelled("a"), labelled("b")])).unwrap();
        assert_eq!(parts, [labelled("b").and(!labelled("a")), labelled("a")]);
    }

    #[test]
    fn too_many_namespace_labels_are_refused() {
        let labels = (0..=MOST_POLICIES).map(|number| labelled(&number.to_string()));
        let error = selectable(Condition::any(labels)).unwrap_err();
        assert_eq!(error.reason, "it makes over 64 tests of namespace labels");
    }
}
