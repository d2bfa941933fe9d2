//! Judges Kubernetes objects as Picket's admission policies would. It does no I/O.
//!
//! A [`Judge`] turns one object into a [`Judgement`]. Whoever read the object adds its [`Origin`],
//! and says in a [`Coverage`] what could not be read. [`check`] does all that for some texts.
//!
//! ```
//! use picket::Module;
//! use picket_check::{Options, Policies, Source, check};
//!
//! let source = |name: &str, text: &str| Source { name: name.into(), text: text.into() };
//! let settings = [source("settings", "level: baseline")];
//! let policies = Policies::of_settings(Module::PodSecurity, &settings)?;
//! let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  hostPID: yes\n";
//!
//! let report = check(&policies, &source("pod.yaml", pod), &Options::default());
//! let answer = &report.objects[0].judgement.answers()[0];
//! assert!(!answer.allowed);
//! assert_eq!(answer.objections[0].path.to_string(), "spec.hostPID");
//! # Ok::<(), picket_check::InputError>(())
//! ```

mod conditions;
mod coverage;
pub mod diff;
pub mod exceptions;
pub mod fix;
pub mod gitops;
mod inquiry;
mod judge;
mod judgement;
mod options;
mod origin;
mod policies;
mod policy;
mod report;
mod server;
mod streams;
mod unjudged;
mod variables;
mod webhook;

pub use coverage::{ANYWHERE, Coverage, Gap, GapKind, Note, NoteKind};
pub use judge::Judge;
pub use judgement::{Answer, Enforcer, Judgement, Mutation, ObjectName, Objection, Unasked};
pub use options::{Options, Requester};
pub use origin::{Fact, FilePosition, Mark, Origin};
pub use picket_deploy::Mode;
pub use picket_yaml::{InputError, Marked, Source};
pub use policies::Policies;
pub use report::{Judged, Report, Row, Summary};
pub use server::pod_security_label::ENFORCE_LABEL;
pub use server::pods::pod_creator;
pub use streams::{Stream, check, judge_streams};
pub use variables::fill_in_defaults;
