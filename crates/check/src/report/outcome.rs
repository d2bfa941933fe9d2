//! The verdict of one policy on one object.

use picket::{FieldPath, Module};
use picket_deploy::Mode;
use picket_yaml::objects::title;
use picket_yaml::{Location, Marked};
use serde::Serialize;
use serde_json::value::RawValue;

use super::finding::{Excused, Finding, NoException};
use super::note::Origin;

/// What one policy says of one object, and of the Pods that it would produce.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// Where the object starts, if it came from a file.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// Where the object was read. For rendered output, `origin` is the file that it came from.
    #[serde(skip)]
    pub read_at: Option<Origin>,
    /// The Kustomization or the chart whose output the object is, if it is rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_from: Option<String>,
    /// Whether a rendered object's fixes can be made at `origin`, with their paths as they are.
    #[serde(skip)]
    pub is_editable: bool,
    /// The kubeconfig context of the cluster that the object came from, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The object's `apiVersion`.
    #[serde(skip)]
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Empty outside namespaces.
    pub namespace: String,
    /// The object's name, or else its `generateName`.
    pub name: String,
    /// The policy's name, or that of the part of Kubernetes that gives this verdict.
    pub policy: String,
    /// Whether `namespace` is only the one for objects that name none.
    #[serde(skip)]
    pub is_namespace_assumed: bool,
    /// The policy's module.
    #[serde(skip)]
    pub module: Option<Module>,
    /// Whether the verdict is a policy's or Kubernetes' own.
    pub enforcer: Enforcer,
    /// The policy's mode.
    pub mode: Mode,
    /// Whether the cluster would admit the object and its Pods.
    pub allowed: bool,
    /// Why the policy objects to the object, or else to its Pods. Empty if it does not.
    pub message: String,
    /// What the policy says of the Pods, where that is not what it says of the object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pod_message: String,
    /// The fields that pod-security objects to, and that no exception excuses.
    pub findings: Vec<Finding>,
    /// The findings that an exception excuses.
    pub excused: Vec<Excused>,
    /// What had to be assumed for the policy to apply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    /// The warnings that the user would see, for the object or else for its Pods.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// How the policy changes the object. It is not serialised, since values can be secret.
    #[serde(skip)]
    pub change: Option<Change>,
    /// How the policy changes the first of the object's Pods that it changes.
    #[serde(skip)]
    pub pod_change: Option<Change>,
    /// What to point at when there are no findings: the object's name, or an unreadable field.
    #[serde(skip)]
    pub field: FieldPath,
    /// How `field` is written, if the object came from a file.
    #[serde(skip)]
    pub source: Option<Marked>,
}

impl Outcome {
    /// Frees what no format prints.
    pub(crate) fn abridge(&mut self) {
        self.warnings = Vec::new();
        self.source = self.source.take().filter(|_| self.has_objection());
        for finding in self.findings.iter_mut().filter(|finding| finding.exception.is_ok()) {
            finding.exception = Err(NoException::NotAsked);
        }
    }

    /// Whether the policy changes the object or its Pods.
    pub fn has_change(&self) -> bool {
        self.change.is_some() || self.pod_change.is_some()
    }

    /// Whether the policy objects, be it only with a warning.
    pub fn has_objection(&self) -> bool {
        !self.message.is_empty()
    }

    /// The object, such as `Deployment shop/web`. It is not yet safe to print.
    pub fn object(&self) -> String {
        title(&self.kind, &self.namespace, &self.name)
    }
}

/// The part of a cluster that gives a verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Enforcer {
    /// One of the policies.
    #[default]
    Policy,
    /// Kubernetes' own admission, which follows the Namespace's labels. Only refusals are reported.
    PodSecurityAdmission,
    /// The API server's validation. Only refusals are reported.
    Validation,
}

/// An object before and after a policy has changed it.
#[derive(Clone, Debug)]
pub struct Change {
    /// What the policy was sent.
    pub before: Box<RawValue>,
    /// What it made of that.
    pub after: Box<RawValue>,
}

/// An object that a policy's rules cover, but that the API server would not send to it.
#[derive(Clone, Debug)]
pub struct Unasked {
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Empty outside namespaces.
    pub namespace: String,
    /// The object's name, or else its `generateName`.
    pub name: String,
    /// The policy's name.
    pub policy: String,
    /// Why, such as `namespace kube-system is not selected`.
    pub reason: String,
    /// Where the object's name is written, if it came from a file.
    pub location: Option<Location>,
}

impl Unasked {
    /// The object, such as `Deployment shop/web`. It is not yet safe to print.
    pub fn object(&self) -> String {
        title(&self.kind, &self.namespace, &self.name)
    }
}
