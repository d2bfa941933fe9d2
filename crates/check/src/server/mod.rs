//! What the API server and its controllers do to a manifest before a policy sees it.

pub mod containers;
pub mod defaults;
pub mod fragment;
pub mod kind;
pub mod object;
pub mod pod_security_label;
pub mod pods;
pub mod request;
pub mod stored;
pub mod validation;
