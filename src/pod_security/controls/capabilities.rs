//! Baseline: containers add only capabilities that a runtime grants by default. Restricted, from
//! v1.22: they drop `ALL` and add only `NET_BIND_SERVICE`; Windows pods are spared from v1.25.

use super::check::{Check, Checker, Control, Field, MISPLACED, Obstacle, Owner, Value};
use crate::pod_security::allowed::{BASELINE_CAPABILITIES, RESTRICTED_CAPABILITIES};

static ADD: Field = added("securityContext.capabilities.add").in_list("add");
/// Newer than Kubernetes' own rules. It grants at least what `add` does, so it is judged alike.
static AMBIENT: Field = added("securityContext.capabilities.ambient").in_list("ambient");

/// What is wrong is the entry that is not there, so only null matches, whatever else is dropped.
static DROP: Field = Field::new(
    Control::Capabilities,
    Owner::Container,
    "securityContext.capabilities.drop",
    "set it to [\"ALL\"] and add NET_BIND_SERVICE; test programs with other file capabilities",
)
.only(&[])
.or_unset();

const SET_ALL: &str = "set it to [\"ALL\"]; test programs with file capabilities";
const APPEND_ALL: &str = "add ALL, in capitals, to the list";
const APPEND_ALL_AND_KEEP: &str =
    "add ALL to the list, and NET_BIND_SERVICE to add; test programs with other file capabilities";

const KEEPS_ALL: Obstacle = Obstacle {
    why: "the container is privileged, or adds SYS_ADMIN or ALL",
    remedy: "it is privileged, or adds SYS_ADMIN or ALL; add an exception, or give that up first",
};

pub(super) static BASELINE: Check =
    Check::baseline(&[&ADD, &AMBIENT], |checker| find_added(checker, BASELINE_CAPABILITIES))
        .replaced_since(22);

pub(super) static RESTRICTED: Check =
    Check::restricted(&[&DROP, &ADD, &AMBIENT], find_unrestricted).since(22);

const fn added(name: &'static str) -> Field {
    Field::new(Control::Capabilities, Owner::Container, name, "remove this capability")
}

fn find_unrestricted(checker: &mut Checker<'_>) {
    if checker.spares_windows() {
        return;
    }
    for container in checker.spec.all_containers() {
        let dropped = container.dropped();
        if dropped.contains(&"ALL".into()) {
            continue;
        }
        let (value, remedy) = match (dropped, container.would_lose_bind_service()) {
            ([], _) if checker.pod_sets(|it| it.capabilities.is_some()) => {
                (Value::Unset, MISPLACED)
            }
            ([], true) => (Value::Unset, DROP.remedy),
            ([], false) => (Value::Unset, SET_ALL),
            (_, true) => (Value::Lacks("ALL"), APPEND_ALL_AND_KEEP),
            (_, false) => (Value::Lacks("ALL"), APPEND_ALL),
        };
        let keeps_all = container.is_all_powerful()
            || container.added().any(|name| name.eq_ignore_ascii_case("ALL"));
        checker
            .report_linux_only(&DROP, container, value, remedy)
            .leave_if(keeps_all && container.drops_all_at().is_none(), &KEEPS_ALL);
    }
    find_added(checker, RESTRICTED_CAPABILITIES);
}

fn find_added(checker: &mut Checker<'_>, allowed: &[&str]) {
    for (container, context) in checker.spec.container_contexts() {
        let Some(capabilities) = &context.capabilities else { continue };
        for (field, names) in [(&ADD, &capabilities.add), (&AMBIENT, &capabilities.ambient)] {
            for (index, name) in names.iter().enumerate() {
                if !allowed.contains(&&**name) {
                    checker.report(field, container, Value::Text(name)).index = index;
                }
            }
        }
    }
}
