//! Baseline: a pod sets only sysctls that cannot affect its neighbours.

use super::{Check, Control, Field, Owner, Reason, Scan, Value};

/// Each safe sysctl, and the version that first allows it.
const SAFE: &[(&str, u8)] = &[
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
    ("net.ipv4.tcp_notsent_lowat", 37),
];

static FIELD: Field =
    Field::new(Control::Sysctls, Owner::Pod, "securityContext.sysctls.name", "remove this sysctl")
        .in_list("securityContext.sysctls");

pub(super) static CHECK: Check = Check::baseline(Reason::Sysctls, &[&FIELD], find);

fn find(scan: &mut Scan<'_, '_>) {
    let Some(context) = &scan.spec.security_context else { return };
    for (index, sysctl) in context.sysctls.iter().enumerate() {
        if !scan.allows(SAFE, &sysctl.name) {
            scan.report(&FIELD, None, Value::Text(&sysctl.name)).index = index;
        }
    }
}
