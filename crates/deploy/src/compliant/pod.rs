//! The pods in which pod-security plainly finds nothing, as an allow-list of fields.
//!
//! A field that is not named here sends its pod to the module. That is how `hostNetwork`, `hostPort`
//! and a probe's `host` are caught: the API server leaves them out when they are false, 0 or empty.

use picket::pod_security::{Control, Level, Profile, RESTRICTED_VOLUME_SOURCES, allowed};

use super::shape::IT;
use super::shape::Shape::{self, All, Anything, Where};
use crate::cel;

/// A pod with a longer list than these is sent on. Together they keep the cost of the largest pod
/// that is looked at well below CEL's limit, which a test checks on a real API server.
const MOST_CONTAINERS: usize = 64;
const MOST_PORTS: usize = 64;
const MOST_CAPABILITIES: usize = 64;
const MOST_SYSCTLS: usize = 64;
const MOST_VOLUMES: usize = 256;
const MOST_ANNOTATIONS: usize = 256;

/// The variable that holds the Pod or the pod template.
pub(super) const POD: &str = "pod";

/// The CEL that holds if [`POD`] is plainly compliant.
pub(super) fn is_compliant(profile: Profile) -> String {
    let (spec, annotations) = (format!("{POD}.spec"), format!("{POD}.metadata.annotations"));
    let rules = Rules(profile);
    format!(
        "{} && (!has({POD}.metadata) || !has({annotations}) || {})",
        rules.spec().test(&spec, 0),
        rules.annotations().test(&annotations, 0),
    )
}

#[derive(Clone, Copy)]
struct Rules(Profile);

impl Rules {
    fn spec(self) -> Shape {
        let free = "activeDeadlineSeconds affinity automountServiceAccountToken dnsConfig dnsPolicy \
            enableServiceLinks hostAliases hostUsers hostname hostnameOverride imagePullSecrets \
            nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName \
            readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName \
            schedulingGates schedulingGroup serviceAccount serviceAccountName setHostnameAsFQDN \
            shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations \
            topologySpreadConstraints";
        // A mutating webhook sees a pod before it is validated, when `containers` can be null.
        let containers =
            All(vec![Where(format!("{IT} != null")), self.container().list(MOST_CONTAINERS)]);
        Shape::object([
            (free, Anything),
            ("containers initContainers ephemeralContainers", containers),
            ("securityContext", self.pod_context()),
            ("volumes", self.volume().list(MOST_VOLUMES)),
        ])
    }

    fn container(self) -> Shape {
        let free = "args command env envFrom image imagePullPolicy name resizePolicy resources \
            restartPolicy restartPolicyRules stdin stdinOnce targetContainerName \
            terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir";
        let port = Shape::object([("containerPort hostIP name protocol", Anything)]);
        let lifecycle = Shape::object([("stopSignal", Anything), ("postStart preStop", handler())]);
        let fields = Shape::object([
            (free, Anything),
            ("securityContext", self.container_context()),
            ("livenessProbe readinessProbe startupProbe", handler()),
            ("ports", port.list(MOST_PORTS)),
            ("lifecycle", lifecycle),
        ]);
        // The commonest faults come first, so that a pod which is sent on pays little.
        All(self.required_fields().map(Where).chain([fields]).collect())
    }

    /// What `restricted` wants each container to set, or to inherit from its pod.
    fn required_fields(self) -> impl Iterator<Item = String> {
        let minor = self.0.version.minor();
        let own = |path: &str| is_set(IT, &format!("securityContext.{path}"));
        let own_or_inherited = |field: &str| {
            let inherited = is_set(&format!("{POD}.spec"), &format!("securityContext.{field}"));
            format!("{inherited} || {}", own(field))
        };
        let drop = format!("{IT}.securityContext.capabilities.drop");
        let on_linux = [
            (Control::AllowPrivilegeEscalation, own("allowPrivilegeEscalation")),
            (
                Control::Capabilities,
                format!(
                    r#"{} && size({drop}) <= {MOST_CAPABILITIES} && "ALL" in {drop}"#,
                    own("capabilities.drop")
                ),
            ),
            (Control::SeccompProfile, format!("({})", own_or_inherited("seccompProfile"))),
        ];
        let on_linux = on_linux.into_iter().filter(|(control, _)| self.requires(*control));
        let mut on_linux = Vec::from_iter(on_linux.map(|(_, test)| test)).join(" && ");
        if minor >= allowed::WINDOWS_SPARED_SINCE && !on_linux.is_empty() {
            on_linux += &format!(r#" || has({POD}.spec.os) && {POD}.spec.os.name == "windows""#);
        }
        let mut non_root = own_or_inherited("runAsNonRoot");
        if minor >= allowed::USER_NAMESPACE_SPARED_SINCE {
            non_root += &format!(" || has({POD}.spec.hostUsers) && {POD}.spec.hostUsers == false");
        }
        let non_root = self.requires(Control::RunAsNonRoot).then_some(non_root);
        let tests = [on_linux].into_iter().filter(|test| !test.is_empty()).chain(non_root);
        tests.map(|test| format!("({test})"))
    }

    fn pod_context(self) -> Shape {
        let free = "fsGroup fsGroupChangePolicy seLinuxChangePolicy supplementalGroups \
            supplementalGroupsPolicy";
        let sysctl = Shape::object([("value", Anything), ("name", self.one_of(allowed::SYSCTLS))]);
        let sysctls = ("sysctls", sysctl.list(MOST_SYSCTLS));
        Shape::object([(free, Anything)].into_iter().chain(self.shared_context()).chain([sysctls]))
    }

    fn container_context(self) -> Shape {
        let addable = match self.requires(Control::Capabilities) {
            true => allowed::RESTRICTED_CAPABILITIES,
            false => allowed::BASELINE_CAPABILITIES,
        };
        let added = Shape::one_of(addable.iter().copied()).list(MOST_CAPABILITIES);
        let escalation = self.under(Control::AllowPrivilegeEscalation, Shape::exactly(false));
        let own = [
            ("readOnlyRootFilesystem", Anything),
            ("allowPrivilegeEscalation", escalation),
            ("capabilities", Shape::object([("drop", Anything), ("add", added)])),
            ("privileged", Shape::exactly(false)),
            ("procMount", Shape::exactly("Default")),
        ];
        Shape::object(own.into_iter().chain(self.shared_context()))
    }

    /// The fields that the security contexts of pods and of containers both have.
    fn shared_context(self) -> [(&'static str, Shape); 6] {
        let confined = Shape::one_of(["RuntimeDefault", "Localhost"]);
        let profile = Shape::object([("type", confined), ("localhostProfile", Anything)]);
        let selinux =
            Shape::object([("level", Anything), ("type", self.one_of(allowed::SELINUX_TYPES))]);
        let windows = Shape::object([
            ("gmsaCredentialSpec gmsaCredentialSpecName runAsUserName", Anything),
            ("hostProcess", Shape::exactly(false)),
        ]);
        [
            ("runAsGroup", Anything),
            ("runAsNonRoot", self.under(Control::RunAsNonRoot, Shape::exactly(true))),
            ("runAsUser", self.under(Control::RunAsUser, Where(format!("{IT} != 0")))),
            ("seccompProfile appArmorProfile", profile),
            ("seLinuxOptions", selinux),
            ("windowsOptions", windows),
        ]
    }

    /// The API server gives a volume without a source an `emptyDir`.
    fn volume(self) -> Shape {
        let mut keys = [&["name"], allowed::SAFE_VOLUME_SOURCES].concat();
        if self.0.level < Level::Restricted {
            keys.extend(RESTRICTED_VOLUME_SOURCES);
        }
        Shape::Object(vec![(keys, Anything)])
    }

    /// Annotations are free, except for the legacy ones that choose a profile.
    fn annotations(self) -> Shape {
        let starts_with = |prefix: &str| format!("key.startsWith({})", cel::literal(prefix));
        let mut is_legacy = vec![starts_with(allowed::APPARMOR_PREFIX)];
        if Control::SeccompProfile.fields(self.0).any(|field| field.name.starts_with("metadata")) {
            is_legacy.push(starts_with(allowed::SECCOMP_PREFIX));
            is_legacy.push(format!("key == {}", cel::literal(allowed::SECCOMP_POD_KEY)));
        }
        Where(format!(
            "size({IT}) <= {MOST_ANNOTATIONS} && {IT}.all(key, !({}) \
             || {IT}[key] == \"runtime/default\" || {IT}[key].startsWith(\"localhost/\"))",
            is_legacy.join(" || ")
        ))
    }

    /// Whether leaving out a field of this control is a finding.
    fn requires(self, control: Control) -> bool {
        control.fields(self.0).any(|field| field.can_be_unset)
    }

    /// `shape` if the profile runs the control, and otherwise anything.
    fn under(self, control: Control, shape: Shape) -> Shape {
        if control.fields(self.0).next().is_some() { shape } else { Anything }
    }

    /// The names that a table allows at the profile's version.
    fn one_of(self, table: &[(&'static str, u8)]) -> Shape {
        let rows = table.iter().filter(|(_, since)| *since <= self.0.version.minor());
        Shape::one_of(rows.map(|(name, _)| *name))
    }
}

/// A probe or a lifecycle hook that names no host.
fn handler() -> Shape {
    let free = "exec failureThreshold grpc initialDelaySeconds periodSeconds sleep successThreshold \
        terminationGracePeriodSeconds timeoutSeconds";
    let endpoint = Shape::object([("httpHeaders path port scheme", Anything)]);
    Shape::object([(free, Anything), ("httpGet tcpSocket", endpoint)])
}

/// Whether each key along `path` is there. `has` fails if any key before the last is not.
fn is_set(object: &str, path: &str) -> String {
    let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
    Vec::from_iter(ends.map(|end| format!("has({object}.{})", &path[..end]))).join(" && ")
}
