//! Kyverno's stock Pod Security policies, which spell the standards out as one rule for each control.
//!
//! A rule is recognised by the digest of its `check`, which `published` maps to the `violation`s
//! that it denies. Its `reach` is read as any other rule's, and `merge` joins the rules into policies.

mod check;
mod exception_sets;
mod merge;
mod published;
mod reach;
#[cfg(test)]
mod tests;
mod violation;

pub use check::Check;
pub use merge::{groups, merge};
pub use published::StockRule;
pub use reach::{Excuse, Reach};
