//! Kyverno's rules about pods: `validate.podSecurity` and the stock ones, with their PolicyExceptions.

use indexmap::IndexMap;
use picket::Operation;
use picket::pod_security::Profile;
use picket_deploy::Mode;

use super::differences;
use super::exceptions::Exception;
use super::exclusions::{self, Exclusion};
use super::matching::Owner;
use super::rule::RuleInPolicy;
use super::schema::PodSecurity;
use super::workloads::judged;
use crate::draft::pod_security::{settings, update_changes};
use crate::draft::{Draft, MOST_POLICIES, PolicyOptions, TOO_MANY_POLICIES};
use crate::request::{Attribute, Condition};
use crate::stock::{Check, Excuse, Reach, StockRule};
use crate::{Changes, Result, RuleError, require};

/// Finds where a stock rule applies.
pub fn stock_reaches<'o>(
    source: &mut RuleInPolicy<'_, 'o>,
    stock: &StockRule,
    check: &Check,
    options: &PolicyOptions,
) -> Result<Vec<Reach<'o>>> {
    if let Some(other) = source.rule.r#match.kinds().find(|selector| selector.kind != "Pod") {
        let reason = format!("it applies a stock check of Pods to {}", other.text);
        return Err(RuleError::new(reason, "let it match only the kind Pod, and import again"));
    }
    let (drafts, scopes) = judged(source)?;
    let protecting = drafts.iter().filter(|it| it.mode == Mode::Protect).flat_map(|it| &it.calls);
    // Kyverno checks no pattern on DELETE.
    let is_pattern = check.mentions("pattern") || check.mentions("anyPattern");
    for call in protecting.filter(|call| call.resource.kind == "Pod" && !is_pattern) {
        let mut unreported = RuleInPolicy { changes: Changes::default(), ..*source };
        if unreported.applies(&call.resource.call(Operation::Delete), Owner::Rule)?.can_hold() {
            source.changes.looser("the DELETE of a violating pod is not judged");
        }
    }
    let excuses = source.exceptions.iter().zip(scopes);
    let excuses =
        excuses.map(|(it, condition)| Excuse { object: it.object, condition, review_by: None });
    let updates = update_changes(source.spares_old_violations());
    Ok(stock.reaches(options, drafts, &Vec::from_iter(excuses), &updates, &mut source.changes))
}

pub fn drafts(source: &mut RuleInPolicy<'_, '_>, wanted: &PodSecurity) -> Result<Vec<Draft>> {
    let profile = Profile { level: wanted.level, version: wanted.version };
    let (judged, scopes) = judged(source)?;
    let mut drafts = Vec::new();
    let spares_old = source.spares_old_violations();
    let changes = &mut source.changes;
    for (part, entries) in parts(&wanted.exclude, source.exceptions.iter().zip(scopes), changes)? {
        let exceptions = exclusions::convert(&entries, profile, changes)?;
        differences::report_exclusions(&entries, profile, changes);
        for mut draft in judged.clone() {
            draft.condition = draft.condition.and(&part);
            draft.settings = settings(profile, &draft.calls);
            draft.settings["exceptions"] = exceptions.clone().into();
            drafts.extend(draft.condition.can_hold().then_some(draft));
        }
    }
    if source.rule.validate.message.is_some() {
        changes.note("as in Kyverno, a denial lists the violations and not validate.message");
    }
    differences::report_profile(profile, &drafts, spares_old, changes);
    Ok(drafts)
}

/// Divides the requests by the exclusions that hold for them. An exception for whole namespaces
/// fits in the settings; one that goes by more needs a policy of its own.
fn parts<'e>(
    own: &[Exclusion],
    exceptions: impl Iterator<Item = (&'e Exception<'e>, Condition)>,
    changes: &mut Changes,
) -> Result<Vec<(Condition, Vec<Exclusion>)>> {
    let (mut shared, mut skipped) = (own.to_vec(), Vec::new());
    let mut apart = IndexMap::<Condition, Vec<Exclusion>>::new();
    for (Exception { object, spec, .. }, scope) in exceptions {
        let only =
            scope.clause_on(Attribute::Namespace, true).filter(|_| scope.clauses().len() == 1);
        let entries = spec.pod_security.iter().map(|entry| entry.excepted_by(object, only));
        if !scope.can_hold() {
            changes.note(format!("as in Kyverno, {object} matches nothing here"));
        } else if spec.pod_security.is_empty() {
            skipped.push(scope);
        } else if only.is_some() || scope == Condition::TRUE {
            shared.extend(entries);
        } else {
            apart.entry(scope.clone()).or_default().extend(entries);
        }
    }
    require(apart.len() < MOST_POLICIES, TOO_MANY_POLICIES)?;
    let mut rest = !Condition::any(skipped);
    let mut parts = Vec::new();
    for (index, (scope, own)) in apart.iter().enumerate() {
        if apart.keys().take(index).any(|other| other.and(scope).can_hold()) {
            changes.stricter(
                "an object that several PolicyExceptions pick by more than its namespace gets the \
                 exclusions of the first only",
            );
        }
        parts.push((rest.and(scope), [shared.as_slice(), own].concat()));
        rest = rest.and_not(scope);
    }
    parts.insert(0, (rest, shared));
    Ok(parts)
}
