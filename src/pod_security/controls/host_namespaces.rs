//! Baseline: a pod shares no namespace with its node.

use super::check::{Check, Checker, Control, Field, Owner, TURN_OFF, Value};

static NETWORK: Field = namespace("hostNetwork");
static PID: Field = namespace("hostPID");
static IPC: Field = namespace("hostIPC");

const NEEDED_BY_HOST_PROCESS: &str = "hostProcess needs it; add an exception, or remove both";

pub(super) static CHECK: Check = Check::baseline(&[&NETWORK, &PID, &IPC], find);

const fn namespace(name: &'static str) -> Field {
    Field::new(Control::HostNamespaces, Owner::Pod, name, TURN_OFF).only(&["true"])
}

fn find(checker: &mut Checker<'_>) {
    let spec = checker.spec;
    for (field, setting) in
        [(&NETWORK, spec.host_network), (&PID, spec.host_pid), (&IPC, spec.host_ipc)]
    {
        if setting == Some(true) {
            let is_needed = field.name == NETWORK.name
                && checker.spec.contexts().any(|(_, it)| it.is_host_process());
            checker
                .report(field, None, Value::Flag(true))
                .advise_if(is_needed, NEEDED_BY_HOST_PROCESS);
        }
    }
}
