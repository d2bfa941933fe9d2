//! A security context. Its views notice every field, since a new one may grant something new.

use serde::de::{IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer};

use super::pod::Named;
use crate::json::{Entries, skip_value};
use crate::{List, Text};

/// Declares views that list each field as read or skipped, and keep the keys of all others that are set.
macro_rules! closed_views {
    ($(
        $(#[$meta:meta])*
        struct $name:ident { $($key:literal => $field:ident: $type:ty,)+ } $(skips $skipped:pat,)?
    )+) => {$(
        $(#[$meta])*
        #[derive(Debug, Default)]
        pub(super) struct $name<'a> {
            $(pub $field: $type,)+
            pub others: Vec<Text<'a>>,
        }

        impl<'de: 'a, 'a> Entries<'de> for $name<'a> {
            fn entry<A: MapAccess<'de>>(
                &mut self,
                key: Text<'de>,
                map: &mut A,
            ) -> Result<(), A::Error> {
                match &*key {
                    $($key => self.$field = map.next_value()?,)+
                    $($skipped => skip_value(map)?,)?
                    _ => self.others.extend(map.next_value::<Option<IgnoredAny>>()?.map(|_| key)),
                }
                Ok(())
            }
        }

        impl<'de: 'a, 'a> Deserialize<'de> for $name<'a> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::from_object(deserializer)
            }
        }
    )+};
}

closed_views! {
    /// A pod's or a container's. Each control reads only the fields that exist in that place.
    struct SecurityContext {
        "allowPrivilegeEscalation" => allow_privilege_escalation: Option<bool>,
        "appArmorProfile" => app_armor_profile: Option<Typed<'a>>,
        "capabilities" => capabilities: Option<Capabilities<'a>>,
        "privileged" => privileged: Option<bool>,
        "procMount" => proc_mount: Option<Text<'a>>,
        "runAsNonRoot" => run_as_non_root: Option<bool>,
        "runAsUser" => run_as_user: Option<i64>,
        "seLinuxOptions" => se_linux_options: Option<Box<SeLinuxOptions<'a>>>,
        "seccompProfile" => seccomp_profile: Option<Typed<'a>>,
        "sysctls" => sysctls: List<Named<'a>>,
        "windowsOptions" => windows_options: Option<WindowsOptions<'a>>,
    } skips "runAsGroup",

    struct Capabilities {
        "add" => add: List<Text<'a>>,
        "ambient" => ambient: List<Text<'a>>,
        "drop" => drop: List<Text<'a>>,
    }

    struct SeLinuxOptions {
        "role" => role: Text<'a>,
        "type" => r#type: Text<'a>,
        "user" => user: Text<'a>,
    } skips "level",

    struct WindowsOptions {
        "hostProcess" => host_process: Option<bool>,
        "runAsUserName" => run_as_user_name: Option<Text<'a>>,
    } skips "gmsaCredentialSpec" | "gmsaCredentialSpecName",

    /// An AppArmor or a seccomp profile.
    struct Typed {
        "type" => r#type: Text<'a>,
    } skips "localhostProfile",
}

impl SecurityContext<'_> {
    pub fn is_host_process(&self) -> bool {
        self.windows_options.as_ref().is_some_and(|options| options.host_process == Some(true))
    }

    /// Whether its Windows user is the one that the kubelet takes for root. `None` if it names none.
    pub fn is_windows_administrator(&self) -> Option<bool> {
        let name = self.windows_options.as_ref()?.run_as_user_name.as_ref()?;
        Some(name.eq_ignore_ascii_case("ContainerAdministrator"))
    }
}

/// Whether a runtime may read `name` as `capability`. Case does not count, and CRI-O allows a prefix.
pub(super) fn is_capability(name: &str, capability: &str) -> bool {
    let prefixed = name.split_at_checked(4).filter(|(start, _)| start.eq_ignore_ascii_case("CAP_"));
    prefixed.map_or(name, |(_, rest)| rest).eq_ignore_ascii_case(capability)
}
