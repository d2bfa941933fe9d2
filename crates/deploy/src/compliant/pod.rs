//! The pods in which pod-security plainly finds nothing, as an allow-list of fields.
//!
//! A field of the spec, a container, a security context or a volume that is not named here sends its
//! pod to the module. That is also how `hostNetwork` is caught: the API server leaves out a host
//! namespace, a host port or a probe's host when it is false, 0 or empty.
//!
//! Each test is CEL in which `$` stands for the tested value, and can be an operand of `&&`. The API
//! server's time goes into each path that it evaluates. So the usual security contexts are compared
//! whole, and a loop over the fields that are there makes the many absent ones free.

use picket::pod_security::{Control, Level, Profile, RESTRICTED_VOLUME_SOURCES, allowed};

use crate::cel;

/// A pod with a longer list than these is sent on. Together they keep the cost of the largest pod
/// that is looked at well below CEL's limit, which a test checks on a real API server.
const MOST_ITEMS: usize = 64;
const MOST_VOLUMES: usize = 256;
const MOST_ANNOTATIONS: usize = 256;

/// A container with one of the two security contexts that most have. They pass under every profile.
const HAS_USUAL_CONTEXT: &str = concat!(
    r#"$.?securityContext.orValue(null) in ["#,
    r#"{"allowPrivilegeEscalation":dyn(false),"capabilities":dyn({"drop":["ALL"]}),"#,
    r#""readOnlyRootFilesystem":dyn(true)},"#,
    r#"{"allowPrivilegeEscalation":dyn(false),"capabilities":dyn({"drop":["ALL"]})}]"#,
);
/// A spec with the usual security context, which leaves its containers nothing to set themselves.
const HAS_USUAL_POD_CONTEXT: &str = concat!(
    r#"has($.securityContext) && $.securityContext == {"runAsNonRoot":dyn(true),"#,
    r#""seccompProfile":dyn({"type":"RuntimeDefault"}),?"runAsUser":$.securityContext.?runAsUser,"#,
    r#"?"runAsGroup":$.securityContext.?runAsGroup,?"fsGroup":$.securityContext.?fsGroup}"#,
    r#" && $.securityContext.?runAsUser.orValue(1) != 0"#,
);
/// A probe or a lifecycle hook that names a host. It may be an optional value.
const NAMES_HOST: &str = "has($.?httpGet.host) || has($.?tcpSocket.host)";

/// The CEL that holds if the Pod or pod template in the variable `pod` is plainly compliant.
pub(super) fn is_compliant(profile: Profile) -> String {
    let rules = Rules(profile);
    let annotations = at("pod.metadata.annotations", &rules.annotations());
    let spec = at("pod.spec", &rules.spec());
    format!("{spec} && (!has(pod.?metadata.annotations) || {annotations})")
}

#[derive(Clone, Copy)]
struct Rules(Profile);

impl Rules {
    fn spec(self) -> String {
        let free = "activeDeadlineSeconds affinity automountServiceAccountToken dnsConfig dnsPolicy \
            enableServiceLinks evictionResponders hostAliases hostUsers hostname hostnameOverride \
            imagePullSecrets nodeName nodeSelector os overhead preemptionPolicy priority \
            priorityClassName readinessGates resourceClaims resources restartPolicy runtimeClassName \
            schedulerName schedulingGates schedulingGroup serviceAccount serviceAccountName \
            setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds \
            tolerations topologySpreadConstraints";
        let containers = list("container", MOST_ITEMS, &self.container());
        let volumes = list("volume", MOST_VOLUMES, &self.volume());
        let fields = object(
            &format!("{free} containers securityContext"),
            &[("volumes", &volumes), ("initContainers ephemeralContainers", &containers)],
        );
        let context = cel::all(
            self.inherited_fields().chain([if_set("securityContext", &self.pod_context())]),
        );
        // A mutating webhook sees a pod before it is validated, when `containers` can be null.
        let containers = at("$.containers", &format!("$ != null && {containers}"));
        format!("{containers} && {fields} && ({HAS_USUAL_POD_CONTEXT} || {context})")
    }

    fn container(self) -> String {
        let free = "args command env envFrom image imagePullPolicy name resizePolicy resources \
            restartPolicy restartPolicyRules securityContext stdin stdinOnce targetContainerName \
            terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir";
        let handler = format!("!({NAMES_HOST})");
        let lifecycle = object("stopSignal", &[("postStart preStop", &handler)]);
        let fields = object(
            &format!("{free} ports livenessProbe readinessProbe"),
            &[("startupProbe", &handler), ("lifecycle", &lifecycle)],
        );
        // Most containers have these three, and a direct test is quicker than one in the loop.
        let ports = format!("size($) <= {MOST_ITEMS} && $.filter(port, has(port.hostPort)) == []");
        let probes =
            cel::any(["$.?livenessProbe", "$.?readinessProbe"].map(|it| at(it, NAMES_HOST)));
        let required = [
            (Control::AllowPrivilegeEscalation, "has($.?securityContext.allowPrivilegeEscalation)"),
            (Control::Capabilities, "has($.?securityContext.capabilities.drop)"),
        ];
        let required = required.into_iter().filter(|(control, _)| self.requires(*control));
        let required = required.map(|(_, is_set)| self.unless_windows(is_set));
        let context =
            cel::all(required.chain([if_set("securityContext", &self.container_context())]));
        let ports = if_set("ports", &ports);
        format!("({HAS_USUAL_CONTEXT} || {context}) && {ports} && !{probes} && {fields}")
    }

    /// Specs whose containers each set, or inherit, what the profile wants.
    fn inherited_fields(self) -> impl Iterator<Item = String> {
        let is_inherited_or_set = |field: &str| {
            let all = "($.containers + $.?initContainers.orValue([]) + $.?ephemeralContainers.orValue([]))";
            format!(
                "(has($.?securityContext.{field}) \
                 || {all}.all(container, has(container.?securityContext.{field})))"
            )
        };
        let mut non_root = is_inherited_or_set("runAsNonRoot");
        if self.0.version.minor() >= allowed::USER_NAMESPACE_SPARED_SINCE {
            non_root = format!("({non_root} || !$.?hostUsers.orValue(true))");
        }
        let seccomp = self.unless_windows(&is_inherited_or_set("seccompProfile"));
        let fields = [(Control::RunAsNonRoot, non_root), (Control::SeccompProfile, seccomp)];
        fields.into_iter().filter(move |(control, _)| self.requires(*control)).map(|it| it.1)
    }

    fn unless_windows(self, test: &str) -> String {
        if self.0.version.minor() < allowed::WINDOWS_SPARED_SINCE {
            return test.into();
        }
        format!(r#"({test} || pod.spec.?os.name.orValue("") == "windows")"#)
    }

    fn pod_context(self) -> String {
        let free = "fsGroup fsGroupChangePolicy seLinuxChangePolicy supplementalGroups \
            supplementalGroupsPolicy";
        let sysctl = object("value", &[("name", &self.one_of(allowed::SYSCTLS))]);
        self.context(free, &[("sysctls", &list("sysctl", MOST_ITEMS, &sysctl))])
    }

    fn container_context(self) -> String {
        let (addable, dropped) = if self.requires(Control::Capabilities) {
            (allowed::RESTRICTED_CAPABILITIES, format!(r#"size($) <= {MOST_ITEMS} && "ALL" in $"#))
        } else {
            (allowed::BASELINE_CAPABILITIES, "true".into())
        };
        let added = list("name", MOST_ITEMS, &format!("$ in {}", cel::list(addable)));
        let own = [
            (
                "allowPrivilegeEscalation",
                self.under(Control::AllowPrivilegeEscalation, "$ == false"),
            ),
            ("capabilities", &object("", &[("drop", &dropped), ("add", &added)])),
            ("privileged", "$ == false"),
            ("procMount", r#"$ == "Default""#),
        ];
        self.context("readOnlyRootFilesystem", &own)
    }

    /// A security context with these fields, and those that pods and containers both have.
    fn context(self, free: &str, own: &[(&str, &str)]) -> String {
        // Counting the fields finds an unknown one more quickly than a loop would.
        let profile = concat!(
            r#"$.type in ["RuntimeDefault","Localhost"]"#,
            " && size($) == (has($.localhostProfile) ? 2 : 1)"
        );
        let windows = "gmsaCredentialSpec gmsaCredentialSpecName runAsUserName";
        let shared = [
            ("runAsNonRoot", self.under(Control::RunAsNonRoot, "$ == true")),
            ("runAsUser", self.under(Control::RunAsUser, "$ != 0")),
            ("seccompProfile appArmorProfile", profile),
            ("seLinuxOptions", &object("level", &[("type", &self.one_of(allowed::SELINUX_TYPES))])),
            ("windowsOptions", &object(windows, &[("hostProcess", "$ == false")])),
        ];
        object(&format!("{free} runAsGroup"), &[own, &shared].concat())
    }

    /// The API server gives a volume without a source an `emptyDir`.
    fn volume(self) -> String {
        let mut keys = [&["name"], allowed::SAFE_VOLUME_SOURCES].concat();
        if self.0.level < Level::Restricted {
            keys.extend(RESTRICTED_VOLUME_SOURCES);
        }
        object(&keys.join(" "), &[])
    }

    /// Annotations are free, except for the legacy ones that choose a profile.
    fn annotations(self) -> String {
        let starts_with = |prefix: &str| format!("key.startsWith({})", cel::literal(prefix));
        let mut is_legacy = vec![starts_with(allowed::APPARMOR_PREFIX)];
        if Control::SeccompProfile.fields(self.0).any(|field| field.name.starts_with("metadata")) {
            is_legacy.push(starts_with(allowed::SECCOMP_PREFIX));
            is_legacy.push(format!("key == {}", cel::literal(allowed::SECCOMP_POD_KEY)));
        }
        let is_confined = r#"$[key] == "runtime/default" || $[key].startsWith("localhost/")"#;
        let is_legacy = cel::any(is_legacy);
        format!("size($) <= {MOST_ANNOTATIONS} && $.all(key, !{is_legacy} || {is_confined})")
    }

    /// Whether leaving out a field of this control is a finding.
    fn requires(self, control: Control) -> bool {
        control.fields(self.0).any(|field| field.can_be_unset)
    }

    /// `test` if the profile runs the control. Otherwise any value passes.
    fn under(self, control: Control, test: &str) -> &str {
        if control.fields(self.0).next().is_some() { test } else { "true" }
    }

    /// The names that a table allows at the profile's version.
    fn one_of(self, table: &[(&str, u8)]) -> String {
        let rows = table.iter().filter(|(_, since)| *since <= self.0.version.minor());
        format!("$ in {}", cel::list(rows.map(|(name, _)| name)))
    }
}

/// A test of the value at `path`.
fn at(path: &str, test: &str) -> String {
    test.replace('$', path)
}

/// An object whose `field`, if it is there, passes `test`.
fn if_set(field: &str, test: &str) -> String {
    at(&format!("$.{field}"), &format!("(!has($) || {test})"))
}

/// A list of at most `longest` items that pass `test`, each in the variable `item`.
fn list(item: &str, longest: usize, test: &str) -> String {
    format!("size($) <= {longest} && $.all({item}, {})", at(item, test))
}

/// An object with no other fields than the `free` ones, and those that pass their test. Names are
/// joined by spaces, and the tests are tried in order.
fn object(free: &str, tested: &[(&str, &str)]) -> String {
    let is_among = |names: &str| format!("key in {}", cel::list(names.split_whitespace()));
    let branches = tested.iter().map(|(names, test)| {
        // An inner loop has a `key` of its own, so a test for several names must not use `object` on `$`.
        let field = if names.contains(' ') { "$[key]".into() } else { format!("$.{names}") };
        format!("{} && {}", is_among(names), at(&field, test))
    });
    // A turn of `filter` takes the API server fewer steps than one of `all`.
    format!("$.filter(key, {} ? false : !{}) == []", is_among(free), cel::any(branches))
}
