//! What every control's file is written with.

pub(super) use crate::pod_security::control::{Control, Reason};
pub(super) use crate::pod_security::field::{Field, Owner, Value};
use crate::pod_security::pod::{SecurityContext, Typed};
use crate::pod_security::profile::{Level, Profile};
pub(super) use crate::pod_security::scan::Scan;
use crate::pod_security::violation::Violation;

pub(super) const CONFINE: &str = "set it to RuntimeDefault or Localhost (with a localhostProfile)";
pub(super) const TURN_OFF: &str = "remove it, or set it to false";

/// One revision of a control.
pub(in crate::pod_security) struct Check {
    pub reason: Reason,
    pub fields: &'static [&'static Field],
    pub(super) find: Find,
    level: Level,
    since: u8,
    until: u8,
    /// From this version a restricted check stands in for it, even for pods which that one spares.
    replaced_since: u8,
}

type Find = fn(&mut Scan<'_, '_>);

impl Check {
    pub(super) const fn baseline(
        reason: Reason,
        fields: &'static [&'static Field],
        find: Find,
    ) -> Self {
        let (since, until, replaced_since) = (0, u8::MAX, u8::MAX);
        Self { reason, fields, find, level: Level::Baseline, since, until, replaced_since }
    }

    pub(super) const fn restricted(
        reason: Reason,
        fields: &'static [&'static Field],
        find: Find,
    ) -> Self {
        Self { level: Level::Restricted, ..Self::baseline(reason, fields, find) }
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

    #[inline(always)]
    pub(super) fn runs_at(&self, Profile { level, version }: Profile) -> bool {
        let is_replaced = level == Level::Restricted && version.minor() >= self.replaced_since;
        self.level <= level && (self.since..self.until).contains(&version.minor()) && !is_replaced
    }
}

/// AppArmor and seccomp profiles have the same types. Returns what it has reported.
pub(super) fn find_unconfined<'s, 'p>(
    scan: &'s mut Scan<'_, 'p>,
    field: &'static Field,
    profile: fn(&'p SecurityContext<'p>) -> Option<&'p Typed<'p>>,
) -> &'s mut [Violation<'p>] {
    let earlier = scan.violations.len();
    for (container, context) in scan.contexts() {
        let Some(Typed { r#type }) = profile(context) else { continue };
        if !matches!(&**r#type, "RuntimeDefault" | "Localhost") {
            scan.report(field, container, Value::Text(r#type));
        }
    }
    &mut scan.violations[earlier..]
}
