//! The controls of pod-security that replace other engines' rules about pods.

use picket::pod_security::{Control, WORKLOAD_KINDS};
use serde_json::Value;

use crate::RuleError;
use crate::fields::has_word;
use crate::stock::Check;

/// A control, as other engines know it. Each field lists words, with spaces between them.
struct Aliases {
    control: Control,
    /// Fields of a pod that a rule about the same thing would mention.
    fields: &'static str,
    /// The names of Kyverno's stock policies.
    kyverno: &'static str,
    /// Gatekeeper's constraint kinds and Kubewarden's modules that took over from PodSecurityPolicy.
    psp: &'static str,
}

#[rustfmt::skip]
const CONTROLS: [Aliases; 16] = [
    Aliases { control: Control::AllowPrivilegeEscalation, fields: "allowPrivilegeEscalation",
        kyverno: "disallow-privilege-escalation deny-privilege-escalation",
        psp: "K8sPSPAllowPrivilegeEscalationContainer allow-privilege-escalation-psp" },
    Aliases { control: Control::AppArmorProfile, fields: "apparmor appArmorProfile",
        kyverno: "restrict-apparmor-profiles", psp: "K8sPSPAppArmor apparmor-psp" },
    Aliases { control: Control::Capabilities, fields: "capabilities",
        kyverno: "disallow-capabilities disallow-capabilities-strict disallow-add-capabilities",
        psp: "K8sPSPCapabilities capabilities-psp" },
    Aliases { control: Control::HostNamespaces, fields: "hostIPC hostNetwork hostPID",
        kyverno: "disallow-host-namespaces",
        psp: "K8sPSPHostNamespace K8sPSPHostNetworkingPorts host-namespaces-psp" },
    Aliases { control: Control::HostPathVolumes, fields: "hostPath",
        kyverno: "disallow-host-path", psp: "K8sPSPHostFilesystem hostpaths-psp" },
    Aliases { control: Control::HostPorts, fields: "hostPort",
        kyverno: "disallow-host-ports disallow-host-ports-range",
        psp: "K8sPSPHostNetworkingPorts host-namespaces-psp" },
    Aliases { control: Control::HostProbesAndHostLifecycle, fields: "",
        kyverno: "", psp: "K8sPSPHostProbesLifecycle" },
    Aliases { control: Control::Privileged, fields: "privileged",
        kyverno: "disallow-privileged-containers", psp: "K8sPSPPrivilegedContainer pod-privileged" },
    Aliases { control: Control::ProcMount, fields: "procMount",
        kyverno: "disallow-proc-mount require-default-proc-mount",
        psp: "K8sPSPProcMount allowed-proc-mount-types-psp" },
    Aliases { control: Control::RestrictedVolumes, fields: "downwardAPI flexVolume",
        kyverno: "restrict-volume-types",
        psp: "K8sPSPVolumeTypes K8sPSPFlexVolumes volumes-psp flexvolume-drivers-psp" },
    Aliases { control: Control::RunAsNonRoot, fields: "runAsNonRoot",
        kyverno: "require-run-as-nonroot require-run-as-non-root",
        psp: "K8sPSPAllowedUsers user-group-psp" },
    Aliases { control: Control::RunAsUser, fields: "runAsUser",
        kyverno: "require-run-as-non-root-user", psp: "K8sPSPAllowedUsers user-group-psp" },
    Aliases { control: Control::SeLinuxOptions, fields: "seLinuxOptions",
        kyverno: "disallow-selinux", psp: "K8sPSPSELinuxV2 selinux-psp" },
    Aliases { control: Control::SeccompProfile, fields: "seccompProfile",
        kyverno: "restrict-seccomp restrict-seccomp-strict",
        psp: "K8sPSPSeccomp K8sPSPSeccompV2 seccomp-psp" },
    Aliases { control: Control::Sysctls, fields: "sysctls",
        kyverno: "restrict-sysctls", psp: "K8sPSPForbiddenSysctls sysctl-psp" },
    Aliases { control: Control::WindowsHostProcess, fields: "hostProcess",
        kyverno: "disallow-host-process", psp: "K8sPSPHostProcess" },
];

/// The PSP policies whose subject the Pod Security Standards leave alone.
const WITHOUT_CONTROL: &str = "K8sPSPAutomountServiceAccountTokenPod K8sPSPFSGroup \
    K8sPSPReadOnlyRootFilesystem allowed-fsgroups-psp readonly-root-filesystem-psp";

/// Gatekeeper names a template after its kind, in lower case.
fn lists(words: &str, name: &str) -> bool {
    words.split_whitespace().any(|word| word.eq_ignore_ascii_case(name))
}

fn controls(is_wanted: impl Fn(&Aliases) -> bool) -> Vec<&'static str> {
    CONTROLS.iter().filter(|it| is_wanted(it)).map(|it| it.control.name()).collect()
}

fn advice(controls: &[&str]) -> String {
    let nearest = if controls.len() == 1 { "control is" } else { "controls are" };
    format!(
        "use pod-security (podSecurity in Picket's Helm chart), where the nearest {nearest} {}",
        controls.join(" and ")
    )
}

/// What to do about a Gatekeeper constraint kind or a Kubewarden module, if it is a PSP policy.
pub fn psp_advice(name: &str) -> Option<String> {
    match &controls(|it| lists(it.psp, name))[..] {
        [] => lists(WITHOUT_CONTROL, name)
            .then(|| "keep it: no control of the Pod Security Standards replaces it".into()),
        controls => Some(advice(controls)),
    }
}

/// Points from a rule about pods that no module covers to the controls that come nearest. `scope` is
/// the part of the rule that names its kinds or resources.
pub fn with_nearest_control(
    error: RuleError,
    policy_name: &str,
    scope: &Value,
    check: &Check,
) -> RuleError {
    if error.advice.is_some() || check.stock_rule().is_some() {
        return error;
    }
    let by_name = controls(|it| lists(it.kyverno, policy_name));
    let scope = scope.to_string();
    let is_about_pods = !by_name.is_empty()
        || WORKLOAD_KINDS
            .iter()
            .any(|it| has_word(&scope, it.kind) || has_word(&scope, it.resource));
    let by_field = controls(|it| {
        is_about_pods && it.fields.split_whitespace().any(|field| check.mentions(field))
    });
    let nearest = if by_field.is_empty() { &by_name } else { &by_field };
    let mut reason = error.reason;
    if !by_name.is_empty() {
        reason += &format!(
            "; it has the name of a stock Pod Security policy, but its check (digest {}) is not one \
             of the published ones that are recognised",
            check.digest()
        );
    }
    RuleError { reason, advice: (!nearest.is_empty()).then(|| advice(nearest)) }
}
