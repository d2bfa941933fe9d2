//! Decides the fix for each finding. A finding has none if somebody asked for what it is about.

use std::ptr;

use super::control::Control;
use super::field::Value;
use super::fix::{Change, Fix, FixClass, Scalar};
use super::pod::{Container, SecurityContext};
use super::rating::{Rated, Standing};
use super::violation::Violation;
use crate::{FieldPath, path};

/// Who runs a container, as far as its pod says.
#[derive(Clone, Copy, PartialEq)]
enum User {
    NotRoot,
    /// Root, or whoever the image names, with root expressly allowed.
    MayBeRoot,
    Unknown,
}

/// The fix of each finding, in order. `may_change_pod` is false for a running pod, which can only
/// gain a debug container.
pub(super) fn fixes(findings: &[Rated<'_>], may_change_pod: bool) -> Vec<Option<Fix>> {
    let of_one_pod = |findings: &[Rated<'_>]| {
        let fixer = Fixer::new(findings, may_change_pod);
        let is_open =
            |rated: &Rated<'_>| !matches!(rated.standing, Standing::Excused | Standing::Exempt);
        findings
            .iter()
            .map(|it| fixer.fix(&it.violation).filter(|_| is_open(it)))
            .collect::<Vec<_>>()
    };
    let pods =
        findings.chunk_by(|one, other| ptr::eq(one.violation.template, other.violation.template));
    pods.flat_map(of_one_pod).collect()
}

/// What the fixes of one pod must know of each other's findings.
struct Fixer<'p> {
    /// Whether the pod may get the seccomp profile, which every container without one inherits.
    seccomp_on_pod: bool,
    has_seccomp_annotation: bool,
    /// The containers that an exception lets run as root, in the order of the pod.
    excused_as_root: Vec<Container<'p>>,
}

impl<'p> Fixer<'p> {
    fn new(findings: &[Rated<'p>], may_change_pod: bool) -> Self {
        let excused_unset = |control: Control| {
            let excused = findings.iter().filter(|it| it.standing == Standing::Excused);
            let unset = excused.map(|it| &it.violation).filter(|it| it.value == Value::Unset);
            unset.filter(move |it| it.field.control == control).filter_map(|it| it.container)
        };
        Self {
            seccomp_on_pod: may_change_pod
                && excused_unset(Control::SeccompProfile).next().is_none(),
            has_seccomp_annotation: findings[0]
                .violation
                .template
                .pod
                .has_custom_seccomp_annotation(),
            excused_as_root: excused_unset(Control::RunAsNonRoot).collect(),
        }
    }

    fn fix(&self, violation: &Violation<'_>) -> Option<Fix> {
        let container = violation.container.filter(|_| violation.value.text().is_none())?;
        let spec = violation.template.pod.spec();
        let user = self.user(container, spec.security_context.as_deref());
        let fix =
            |class: FixClass, change: Change| Fix { path: violation.field_path(), change, class };
        let by_user = |known: FixClass, change: Change| match user {
            User::NotRoot => Some(fix(known, change)),
            User::Unknown => Some(fix(FixClass::DependsOnImage, change)),
            User::MayBeRoot => None,
        };
        match violation.field.control {
            Control::RunAsNonRoot => by_user(FixClass::Safe, Change::Set(Scalar::Flag(true))),
            // The API server refuses the other fields in a Windows pod.
            _ if spec.is_windows() => None,
            Control::SeccompProfile if !self.has_seccomp_annotation => {
                let mut fix = fix(FixClass::NeedsTest, Change::Set(Scalar::Text("RuntimeDefault")));
                if self.seccomp_on_pod {
                    fix.path = violation.template.field_path().join(&pod_seccomp_type());
                }
                Some(fix)
            }
            Control::AllowPrivilegeEscalation if !container.is_all_powerful() => {
                Some(fix(FixClass::NeedsTest, Change::Set(Scalar::Flag(false))))
            }
            Control::Capabilities => {
                let capabilities = container.context().and_then(|it| it.capabilities.as_ref());
                let (add, drop) = capabilities.map(|it| (&*it.add, &*it.drop)).unwrap_or_default();
                let is_all = |name: &crate::Text<'_>| name.eq_ignore_ascii_case("ALL");
                // Runtimes read the name in any case, so the spelling is all that changes.
                if let Some(index) = drop.iter().position(is_all) {
                    let fix = fix(FixClass::Safe, Change::Set(Scalar::Text("ALL")));
                    return Some(Fix { path: fix.path.index(index), ..fix });
                }
                let keeps_all = container.is_all_powerful() || add.iter().any(is_all);
                by_user(FixClass::NeedsTest, Change::Append("ALL")).filter(|_| !keeps_all)
            }
            _ => None,
        }
    }

    fn user(&self, container: Container<'_>, of_pod: Option<&SecurityContext<'_>>) -> User {
        let contexts = || container.context().into_iter().chain(of_pod);
        let is_excused = || {
            self.excused_as_root
                .binary_search_by_key(&container.position(), Container::position)
                .is_ok()
        };
        match (
            contexts().find_map(|it| it.run_as_user),
            contexts().find_map(|it| it.run_as_non_root),
        ) {
            (Some(0), _) | (None, Some(false)) => User::MayBeRoot,
            (Some(_), _) | (None, Some(true)) => User::NotRoot,
            (None, None) if is_excused() => User::MayBeRoot,
            (None, None) => User::Unknown,
        }
    }
}

fn pod_seccomp_type() -> FieldPath {
    path!["spec", "securityContext", "seccompProfile", "type"]
}
