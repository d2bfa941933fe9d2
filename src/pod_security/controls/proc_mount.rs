//! Baseline: `/proc` keeps its default masks. From v1.35 a pod in a user namespace may lift them at
//! baseline, but not at restricted.

use super::check::{Check, Checker, Control, Field, Owner, Value};

static FIELD: Field = Field::new(
    Control::ProcMount,
    Owner::Container,
    "securityContext.procMount",
    "remove it, or set it to Default",
)
.only(&["Unmasked"]);

pub(super) static BASELINE: Check =
    Check::baseline(&[&FIELD], find_outside_user_namespace).replaced_since(35);

pub(super) static RESTRICTED: Check = Check::restricted(&[&FIELD], find).since(35);

fn find_outside_user_namespace(checker: &mut Checker<'_>) {
    if !checker.spares_user_namespace() {
        find(checker);
    }
}

fn find(checker: &mut Checker<'_>) {
    for (container, context) in checker.spec.container_contexts() {
        if let Some(mount) = context.proc_mount.as_deref().filter(|&mount| mount != "Default") {
            checker.report(&FIELD, container, Value::Text(mount));
        }
    }
}
