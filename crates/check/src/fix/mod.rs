//! Makes the fixes that the findings of a report carry, in the text that the report is about.
//!
//! ```
//! use picket::Module;
//! use picket_check::{Options, Policies, Source, check, fix};
//!
//! let source = |text: &str| Source { name: "pod.yaml".into(), text: text.into() };
//! let policies = Policies::of_module(Module::PodSecurity, &source(""))?;
//! let pod = [source("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{}]}}")];
//!
//! let report = check(&policies, &pod, &Options::default());
//! let fixed = fix::apply(&pod[0], &report.results, |_, finding| finding.container.is_some());
//! assert!(fixed.text.contains("allowPrivilegeEscalation: false"));
//! # Ok::<(), picket_check::InputError>(())
//! ```

mod in_place;
mod patch;
mod plan;

pub use in_place::{Fixed, apply, edit};
pub use patch::{Patch, patches};
pub use plan::{Plan, plans};
