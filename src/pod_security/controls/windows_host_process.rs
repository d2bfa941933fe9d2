//! Baseline: no Windows container runs as a process of its node.

use super::check::{Check, Checker, Control, Field, Owner, TURN_OFF, Value};

static FIELD: Field = Field::new(
    Control::WindowsHostProcess,
    Owner::Both,
    "securityContext.windowsOptions.hostProcess",
    TURN_OFF,
)
.only(&["true"]);

pub(super) static CHECK: Check = Check::baseline(&[&FIELD], find);

fn find(checker: &mut Checker<'_>) {
    for (container, context) in checker.spec.contexts() {
        if context.is_host_process() {
            checker.report(&FIELD, container, Value::Flag(true));
        }
    }
}
