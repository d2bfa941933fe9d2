//! Makes a pod-security policy as safe in an outage, and as hard to escape, as the chart's.

use itertools::Itertools;
use picket::{Module, Operation};
use picket_deploy::{Mode, PolicySpec, check_size};
use serde_json::json;

use crate::draft::Draft;
use crate::fields::without_empty;
use crate::request::Attribute::{Name, Namespace, RuntimeClass, User, UserGroup};
use crate::request::{Call, Condition, Patterns};
use crate::{Changes, Result, RuleError, require};

const WHO: &str = "only by a user who may update ClusterAdmissionPolicies, or by a service account";

/// Refuses a rule of which nothing is left outside the `system` namespaces.
pub fn check_reach(drafts: &[Draft], system: &Patterns) -> Result<()> {
    let error = RuleError::new(
        "it applies only to system namespaces, where a webhook can keep the cluster from starting",
        "label those namespaces for Kubernetes' own Pod Security Admission",
    );
    let is_kept = |draft: &Draft| finish(draft, system, &mut Changes::default()).is_some();
    let is_wanted = drafts.iter().any(|draft| draft.condition.can_hold());
    require(!is_wanted || drafts.iter().any(is_kept), error)
}

/// Refuses a policy that no policy server could hold, even with no other beside it.
pub fn check_room(name: &str, spec: &PolicySpec) -> Result<()> {
    let error = RuleError::new(
        "its policy would exceed the 1 MiB of the ConfigMap in which Kubewarden keeps settings",
        "join the PolicyExceptions that differ only in their namespaces, and import again",
    );
    require(check_size([(name, spec)]).is_ok(), error)
}

/// The `system` namespaces that a draft would judge.
fn judged(draft: &Draft, system: &Patterns) -> Patterns {
    system.filter(|name| draft.condition.and(Condition::within([name])).can_hold())
}

/// Takes the `system` namespaces out of a draft, which may leave nothing. A guard stays as it is.
pub fn finish(draft: &Draft, system: &Patterns, changes: &mut Changes) -> Option<Draft> {
    let mut draft = draft.clone();
    if draft.module != Module::PodSecurity {
        return Some(draft);
    }
    let lost = judged(&draft, system).iter().join(", ");
    if !lost.is_empty() {
        changes.looser(format!(
            "system namespaces are left out, so that the cluster can start without the policy \
             server: {lost}"
        ));
    }
    draft.condition = draft.condition.and_not(Condition::within(system.iter()));
    let is_pod_update = |it: &&Call| it.resource.kind == "Pod" && it.operation == Operation::Update;
    if let Some(mut debug) = draft.calls.iter().find(is_pod_update).cloned() {
        debug.resource.plural.push_str("/ephemeralcontainers");
        draft.calls.push(debug);
    }
    // The module gets the exemptions too, for the audit scanner.
    let exempt = |attribute| draft.condition.clause_on(attribute, false);
    draft.settings["exempt"] = without_empty(json!({
        "namespaces": exempt(Namespace), "users": exempt(User), "groups": exempt(UserGroup),
        "runtimeClasses": exempt(RuntimeClass),
    }));
    draft.settings = without_empty(draft.settings);
    draft.condition.can_hold().then_some(draft)
}

/// Whether somebody could escape a draft by creating a `system` or an `exempt` namespace, so that
/// those must be reserved. The `changes` say what that denies.
pub fn reserves(
    draft: &Draft,
    system: &Patterns,
    exempt: &Patterns,
    changes: &mut Changes,
) -> bool {
    let is_needed = draft.module == Module::PodSecurity
        && !(exempt.is_empty() && judged(draft, system).is_empty());
    if is_needed && draft.mode == Mode::Protect {
        changes.stricter(format!(
            "a system namespace may be created {WHO} of another system namespace"
        ));
        let names = exempt.without(system).iter().join(", ");
        if !names.is_empty() {
            changes.stricter(format!(
                "an exempt namespace may be created {WHO} of a system namespace: {names}"
            ));
        }
        changes
            .stricter("only they may add a label with which AKS exempts a namespace from webhooks");
    }
    is_needed
}

/// False if the audit scanner, which ignores match conditions, would misjudge most objects.
pub fn can_be_audited(condition: &Condition, changes: &mut Changes) -> bool {
    let limit = |attribute| condition.clause_on(attribute, true);
    let is_for_a_few = [Name, User, UserGroup].into_iter().any(|it| limit(it).is_some())
        || limit(Namespace).is_some_and(|names| !names.are_literal());
    let has_alternatives = condition.clauses().iter().any(|it| matches!(it, Condition::Any(_)));
    if is_for_a_few {
        changes.note(
            "backgroundAudit is off for a policy that only matchConditions narrow, since \
             Kubewarden's audit scanner ignores them",
        );
    } else if has_alternatives || condition.reads(Name) {
        changes.note(
            "Kubewarden's audit scanner ignores matchConditions, so its reports may list objects \
             that admission leaves alone",
        );
    }
    !is_for_a_few
}
