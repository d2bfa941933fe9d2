//! Judges Kubernetes objects as Picket's admission policies would. It does no I/O.
//!
//! A [`Judge`] takes objects from anywhere, one at a time. [`check`] gives it those of some files.
//!
//! ```
//! use picket::Module;
//! use picket_check::{Options, Policies, Source, check};
//!
//! let source = |name: &str, text: &str| Source { name: name.into(), text: text.into() };
//! let policies = Policies::of_module(Module::PodSecurity, &source("settings", "level: baseline"))?;
//! let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  hostPID: yes\n";
//!
//! let report = check(&policies, &[source("pod.yaml", pod)], &Options::default());
//! assert!(!report.results[0].allowed);
//! assert_eq!(report.results[0].findings[0].field.to_string(), "spec.hostPID");
//! # Ok::<(), picket_check::InputError>(())
//! ```

mod conditions;
mod exceptions;
pub mod fix;
mod judge;
mod manifests;
mod options;
mod outcome;
pub mod parallel;
mod policies;
mod policy;
mod report;
mod server;
mod unjudged;
mod variables;
mod webhook;

pub use exceptions::inventory::{Inventory, Listed, Missing, Remark, Workload};
pub use exceptions::sets::{SuggestedSet, SuggestedSets};
pub use judge::Judge;
pub use manifests::{check, check_with_progress, judge_for};
pub use options::{Options, Requester};
pub use picket_deploy::Mode;
pub use picket_yaml::{InputError, Marked, Source};
pub use policies::Policies;
pub use report::{
    Change, Enforcer, ExceptionSets, Excused, Finding, NoException, Note, NoteKind, Origin,
    Outcome, Report, Review, Scope, Summary, Unasked,
};
pub use server::pod_security_label::ENFORCE_LABEL;
pub use server::pods::pod_creator;
