//! The names of the controls, and of Kubernetes' sentences about them.

keywords! {
    /// A control, under Kubernetes' own id.
    pub enum Control {
        AllowPrivilegeEscalation = "allowPrivilegeEscalation",
        AppArmorProfile = "appArmorProfile",
        Capabilities = "capabilities",
        HostNamespaces = "hostNamespaces",
        HostPathVolumes = "hostPathVolumes",
        HostPorts = "hostPorts",
        HostProbesAndHostLifecycle = "hostProbesAndHostLifecycle",
        Privileged = "privileged",
        ProcMount = "procMount",
        RestrictedVolumes = "restrictedVolumes",
        RunAsNonRoot = "runAsNonRoot",
        RunAsUser = "runAsUser",
        SeLinuxOptions = "seLinuxOptions",
        SeccompProfile = "seccompProfile",
        Sysctls = "sysctls",
        WindowsHostProcess = "windowsHostProcess",
    }
}

/// One of the sentences that Kubernetes has for a failed check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    AppArmor,
    NonDefaultCapabilities,
    HostNamespaces,
    HostPathVolumes,
    HostPorts,
    ProbeHosts,
    Privileged,
    ProcMount,
    SeLinux,
    SeccompAnnotations,
    Seccomp,
    Sysctls,
    HostProcess,
    PrivilegeEscalation,
    UnrestrictedCapabilities,
    RestrictedVolumes,
    RunAsNonRoot,
    RunAsUser,
}
