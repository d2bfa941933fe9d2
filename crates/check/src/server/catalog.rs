//! The plural and the scope of a kind, which a cluster would know and a manifest does not say.

use std::collections::BTreeMap;

use serde_json::Value;

use super::kind::GroupVersionKind;

/// The kinds outside namespaces: Kubernetes' own, then those that Picket's defaults name.
const CLUSTER_SCOPED: &[(&str, &[&str])] = &[
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    ("admissionregistration.k8s.io", &["*"]),
    ("apiextensions.k8s.io", &["*"]),
    ("apiregistration.k8s.io", &["*"]),
    ("authentication.k8s.io", &["*"]),
    (
        "authorization.k8s.io",
        &["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"],
    ),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("flowcontrol.apiserver.k8s.io", &["*"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["*"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    (
        "storage.k8s.io",
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
    ),
    ("crd.projectcalico.org", &["Tier"]),
    ("operator.openshift.io", &["MachineConfiguration"]),
    ("projectcalico.org", &["Tier"]),
];

/// Kubernetes' groups that hold only namespaced kinds.
const NAMESPACED_GROUPS: &[&str] = &[
    "apps",
    "autoscaling",
    "batch",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "policy",
];

/// How a kind is served.
#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub plural: String,
    pub is_namespaced: bool,
    pub is_plural_guessed: bool,
    pub is_scope_guessed: bool,
}

/// The custom resources that the input defines.
#[derive(Default)]
pub(crate) struct Catalog(BTreeMap<(String, String), Resource>);

impl Catalog {
    pub fn define(&mut self, definition: &Value) {
        let spec = &definition["spec"];
        let text = |value: &Value| value.as_str().map(String::from);
        let (kind, plural) = (text(&spec["names"]["kind"]), text(&spec["names"]["plural"]));
        if let (Some(group), Some(kind), Some(plural)) = (text(&spec["group"]), kind, plural) {
            let is_namespaced = spec["scope"] != "Cluster";
            let resource = Resource {
                plural,
                is_namespaced,
                is_plural_guessed: false,
                is_scope_guessed: false,
            };
            self.0.insert((group, kind), resource);
        }
    }

    pub fn resource(&self, gvk: &GroupVersionKind, names_namespace: bool) -> Resource {
        if let Some(resource) = self.0.get(&(gvk.group.clone(), gvk.kind.clone())) {
            return resource.clone();
        }
        let listed = CLUSTER_SCOPED.iter().find(|(group, _)| *group == gvk.group);
        let is_cluster_scoped =
            listed.is_some_and(|(_, kinds)| *kinds == ["*"] || kinds.contains(&&*gvk.kind));
        let is_known = is_cluster_scoped
            || NAMESPACED_GROUPS.contains(&&*gvk.group)
            || listed.is_some_and(|(group, _)| group.is_empty() || group.ends_with(".k8s.io"));
        Resource {
            plural: usual_plural(&gvk.kind),
            is_namespaced: !is_cluster_scoped,
            is_plural_guessed: !is_known,
            is_scope_guessed: !is_known && !names_namespace,
        }
    }
}

fn usual_plural(kind: &str) -> String {
    let word = kind.to_lowercase();
    match word.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if word == "endpoints" => word,
        _ if ["s", "x", "ch", "sh"].iter().any(|end| word.ends_with(end)) => word + "es",
        _ => word + "s",
    }
}
