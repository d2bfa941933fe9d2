//! Baseline: SELinux options name no user or role, and only a container's type. The level is free.

use super::check::{Check, Checker, Control, Field, Owner, Value};
use crate::pod_security::allowed::SELINUX_TYPES;

static TYPE: Field =
    option("securityContext.seLinuxOptions.type", "remove it, or set it to container_t");
static USER: Field = option("securityContext.seLinuxOptions.user", "remove it");
static ROLE: Field = option("securityContext.seLinuxOptions.role", "remove it");

pub(super) static CHECK: Check = Check::baseline(&[&TYPE, &USER, &ROLE], find);

const fn option(name: &'static str, remedy: &'static str) -> Field {
    Field::new(Control::SeLinuxOptions, Owner::Both, name, remedy)
}

fn find(checker: &mut Checker<'_>) {
    for (container, context) in checker.spec.contexts() {
        let Some(options) = &context.se_linux_options else { continue };
        if !checker.allows(SELINUX_TYPES, &options.r#type) {
            checker.report(&TYPE, container, Value::Text(&options.r#type));
        }
        for (field, value) in [(&USER, &options.user), (&ROLE, &options.role)] {
            if !value.is_empty() {
                checker.report(field, container, Value::Text(value));
            }
        }
    }
}
