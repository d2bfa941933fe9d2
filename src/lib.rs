//! Picket's admission decisions, as pure functions of settings and a request.
//!
//! Each [`Policy`] is its parsed settings plus one method. The wasm modules, the command line,
//! the controller and the playground are adapters around them.
//!
//! ```
//! use picket::{Module, Request};
//!
//! let policy = Module::PodSecurity.configure(r#"{"level": "baseline"}"#)?;
//! let request = Request::from_json(
//!     r#"{"kind": {"group": "", "kind": "Pod"}, "operation": "CREATE",
//!         "object": {"spec": {"hostPID": true}}}"#,
//! )?;
//! assert_eq!(
//!     policy.review(request).denial.as_deref(),
//!     Some(r#"violates PodSecurity "baseline:latest": host namespaces (hostPID=true)"#),
//! );
//! # Ok::<(), picket::FieldError>(())
//! ```

#[macro_use]
mod json;
#[macro_use]
mod keywords;

pub mod ca_hint;
mod cluster;
mod decode;
mod deferred;
mod edit;
mod error;
mod guards;
#[doc(hidden)]
pub mod guest;
mod metadata;
mod module;
mod path;
mod pattern;
pub mod pod_security;
mod policy;
pub mod quote;
mod request;
#[cfg(feature = "schema")]
mod schema;
mod selector;
mod sorted;
mod split;
pub mod syntax;
mod verdict;

pub use ca_hint::CaHint;
pub use cluster::Cluster;
pub use error::FieldError;
pub use guards::{
    DeleteGuard, DeleteRule, HELMCHART_CRD, HelmChartBlock, SingletonName, SingletonRule,
    UNINSTALL_JOB_PREFIX, UNLOCK_ANNOTATION, UNMANAGED_ANNOTATION,
};
pub use json::{List, Text};
pub use module::{AnyPolicy, Module};
pub use path::{FieldPath, Step};
pub use pattern::{Pattern, is_glob};
pub use pod_security::{PodDefaults, PodSecurity};
pub use policy::{Policy, evaluate};
pub use request::{GroupKind, Operation, Request, User};
pub use selector::{LabelSelector, Operator, Requirement};
pub use verdict::Verdict;
