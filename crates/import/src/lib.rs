//! Turns other engines' rules into ClusterAdmissionPolicies. It does no I/O.
//!
//! Each of the `sources` is read into conditions on a `request`, one for every resource and
//! operation. `draft` chooses modules and settings for those, and `output` makes policies of them.
//! The `account` says what became of each rule, with `advice` where it was not carried over.
//! Kyverno's own Pod Security rules are not read but recognised, in `stock`.

mod account;
mod advice;
mod cel;
mod draft;
mod error;
mod fields;
mod output;
mod request;
mod sources;
mod stock;

pub use account::Account;
use account::Changes;
use error::{Result, RuleError, require};
pub use output::{Imported, Options};
pub use sources::import;

/// The values of each key, in the order in which they came.
fn grouped<K: std::hash::Hash + Eq, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> indexmap::IndexMap<K, Vec<V>> {
    let mut groups = indexmap::IndexMap::<K, Vec<V>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}
