//! Baseline: AppArmor stays on, by the field and by the legacy annotation.

use super::check::{CONFINE, Check, Checker, Control, Field, Owner, Value, find_unconfined};
use crate::pod_security::allowed::APPARMOR_PREFIX;
use crate::pod_security::field::ANNOTATIONS;

static FIELD: Field = Field::new(
    Control::AppArmorProfile,
    Owner::Both,
    "securityContext.appArmorProfile.type",
    CONFINE,
)
.only(&["Unconfined"]);

static ANNOTATION: Field = Field::new(
    Control::AppArmorProfile,
    Owner::Both,
    ANNOTATIONS,
    "remove it, or set it to runtime/default",
);

pub(super) static CHECK: Check = Check::baseline(&[&FIELD, &ANNOTATION], find);

fn find(checker: &mut Checker<'_>) {
    find_unconfined(checker, &FIELD, |context| context.app_armor_profile.as_ref());
    for (key, value) in checker.template.pod.profile_annotations() {
        let Some(name) = key.strip_prefix(APPARMOR_PREFIX) else { continue };
        if !matches!(&**value, "" | "runtime/default") && !value.starts_with("localhost/") {
            checker
                .report(&ANNOTATION, checker.container_named(name), Value::Text(value))
                .volume_or_annotation = key;
        }
    }
}
