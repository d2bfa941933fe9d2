//! Kyverno's published Pod Security rules, and what each denies.
//!
//! `published.tsv` has their digests, from the library kyverno/policies (main is at b9c4317) and the
//! chart kyverno-policies. Both are by the Kyverno authors. Kyverno 1.17.1 ran each of those checks
//! on one pod for each violation, and denied just those that its rule lists here.
//! To add a release, import it: the account gives the digest of each check that is new. Read that
//! check before you choose its rule, since checks of one name differ in what they deny.

use super::violation::Violation::{self, *};
use crate::account::Label::{self, Looser, Stricter};

/// Published checks that all deny the same.
#[derive(Debug)]
pub struct StockRule {
    pub(super) name: &'static str,
    pub(super) denies: &'static [Violation],
    /// Where pod-security's verdict on those violations differs.
    pub(super) differences: &'static [Difference],
}

type Difference = (Label, &'static str);

const EXACT_NAMES: Difference = (
    Stricter,
    "capabilities are compared exactly, so an empty name, a wildcard or lower case does not pass",
);
const ODD_LISTS: Difference =
    (Looser, "a list of capabilities may name an allowed one twice, and an `add` may be empty");
const OPTIONAL_DROP: Difference = (
    Looser,
    "a list of dropped capabilities may lack ALL; the rule asked for it only where there was a list",
);
const POD_ALLOWS_ROOT: Difference =
    (Stricter, "a pod's runAsNonRoot: false is denied even if every container overrides it");
const INHERITS_NON_ROOT: Difference =
    (Looser, "a container may inherit runAsNonRoot from its pod; the rule wanted it on each");
const POD_UNCONFINED: Difference =
    (Stricter, "a pod's Unconfined seccomp profile is denied even if every container overrides it");
const INHERITS_SECCOMP: Difference = (
    Looser,
    "a container may inherit its seccomp profile from its pod; the rule wanted it on each",
);
const EVERY_ANNOTATION: Difference =
    (Stricter, "every AppArmor annotation of a pod is checked; Kyverno checked only one");
const EMPTY_ANNOTATION: Difference = (Looser, "an AppArmor annotation may be empty");
const LOCALHOST_ANNOTATION: Difference = (
    Looser,
    "an AppArmor annotation may name a localhost/ profile; the rule took its own * literally",
);
const IMAGE_VOLUMES: Difference = (Looser, "image volumes are allowed, as in Kubernetes' standard");

const fn rule(
    name: &'static str,
    denies: &'static [Violation],
    differences: &'static [Difference],
) -> StockRule {
    StockRule { name, denies, differences }
}

/// Each digest, with the name of its rule.
pub(super) fn digests() -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = include_str!("published.tsv").lines().filter(|line| !line.starts_with('#'));
    rows.map(|row| row.split('\t')).filter_map(|mut cells| cells.next().zip(cells.next()))
}

#[rustfmt::skip]
pub(super) static STOCK_RULES: &[StockRule] = &[
    rule("disallow-capabilities", &[AddedCapability], &[]),
    rule("disallow-capabilities/loose-names", &[AddedCapability], &[EXACT_NAMES]),
    rule("adding-capabilities-strict", &[AddedCapability, AddedDefaultCapability], &[EXACT_NAMES]),
    rule("adding-capabilities-strict/cel",
        &[AddedCapability, AddedDefaultCapability], &[ODD_LISTS]),
    rule("require-drop-all", &[MissingDropAll], &[EXACT_NAMES]),
    rule("require-drop-all/cel", &[MissingDropAll], &[ODD_LISTS]),
    rule("disallow-capabilities-strict/library",
        &[AddedCapability, AddedDefaultCapability, MissingDropAll], &[ODD_LISTS]),
    rule("disallow-capabilities-strict/chart",
        &[AddedCapability, AddedDefaultCapability], &[OPTIONAL_DROP]),
    rule("disallow-host-namespaces", &[HostNamespace], &[]),
    rule("disallow-host-path", &[HostPath], &[]),
    rule("disallow-host-ports", &[HostPort, HostPortFrom5000To6000], &[]),
    rule("disallow-host-ports-range", &[HostPort], &[]),
    rule("disallow-host-process", &[ContainerHostProcess], &[]),
    rule("disallow-host-process/chart", &[ContainerHostProcess, PodHostProcess], &[]),
    rule("disallow-privilege-escalation", &[PrivilegeEscalation], &[]),
    rule("disallow-privileged-containers", &[Privileged], &[]),
    rule("disallow-proc-mount", &[ProcMount], &[]),
    rule("selinux-type", &[SeLinuxType, SeLinuxEngineType], &[]),
    rule("selinux-user-role", &[SeLinuxUserOrRole], &[]),
    rule("disallow-selinux/library", &[SeLinuxType, SeLinuxEngineType, SeLinuxUserOrRole], &[]),
    rule("disallow-selinux/chart", &[SeLinuxType, SeLinuxUserOrRole], &[]),
    rule("require-run-as-non-root-user", &[RootUser], &[]),
    rule("require-run-as-nonroot", &[RootAllowed], &[POD_ALLOWS_ROOT]),
    rule("require-run-as-nonroot/chart-3.7", &[RootAllowed], &[INHERITS_NON_ROOT]),
    rule("restrict-apparmor-profiles",
        &[AppArmorAnnotation], &[EVERY_ANNOTATION, EMPTY_ANNOTATION]),
    rule("restrict-apparmor-profiles/chart",
        &[AppArmorAnnotation, AppArmorField], &[LOCALHOST_ANNOTATION]),
    rule("restrict-seccomp", &[SeccompUnconfined], &[]),
    rule("restrict-seccomp-strict/profile-optional", &[SeccompUnconfined], &[]),
    rule("restrict-seccomp-strict", &[SeccompUnconfined, SeccompUnset], &[POD_UNCONFINED]),
    rule("restrict-seccomp-strict/chart-3.7",
        &[SeccompUnconfined, SeccompUnset], &[INHERITS_SECCOMP]),
    rule("restrict-seccomp-strict/chart-3.9", &[SeccompUnconfined, SeccompUnset], &[]),
    rule("restrict-sysctls", &[Sysctl, SysctlSafeByV129], &[]),
    rule("restrict-sysctls/chart", &[Sysctl], &[]),
    rule("restrict-volume-types", &[HostPath, VolumeType], &[IMAGE_VOLUMES]),
    rule("restrict-volume-types/images", &[HostPath, VolumeType], &[]),
];
