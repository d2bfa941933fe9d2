//! The controls of the Pod Security Standards: one file each, and one table of their checks.

mod allow_privilege_escalation;
mod app_armor_profile;
mod capabilities;
mod check;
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

use super::checker::Checker;
use super::control::Control;
use super::field::Field;
use super::profile::Profile;
use super::templates::Template;
use super::violation::Violation;
use check::Check;
pub use check::USER_NAMESPACE_ADVICE;

macro_rules! checks {
    ($($check:path,)+) => {
        static CHECKS: &[&Check] = &[$(&$check),+];

        /// Runs a profile's checks by name: a fresh instance would have the host resolve each pointer.
        fn run_checks(profile: Profile, checker: &mut Checker<'_>) {
            $(if $check.runs_at(profile) {
                ($check.find)(checker);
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
    let mut checker = Checker::new(template, profile.version.minor());
    run_checks(profile, &mut checker);
    checker.violations
}

/// The checks that a profile runs, in the order of Kubernetes' message.
pub(super) fn active_checks(profile: Profile) -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().copied().filter(move |check| check.runs_at(profile))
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
