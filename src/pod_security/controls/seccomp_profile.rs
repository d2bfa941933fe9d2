//! Baseline: seccomp is not turned off, by the annotations before v1.19 and by the field since.
//! Restricted, from v1.19: every container has a profile; Windows pods are spared from v1.25.

use super::check::{
    CONFINE, Check, Checker, Control, Field, Obstacle, Owner, Value, find_unconfined,
};
use crate::pod_security::allowed::{SECCOMP_POD_KEY, SECCOMP_PREFIX};
use crate::pod_security::field::ANNOTATIONS;

static ANNOTATION: Field = Field::new(
    Control::SeccompProfile,
    Owner::Both,
    ANNOTATIONS,
    "remove it, or set it to runtime/default",
);

const GIVE_PROFILE: &str = "set it to RuntimeDefault; test programs that create user namespaces";

/// The API server refuses a field that disagrees with its annotation.
const WITH_ANNOTATION: Obstacle = Obstacle {
    why: "a legacy annotation asks for another seccomp profile",
    remedy: "set it to RuntimeDefault, and remove the seccomp annotation",
};

static OPTIONAL: Field = profile_type();
static REQUIRED: Field = profile_type().or_unset();

pub(super) static ANNOTATED: Check = Check::baseline(&[&ANNOTATION], find_annotated).until(19);

pub(super) static BASELINE: Check =
    Check::baseline(&[&OPTIONAL], |checker| find_turned_off(checker, &OPTIONAL))
        .since(19)
        .replaced_since(19);

pub(super) static RESTRICTED: Check =
    Check::restricted(&[&REQUIRED], find_without_profile).since(19);

const fn profile_type() -> Field {
    Field::new(Control::SeccompProfile, Owner::Both, "securityContext.seccompProfile.type", CONFINE)
        .only(&["Unconfined"])
}

fn find_annotated(checker: &mut Checker<'_>) {
    for (key, value) in checker.template.pod.profile_annotations() {
        let container =
            key.strip_prefix(SECCOMP_PREFIX).and_then(|name| checker.container_named(name));
        let is_confined = matches!(&**value, "runtime/default" | "docker/default")
            || value.starts_with("localhost/");
        if !is_confined && (container.is_some() || **key == *SECCOMP_POD_KEY) {
            checker.report(&ANNOTATION, container, Value::Text(value)).volume_or_annotation = key;
        }
    }
}

fn find_turned_off(checker: &mut Checker<'_>, field: &'static Field) {
    let is_annotated = checker.template.pod.has_custom_seccomp_annotation();
    for violation in find_unconfined(checker, field, |context| context.seccomp_profile.as_ref()) {
        violation.leave_if(is_annotated, &WITH_ANNOTATION);
    }
}

fn find_without_profile(checker: &mut Checker<'_>) {
    if !checker.spares_windows() {
        find_turned_off(checker, &REQUIRED);
        let is_annotated = checker.template.pod.has_custom_seccomp_annotation();
        for container in checker.lacking(|context| context.seccomp_profile.is_some()) {
            checker
                .report_linux_only(&REQUIRED, container, Value::Unset, GIVE_PROFILE)
                .leave_if(is_annotated, &WITH_ANNOTATION);
        }
    }
}
