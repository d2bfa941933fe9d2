//! What one pod-security policy allows beyond another.

use picket::pod_security::allowed::{
    SELINUX_TYPES, SYSCTLS, USER_NAMESPACE_SPARED_SINCE, WINDOWS_SPARED_SINCE,
};
use picket::pod_security::{Control, Controllers, Entry, Exempt, Level, Profile};
use picket::{FieldPath, Pattern, PodSecurity, path};

use super::allowance::Allowance;
use super::grants::{Grant, NAMESPACES, VALUES, checked_fields};
use super::patterns::AllOf;
use super::{Comparison, LEAVE_UNSET, covers, words};

const UNJUDGED: &str = "do anything, unjudged";

impl Comparison {
    /// `other` has the `system` namespaces among its exempt ones.
    pub(super) fn of_pod_security(
        &mut self,
        base: &PodSecurity,
        other: &PodSecurity,
        system: &[String],
    ) {
        if base.level == Level::Privileged {
            return;
        }
        self.of_profiles(base.profile(), other.profile());
        self.of_exemptions(base, other, system);
        self.of_exceptions(base, other);
        if other.controllers > base.controllers {
            let how = if other.controllers == Controllers::Warn { "a warning" } else { "no word" };
            let deed = format!("be stored with {how} although their pods are denied");
            self.may(self.key("controllers"), "Controllers", &deed).up_to(Level::Privileged);
        }
        if other.pod_defaults && !base.pod_defaults {
            self.may(self.key("podDefaults"), "Controllers", LEAVE_UNSET).up_to(Level::Baseline);
        }
        for workload in base.workloads.iter() {
            let (group, kind, resource) = (&workload.group, &workload.kind, &workload.resource);
            let kept = other.workloads.iter().filter(|it| {
                (&it.group, &it.kind) == (group, kind) && is_same_resource(resource, &it.resource)
            });
            let kept = Vec::from_iter(kept.flat_map(|it| &it.templates));
            for route in workload.templates.iter().filter(|it| !kept.contains(it)) {
                let who = format!("Objects of the kind {kind}.{group}");
                let deed = format!("hold any pod template at {route}");
                self.may(self.key("workloads"), &who, &deed).up_to(Level::Privileged);
            }
        }
        for mirror @ (prefix, original) in other.registry_mirrors.iter() {
            if base.registry_mirrors.iter().all(|it| it != mirror) {
                let deed = format!("use the exceptions for those under {original}");
                let who = format!("Images under {prefix}");
                self.may(self.key("registryMirrors"), &who, &deed).up_to(Level::Privileged);
            }
        }
    }

    /// A later version is stricter in some ways and laxer in others.
    fn of_profiles(&mut self, base: Profile, other: Profile) {
        if other.level < base.level {
            let deed = match other.level {
                Level::Privileged => "do anything, as the level privileged allows",
                _ => "do what baseline allows and restricted does not",
            };
            self.may(self.key("level"), "Pods in any namespace", deed).up_to(other.level);
        }
        let level = base.level.min(other.level);
        let mut allow = |deed: String, at: Level| {
            let who = format!("Pods in any namespace, as under {},", other.version);
            self.may(self.key("version"), &who, &deed).up_to(at);
        };
        let [was, is] = [base, other].map(|it| Profile { level, ..it });
        for control in Control::ALL {
            let checks = |profile, name| control.fields(profile).any(|it| it.name == name);
            for field in control.fields(was).filter(|it| !checks(is, it.name)) {
                let is_baseline = checks(Profile { level: Level::Baseline, ..was }, field.name);
                let deed = match control.fields(is).next() {
                    Some(_) => format!("skip the control {control} for {}", field.name),
                    None => format!("skip the control {control}"),
                };
                allow(deed, if is_baseline { Level::Privileged } else { Level::Baseline });
            }
        }
        let (was, is) = (was.version.minor(), is.version.minor());
        let arrives = |since: u8| level != Level::Privileged && was < since && since <= is;
        for (what, table) in [("sysctl", SYSCTLS), ("SELinux type", SELINUX_TYPES)] {
            for (name, _) in table.iter().filter(|it| arrives(it.1)) {
                allow(format!("set the {what} {name}"), Level::Baseline);
            }
        }
        if arrives(WINDOWS_SPARED_SINCE) && level == Level::Restricted {
            allow("skip the controls for Linux when they run on Windows".into(), Level::Baseline);
        }
        if arrives(USER_NAMESPACE_SPARED_SINCE) {
            let deed = if level == Level::Restricted { "run as root" } else { "unmask /proc" };
            allow(format!("{deed} inside a user namespace"), Level::Baseline);
        }
    }

    fn of_exemptions(&mut self, base: &PodSecurity, other: &PodSecurity, system: &[String]) {
        let Exempt { namespaces, users, groups, runtime_classes } = &other.exempt;
        let (exempt, warning, known) =
            (self.key("exempt"), self.key("warnNamespaces"), &base.exempt);
        let mut in_namespace = |key: FieldPath, name: &Pattern, deed: &str| {
            let name = [AllOf::glob(name)];
            let who = format!("Pods in {}", words::namespaces(&name));
            self.may(key, &who, deed).up_to(Level::Privileged).within(&name);
        };
        let is_new = |it: &&Pattern| !covers(&known.namespaces, it);
        for name in namespaces.iter().filter(is_new) {
            if system.iter().any(|it| it == name.as_str()) {
                let key = path!["podSecurity", "systemNamespaces"];
                in_namespace(key, name, "do anything, as in a system namespace");
            } else {
                in_namespace(exempt.clone().key("namespaces"), name, UNJUDGED);
            }
        }
        let warned = other.warn_namespaces.iter().filter(is_new);
        for name in warned.filter(|it| !covers(&base.warn_namespaces, it)) {
            in_namespace(warning.clone(), name, "do anything, with only a warning");
        }
        for (key, who, own, known) in [
            ("users", "sent by the user", users, &known.users),
            ("groups", "sent by the group", groups, &known.groups),
            ("runtimeClasses", "of the runtime class", runtime_classes, &known.runtime_classes),
        ] {
            for name in own.iter().filter(|it| !covers(known, it)) {
                let who = format!("Pods {who} {}", name.as_str());
                self.may(exempt.clone().key(key), &who, UNJUDGED).up_to(Level::Privileged);
            }
        }
    }

    fn of_exceptions(&mut self, base: &PodSecurity, other: &PodSecurity) {
        // A set that takes the place of an exemption is narrower. One beside an exemption that stays
        // is still listed, or it would come into force unseen when that is lifted.
        let spared = |it: &PodSecurity| [&*it.exempt.namespaces, &*it.warn_namespaces].concat();
        let still_spared = spared(other);
        let lifted = spared(base).into_iter().filter(|it| !covers(&still_spared, it));
        let mut known = Grant::of_profile(base.profile());
        known.extend(Grant::in_namespaces(&Vec::from_iter(lifted.map(AllOf::glob))));
        known.extend(grants(base).map(|(_, grant)| grant));
        let known = Allowance::new(&known);
        let baseline = Grant::of_profile(Profile { level: Level::Baseline, ..other.profile() });
        let baseline = Allowance::new(&baseline);

        for (entry, grant) in grants(other) {
            for grant in known.excess(&grant) {
                // An entry goes by its set, or else by its place in the list.
                let key = FieldPath([&self.root, &entry.path()[..2]].concat());
                for value in &grant.axes[VALUES] {
                    let is_baseline =
                        baseline.excess(&grant.with(VALUES, vec![value.clone()])).is_empty();
                    self.may(key.clone(), &words::subject(&grant), &words::deed(&grant, value))
                        .up_to(if is_baseline { Level::Baseline } else { Level::Privileged })
                        .within(&grant.axes[NAMESPACES]);
                }
            }
        }
    }
}

fn grants(policy: &PodSecurity) -> impl Iterator<Item = (Entry<'_>, Grant)> {
    let fields = checked_fields(policy.profile());
    let has_mirrors = policy.registry_mirrors.iter().next().is_some();
    policy.entries().flat_map(move |entry| {
        let grants = Grant::of_entry(entry, &fields[&entry.exception.control], has_mirrors);
        grants.into_iter().map(move |grant| (entry, grant))
    })
}

/// The chart sends a module only the resource that is named. Settings alone need not name one.
pub(super) fn is_same_resource(base: &Option<String>, other: &Option<String>) -> bool {
    base.is_none() || base == other || other.as_deref() == Some("*")
}
