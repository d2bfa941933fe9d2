//! Judges Kubernetes manifests as Picket's admission policies would. It does no I/O.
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
//! assert_eq!(report.results[0].findings[0].marked.location.start.line, 5);
//! # Ok::<(), picket_check::InputError>(())
//! ```

mod admission;
mod options;
mod outcome;
mod parallel;
mod policy;
mod report;
mod run;
mod server;
mod suggest;

pub use options::{Options, Requester};
pub use picket_yaml::{InputError, Source};
pub use policy::{Mode, Policies};
pub use report::{Finding, Marked, Note, NoteKind, Outcome, Report, Summary};
pub use run::{check, check_with_progress};
pub use suggest::{SuggestedException, Suggestions};
