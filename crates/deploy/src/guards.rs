//! The requests that the three guards are sent: exactly those that they would deny.

use itertools::Itertools;
use picket::{
    AnyPolicy, DeleteGuard, DeleteRule, FieldError, HELMCHART_CRD, HelmChartBlock, Operation,
    SingletonName, UNINSTALL_JOB_PREFIX, UNLOCK_ANNOTATION, UNMANAGED_ANNOTATION, is_glob,
};
use serde_json::{Value, json};

use crate::kinds::{is_built_in_group, never_sent};
use crate::webhook::{Resource, WRITES, rules, selects, texts};
use crate::{MatchCondition, PolicySpec, Rule, cel};

const OLD_ANNOTATIONS: &str = "oldObject.metadata.annotations";
const CRD_GROUP: &str = "apiextensions.k8s.io";
const CRD_KIND: &str = "CustomResourceDefinition";
const CRD_RESOURCE: &str = "customresourcedefinitions";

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

pub(crate) fn helmchart_block(policy: &HelmChartBlock) -> PolicySpec {
    const DELETES: &str = r#"request.operation == "DELETE""#;
    let is_named = |group: &str, kind: &str, name: &str, prefix: &str| {
        let names = policy.names.iter().map(|name| format!("{prefix}{}", name.as_str()));
        cel::all([cel::is_kind(group, kind), cel::matches(name, names)])
    };
    let (new_name, old_name) = (cel::name("object"), cel::name("oldObject"));
    let chart_name = format!("({DELETES} ? {old_name} : {new_name})");
    let mut blocked = vec![is_named("helm.cattle.io", "HelmChart", &chart_name, "")];
    let mut rules = vec![Rule::new("helm.cattle.io", "v1", ["helmcharts"], &[Operation::Create])];
    let mut conditions = Vec::new();
    if policy.block_uninstall_jobs {
        rules[0].operations.push(Operation::Delete.into());
        rules.push(Rule::new("batch", "v1", ["jobs"], &[Operation::Create]));
        blocked.push(is_named("batch", "Job", &new_name, UNINSTALL_JOB_PREFIX));
        // Deleting the CRD would remove every HelmChart without admission.
        rules.push(Rule::new(CRD_GROUP, "v1", [CRD_RESOURCE], &[Operation::Delete]));
        let is_crd = [cel::is_kind(CRD_GROUP, CRD_KIND), cel::matches(&old_name, [HELMCHART_CRD])];
        blocked.push(cel::all(is_crd.into_iter().chain([is_locked(UNLOCK_ANNOTATION)])));
        let is_unmanaged = cel::has_entry(OLD_ANNOTATIONS, UNMANAGED_ANNOTATION, &[]);
        let is_managed =
            format!(r#"!({DELETES} && request.kind.kind == "HelmChart" && {is_unmanaged})"#);
        conditions.push(MatchCondition::new("not-handed-over", is_managed));
    }
    conditions.push(MatchCondition::new("blocked-name", blocked.join(" || ")));
    PolicySpec::new(rules, conditions)
}

pub(crate) fn singleton_name(policy: &SingletonName, resources: &[Resource]) -> PolicySpec {
    let mut misnamed = policy.rules.iter().map(|rule| {
        let differs = |subject: String, only: &str| format!("{subject} != {}", cel::literal(only));
        let mut wrong = vec![differs(cel::name("object"), &rule.name)];
        wrong.extend(rule.namespace.iter().map(|only| differs(cel::namespace("object"), only)));
        cel::all([cel::is_kind(rule.group.as_str(), rule.kind.as_str()), cel::any(wrong)])
    });
    let misnamed = MatchCondition::new("misnamed", misnamed.join(" || "));
    PolicySpec::new(rules(resources, &WRITES), vec![misnamed, not_being_deleted()])
}

pub(crate) fn delete_guard(policy: &DeleteGuard, resources: &[Resource]) -> PolicySpec {
    const OLD: &str = "oldObject";
    let mut guarded = policy.rules.iter().map(|rule| {
        let mut tests = vec![cel::is_kind(rule.group.as_str(), rule.kind.as_str())];
        tests.extend(rule.names.iter().map(|names| cel::matches(&cel::name(OLD), names)));
        tests.extend(rule.namespaces.iter().map(|names| cel::matches(&cel::namespace(OLD), names)));
        tests.extend(rule.selector.iter().map(|selector| selects(OLD, selector)));
        // The ways around a guard must work while the policy server is down.
        tests.extend(rule.unlock_annotation.iter().map(|key| is_locked(key)));
        if !rule.allow_users.is_empty() || !rule.allow_groups.is_empty() {
            tests.push(format!("!{}", cel::requester(&rule.allow_users, &rule.allow_groups)));
        }
        cel::all(tests)
    });
    let guarded = MatchCondition::new("guarded", guarded.join(" || "));
    PolicySpec::new(rules(resources, &[Operation::Delete]), vec![guarded])
}

/// CEL for whether the object that is being deleted lacks the annotation that unlocks it.
fn is_locked(annotation: &str) -> String {
    format!("!{}", cel::has_entry(OLD_ANNOTATIONS, annotation, &["true".into()]))
}

/// Further rules for the CRDs of the custom kinds that `policy` guards, because deleting a CRD
/// removes its objects without admission. Whoever may delete the objects may delete their CRD.
pub(crate) fn crd_rules(policy: &DeleteGuard, resources: &[Resource]) -> Vec<Value> {
    // A rule of the user's own for a CRD decides how that CRD is unlocked.
    let is_by_name_alone = |rule: &&DeleteRule| {
        (rule.group.as_str(), rule.kind.as_str()) == (CRD_GROUP, CRD_KIND)
            && rule.namespaces.is_none()
            && rule.selector.is_none()
    };
    let own = policy.rules.iter().filter(is_by_name_alone);
    let own = Vec::from_iter(own.flat_map(|rule| rule.names.iter().flatten()));

    let mut unguarded = Vec::new();
    for (rule, resource) in policy.rules.iter().zip(resources) {
        let group = &resource.group;
        // The API server refuses a CRD whose group has no dot.
        if (is_glob(group) || group.contains('.')) && !is_built_in_group(group) {
            let allowed = [texts(&rule.allow_users), texts(&rule.allow_groups)];
            let names = resource.plurals().into_iter().map(|plural| format!("{plural}.{group}"));
            let names = names.filter(|name| !own.iter().any(|pattern| pattern.matches(name)));
            unguarded.extend(names.map(|name| (allowed.clone(), name)));
        }
    }
    let rule_for = |allowed: &[Vec<&str>; 2]| {
        let names = unguarded.iter().filter(|it| it.0 == *allowed).map(|it| &it.1);
        let mut rule = json!({
            "group": CRD_GROUP, "kind": CRD_KIND, "resource": CRD_RESOURCE,
            "names": names.unique().collect_vec(), "unlockAnnotation": UNLOCK_ANNOTATION,
        });
        for (key, patterns) in ["allowUsers", "allowGroups"].into_iter().zip(allowed) {
            if !patterns.is_empty() {
                rule[key] = json!(patterns);
            }
        }
        rule
    };
    unguarded.iter().map(|it| &it.0).unique().map(rule_for).collect()
}
