//! The fields that pod-security objects to.

use std::fmt;

use picket::FieldPath;
use picket::pod_security::{Control, ExceptionId, Fix, Suggestion, Unnameable};
use picket_yaml::Marked;
use serde::Serialize;

use crate::server::pod_security_label::ENFORCE_LABEL;

/// One value of one field that a control objects to.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The control that objects.
    pub control: Control,
    /// The container's name. Absent if the finding is about the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The field's full path in the object.
    pub field: FieldPath,
    /// The field, from the container or the pod spec and without indexes.
    #[serde(skip)]
    pub field_name: &'static str,
    /// The field from which the API server derives this one, if the object itself lacks it.
    #[serde(skip)]
    pub derived_from: Option<FieldPath>,
    /// The file of `source`, if that is a patch and not the file of the object itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Where the field is written, or else its nearest parent. Absent if the object did not come
    /// from a file. It is serialised as `line` and `column`.
    #[serde(flatten, serialize_with = "start_only")]
    pub source: Option<Marked>,
    /// The value as text; `None` if the field is not set.
    pub value: Option<String>,
    /// The entry that the field's list lacks, if that is the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lacks: Option<&'static str>,
    /// What to do about it.
    pub remedy: &'static str,
    /// The edit that removes the finding, if there is one. It is serialised as its class.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "class_only")]
    pub fix: Option<Fix>,
    /// Why the exception that comes closest does not excuse it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<String>,
    /// The image of its container.
    #[serde(skip)]
    pub image: Option<String>,
    /// Whether only the Pods that the object would produce have it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pod_only: bool,
    /// The narrowest exception that excuses it.
    #[serde(skip)]
    pub exception: Result<Suggestion, NoException>,
}

fn start_only<S: serde::Serializer>(source: &Option<Marked>, to: S) -> Result<S::Ok, S::Error> {
    source.as_ref().map(|marked| marked.location.start).serialize(to)
}

fn class_only<S: serde::Serializer>(fix: &Option<Fix>, to: S) -> Result<S::Ok, S::Error> {
    fix.as_ref().map(|fix| fix.class.name()).serialize(to)
}

/// Why no exception can be suggested for a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoException {
    /// An exception could not name the object exactly.
    Unnameable(Unnameable),
    /// The finding is Pod Security Admission's.
    PodSecurityLabel,
    /// The finding is in a namespace that an installed policy never judges.
    SystemNamespace(String),
    /// The report is a brief one.
    NotAsked,
}

impl fmt::Display for NoException {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAsked => formatter.write_str("no exception was asked for"),
            Self::Unnameable(part) => part.fmt(formatter),
            Self::SystemNamespace(name) => write!(
                formatter,
                "the namespace is {name}, which the chart's policy never judges; list it under \
                 exempt.namespaces, or check with --policies"
            ),
            Self::PodSecurityLabel => write!(
                formatter,
                "the Namespace's label {ENFORCE_LABEL} refuses it, and Pod Security Admission \
                 has no exceptions; relax the label once Picket protects the namespace"
            ),
        }
    }
}

/// A finding that an exception excuses.
#[derive(Clone, Debug, Serialize)]
pub struct Excused {
    /// The control that would object.
    pub control: Control,
    /// The container's name. Absent if the finding is about the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The field's full path in the object.
    pub field: FieldPath,
    /// The value as text; `None` if the field is not set.
    pub value: Option<String>,
    /// Every exception that excuses it.
    #[serde(serialize_with = "sets_and_entries")]
    pub by: Vec<ExceptionId>,
}

fn sets_and_entries<S: serde::Serializer>(ids: &[ExceptionId], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(ids.iter().map(|id| serde_json::json!({"set": id.set, "entry": id.path()})))
}
