//! The holes that are wider than any exception, since nothing in them is denied at all.

use picket::{Pattern, PodSecurity};
use picket_deploy::SYSTEM_NAMESPACES;
use serde::Serialize;

use crate::Policies;

/// A namespace, a user, a group or a runtime class whose pods a policy never denies.
#[derive(Serialize)]
pub struct Exemption<'e> {
    /// The policy's name.
    pub policy: &'e str,
    /// What is exempt, such as `system namespace`.
    pub kind: &'static str,
    /// Its name, or a pattern for names.
    pub name: &'e str,
}

impl Policies {
    /// The exemptions of every pod-security policy. For a module on its own, they include the system
    /// namespaces that the chart would add.
    pub fn exemptions(&self) -> Vec<Exemption<'_>> {
        let mut all = Vec::new();
        for policy in self.iter() {
            let Some(PodSecurity { exempt, warn_namespaces, .. }) = policy.pod_security() else {
                continue;
            };
            let mut add = |kind, name| all.push(Exemption { policy: &policy.name, kind, name });
            let listed = exempt.namespaces.iter().map(Pattern::as_str);
            let (system, others): (_, Vec<_>) =
                listed.partition(|it| SYSTEM_NAMESPACES.contains(it));
            let system = if policy.webhook.is_some() { system } else { SYSTEM_NAMESPACES.into() };
            system.into_iter().for_each(|name| add("system namespace", name));
            others.into_iter().for_each(|name| add("namespace", name));
            exempt.users.iter().for_each(|it| add("user", it.as_str()));
            exempt.groups.iter().for_each(|it| add("group", it.as_str()));
            exempt.runtime_classes.iter().for_each(|it| add("runtime class", it.as_str()));
            warn_namespaces.iter().for_each(|it| add("warning namespace", it.as_str()));
        }
        all
    }
}
