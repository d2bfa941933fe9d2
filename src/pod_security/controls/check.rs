//! What every control's file is written with.

pub(super) use crate::pod_security::checker::Checker;
use crate::pod_security::context::{SecurityContext, Typed};
pub(super) use crate::pod_security::control::Control;
pub(super) use crate::pod_security::field::{Field, Owner, Value};
use crate::pod_security::profile::{Level, Profile};
pub(super) use crate::pod_security::violation::Obstacle;
use crate::pod_security::violation::Violation;

pub(super) const CONFINE: &str = "set it to RuntimeDefault or Localhost (with a localhostProfile)";
pub(super) const TURN_OFF: &str = "remove it, or set it to false";
pub(super) const MISPLACED: &str =
    "it is misplaced on the pod, where it has no effect; it belongs on each container";

/// The way out for an image that must run as root. It holds from
/// [`USER_NAMESPACE_SPARED_SINCE`](crate::pod_security::allowed::USER_NAMESPACE_SPARED_SINCE) on.
pub const USER_NAMESPACE_ADVICE: &str =
    "use a non-root user, or keep root inside a user namespace with hostUsers: false";

/// One revision of a control.
pub(in crate::pod_security) struct Check {
    /// The first is of the check's own control.
    pub fields: &'static [&'static Field],
    pub(super) find: Find,
    pub level: Level,
    since: u8,
    until: u8,
    /// From this version a restricted check stands in for it, even for pods which that one spares.
    replaced_since: u8,
}

type Find = fn(&mut Checker<'_>);

impl Check {
    pub(super) const fn baseline(fields: &'static [&'static Field], find: Find) -> Self {
        let (since, until, replaced_since) = (0, u8::MAX, u8::MAX);
        Self { fields, find, level: Level::Baseline, since, until, replaced_since }
    }

    pub(super) const fn restricted(fields: &'static [&'static Field], find: Find) -> Self {
        Self { level: Level::Restricted, ..Self::baseline(fields, find) }
    }

    pub(super) const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }

    pub(super) const fn until(self, until: u8) -> Self {
        Self { until, ..self }
    }

    pub(super) const fn replaced_since(self, replaced_since: u8) -> Self {
        Self { replaced_since, ..self }
    }

    pub fn control(&self) -> Control {
        self.fields[0].control
    }

    /// Of the checks that one profile runs, only one reports a control's findings.
    pub fn reports(&self, control: Control) -> bool {
        self.fields.iter().any(|field| field.control == control)
    }

    #[inline(always)]
    pub(super) fn runs_at(&self, Profile { level, version }: Profile) -> bool {
        let is_replaced = level == Level::Restricted && version.minor() >= self.replaced_since;
        self.level <= level && (self.since..self.until).contains(&version.minor()) && !is_replaced
    }
}

/// AppArmor and seccomp profiles have the same types. Returns what it has reported.
pub(super) fn find_unconfined<'s, 'p>(
    checker: &'s mut Checker<'p>,
    field: &'static Field,
    profile: fn(&'p SecurityContext<'p>) -> Option<&'p Typed<'p>>,
) -> &'s mut [Violation<'p>] {
    let earlier = checker.violations.len();
    for (container, context) in checker.spec.contexts() {
        let Some(Typed { r#type, .. }) = profile(context) else { continue };
        if !matches!(&**r#type, "RuntimeDefault" | "Localhost") {
            checker.report(field, container, Value::Text(r#type));
        }
    }
    &mut checker.violations[earlier..]
}
