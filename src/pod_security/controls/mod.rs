//! The controls of the Pod Security Standards: one file each, and one table of their checks.

mod allow_privilege_escalation;
mod app_armor_profile;
mod capabilities;
mod host_namespaces;
mod host_path_volumes;
mod host_ports;
mod host_probes_and_host_lifecycle;
mod privileged;
mod proc_mount;
mod restricted_volumes;
mod run_as_non_root;
mod run_as_user;
mod se_linux_options;
mod seccomp_profile;
mod sysctls;
mod windows_host_process;

use super::control::{Control, Reason};
use super::field::{Field, Owner, Value};
use super::pod::{SecurityContext, Typed};
use super::profile::{Level, Profile};
use super::scan::{Scan, scan};
use super::templates::Template;
use super::violation::Violation;

const CONFINE: &str = "set it to RuntimeDefault or Localhost (with a localhostProfile)";
const TURN_OFF: &str = "remove it, or set it to false";

macro_rules! checks {
    ($($check:path,)+) => {
        static CHECKS: &[&Check] = &[$(&$check),+];

        /// Runs a profile's checks by name: a fresh instance would have the host resolve each pointer.
        fn run_checks(profile: Profile, scan: &mut Scan<'_, '_>) {
            $(if $check.runs_at(profile) {
                scan.reason = $check.reason;
                ($check.find)(scan);
            })+
        }
    };
}

// Every check, in the order of Kubernetes' message.
checks! {
    app_armor_profile::CHECK,
    capabilities::BASELINE,
    host_namespaces::CHECK,
    host_path_volumes::CHECK,
    host_ports::CHECK,
    host_probes_and_host_lifecycle::CHECK,
    privileged::CHECK,
    proc_mount::BASELINE,
    se_linux_options::CHECK,
    seccomp_profile::ANNOTATED,
    seccomp_profile::BASELINE,
    sysctls::CHECK,
    windows_host_process::CHECK,
    allow_privilege_escalation::CHECK,
    capabilities::RESTRICTED,
    proc_mount::RESTRICTED,
    restricted_volumes::CHECK,
    run_as_non_root::CHECK,
    run_as_user::CHECK,
    seccomp_profile::RESTRICTED,
}

/// The findings of one pod, in the order of Kubernetes' message.
pub(super) fn violations<'p>(profile: Profile, template: &'p Template<'p>) -> Vec<Violation<'p>> {
    scan(template, profile.version.minor(), |scan| run_checks(profile, scan))
}

/// The checks that a profile runs, in the order of Kubernetes' message.
pub(super) fn active_checks(profile: Profile) -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().copied().filter(move |check| check.runs_at(profile))
}

/// One revision of a control.
pub(super) struct Check {
    pub reason: Reason,
    pub fields: &'static [&'static Field],
    find: Find,
    level: Level,
    since: u8,
    until: u8,
    /// From this version a restricted check stands in for it, even for pods which that one spares.
    replaced_since: u8,
}

type Find = fn(&mut Scan<'_, '_>);

impl Check {
    const fn baseline(reason: Reason, fields: &'static [&'static Field], find: Find) -> Self {
        let (since, until, replaced_since) = (0, u8::MAX, u8::MAX);
        Self { reason, fields, find, level: Level::Baseline, since, until, replaced_since }
    }

    const fn restricted(reason: Reason, fields: &'static [&'static Field], find: Find) -> Self {
        Self { level: Level::Restricted, ..Self::baseline(reason, fields, find) }
    }

    const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }

    const fn until(self, until: u8) -> Self {
        Self { until, ..self }
    }

    const fn replaced_since(self, replaced_since: u8) -> Self {
        Self { replaced_since, ..self }
    }

    #[inline(always)]
    fn runs_at(&self, Profile { level, version }: Profile) -> bool {
        let is_replaced = level == Level::Restricted && version.minor() >= self.replaced_since;
        self.level <= level && (self.since..self.until).contains(&version.minor()) && !is_replaced
    }
}

impl Control {
    /// The fields in which it finds fault at any level and version. Some are given more than once.
    pub fn all_fields(self) -> impl Iterator<Item = &'static Field> {
        let fields = CHECKS.iter().flat_map(|check| check.fields);
        fields.copied().filter(move |field| field.control == self)
    }

    /// The fields in which it finds fault under a profile; none if that profile does not run it.
    pub fn fields(self, profile: Profile) -> impl Iterator<Item = &'static Field> {
        let fields = active_checks(profile).flat_map(|check| check.fields);
        fields.copied().filter(move |field| field.control == self)
    }
}

/// AppArmor and seccomp profiles have the same types. Returns what it has reported.
fn find_unconfined<'s, 'p>(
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
