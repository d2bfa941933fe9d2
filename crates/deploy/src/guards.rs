//! The requests that the three guards are sent: exactly those that they would deny.

use picket::{AnyPolicy, DeleteGuard, FieldError, HelmChartBlock, Operation, SingletonName};

use crate::kinds::never_sent;
use crate::webhook::{Resource, WRITES, Webhook, rules, selects, texts};
use crate::{MatchCondition, Rule, cel};

/// The rules of a guard that the API server would never call it for, each with the reason. An
/// error's path starts at the settings.
pub fn never_called(policy: &AnyPolicy) -> Vec<FieldError> {
    let kinds = match policy {
        AnyPolicy::DeleteGuard(it) => {
            Vec::from_iter(it.rules.iter().map(|it| (&it.group, &it.kind)))
        }
        AnyPolicy::SingletonName(it) => it.rules.iter().map(|it| (&it.group, &it.kind)).collect(),
        _ => Vec::new(),
    };
    let errors = kinds.into_iter().enumerate().filter_map(|(index, (group, kind))| {
        let reason = never_sent(group.as_str(), kind.as_str())?;
        Some(FieldError::new("group", reason).under(index).under("rules"))
    });
    errors.collect()
}

/// Lets a misnamed object lose its finalizers while the policy server is down.
pub fn not_being_deleted() -> MatchCondition {
    MatchCondition::new(
        "not-being-deleted",
        r#"!(request.operation == "UPDATE" && has(oldObject.metadata.deletionTimestamp))"#,
    )
}

pub(crate) fn helmchart_block(policy: &HelmChartBlock) -> Webhook {
    let is_named = |group: &str, kind: &str, prefix: &str| {
        let names = policy.names.iter().map(|name| format!("{prefix}{}", name.as_str()));
        cel::all([cel::is_kind(group, kind), cel::matches(&cel::name("object"), names)])
    };
    let mut rules = vec![Rule::new("helm.cattle.io", "v1", ["helmcharts"], &[Operation::Create])];
    let mut blocked = vec![is_named("helm.cattle.io", "HelmChart", "")];
    if policy.block_uninstall_jobs {
        rules.push(Rule::new("batch", "v1", ["jobs"], &[Operation::Create]));
        blocked.push(is_named("batch", "Job", picket::UNINSTALL_JOB_PREFIX));
    }
    let conditions = vec![MatchCondition::new("blocked-name", blocked.join(" || "))];
    Webhook { rules, conditions, ..Webhook::default() }
}

pub(crate) fn singleton_name(policy: &SingletonName, resources: &[Resource]) -> Webhook {
    let misnamed = policy.rules.iter().map(|rule| {
        let differs = |subject: String, only: &str| format!("{subject} != {}", cel::literal(only));
        let mut wrong = vec![differs(cel::name("object"), &rule.name)];
        wrong.extend(rule.namespace.iter().map(|only| differs(cel::namespace("object"), only)));
        cel::all([cel::is_kind(rule.group.as_str(), rule.kind.as_str()), cel::any(wrong)])
    });
    let misnamed = MatchCondition::new("misnamed", Vec::from_iter(misnamed).join(" || "));
    let conditions = vec![misnamed, not_being_deleted()];
    Webhook { rules: rules(resources, &WRITES), conditions, ..Webhook::default() }
}

pub(crate) fn delete_guard(policy: &DeleteGuard, resources: &[Resource]) -> Webhook {
    const OLD: &str = "oldObject";
    let guarded = policy.rules.iter().map(|rule| {
        let mut tests = vec![cel::is_kind(rule.group.as_str(), rule.kind.as_str())];
        tests.extend(rule.names.iter().map(|names| cel::matches(&cel::name(OLD), texts(names))));
        tests.extend(
            rule.namespaces.iter().map(|names| cel::matches(&cel::namespace(OLD), texts(names))),
        );
        tests.extend(rule.selector.iter().map(|selector| selects(OLD, selector)));
        // The ways around a guard must work while the policy server is down.
        if let Some(key) = &rule.unlock_annotation {
            let annotations = "oldObject.metadata.annotations";
            tests.push(format!("!{}", cel::has_entry(annotations, key, &["true".into()])));
        }
        if !rule.allow_users.is_empty() || !rule.allow_groups.is_empty() {
            tests.push(format!(
                "!{}",
                cel::requester(&texts(&rule.allow_users), &texts(&rule.allow_groups))
            ));
        }
        cel::all(tests)
    });
    let conditions = vec![MatchCondition::new("guarded", Vec::from_iter(guarded).join(" || "))];
    Webhook { rules: rules(resources, &[Operation::Delete]), conditions, ..Webhook::default() }
}
