//! Baseline: containers add only capabilities that a runtime grants by default. Restricted, from
//! v1.22: they drop `ALL` and add only `NET_BIND_SERVICE`; Windows pods are spared from v1.25.

use super::check::{Check, Control, Field, Owner, Reason, Scan, Value};
use crate::pod_security::allowed::{BASELINE_CAPABILITIES, RESTRICTED_CAPABILITIES};

static ADD: Field = Field::new(
    Control::Capabilities,
    Owner::Container,
    "securityContext.capabilities.add",
    "remove this capability",
)
.in_list("securityContext.capabilities.add");

/// What is wrong is the entry that is not there, so only null matches, whatever else is dropped.
static DROP: Field = Field::new(
    Control::Capabilities,
    Owner::Container,
    "securityContext.capabilities.drop",
    "set it to [\"ALL\"]",
)
.only(&[])
.or_unset();

const ADD_ALL: &str = "add ALL, in capitals, to the list";

pub(super) static BASELINE: Check =
    Check::baseline(Reason::NonDefaultCapabilities, &[&ADD], |scan| {
        find_added(scan, BASELINE_CAPABILITIES)
    })
    .replaced_since(22);

pub(super) static RESTRICTED: Check =
    Check::restricted(Reason::UnrestrictedCapabilities, &[&DROP, &ADD], find_unrestricted)
        .since(22);

fn find_unrestricted(scan: &mut Scan<'_, '_>) {
    if scan.spares_windows() {
        return;
    }
    for &container in scan.containers {
        let capabilities = container.context().and_then(|context| context.capabilities.as_ref());
        match capabilities.map_or(&[][..], |capabilities| &capabilities.drop) {
            [] => _ = scan.report_linux_only(&DROP, container, Value::Unset),
            names if names.contains(&"ALL".into()) => {}
            _ => scan.report(&DROP, Some(container), Value::Lacks("ALL")).remedy = ADD_ALL,
        }
    }
    find_added(scan, RESTRICTED_CAPABILITIES);
}

fn find_added(scan: &mut Scan<'_, '_>, allowed: &[&str]) {
    for (container, context) in scan.container_contexts() {
        let Some(capabilities) = &context.capabilities else { continue };
        for (index, name) in capabilities.add.iter().enumerate() {
            if !allowed.contains(&&**name) {
                scan.report(&ADD, container, Value::Text(name)).index = index;
            }
        }
    }
}
