//! The names of the controls.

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
