//! Turns other engines' rules into ClusterAdmissionPolicies. It does no I/O.
//!
//! Each source (`kyverno`, `vap`, `admission_config`) is read into a `condition` for every
//! resource and operation. `guards` and `pod_security` draft modules' settings from those,
//! `filters` hands them to the API server, and `output` collects the policies and the `account`.
//! Kyverno's own Pod Security rules are not read but recognised, in `stock`.

mod account;
mod admission_config;
mod cel;
mod condition;
mod draft;
mod error;
mod fields;
mod filters;
mod foreign;
mod guards;
mod kyverno;
mod labels;
mod match_conditions;
mod names;
mod output;
mod overlays;
mod patterns;
mod pod_security;
mod replacements;
mod rules;
mod sources;
mod stock;
mod target;
mod validations;
mod vap;

pub use account::{Account, Changes, Effect, Outcome, Status};
pub use error::RuleError;
pub use output::{Imported, Options};
pub use sources::{import, inspect};
