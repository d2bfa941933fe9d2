//! Finds the name guard that denies what a rule does.
//!
//! The module's settings hold the test of the name. The whole condition also goes to the API
//! server, so the module is called only for requests that it will deny.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use picket::{Module, Operation, UNINSTALL_JOB_PREFIX, is_glob};
use picket_deploy::Mode;
use serde_json::{Value, json};

use super::{Draft, MOST_POLICIES, TOO_MANY_POLICIES};
use crate::fields::without_empty;
use crate::request::Attribute::{Name, Namespace, User, UserGroup};
use crate::request::{Call, Case, Condition, Test, requirement};
use crate::{Changes, Result, require};

/// The namespace in which Kubewarden usually runs.
const USUAL_NAMESPACE: &str = "kubewarden";

/// Requests that a rule denies, and what it tells them.
pub type Denial = (Case, Option<String>);

/// A module, with the part of its settings that is not about kinds or messages.
type Guard = (Module, Value);

/// The policies that deny all of `denials`.
pub fn drafts(denials: Vec<Denial>, mode: Mode, changes: &mut Changes) -> Result<Vec<Draft>> {
    let mut policies: IndexMap<_, (Guard, IndexSet<Call>)> = IndexMap::new();
    let mut uncovered = Vec::new();
    for ((call, condition), message) in denials {
        let (mut pending, mut count) = (vec![condition.infallible()?], 0);
        while let Some(condition) = pending.pop() {
            count += 1;
            require(count <= MOST_POLICIES * 2, TOO_MANY_POLICIES)?;
            if !condition.can_hold() {
                continue;
            }
            if let Some(guard) = fitting(&call, &condition) {
                let key =
                    (guard.0, guard.1["blockUninstallJobs"] == true, condition, message.clone());
                policies.entry(key).or_insert((guard, IndexSet::new())).1.insert(call.clone());
            } else if singleton(&condition).is_none()
                && let Some(alternatives) = alternatives_by_name(&condition)
            {
                pending.extend(alternatives.into_iter().rev());
            } else {
                uncovered.push((call.clone(), condition));
            }
        }
    }
    for (call, condition) in uncovered {
        let creation = call.resource.call(Operation::Create);
        let is_kept = |guard: &Guard| {
            policies.values().any(|(kept, calls)| kept == guard && calls.contains(&creation))
        };
        let on_creation = fitting(&creation, &condition).filter(is_kept);
        changes.looser(intended_gap(&call, on_creation.map(|(module, _)| module))?);
    }
    let drafts = policies.into_iter().map(|((module, _, condition, message), (guard, calls))| {
        let calls = Vec::from_iter(calls);
        let settings = settings(guard, &calls, message);
        let draft = Draft { module, settings, mode, calls, condition };
        report(&draft, changes);
        draft
    });
    Ok(drafts.collect())
}

/// Spells out the first "or" that is about names.
fn alternatives_by_name(condition: &Condition) -> Option<Vec<Condition>> {
    condition.clauses().iter().find_map(|clause| match clause {
        Condition::Any(parts) if clause.reads(Name) => {
            let rest = condition.without_clause(clause);
            Some(parts.iter().map(|part| part.and(&rest)).collect())
        }
        _ => None,
    })
}

/// Two modules that deny a creation let another operation pass. Any other gap loses the rule.
fn intended_gap(call: &Call, on_creation: Option<Module>) -> Result<&'static str> {
    let covered = match (on_creation, call.operation) {
        (Some(Module::SingletonName), Operation::Delete) => {
            return Ok("a misnamed object may be deleted");
        }
        (Some(Module::HelmChartBlock), Operation::Update) => {
            return Ok("an UPDATE passes, so that a chart that exists can be handed over");
        }
        (_, Operation::Delete) => {
            "delete-guard lists what it guards, and cannot guard all but some"
        }
        _ => "the modules can only require one name, or block the creation of named HelmCharts",
    };
    let (operation, noun) = (call.operation, call.resource.noun());
    Err(format!("no module denies this {operation} of {noun}: {covered}").into())
}

fn fitting(call: &Call, condition: &Condition) -> Option<Guard> {
    match call.operation {
        Operation::Delete => delete_guard(condition),
        Operation::Create => helm_chart(call, condition).or_else(|| singleton(condition)),
        _ => singleton(condition),
    }
}

fn delete_guard(condition: &Condition) -> Option<Guard> {
    let labels = Vec::from_iter(condition.clauses().iter().filter_map(|clause| match clause {
        Condition::Is(Test::ObjectLabel(label), wanted) => Some((label, *wanted)),
        _ => None,
    }));
    let names = condition.clause_on(Name, true);
    let fits = match condition.tests().any(|it| matches!(it, (Test::Matches(Name, _), true))) {
        true => names.is_some(),
        // Names may be excepted from a guard that goes by something else.
        false => !condition.reads(Name) || labels.iter().any(|(_, wanted)| *wanted),
    };
    let labels = labels.iter().map(|(label, wanted)| requirement(label, *wanted)).collect_vec();
    let rule = json!({
        "names": names.map_or(json!(["*"]), |names| json!(names)),
        "namespaces": condition.clause_on(Namespace, true),
        "selector": without_empty(json!({"matchExpressions": labels})),
        "allowUsers": condition.clause_on(User, false),
        "allowGroups": condition.clause_on(UserGroup, false),
    });
    fits.then_some((Module::DeleteGuard, rule))
}

fn helm_chart(call: &Call, condition: &Condition) -> Option<Guard> {
    let is_job = call.resource.is("batch", "jobs");
    let prefix = if is_job { UNINSTALL_JOB_PREFIX } else { "" };
    let charts = condition.clause_on(Name, true)?.iter().map(|name| name.strip_prefix(prefix));
    let settings =
        json!({"names": charts.collect::<Option<Vec<_>>>()?, "blockUninstallJobs": is_job});
    let fits = is_job || call.resource.is("helm.cattle.io", "helmcharts");
    fits.then_some((Module::HelmChartBlock, settings))
}

fn singleton(condition: &Condition) -> Option<Guard> {
    let mut clauses = condition.clauses().iter();
    let rule = clauses.find_map(|clause| {
        let allowed = !clause.clone();
        let only = |attribute| allowed.clause_on(attribute, true)?.iter().exactly_one().ok();
        let [name, namespace] = [Name, Namespace].map(|it| only(it).filter(|it| !is_glob(it)));
        let is_all = allowed.clauses().len() == 1 + usize::from(namespace.is_some());
        (is_all && name.is_some()).then(|| json!({"name": name, "namespace": namespace}))
    });
    condition.clause_on(Name, true).is_none().then_some((Module::SingletonName, rule?))
}

fn settings((module, mut rule): Guard, calls: &[Call], message: Option<String>) -> Value {
    // The module puts in the name of the chart, where the source meant the Job's.
    let prefix = if rule["blockUninstallJobs"] == true { UNINSTALL_JOB_PREFIX } else { "" };
    let message = message.as_deref().map(str::trim).filter(|text| !text.is_empty());
    rule["message"] = json!(message.map(|it| it.replace("{name}", &format!("{prefix}{{name}}"))));
    if module == Module::HelmChartBlock {
        return without_empty(rule);
    }
    let kinds = calls.iter().map(|call| (&call.resource.group, &call.resource.kind)).unique();
    let rules = kinds.map(|(group, kind)| {
        (rule["group"], rule["kind"]) = (json!(group), json!(kind));
        without_empty(rule.clone())
    });
    json!({"rules": rules.collect_vec()})
}

fn report(Draft { module, settings, calls, condition, .. }: &Draft, changes: &mut Changes) {
    if *module == Module::SingletonName && calls.iter().any(|it| it.operation == Operation::Update)
    {
        changes.looser(
            "an UPDATE of a misnamed object that is being deleted passes, so that its finalizers \
             can be removed",
        );
    }
    if settings["blockUninstallJobs"] == false {
        changes.note(
            "as in the source, this does not block the Jobs that uninstall a chart; helmchartBlock \
             in Picket's Helm chart does",
        );
    }
    // Kubewarden leaves out its own namespace. That matters most to a rule which names it.
    let names_it = |by| condition.clause_on(by, true).is_some_and(|it| it.matches(USUAL_NAMESPACE));
    let is_on_namespaces = calls.iter().any(|call| call.resource.includes("", "namespaces"));
    if names_it(Namespace) || (is_on_namespaces && names_it(Name)) {
        changes.looser("the namespace kubewarden is not guarded if Kubewarden runs in it");
    }
}
