//! Restricted: every container refuses to run as root, by its own setting or the pod's. Pods in a
//! user namespace are spared from v1.35.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};

static FIELD: Field = Field::new(
    Control::RunAsNonRoot,
    Owner::Both,
    "securityContext.runAsNonRoot",
    "set it to true",
)
.only(&["false"])
.or_unset();

pub(super) static CHECK: Check = Check::restricted(Reason::RunAsNonRoot, &[&FIELD], find);

fn find(scan: &mut Scan<'_, '_>) {
    if scan.spares_user_namespace() {
        return;
    }
    for (container, context) in scan.contexts() {
        if context.run_as_non_root == Some(false) {
            scan.report(&FIELD, container, Value::Flag(false));
        }
    }
    for container in scan.lacking(|context| context.run_as_non_root.is_some()) {
        scan.report(&FIELD, Some(container), Value::Unset);
    }
}
