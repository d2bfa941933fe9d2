//! What the API server and its controllers do to a manifest before a policy sees it.

pub mod containers;
mod defaults;
pub mod fragment;
mod kind;
mod object;
pub mod pod_security_label;
pub mod pods;
mod request;
pub mod stored;
pub mod validation;

pub(crate) use kind::GroupVersionKind;
pub(crate) use object::{Labels, Object};
pub(crate) use request::AdmissionRequest;
