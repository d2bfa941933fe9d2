//! Baseline: SELinux options name no user or role, and only a container's type. The level is free.

use super::{Check, Control, Field, Owner, Reason, Scan, Value};

/// Each type, and the version that first allows it.
const TYPES: [(&str, u8); 5] = [
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];

static TYPE: Field =
    option("securityContext.seLinuxOptions.type", "remove it, or set it to container_t");
static USER: Field = option("securityContext.seLinuxOptions.user", "remove it");
static ROLE: Field = option("securityContext.seLinuxOptions.role", "remove it");

pub(super) static CHECK: Check = Check::baseline(Reason::SeLinux, &[&TYPE, &USER, &ROLE], find);

const fn option(name: &'static str, remedy: &'static str) -> Field {
    Field::new(Control::SeLinuxOptions, Owner::Both, name, remedy)
}

fn find(scan: &mut Scan<'_, '_>) {
    for (member, context) in scan.contexts() {
        let Some(options) = &context.se_linux_options else { continue };
        if !scan.allows(&TYPES, &options.r#type) {
            scan.report(&TYPE, member, Value::Text(&options.r#type));
        }
        for (field, value) in [(&USER, &options.user), (&ROLE, &options.role)] {
            if !value.is_empty() {
                scan.report(field, member, Value::Text(value));
            }
        }
    }
}
