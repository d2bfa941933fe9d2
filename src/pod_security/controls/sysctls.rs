//! Baseline: a pod sets only sysctls that cannot affect its neighbours.

use super::check::{Check, Checker, Control, Field, Owner, Value};
use crate::pod_security::allowed::SYSCTLS;

static FIELD: Field =
    Field::new(Control::Sysctls, Owner::Pod, "securityContext.sysctls.name", "remove this sysctl")
        .in_list("sysctls");

pub(super) static CHECK: Check = Check::baseline(&[&FIELD], find);

fn find(checker: &mut Checker<'_>) {
    let Some(context) = &checker.spec.security_context else { return };
    for (index, sysctl) in context.sysctls.iter().enumerate() {
        if !checker.allows(SYSCTLS, &sysctl.name) {
            checker.report(&FIELD, None, Value::Text(&sysctl.name)).index = index;
        }
    }
}
