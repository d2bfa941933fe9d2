//! The labels with which a Namespace turns on Kubernetes' own Pod Security Admission.

use std::fmt::Display;
use std::str::FromStr;

use picket::pod_security::{Level, Profile, Version};
use picket::{FieldError, path};

use super::Labels;

/// The label that names the level which Pod Security Admission enforces in a namespace.
pub const ENFORCE_LABEL: &str = "pod-security.kubernetes.io/enforce";
const VERSION_LABEL: &str = "pod-security.kubernetes.io/enforce-version";

/// What the labels enforce. As in the API server, a label that is not valid counts as the strictest.
pub(crate) fn enforced(labels: &Labels) -> Option<Profile> {
    let level = read(labels, ENFORCE_LABEL).unwrap_or(Some(Level::Restricted))?;
    let version = read(labels, VERSION_LABEL).ok().flatten().unwrap_or_default();
    Some(Profile { level, version })
}

/// The API server takes no new Namespace with such a label that is not valid.
pub(crate) fn validate(labels: &Labels) -> Result<(), FieldError> {
    read::<Level>(labels, ENFORCE_LABEL).and(read::<Version>(labels, VERSION_LABEL)).map(drop)
}

fn read<T: FromStr<Err: Display>>(labels: &Labels, key: &str) -> Result<Option<T>, FieldError> {
    let parsed = labels.get(key).and_then(|value| value.as_str()).map(T::from_str).transpose();
    let path = || path!["metadata", "labels", key];
    parsed.map_err(|error| FieldError { path: path(), problem: error.to_string() })
}
