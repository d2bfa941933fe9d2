//! Restricted: every container turns privilege escalation off. Windows pods are spared from v1.25.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};

static FIELD: Field = Field::new(
    Control::AllowPrivilegeEscalation,
    Owner::Container,
    "securityContext.allowPrivilegeEscalation",
    "set it to false",
)
.only(&["true"])
.or_unset();

/// The API server refuses `false` beside `privileged` or `CAP_SYS_ADMIN`.
const KEEPS_IT: &str =
    "a container that is privileged or has SYS_ADMIN cannot turn it off; add an exception";

pub(super) static CHECK: Check =
    Check::restricted(Reason::PrivilegeEscalation, &[&FIELD], find).since(8);

fn find(scan: &mut Scan<'_, '_>) {
    if scan.spares_windows() {
        return;
    }
    for &container in scan.containers {
        let setting = container.context().and_then(|context| context.allow_privilege_escalation);
        if setting != Some(false) {
            let value = setting.map_or(Value::Unset, Value::Flag);
            scan.report_linux_only(&FIELD, container, value)
                .advise_if(container.is_all_powerful(), KEEPS_IT);
        }
    }
}
