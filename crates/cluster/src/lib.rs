//! Finds a Kubernetes cluster as kubectl does, and talks to it.
//!
//! [`Target::find`] chooses the cluster, and [`Target::connect`] gives a client that repeats
//! throttled requests. An [`Error`] never quotes a credential or an object.

mod discovery;
mod error;
mod kubeconfig;
mod login;
mod oidc;
mod pages;
mod plugin;
mod proxy;
mod retry;
mod target;
mod tls;
mod transport;
mod trust;

pub use discovery::served_kinds;
pub use error::Error;
pub use pages::{Page, Pages};
pub use target::Target;
