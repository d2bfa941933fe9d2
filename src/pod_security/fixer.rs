//! Decides the fix for each finding. A finding has none if somebody asked for what it is about.

use super::allowed::NET_BIND_SERVICE;
use super::control::Control;
use super::fix::{Change, Fix, FixClass, Scalar};
use super::platform::Platform;
use super::pod::{Container, PodSpec};
use super::rating::{Rated, Standing};
use super::violation::Violation;
use crate::{FieldPath, path};

const ESCALATION_RISK: &str = "setuid programs such as sudo lose their privilege, and a server \
    that a shell starts may fail to bind a port below 1024";
const DROP_RISK: &str =
    "a program with a file capability that the container does not add, such as ping, cannot start";
const SECCOMP_RISK: &str = "programs cannot create user namespaces, as rootless builders do";
const ROOT_RISK: &str = "an image that runs as root cannot start";

const MAY_BE_ROOT: &str = "the container is allowed to run as root, and may need to";

/// A finding's fix. Without one, it has a reason if such findings usually have a fix.
pub(super) type FixOrReason = Result<Fix, Option<&'static str>>;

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
pub(super) fn fixes(findings: &[Rated<'_>], may_change_pod: bool) -> Vec<FixOrReason> {
    let of_one_pod = |findings: &[Rated<'_>]| {
        let fixer = Fixer::new(findings, may_change_pod);
        let fix = |it: &Rated<'_>| if is_open(it) { fixer.fix(&it.violation) } else { Err(None) };
        findings.iter().map(fix).collect::<Vec<_>>()
    };
    findings.chunk_by(Rated::shares_pod).flat_map(of_one_pod).collect()
}

fn is_open(finding: &Rated<'_>) -> bool {
    !finding.is_excusable() && finding.standing != Standing::Exempt
}

/// The container that leaves the field of this finding unset, if that is what it is about.
fn unset_in<'p>(violation: &Violation<'p>) -> Option<Container<'p>> {
    violation.container.filter(|_| violation.value.text().is_none())
}

/// What the fixes of one pod must know of each other's findings.
struct Fixer<'f, 'p> {
    /// Whether the pod may get the seccomp profile, which every container without one inherits.
    seccomp_on_pod: bool,
    is_on_windows: bool,
    /// The containers that an exception lets run as root.
    excused_as_root: Unset<'f, 'p>,
    /// The containers that have a fix which forbids escalation.
    escalating: Unset<'f, 'p>,
}

/// Findings that one field is unset, in the order of their containers.
struct Unset<'f, 'p>(Vec<&'f Violation<'p>>);

impl<'f, 'p> Unset<'f, 'p> {
    fn among(findings: &'f [Rated<'p>], control: Control, keep: fn(&Rated<'_>) -> bool) -> Self {
        let kept = findings.iter().filter(|it| it.violation.field.control == control && keep(it));
        Self(kept.map(|it| &it.violation).filter(|it| unset_in(it).is_some()).collect())
    }

    fn of(&self, container: Container<'_>) -> Option<&'f Violation<'p>> {
        let position = |it: &&Violation<'_>| it.container.as_ref().map(Container::position);
        self.0.binary_search_by_key(&Some(container.position()), position).ok().map(|at| self.0[at])
    }
}

impl<'f, 'p> Fixer<'f, 'p> {
    fn new(findings: &'f [Rated<'p>], may_change_pod: bool) -> Self {
        let excused = |control: Control| Unset::among(findings, control, |it| it.is_excusable());
        Self {
            seccomp_on_pod: may_change_pod && excused(Control::SeccompProfile).0.is_empty(),
            is_on_windows: Platform::of(findings[0].violation.template.pod.spec()).is_windows(),
            excused_as_root: excused(Control::RunAsNonRoot),
            escalating: Unset::among(findings, Control::AllowPrivilegeEscalation, |it| {
                is_open(it) && it.violation.why_left.is_none()
            }),
        }
    }

    fn fix(&self, violation: &Violation<'_>) -> FixOrReason {
        let container = unset_in(violation).ok_or(None)?;
        if violation.why_left.is_some() {
            return Err(violation.why_left);
        }
        let class_by_user =
            |known: FixClass| match self.user(container, violation.template.pod.spec()) {
                User::NotRoot => Ok(known),
                User::Unknown => Ok(FixClass::DependsOnImage),
                User::MayBeRoot => Err(MAY_BE_ROOT),
            };
        let set = |path: FieldPath, value: Scalar| vec![(path, Change::Set(value))];
        let mut path = violation.path();
        let (edits, class, risk) = match (violation.field.control, container.drops_all_at()) {
            (Control::RunAsNonRoot, _) => {
                (set(path, Scalar::Flag(true)), class_by_user(FixClass::Safe)?, ROOT_RISK)
            }
            (Control::SeccompProfile, _) => {
                if self.seccomp_on_pod {
                    let on_pod = path!["spec", "securityContext", "seccompProfile", "type"];
                    path = violation.template.path.join(&on_pod);
                }
                (set(path, Scalar::Text("RuntimeDefault")), FixClass::NeedsTest, SECCOMP_RISK)
            }
            (Control::AllowPrivilegeEscalation, _) => {
                (vec![forbid_escalation(violation)], FixClass::NeedsTest, ESCALATION_RISK)
            }
            // Runtimes read the name in any case, so the spelling is all that changes.
            (Control::Capabilities, Some(index)) => {
                (set(path.index(index), Scalar::Text("ALL")), FixClass::Safe, DROP_RISK)
            }
            (Control::Capabilities, None) => {
                (self.drop_all(path, container), class_by_user(FixClass::NeedsTest)?, DROP_RISK)
            }
            _ => return Err(None),
        };
        Ok(Fix { edits, class, risk: (class != FixClass::Safe).then_some(risk) })
    }

    /// Many server programs have `NET_BIND_SERVICE` as a file capability, and cannot start without it.
    ///
    /// Once it is written, it looks like a capability that somebody asked for, beside which escalation
    /// is left alone. So this fix forbids escalation too, and the order of the fixes does not matter.
    fn drop_all(&self, drop: FieldPath, container: Container<'_>) -> Vec<(FieldPath, Change)> {
        let add = FieldPath(drop[..drop.len() - 1].to_vec()).key("add");
        let mut edits = vec![(drop, Change::Append("ALL"))];
        if container.would_lose_bind_service() {
            edits.push((add, Change::Append(NET_BIND_SERVICE)));
            edits.extend(self.escalating.of(container).map(forbid_escalation));
        }
        edits
    }

    fn user(&self, container: Container<'_>, spec: &PodSpec<'_>) -> User {
        // Windows ignores `runAsUser`.
        let is_root = if self.is_on_windows {
            spec.inherited(container, |it| it.is_windows_administrator())
        } else {
            spec.inherited(container, |it| it.run_as_user).map(|user| user == 0)
        };
        match (is_root, spec.inherited(container, |it| it.run_as_non_root)) {
            (Some(true), _) | (None, Some(false)) => User::MayBeRoot,
            (Some(false), _) | (None, Some(true)) => User::NotRoot,
            (None, None) if self.excused_as_root.of(container).is_some() => User::MayBeRoot,
            (None, None) => User::Unknown,
        }
    }
}

fn forbid_escalation(violation: &Violation<'_>) -> (FieldPath, Change) {
    (violation.path(), Change::Set(Scalar::Flag(false)))
}
