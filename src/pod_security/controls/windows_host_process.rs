//! Baseline: no Windows container runs as a process of its node.

use super::check::{Check, Control, Field, Owner, Reason, Scan, TURN_OFF, Value};

static FIELD: Field = Field::new(
    Control::WindowsHostProcess,
    Owner::Both,
    "securityContext.windowsOptions.hostProcess",
    TURN_OFF,
)
.only(&["true"]);

pub(super) static CHECK: Check = Check::baseline(Reason::HostProcess, &[&FIELD], find);

fn find(scan: &mut Scan<'_, '_>) {
    for (container, context) in scan.contexts() {
        if context.is_host_process() {
            scan.report(&FIELD, container, Value::Flag(true));
        }
    }
}
