//! Baseline: no container binds a port on the node. Zero means "unset".

use super::check::{Check, Checker, Control, Field, Owner, Value};
use crate::pod_security::field::Values;

static FIELD: Field = Field::new(
    Control::HostPorts,
    Owner::Container,
    "ports.hostPort",
    "remove it, and expose the port with a Service",
)
.in_list("ports")
.with_values(Values::Ports);

pub(super) static CHECK: Check = Check::baseline(&[&FIELD], find);

fn find(checker: &mut Checker<'_>) {
    for container in checker.spec.all_containers() {
        for (index, port) in container.spec.ports.iter().enumerate() {
            if let Some(number) = port.host_port.filter(|&number| number != 0) {
                checker.report(&FIELD, Some(container), Value::Number(number)).index = index;
            }
        }
    }
}
