//! The match condition that keeps plainly compliant pods inside the API server.
//!
//! The condition is false only if pod-security would find nothing at all, whatever its exceptions
//! and exemptions, or if an update leaves the pod alone. Every other request is sent on, and the module
//! stays the only judge. So compliant pods are spared the trip to the webhook, and they still start
//! while the policy server is down.

mod pod;

use picket::pod_security::{Level, Profile, Version, WORKLOAD_KINDS};
use sha2::{Digest, Sha256};

use crate::{MatchCondition, cel};

/// The condition's name in a policy.
pub const NAME: &str = "not-plainly-compliant";

pub(crate) const NOT_AN_UPDATE: &str = r#"request.operation != "UPDATE""#;
const START: &str = "object == null || !";

/// The conditions of 0.2.0, which stored policies still have: the level, the minor version from which
/// each was used, and the start of its SHA-256.
const RELEASED: &[(Level, u8, &str)] = &[
    (Level::Baseline, 0, "7d5624f989d1571a"),
    (Level::Baseline, 19, "37974af82e70730f"),
    (Level::Baseline, 27, "035e5b69088e3ec0"),
    (Level::Baseline, 29, "4504084df5a44141"),
    (Level::Baseline, 31, "871df62e95791f94"),
    (Level::Baseline, 32, "57362e81ba62092f"),
    (Level::Baseline, 37, "7da3cbe446a9656b"),
    (Level::Restricted, 0, "b584ecad8bcdc37a"),
    (Level::Restricted, 8, "0088e6ce31ab9055"),
    (Level::Restricted, 19, "468dac02bf6a5d83"),
    (Level::Restricted, 22, "024dfbef0fa2c6e3"),
    (Level::Restricted, 23, "2399327eec8aeb41"),
    (Level::Restricted, 25, "dea33e5be965653f"),
    (Level::Restricted, 27, "bbd7c2e0ced61dff"),
    (Level::Restricted, 29, "3aa3239ef4186781"),
    (Level::Restricted, 31, "6546832aed8773fd"),
    (Level::Restricted, 32, "f60c843addfa873b"),
    (Level::Restricted, 35, "c51924a564d20993"),
    (Level::Restricted, 37, "2a56bd06b9ec547f"),
];

/// The condition's CEL, which is true for the requests that must be sent on.
///
/// It is written for objects that the API server has decoded. On those it never fails, and never
/// reaches the cost limit. Of CEL's extensions it uses only the optional fields.
pub fn condition(profile: Profile) -> String {
    if profile.level == Level::Privileged {
        return "false".into();
    }
    // The API server would evaluate a second condition even after this one has turned out false.
    let (is_compliant, is_changed) = (pod::is_compliant(profile), template_changed().expression);
    format!("{START}({}).exists(pod, {is_compliant}) && ({is_changed})", pods())
}

/// The part of the [`condition`] that stays when compliant pods are sent too. It is false for an update
/// that leaves a Pod's spec or a built-in controller's template alone. In an outage, workloads must
/// still scale down, and must be able to lose their finalizers.
pub fn template_changed() -> MatchCondition {
    let branches = WORKLOAD_KINDS.map(|workload| {
        let part = if workload.route.is_empty() { "spec" } else { workload.route };
        let (group, kind) = (cel::literal(workload.group), cel::literal(workload.kind));
        format!(
            "request.kind.kind == {kind} && request.kind.group == {group} \
             ? object.{part} != oldObject.{part} : "
        )
    });
    MatchCondition::new(
        "template-changed",
        format!("{NOT_AN_UPDATE} || ({}true)", branches.concat()),
    )
}

/// Whether `expression` is the [`condition`] of `profile`, as this release or an earlier one wrote it.
pub(crate) fn is_condition(expression: &str, profile: Profile) -> bool {
    let released =
        RELEASED.iter().rfind(|it| it.0 == profile.level && it.1 <= profile.version.minor());
    expression == condition(profile)
        || released.is_some_and(|it| format!("{:x}", Sha256::digest(expression)).starts_with(it.2))
}

/// Whether `expression` is the [`condition`] of another profile, which could keep from the module
/// what `profile` denies. That happens when somebody edits a policy's `level` or `version` alone.
pub fn is_too_lax(expression: &str, profile: Profile) -> bool {
    let is_for =
        |level: Level, version: Version| is_condition(expression, Profile { level, version });
    let levels = [Level::Baseline, Level::Restricted].into_iter();
    let versions = (0..=Version::NEWEST_MINOR).flat_map(|minor| format!("v1.{minor}").parse());
    // Any other condition is spared the making of every profile's.
    expression.starts_with(START)
        && profile.level != Level::Privileged
        && !levels.clone().any(|level| level >= profile.level && is_for(level, profile.version))
        && levels.clone().any(|level| versions.clone().any(|version| is_for(level, version)))
}

/// A list that holds the request's Pod or pod template, and is empty for any other kind. Looping
/// over it gives that pod a name, which CEL has no other way to do.
fn pods() -> String {
    let kinds =
        WORKLOAD_KINDS.chunk_by(|one, next| (one.group, one.route) == (next.group, next.route));
    let branches = kinds.map(|kinds| {
        let (names, group) =
            (cel::list(kinds.iter().map(|it| it.kind)), cel::literal(kinds[0].group));
        let pod = format!("object.{}", kinds[0].route);
        let pod = pod.trim_end_matches('.');
        format!("request.kind.kind in {names} && request.kind.group == {group} ? [{pod}] : ")
    });
    branches.collect::<String>() + "[]"
}
