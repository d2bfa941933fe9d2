//! Kyverno rules that deny by an object's name: `deny`, `cel`, and a `pattern` of just the name.

use indexmap::IndexSet;
use picket::Operation;
use picket_deploy::Mode;
use picket_deploy::kinds::Catalog;
use serde_json::{Value, json};

use super::conditions::{self, in_order};
use super::matching::Owner;
use super::rule::RuleInPolicy;
use super::schema::{Cel, Rule};
use super::webhook::{DROPPED_COPIES, by_kubelet, check_seen, report_kubelets};
use crate::cel::Validations;
use crate::draft::{Draft, guards};
use crate::request::{ANY, Attribute, Case, Condition, OPERATIONS, Resource};
use crate::{Changes, Result, require};

pub fn drafts(source: &mut RuleInPolicy<'_, '_>, kinds: &Catalog) -> Result<Vec<Draft>> {
    if source.controllers.iter().any(|kind| source.is_generated_for(kind)) {
        source.changes.looser(DROPPED_COPIES);
    }
    let (mut enforced, mut audited) = (Vec::new(), Vec::new());
    for resource in resources(source.rule, kinds, &mut source.changes) {
        check_seen(&resource)?;
        for call in OPERATIONS.map(|operation| resource.call(operation)) {
            let applies = source.applies(&call, Owner::Rule)?;
            let changes = &mut source.changes;
            let scopes = source.exceptions.iter().map(|it| it.scope(&call, Owner::Rule, changes));
            let condition = in_order([!by_kubelet(&call), applies, !Condition::try_any(scopes)?]);
            let modes = source.modes(&resource)?.map(|(_, place)| place.and(&condition));
            for (condition, cases) in modes.into_iter().zip([&mut enforced, &mut audited]) {
                cases.extend(condition.can_hold().then(|| (call.clone(), condition)));
            }
        }
    }
    let spares = source.spares_old_violations() && source.rule.validate.cel.is_none();
    let changes = &mut source.changes;
    let mut drafts = in_mode(source.rule, &enforced, Mode::Protect, changes)?;
    drafts.extend(in_mode(source.rule, &audited, Mode::Monitor, changes)?);
    report_kubelets(&drafts, changes);
    let denies = |operation| drafts.iter().any(|draft| draft.denies(operation));
    if spares && denies(Operation::Create) && denies(Operation::Update) {
        changes.stricter(
            "a misnamed object that exists already can no longer be updated; Kyverno allowed \
             existing violations",
        );
    }
    Ok(drafts)
}

fn resources(rule: &Rule, kinds: &Catalog, changes: &mut Changes) -> IndexSet<Resource> {
    let mut resources = IndexSet::new();
    for selector in rule.r#match.kinds() {
        for resource in selector.resources(kinds) {
            let (Resource { group, plural, kind, .. }, written) = (&resource, &selector.text);
            if plural == ANY && kind != ANY {
                changes.note(format!(
                    "the plural of {kind} is unknown, so a match condition picks the kind, and \
                     audit scans skip the policy; import its CRD with it to avoid that"
                ));
            } else if plural != ANY && selector.group == ANY {
                let group = if group.is_empty() { "the core group" } else { group };
                changes.looser(format!(
                    "{written} names no group, and is taken from {group}; Kyverno also matched any \
                     kind of that name in another group"
                ));
            }
            resources.insert(resource);
        }
    }
    resources
}

fn in_mode(rule: &Rule, cases: &[Case], mode: Mode, changes: &mut Changes) -> Result<Vec<Draft>> {
    let Rule { validate, cel_preconditions: match_conditions, .. } = rule;
    let message = validate.message.as_deref().map(|written| conditions::message(written, changes));
    if let Some(Cel { expressions: validations, variables, .. }) = &validate.cel {
        let all = Validations { validations, variables, match_conditions, message };
        return all.drafts(cases, mode, changes);
    }
    let mut denials = Vec::new();
    for (call, condition) in cases {
        let fails = match &validate.deny {
            Some(deny) => conditions::read(&deny.conditions, call.operation, Owner::Rule, changes)?,
            // A pattern is not checked on DELETE.
            None => Condition::constant(call.operation != Operation::Delete)
                .and_not(named_as(&validate.pattern)?),
        };
        call.resource.report_missing_namespace(&fails, changes);
        denials.push(((call.clone(), in_order([condition.clone(), fails])), message.clone()));
    }
    guards::drafts(denials, mode, changes)
}

/// A pattern that asks for one name and nothing else.
fn named_as(pattern: &Value) -> Result<Condition> {
    let name = pattern["metadata"]["name"].as_str();
    let name = name.filter(|name| *pattern == json!({"metadata": {"name": name}}));
    let name = name.ok_or("its pattern asks for something other than one fixed metadata.name")?;
    let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-.".contains(letter));
    let reason =
        format!("its pattern for the name, {name:?}, may hold a wildcard, an operator or a number");
    require(is_plain, reason).map(|()| Condition::matches(Attribute::Name, [name]))
}
