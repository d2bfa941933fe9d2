//! Finds a Kubernetes cluster as kubectl does, and talks to it.
//!
//! [`Target::find`] chooses the cluster, and [`Target::connect`] gives a client that repeats
//! throttled requests. An [`Error`] never quotes a credential or an object.

mod discovery;
mod error;
mod kubeconfig;
mod pages;
mod proxy;
mod retry;
mod target;

pub use discovery::served_kinds;
pub use error::Error;
pub use pages::{Page, Pages};
pub use target::{Target, Timeouts};
