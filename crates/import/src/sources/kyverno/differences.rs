//! Where Kyverno's `podSecurity` gave other verdicts than its level, version and entries ask for.

use picket::Operation;
use picket::pod_security::{Control, Level, Profile, Version};

use super::exclusions::Exclusion;
use crate::Changes;
use crate::draft::Draft;
use crate::draft::pod_security::update_changes;

/// The checks that Kyverno runs at every version, with the level and version that bring them.
const EARLY_CHECKS: [(&str, Level, u8); 3] = [
    ("hosts in probes and lifecycle hooks", Level::Baseline, 34),
    ("runAsUser 0", Level::Restricted, 23),
    ("capabilities beyond baseline", Level::Restricted, 22),
];

/// Kyverno's reading of a level and version differs from Kubernetes' own, which Picket has.
pub fn report_profile(profile: Profile, drafts: &[Draft], spared_old: bool, changes: &mut Changes) {
    let (Profile { level, version }, minor) = (profile, profile.version.minor());
    if level == Level::Privileged {
        return changes.looser("privileged allows everything; Kyverno ran the restricted checks");
    }
    if version != Version::default() && !(19..=32).contains(&minor) {
        changes.stricter(format!(
            "Kyverno 1.17 knows only v1.19 to v1.32, so at {version} the rule may never have run"
        ));
    }
    for (check, ..) in EARLY_CHECKS.iter().filter(|it| level >= it.1 && minor < it.2) {
        changes.looser(format!("{version} does not check {check}; Kyverno did at every version"));
    }
    if minor >= 35 {
        let spared = if level == Level::Restricted { "run as root" } else { "set procMount" };
        changes.looser(format!(
            "a pod in a user namespace (hostUsers: false) may {spared}, as from Kubernetes 1.35"
        ));
    }
    if minor >= 37 {
        changes.looser("the two sysctls that Kubernetes 1.37 made safe are allowed");
    }
    if drafts.iter().flat_map(|draft| &draft.calls).any(|call| call.resource.kind == "CronJob") {
        changes.stricter(
            "a CronJob's AppArmor annotations are read from its pod template; Kyverno read its job's",
        );
    }
    if drafts.iter().any(|draft| draft.denies(Operation::Update)) {
        changes.extend(&update_changes(spared_old));
    }
}

/// Kyverno deletes findings by their paths alone, so entries interfere.
pub fn report_exclusions(entries: &[Exclusion], profile: Profile, changes: &mut Changes) {
    use Control::*;
    for &control in Control::ALL.iter().filter(|_| profile.level != Level::Privileged) {
        let own = Vec::from_iter(entries.iter().filter(|entry| entry.control.1 == control));
        if own.is_empty() || own.iter().any(|entry| entry.covers_all_containers()) {
            continue;
        }
        let name = own[0].control.0;
        let with_values = Vec::from_iter(own.iter().filter(|entry| !entry.values.is_empty()));
        let is_for_pod = own.iter().any(|entry| entry.images.is_empty());
        let restricts =
            |it: &[Control]| profile.level == Level::Restricted && it.contains(&control);
        if is_for_pod
            && restricts(&[SeccompProfile, RunAsNonRoot, Capabilities, AllowPrivilegeEscalation])
        {
            changes.stricter(format!(
                "a {name} entry without images excuses no container; in Kyverno each such entry \
                 excused one by accident. Add images: [\"*\"] to excuse all"
            ));
        }
        if restricts(&[SeccompProfile, RunAsNonRoot]) {
            changes.stricter(format!(
                "an excused {name} violation no longer hides a container that leaves the field unset"
            ));
        }
        if is_for_pod && restricts(&[RunAsNonRoot]) {
            changes.looser(
                "an excused runAsNonRoot: false of the pod covers the containers that inherit it; \
                 Kyverno wanted those excused too",
            );
        }
        let shares_paths =
            [HostPathVolumes, Sysctls, HostPorts, AppArmorProfile].contains(&control);
        if shares_paths && own.len() > 1 && !with_values.is_empty() {
            changes.stricter(format!(
                "overlapping {name} entries no longer excuse a value that none lists"
            ));
        }
        if control == Capabilities && with_values.len() > 1 {
            changes.looser(format!(
                "the values of {name} entries add up; Kyverno wanted all of a container's in one entry"
            ));
        }
        if restricts(&[AllowPrivilegeEscalation]) && with_values.iter().any(|it| !it.lists_nil()) {
            changes.stricter(format!(
                "a {name} entry whose values lack nil no longer excuses a container without a \
                 securityContext"
            ));
        }
    }
}
