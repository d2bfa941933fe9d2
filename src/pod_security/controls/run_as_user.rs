//! Restricted, from v1.23: nothing asks for user 0. Pods in a user namespace are spared from v1.35.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};

static FIELD: Field = Field::new(
    Control::RunAsUser,
    Owner::Both,
    "securityContext.runAsUser",
    "remove it, or set it to a user other than 0",
)
.only(&["0"]);

pub(super) static CHECK: Check = Check::restricted(Reason::RunAsUser, &[&FIELD], find).since(23);

fn find(scan: &mut Scan<'_, '_>) {
    if scan.spares_user_namespace() {
        return;
    }
    for (container, context) in scan.contexts() {
        if context.run_as_user == Some(0) {
            scan.report(&FIELD, container, Value::Number(0));
        }
    }
}
