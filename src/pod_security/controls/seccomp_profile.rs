//! Baseline: seccomp is not turned off, by the annotations before v1.19 and by the field since.
//! Restricted, from v1.19: every container has a profile; Windows pods are spared from v1.25.

use super::check::{CONFINE, Check, Control, Field, Owner, Reason, Scan, Value, find_unconfined};
use crate::pod_security::allowed::{SECCOMP_POD_KEY, SECCOMP_PREFIX};
use crate::pod_security::field::ANNOTATIONS;

static ANNOTATION: Field = Field::new(
    Control::SeccompProfile,
    Owner::Both,
    ANNOTATIONS,
    "remove it, or set it to runtime/default",
);

const WITH_ANNOTATION: &str = "set it to RuntimeDefault, and remove the seccomp annotation";

static OPTIONAL: Field = profile_type();
static REQUIRED: Field = profile_type().or_unset();

pub(super) static ANNOTATED: Check =
    Check::baseline(Reason::SeccompAnnotations, &[&ANNOTATION], find_annotated).until(19);

pub(super) static BASELINE: Check =
    Check::baseline(Reason::Seccomp, &[&OPTIONAL], |scan| find_turned_off(scan, &OPTIONAL))
        .since(19)
        .replaced_since(19);

pub(super) static RESTRICTED: Check =
    Check::restricted(Reason::Seccomp, &[&REQUIRED], find_without_profile).since(19);

const fn profile_type() -> Field {
    Field::new(Control::SeccompProfile, Owner::Both, "securityContext.seccompProfile.type", CONFINE)
        .only(&["Unconfined"])
}

fn find_annotated(scan: &mut Scan<'_, '_>) {
    for (key, value) in scan.template.pod.profile_annotations() {
        let container =
            key.strip_prefix(SECCOMP_PREFIX).and_then(|name| scan.container_named(name));
        let is_confined = matches!(&**value, "runtime/default" | "docker/default")
            || value.starts_with("localhost/");
        if !is_confined && (container.is_some() || **key == *SECCOMP_POD_KEY) {
            scan.report(&ANNOTATION, container, Value::Text(value)).item = key;
        }
    }
}

fn find_turned_off(scan: &mut Scan<'_, '_>, field: &'static Field) {
    let is_annotated = scan.template.pod.has_custom_seccomp_annotation();
    for violation in find_unconfined(scan, field, |context| context.seccomp_profile.as_ref()) {
        violation.advise_if(is_annotated, WITH_ANNOTATION);
    }
}

fn find_without_profile(scan: &mut Scan<'_, '_>) {
    if !scan.spares_windows() {
        find_turned_off(scan, &REQUIRED);
        let is_annotated = scan.template.pod.has_custom_seccomp_annotation();
        for container in scan.lacking(|context| context.seccomp_profile.is_some()) {
            scan.report_linux_only(&REQUIRED, container, Value::Unset)
                .advise_if(is_annotated, WITH_ANNOTATION);
        }
    }
}
