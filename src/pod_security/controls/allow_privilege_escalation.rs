//! Restricted: every container turns privilege escalation off. Windows pods are spared from v1.25.

use super::check::{Check, Checker, Control, Field, MISPLACED, Obstacle, Owner, Value};
use crate::pod_security::allowed::NET_BIND_SERVICE;

static FIELD: Field = Field::new(
    Control::AllowPrivilegeEscalation,
    Owner::Container,
    "securityContext.allowPrivilegeEscalation",
    "set it to false; test setuid programs, and ports below 1024",
)
.only(&["true"])
.or_unset();

/// The API server refuses `false` beside `privileged` or `CAP_SYS_ADMIN`.
const ALL_POWERFUL: Obstacle = Obstacle {
    why: "a container that is privileged or has SYS_ADMIN cannot turn it off",
    remedy: "a container that is privileged or has SYS_ADMIN cannot turn it off; add an exception",
};

/// A user other than root loses its capabilities when it starts a program, and gets one back only from
/// that program's file. That counts as escalation, unless the program is the entrypoint itself.
const ADDS_CAPABILITY: Obstacle = Obstacle {
    why: "the container adds a capability, which forbidding escalation can void unless it runs as root",
    remedy: "false can void the capability that it adds; test it with false, or add an exception",
};

pub(super) static CHECK: Check = Check::restricted(&[&FIELD], find).since(8);

fn find(checker: &mut Checker<'_>) {
    if checker.spares_windows() {
        return;
    }
    for container in checker.spec.all_containers() {
        let setting = container.context().and_then(|context| context.allow_privilege_escalation);
        if setting != Some(false) {
            let value = setting.map_or(Value::Unset, Value::Flag);
            let is_misplaced =
                setting.is_none() && checker.pod_sets(|it| it.allow_privilege_escalation.is_some());
            let remedy = if is_misplaced { MISPLACED } else { FIELD.remedy };
            let is_root = checker.spec.inherited(container, |it| it.run_as_user) == Some(0);
            // The fix that drops `ALL` adds `NET_BIND_SERVICE`, which is no reason for an explicit `true`.
            let is_asked_for = |name: &str| setting.is_none() || name != NET_BIND_SERVICE;
            let adds_capability = container.added().any(|name| is_asked_for(name));
            checker
                .report_linux_only(&FIELD, container, value, remedy)
                .leave_if(container.is_all_powerful(), &ALL_POWERFUL)
                .leave_if(!is_root && adds_capability, &ADDS_CAPABILITY);
        }
    }
}
