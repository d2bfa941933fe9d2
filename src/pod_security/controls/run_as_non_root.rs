//! Restricted: every container refuses to run as root, by its own setting or the pod's. Pods in a
//! user namespace are spared from v1.35.

use super::check::{Check, Checker, Control, Field, Owner, Value};

static FIELD: Field = Field::new(
    Control::RunAsNonRoot,
    Owner::Both,
    "securityContext.runAsNonRoot",
    "set it to true",
)
.only(&["false"])
.or_unset();

const OR_USER_NAMESPACE: &str =
    "set it to true, or keep root inside a user namespace with hostUsers: false";

pub(super) static CHECK: Check = Check::restricted(&[&FIELD], find);

fn find(checker: &mut Checker<'_>) {
    if checker.spares_user_namespace() {
        return;
    }
    for (container, context) in checker.spec.contexts() {
        if context.run_as_non_root == Some(false) {
            let is_suited = checker.suits_user_namespace();
            checker
                .report(&FIELD, container, Value::Flag(false))
                .advise_if(is_suited, OR_USER_NAMESPACE);
        }
    }
    for container in checker.lacking(|context| context.run_as_non_root.is_some()) {
        checker.report(&FIELD, Some(container), Value::Unset);
    }
}
