//! Restricted, from v1.23: nothing asks for user 0. Pods in a user namespace are spared from v1.35.

use super::check::{Check, Checker, Control, Field, Owner, USER_NAMESPACE_ADVICE, Value};

static FIELD: Field = Field::new(
    Control::RunAsUser,
    Owner::Both,
    "securityContext.runAsUser",
    "remove it, or set it to a user other than 0",
)
.only(&["0"]);

pub(super) static CHECK: Check = Check::restricted(&[&FIELD], find).since(23);

fn find(checker: &mut Checker<'_>) {
    if checker.spares_user_namespace() {
        return;
    }
    for (container, context) in checker.spec.contexts() {
        if context.run_as_user == Some(0) {
            let is_suited = checker.suits_user_namespace();
            checker
                .report(&FIELD, container, Value::Number(0))
                .advise_if(is_suited, USER_NAMESPACE_ADVICE);
        }
    }
}
