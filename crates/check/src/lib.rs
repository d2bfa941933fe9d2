//! Judges Kubernetes manifests as Picket's admission policies would. It does no I/O.

mod source;
pub mod yaml;

pub use source::{InputError, Source};
