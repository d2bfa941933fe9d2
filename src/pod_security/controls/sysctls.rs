//! Baseline: a pod sets only sysctls that cannot affect its neighbours.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};
use crate::pod_security::allowed::SYSCTLS;

static FIELD: Field =
    Field::new(Control::Sysctls, Owner::Pod, "securityContext.sysctls.name", "remove this sysctl")
        .in_list("securityContext.sysctls");

pub(super) static CHECK: Check = Check::baseline(Reason::Sysctls, &[&FIELD], find);

fn find(scan: &mut Scan<'_, '_>) {
    let Some(context) = &scan.spec.security_context else { return };
    for (index, sysctl) in context.sysctls.iter().enumerate() {
        if !scan.allows(SYSCTLS, &sysctl.name) {
            scan.report(&FIELD, None, Value::Text(&sysctl.name)).index = index;
        }
    }
}
