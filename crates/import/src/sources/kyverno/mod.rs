//! Kyverno's policies and PolicyExceptions, in both of its API groups.

mod cel_exceptions;
pub mod cluster_policy;
mod conditions;
mod differences;
mod exceptions;
mod exclusions;
mod images;
mod kinds;
mod matching;
mod name_rule;
mod pod_rule;
mod rule;
mod schema;
pub mod validating_policy;
mod webhook;
mod workloads;
