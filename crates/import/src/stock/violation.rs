//! pod-security's findings, divided as finely as the stock rules tell them apart.

use std::collections::BTreeSet;

use picket::pod_security::allowed::{BASELINE_CAPABILITIES, SYSCTLS};
use picket::pod_security::{Control, Level};
use serde_json::{Value, json};

/// The version whose lists the stock rules have. Later ones allow more sysctls, and spare Windows
/// pods and user namespaces.
pub const VERSION: &str = "v1.24";

/// A class of findings. Where two share a field, one lists values and the other is all the rest.
/// A rule that denies the listed values always denies the rest too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    AppArmorAnnotation,
    AppArmorField,
    AddedCapability,
    AddedDefaultCapability,
    MissingDropAll,
    HostNamespace,
    HostPath,
    HostPort,
    HostPortFrom5000To6000,
    ContainerHostProcess,
    PodHostProcess,
    Privileged,
    PrivilegeEscalation,
    ProcMount,
    RootAllowed,
    RootUser,
    SeccompUnconfined,
    SeccompUnset,
    SeLinuxType,
    SeLinuxEngineType,
    SeLinuxUserOrRole,
    Sysctl,
    SysctlSafeByV129,
    VolumeType,
}

use Violation::*;

/// Each violation, with the lowest level that finds it and its control.
#[rustfmt::skip]
const TABLE: [(Violation, Level, Control); 24] = [
    (AppArmorAnnotation, Level::Baseline, Control::AppArmorProfile),
    (AppArmorField, Level::Baseline, Control::AppArmorProfile),
    (AddedCapability, Level::Baseline, Control::Capabilities),
    (AddedDefaultCapability, Level::Restricted, Control::Capabilities),
    (MissingDropAll, Level::Restricted, Control::Capabilities),
    (HostNamespace, Level::Baseline, Control::HostNamespaces),
    (HostPath, Level::Baseline, Control::HostPathVolumes),
    (HostPort, Level::Baseline, Control::HostPorts),
    (HostPortFrom5000To6000, Level::Baseline, Control::HostPorts),
    (ContainerHostProcess, Level::Baseline, Control::WindowsHostProcess),
    (PodHostProcess, Level::Baseline, Control::WindowsHostProcess),
    (Privileged, Level::Baseline, Control::Privileged),
    (PrivilegeEscalation, Level::Restricted, Control::AllowPrivilegeEscalation),
    (ProcMount, Level::Baseline, Control::ProcMount),
    (RootAllowed, Level::Restricted, Control::RunAsNonRoot),
    (RootUser, Level::Restricted, Control::RunAsUser),
    (SeccompUnconfined, Level::Baseline, Control::SeccompProfile),
    (SeccompUnset, Level::Restricted, Control::SeccompProfile),
    (SeLinuxType, Level::Baseline, Control::SeLinuxOptions),
    (SeLinuxEngineType, Level::Baseline, Control::SeLinuxOptions),
    (SeLinuxUserOrRole, Level::Baseline, Control::SeLinuxOptions),
    (Sysctl, Level::Baseline, Control::Sysctls),
    (SysctlSafeByV129, Level::Baseline, Control::Sysctls),
    (VolumeType, Level::Restricted, Control::RestrictedVolumes),
];

/// Every violation that `level` finds.
pub fn found_at(level: Level) -> BTreeSet<Violation> {
    TABLE.iter().filter(|(_, from, _)| *from <= level).map(|(violation, ..)| *violation).collect()
}

/// The fewest exceptions that excuse just `violations` at `level`.
pub fn exceptions(violations: &BTreeSet<Violation>, level: Level) -> Vec<Value> {
    let mut exceptions = Vec::new();
    for &control in Control::ALL {
        let rows = TABLE.iter().filter(|(_, from, own)| *own == control && *from <= level);
        let (excused, denied): (Vec<_>, Vec<_>) =
            rows.map(|(violation, ..)| *violation).partition(|it| violations.contains(it));
        let mut entries = Vec::from_iter(excused.into_iter().map(Violation::narrowing));
        if denied.is_empty() && !entries.is_empty() {
            entries = vec![json!({})];
        }
        for entry in &entries {
            let is_redundant = entry["values"].is_array()
                && entries
                    .iter()
                    .any(|it| it["fields"] == entry["fields"] && it["values"].is_null());
            if !is_redundant {
                let mut entry = entry.clone();
                entry["control"] = json!(control);
                exceptions.push(entry);
            }
        }
    }
    exceptions
}

impl Violation {
    /// The keys of an exception that tell this violation from the others of its control.
    fn narrowing(self) -> Value {
        const ADD: &str = "securityContext.capabilities.add";
        const TYPE: &str = "securityContext.seLinuxOptions.type";
        match self {
            AppArmorAnnotation => json!({"fields": ["metadata.annotations"]}),
            AppArmorField => json!({"fields": ["securityContext.appArmorProfile"]}),
            AddedCapability => json!({"fields": [ADD]}),
            AddedDefaultCapability => json!({"fields": [ADD], "values": BASELINE_CAPABILITIES}),
            MissingDropAll => json!({"fields": ["securityContext.capabilities.drop"]}),
            HostPortFrom5000To6000 => json!({"values": ["5???", "6000"]}),
            ContainerHostProcess => json!({"appliesTo": ["init", "regular", "ephemeral"]}),
            PodHostProcess => json!({"appliesTo": ["pod"]}),
            SeccompUnconfined => json!({"values": ["*"]}),
            SeccompUnset => json!({"values": [null]}),
            SeLinuxType => json!({"fields": [TYPE]}),
            SeLinuxEngineType => json!({"fields": [TYPE], "values": ["container_engine_t"]}),
            SeLinuxUserOrRole => json!({"fields": [
                "securityContext.seLinuxOptions.user", "securityContext.seLinuxOptions.role",
            ]}),
            SysctlSafeByV129 => {
                let newer = SYSCTLS.iter().filter(|(_, since)| (25..=29).contains(since));
                json!({"values": Vec::from_iter(newer.map(|(name, _)| name))})
            }
            _ => json!({}),
        }
    }
}
