//! Baseline: no container is privileged.

use super::{Check, Control, Field, Owner, Reason, Scan, TURN_OFF, Value};

static FIELD: Field =
    Field::new(Control::Privileged, Owner::Container, "securityContext.privileged", TURN_OFF)
        .only(&["true"]);

pub(super) static CHECK: Check = Check::baseline(Reason::Privileged, &[&FIELD], find);

fn find(scan: &mut Scan<'_, '_>) {
    for (container, context) in scan.container_contexts() {
        if context.privileged == Some(true) {
            scan.report(&FIELD, container, Value::Flag(true));
        }
    }
}
