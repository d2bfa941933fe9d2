//! Kyverno names kinds, and a webhook names resources.

use std::any::TypeId;

use k8s_openapi::api::{apps, batch, core, networking, policy, rbac, scheduling, storage};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use k8s_openapi::{NamespaceResourceScope, Resource};
use picket::is_glob;
use serde::Deserialize;

use crate::account::{Carried, Refusal};
use crate::condition::{Condition, Field};
use crate::patterns::glob_matches;
use crate::target::{ANY, Target};
use picket_yaml::objects::Object;

/// What the requests of subresources hold. Older policies name these in place of `Pod/exec`.
const SUBRESOURCE_KINDS: [&str; 10] = [
    "Binding",
    "Eviction",
    "NodeProxyOptions",
    "PodAttachOptions",
    "PodExecOptions",
    "PodPortForwardOptions",
    "PodProxyOptions",
    "Scale",
    "ServiceProxyOptions",
    "TokenRequest",
];

/// An entry of `kinds`, as `[group/][version/]Kind[/subresource]`. Each part is a glob.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct KindSelector {
    pub text: String,
    group: String,
    version: String,
    pub kind: String,
    pub subresource: String,
}

impl TryFrom<String> for KindSelector {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut parts: Vec<&str> = text.split('/').collect();
        let last = parts.pop().unwrap_or_default();
        parts.extend(last.split('.'));
        let [group, version, kind, subresource] = match parts[..] {
            [kind] => [ANY, ANY, kind, ""],
            [ANY, subresource] if subresource == subresource.to_lowercase() => {
                [ANY, ANY, ANY, subresource]
            }
            [version, kind] if is_version(version) => [ANY, version, kind, ""],
            [kind, subresource] => [ANY, ANY, kind, subresource],
            [version, kind, subresource] if is_version(version) => {
                [ANY, version, kind, subresource]
            }
            [group, version, kind] => [group, version, kind, ""],
            [group, version, kind, subresource] => [group, version, kind, subresource],
            _ => return Err("a kind has at most four parts"),
        }
        .map(str::to_owned);
        Ok(Self { text, group, version, kind, subresource })
    }
}

fn is_version(text: &str) -> bool {
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
    text == ANY
        || text.strip_prefix('v').is_some_and(|rest| {
            let stage = rest.split_once("alpha").or_else(|| rest.split_once("beta"));
            stage.map_or(is_number(rest), |(major, minor)| is_number(major) && is_number(minor))
        })
}

impl KindSelector {
    pub fn names_group(&self) -> bool {
        self.group != ANY
    }

    /// When it selects a request for `target`.
    pub fn selects(&self, target: &Target) -> Carried<Condition> {
        let is_built_in = !self.names_group()
            || ["", "authentication.k8s.io", "autoscaling", "policy"].contains(&&*self.group);
        if !self.subresource.is_empty() || (is_built_in && SUBRESOURCE_KINDS.contains(&&*self.kind))
        {
            return Err(Refusal::beyond(format!("it goes by a subresource ({})", self.text)));
        }
        let part = |field: Field, glob: &str, known: &str| match known {
            ANY => Condition::matches(field, [glob].iter().collect()),
            _ => Condition::constant(glob_matches(glob, known)),
        };
        // A resource with no name has to be told from others by its kind.
        let kind = if target.resource == ANY { ANY } else { &target.kind };
        Ok(Condition::all([
            part(Field::ApiGroup, &self.group, &target.group),
            part(Field::ApiVersion, &self.version, &target.version),
            part(Field::Kind, &self.kind, &target.kind),
            part(Field::Kind, &target.kind, kind),
        ]))
    }
}

/// The kinds whose plurals are known.
pub struct Kinds(Vec<Target>);

fn built_in<R: Resource<Scope: 'static>>() -> Target {
    let is_namespaced = TypeId::of::<R::Scope>() == TypeId::of::<NamespaceResourceScope>();
    let target = Target::new(R::GROUP, R::VERSION, R::URL_PATH_SEGMENT, R::KIND);
    Target { is_namespaced: Some(is_namespaced), ..target }
}

fn custom(group: &str, plural: &str, kind: &str, is_namespaced: bool) -> Target {
    Target { is_namespaced: Some(is_namespaced), ..Target::new(group, ANY, plural, kind) }
}

macro_rules! built_in {
    ($($group:ident: $($kind:ident)+;)+) => { [$($(built_in::<$group::v1::$kind>(),)+)+] };
}

impl Kinds {
    /// Knows the usual built-in kinds, those of Picket's defaults, and the CRDs among `objects`.
    pub fn new(objects: &[Object]) -> Self {
        let mut known = Vec::from(built_in! {
            core: ConfigMap LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod
                PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount;
            apiextensions: CustomResourceDefinition;
            apps: DaemonSet Deployment ReplicaSet StatefulSet;
            batch: CronJob Job;
            networking: Ingress IngressClass NetworkPolicy;
            policy: PodDisruptionBudget;
            rbac: ClusterRole ClusterRoleBinding Role RoleBinding;
            scheduling: PriorityClass;
            storage: StorageClass;
        });
        known.extend([
            custom("helm.cattle.io", "helmcharts", "HelmChart", true),
            custom("operator.openshift.io", "machineconfigurations", "MachineConfiguration", false),
            custom("projectcalico.org", "tiers", "Tier", false),
            custom("crd.projectcalico.org", "tiers", "Tier", false),
        ]);
        for crd in objects.iter().filter(|object| object.kind() == "CustomResourceDefinition") {
            let [group, plural, kind, scope] = ["group", "names/plural", "names/kind", "scope"]
                .map(|path| crd.text(&format!("/spec/{path}")));
            if !group.is_empty() && !plural.is_empty() {
                known.push(custom(group, plural, kind, scope != "Cluster"));
            }
        }
        Self(known)
    }

    /// Whether a resource is known to be outside namespaces.
    pub fn is_cluster_scoped(&self, target: &Target) -> bool {
        let mut global = self.0.iter().filter(|known| known.is_namespaced == Some(false));
        global.any(|known| target.includes(&known.group, &known.resource))
    }

    /// The resources that a selector stands for. A plural is never guessed: for an unknown kind,
    /// the webhook takes every resource of the group, and a match condition picks the kind.
    pub fn targets(&self, selector: &KindSelector) -> Vec<Target> {
        let exact = |glob: &str| if is_glob(glob) { ANY.to_owned() } else { glob.to_owned() };
        let version = exact(&selector.version);
        let fits = |known: &&Target| {
            known.kind == selector.kind && (selector.group == ANY || selector.group == known.group)
        };
        let pinned = |known: &Target| match version.as_str() {
            ANY => known.clone(),
            _ => Target { version: version.clone(), ..known.clone() },
        };
        let mut targets: Vec<Target> = self.0.iter().filter(fits).map(pinned).collect();
        if targets.is_empty() {
            targets.push(Target::new(
                &exact(&selector.group),
                &version,
                ANY,
                &exact(&selector.kind),
            ));
        }
        targets
    }
}
