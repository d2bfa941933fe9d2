//! Baseline: no container is privileged.

use super::check::{Check, Checker, Control, Field, Owner, TURN_OFF, Value};

static FIELD: Field =
    Field::new(Control::Privileged, Owner::Container, "securityContext.privileged", TURN_OFF)
        .only(&["true"]);

const NEEDED_BY_MOUNT: &str = "a Bidirectional mount needs it; add an exception, or remove both";

pub(super) static CHECK: Check = Check::baseline(&[&FIELD], find);

fn find(checker: &mut Checker<'_>) {
    for (container, context) in checker.spec.container_contexts() {
        if context.privileged == Some(true) {
            let is_needed = container.is_some_and(|it| it.has_bidirectional_mount());
            checker
                .report(&FIELD, container, Value::Flag(true))
                .advise_if(is_needed, NEEDED_BY_MOUNT);
        }
    }
}
