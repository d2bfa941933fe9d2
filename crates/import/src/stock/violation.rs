//! pod-security's findings, divided as finely as the stock rules tell them apart.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use itertools::Itertools;
use picket::pod_security::allowed::{BASELINE_CAPABILITIES, SYSCTLS};
use picket::pod_security::{Control, Level};
use serde_json::{Value, json};

use crate::fields::without_empty;
use crate::request::Patterns;

/// The version whose lists the stock rules have. Later ones allow more sysctls, and spare Windows
/// pods and user namespaces.
pub const VERSION: &str = "v1.24";

const ADD: &str = "securityContext.capabilities.add";
const TYPE: &str = "securityContext.seLinuxOptions.type";
const USER_AND_ROLE: [&str; 2] =
    ["securityContext.seLinuxOptions.user", "securityContext.seLinuxOptions.role"];

/// Declares each violation with the lowest level that finds it, its control, and the keys of an
/// exception that tell it from the others of that control.
macro_rules! violations {
    ($($name:ident: $level:ident $control:ident $keys:tt,)*) => {
        /// A class of findings. Where two share a field, one lists values and the other is all the
        /// rest. A rule that denies the listed values always denies the rest too.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Violation { $($name),* }

        static TABLE: LazyLock<Vec<(Violation, Level, Control, Value)>> = LazyLock::new(|| {
            vec![$((Violation::$name, Level::$level, Control::$control, json!($keys))),*]
        });
    };
}

violations! {
    AppArmorAnnotation: Baseline AppArmorProfile {"fields": ["metadata.annotations"]},
    AppArmorField: Baseline AppArmorProfile {"fields": ["securityContext.appArmorProfile"]},
    AddedCapability: Baseline Capabilities {"fields": [ADD]},
    AddedDefaultCapability: Restricted Capabilities {"fields": [ADD], "values": BASELINE_CAPABILITIES},
    MissingDropAll: Restricted Capabilities {"fields": ["securityContext.capabilities.drop"]},
    HostNamespace: Baseline HostNamespaces {},
    HostPath: Baseline HostPathVolumes {},
    HostPort: Baseline HostPorts {},
    HostPortFrom5000To6000: Baseline HostPorts {"values": ["5???", "6000"]},
    ContainerHostProcess: Baseline WindowsHostProcess {"appliesTo": ["init", "regular", "ephemeral"]},
    PodHostProcess: Baseline WindowsHostProcess {"appliesTo": ["pod"]},
    Privileged: Baseline Privileged {},
    PrivilegeEscalation: Restricted AllowPrivilegeEscalation {},
    ProcMount: Baseline ProcMount {},
    RootAllowed: Restricted RunAsNonRoot {},
    RootUser: Restricted RunAsUser {},
    SeccompUnconfined: Baseline SeccompProfile {"values": ["*"]},
    SeccompUnset: Restricted SeccompProfile {"values": [null]},
    SeLinuxType: Baseline SeLinuxOptions {"fields": [TYPE]},
    SeLinuxEngineType: Baseline SeLinuxOptions {"fields": [TYPE], "values": ["container_engine_t"]},
    SeLinuxUserOrRole: Baseline SeLinuxOptions {"fields": USER_AND_ROLE},
    Sysctl: Baseline Sysctls {},
    SysctlSafeByV129: Baseline Sysctls {"values": sysctls_safe_by_v129()},
    VolumeType: Restricted RestrictedVolumes {},
}

fn sysctls_safe_by_v129() -> Vec<&'static str> {
    SYSCTLS.iter().filter(|(_, since)| (25..=29).contains(since)).map(|(name, _)| *name).collect()
}

/// Every violation that `level` finds.
pub fn found_at(level: Level) -> BTreeSet<Violation> {
    TABLE.iter().filter(|(_, from, ..)| *from <= level).map(|(violation, ..)| *violation).collect()
}

/// The fewest exceptions that excuse just `excused` at `level`, perhaps `only` in some namespaces.
pub fn exceptions(
    excused: &BTreeSet<Violation>,
    level: Level,
    only: Option<&Patterns>,
) -> Vec<Value> {
    let (mut exceptions, whole) = (Vec::new(), json!({}));
    for &control in Control::ALL {
        let rows = TABLE.iter().filter(|(_, from, own, _)| *own == control && *from <= level);
        let (own, denied): (Vec<_>, Vec<_>) = rows.partition(|(it, ..)| excused.contains(it));
        let entries = own.iter().map(|(.., keys)| if denied.is_empty() { &whole } else { keys });
        for mut entry in entries.clone().dedup().cloned() {
            let covers = |it: &Value| it["fields"] == entry["fields"] && it["values"].is_null();
            if entry["values"].is_null() || !entries.clone().any(covers) {
                (entry["control"], entry["namespaces"]) = (json!(control), json!(only));
                exceptions.push(without_empty(entry));
            }
        }
    }
    exceptions
}
