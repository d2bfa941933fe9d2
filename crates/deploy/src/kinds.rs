//! The plurals and scopes of kinds, which a cluster would know and a manifest does not say.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use picket::Pattern;
use serde_json::Value;

/// The group of webhook configurations and of Kubernetes' own policies.
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";

/// The kinds of [`ADMISSION_GROUP`] that a ValidatingAdmissionPolicy can still see.
pub const WEBHOOK_KINDS: [&str; 2] =
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// The known groups, each with its usual version, its namespaced kinds, and after `|` its other kinds.
/// All have the [`usual_plural`]. The custom kinds that Picket's defaults name have the version `*`.
const GROUPS: &str = "
    /v1 ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate
        ReplicationController ResourceQuota Secret Service ServiceAccount
        | ComponentStatus Namespace Node PersistentVolume
    admissionregistration.k8s.io/v1
        | MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
        ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
    apiextensions.k8s.io/v1 | CustomResourceDefinition
    apiregistration.k8s.io/v1 | APIService
    apps/v1 ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet
    authentication.k8s.io/v1 | SelfSubjectReview TokenReview
    authorization.k8s.io/v1 LocalSubjectAccessReview
        | SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview
    autoscaling/v2 HorizontalPodAutoscaler
    batch/v1 CronJob Job
    certificates.k8s.io/v1 | CertificateSigningRequest ClusterTrustBundle
    coordination.k8s.io/v1 Lease
    discovery.k8s.io/v1 EndpointSlice
    events.k8s.io/v1 Event
    flowcontrol.apiserver.k8s.io/v1 | FlowSchema PriorityLevelConfiguration
    internal.apiserver.k8s.io/v1alpha1 | StorageVersion
    networking.k8s.io/v1 Ingress NetworkPolicy | IPAddress IngressClass ServiceCIDR
    node.k8s.io/v1 | RuntimeClass
    policy/v1 PodDisruptionBudget
    rbac.authorization.k8s.io/v1 Role RoleBinding | ClusterRole ClusterRoleBinding
    resource.k8s.io/v1 ResourceClaim ResourceClaimTemplate | DeviceClass DeviceTaintRule ResourceSlice
    scheduling.k8s.io/v1 | PriorityClass
    storage.k8s.io/v1 CSIStorageCapacity
        | CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass
    crd.projectcalico.org/* | Tier
    helm.cattle.io/* HelmChart
    operator.openshift.io/* | MachineConfiguration
    projectcalico.org/* | Tier";

static KNOWN: LazyLock<Catalog> = LazyLock::new(Catalog::default);

/// How a kind is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The API group; `""` is the core group.
    pub group: String,
    /// The usual version of a built-in kind's group, and `*` for a custom kind.
    pub version: String,
    /// The kind as objects spell it.
    pub kind: String,
    /// The name by which webhook rules and URLs know it.
    pub plural: String,
    /// Whether its objects are in namespaces.
    pub is_namespaced: bool,
}

/// The known kinds. At first they are Kubernetes' own and those that Picket's defaults name.
#[derive(Clone, Debug)]
pub struct Catalog(BTreeMap<String, BTreeMap<String, Kind>>);

impl Default for Catalog {
    fn default() -> Self {
        let mut catalog = Self(BTreeMap::new());
        let (mut group, mut version, mut is_namespaced) = ("", "", true);
        for word in GROUPS.split_whitespace() {
            match word.split_once('/') {
                Some(start) => ((group, version), is_namespaced) = (start, true),
                None if word == "|" => is_namespaced = false,
                None => catalog.add([group, version, word, &usual_plural(word)], is_namespaced),
            }
        }
        catalog
    }
}

impl Catalog {
    /// Adds the kind that a CustomResourceDefinition defines.
    pub fn define(&mut self, definition: &Value) {
        let (spec, names) = (&definition["spec"], &definition["spec"]["names"]);
        let texts = [&spec["group"], &names["kind"], &names["plural"]].map(Value::as_str);
        if let [Some(group), Some(kind), Some(plural)] =
            texts.map(|it| it.filter(|it| !it.is_empty()))
        {
            self.add([group, "*", kind, plural], spec["scope"] != "Cluster");
        }
    }

    /// Looks a kind up.
    pub fn get(&self, group: &str, kind: &str) -> Option<&Kind> {
        self.0.get(group)?.get(kind)
    }

    /// Every known kind, by group and then by name.
    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.0.values().flat_map(BTreeMap::values)
    }

    fn add(&mut self, names: [&str; 4], is_namespaced: bool) {
        let [group, version, kind, plural] = names.map(String::from);
        let kinds = self.0.entry(group.clone()).or_default();
        kinds.insert(kind.clone(), Kind { group, version, kind, plural, is_namespaced });
    }
}

/// Whether the API server itself serves a group, so that no CRD defines its kinds.
pub fn is_built_in_group(group: &str) -> bool {
    KNOWN.0.get(group).is_some_and(|kinds| kinds.values().any(|it| it.version != "*"))
}

/// The plural that Kubernetes' code generators would give a kind.
pub fn usual_plural(kind: &str) -> String {
    let word = kind.to_lowercase();
    match word.strip_suffix('y') {
        Some(stem) if stem.ends_with(|last| !"aeiou".contains(last)) => format!("{stem}ies"),
        _ if word == "endpoints" => word,
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| word.ends_with(end)) => word + "es",
        _ => word + "s",
    }
}

/// Why a guard cannot protect webhook configurations.
pub const NO_WEBHOOK_SEES: &str = "the API server never calls a webhook for \
    admissionregistration.k8s.io, so this rule would guard nothing; use a ValidatingAdmissionPolicy, \
    which does see webhook configurations";
/// Why nothing can protect the other kinds of their group.
pub const NO_POLICY_SEES: &str = "the API server never calls a webhook or a policy for the \
    policies and bindings of admissionregistration.k8s.io, so this rule would guard nothing; only \
    RBAC can protect them";

/// Why no webhook is ever sent what a rule with these patterns is aimed at, if that is so. The API
/// server keeps that group away from webhooks, so that a broken one can always be removed.
pub(crate) fn never_sent(group: &str, kind: &str) -> Option<&'static str> {
    let names_webhooks = WEBHOOK_KINDS.iter().any(|webhook| Pattern::from(kind).matches(webhook));
    // A wider pattern, such as `Validating*`, may be meant for the kinds of other groups.
    let is_aimed = group.starts_with("admissionregistration")
        || admission_kinds().any(|known| known == kind)
        || (names_webhooks && kind.contains("WebhookConfig"));
    let reason = if names_webhooks { NO_WEBHOOK_SEES } else { NO_POLICY_SEES };
    (is_aimed && Pattern::from(group).matches(ADMISSION_GROUP)).then_some(reason)
}

/// The kinds of [`ADMISSION_GROUP`].
pub fn admission_kinds() -> impl Iterator<Item = &'static str> {
    KNOWN.0[ADMISSION_GROUP].keys().map(String::as_str)
}
