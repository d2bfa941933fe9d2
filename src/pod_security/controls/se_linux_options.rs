//! Baseline: SELinux options name no user or role, and only a container's type. The level is free.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};
use crate::pod_security::allowed::SELINUX_TYPES;

static TYPE: Field =
    option("securityContext.seLinuxOptions.type", "remove it, or set it to container_t");
static USER: Field = option("securityContext.seLinuxOptions.user", "remove it");
static ROLE: Field = option("securityContext.seLinuxOptions.role", "remove it");

pub(super) static CHECK: Check = Check::baseline(Reason::SeLinux, &[&TYPE, &USER, &ROLE], find);

const fn option(name: &'static str, remedy: &'static str) -> Field {
    Field::new(Control::SeLinuxOptions, Owner::Both, name, remedy)
}

fn find(scan: &mut Scan<'_, '_>) {
    for (container, context) in scan.contexts() {
        let Some(options) = &context.se_linux_options else { continue };
        if !scan.allows(SELINUX_TYPES, &options.r#type) {
            scan.report(&TYPE, container, Value::Text(&options.r#type));
        }
        for (field, value) in [(&USER, &options.user), (&ROLE, &options.role)] {
            if !value.is_empty() {
                scan.report(field, container, Value::Text(value));
            }
        }
    }
}
