//! Drafts pod-security policies.

use picket::pod_security::{Controllers, Profile, WorkloadKind};
use picket::{Module, Operation};
use picket_deploy::Mode;
use serde_json::{Value, json};

use super::Draft;
use crate::request::{Attribute, Call, Case, Condition, Patterns, Resource};
use crate::{Changes, grouped};

/// The writes of a workload.
pub fn writes(WorkloadKind { group, resource, kind, .. }: WorkloadKind) -> [Call; 2] {
    let mut resource = Resource::new(group, "v1", resource, kind);
    resource.is_namespaced = Some(true);
    [Operation::Create, Operation::Update].map(|operation| resource.call(operation))
}

/// Whether a call with this condition is judged. Kyverno's copy of a rule for a controller goes by
/// the name in the pod template, which is not the name of the request.
pub fn is_judged(condition: &Condition, is_generated: bool, changes: &mut Changes) -> bool {
    let reads_template_name = is_generated && condition.reads(Attribute::Name);
    if reads_template_name {
        changes.looser("controllers are not judged, since the rule goes by a pod's name");
    }
    !reads_template_name && condition.can_hold()
}

/// A draft without settings for each condition in `cases` and each of the `modes`, which come with
/// the requests that they are for.
pub fn drafts(cases: impl IntoIterator<Item = Case>, modes: &[(Mode, Condition)]) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (condition, calls) in grouped(cases.into_iter().map(|(call, when)| (when, call))) {
        for (mode, place) in modes {
            let (module, calls) = (Module::PodSecurity, calls.clone());
            let condition = condition.and(place);
            drafts.push(Draft { module, settings: Value::Null, mode: *mode, calls, condition });
        }
    }
    drafts.retain(|draft| draft.condition.can_hold());
    drafts
}

/// The settings of a policy that denies whatever it is called for.
pub fn settings(profile: Profile, calls: &[Call]) -> Value {
    let has_controllers = calls.iter().any(|call| call.resource.kind != "Pod");
    let controllers = if has_controllers { Controllers::Deny } else { Controllers::Ignore };
    let version = profile.version.to_string();
    json!({"level": profile.level, "version": version, "controllers": controllers, "exempt": {}})
}

/// The namespaces that one of a rule's drafts leaves out, and no other takes in.
pub fn exempt_namespaces(drafts: &[Draft]) -> Patterns {
    let left_out = drafts.iter().flat_map(|it| it.condition.clause_on(Attribute::Namespace, false));
    drafts.iter().fold(left_out.flat_map(Patterns::iter).collect(), |exempt: Patterns, draft| {
        let own = draft.condition.clause_on(Attribute::Namespace, false);
        let is_judged = |name: &str| draft.condition.and(Condition::within([name])).can_hold();
        exempt.filter(|name| own.is_some_and(|own| own.contains(name)) || !is_judged(name))
    })
}

/// How pod-security judges an UPDATE, where that differs from a source that judged all of them, or
/// that spared the objects which already failed.
pub fn update_changes(spared_old_violations: bool) -> Changes {
    let mut changes = Changes::default();
    match spared_old_violations {
        true => changes.stricter(
            "an UPDATE that changes a controller's pod template or a pod's images is denied for \
             violations that were there before; Kyverno skipped any UPDATE of an object that \
             already failed",
        ),
        false => changes.looser(
            "an UPDATE passes if it leaves a controller's pod template or a pod's images alone",
        ),
    }
    changes
}
