//! What a run has done.

use std::collections::BTreeMap;

/// What happened to an object, or would in a dry run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    /// It was not in the cluster before.
    Created,
    /// It was edited in place.
    Configured,
    /// It was deleted and created anew, because it could not be edited.
    Replaced,
    /// It was already as the input has it.
    Unchanged,
    /// It had left the set, and was deleted.
    Pruned,
    /// It was left alone on purpose.
    Skipped,
    /// The cluster has no version of its kind.
    #[strum(to_string = "not served")]
    NotServed,
    /// It was refused or held back.
    Failed,
}

/// Passes on each object's effect as it happens, and keeps what the end of the run needs.
pub struct Report {
    announce: fn(Effect, &str),
    /// How many objects had each effect.
    pub counts: BTreeMap<Effect, usize>,
    /// What the run could not do, apart from single objects.
    pub warnings: Vec<String>,
}

impl Report {
    /// `announce` gets an effect, and a line that names the object.
    pub fn new(announce: fn(Effect, &str)) -> Self {
        Self { announce, counts: BTreeMap::new(), warnings: Vec::new() }
    }

    /// Records one object.
    pub fn add(&mut self, effect: Effect, subject: &str) {
        *self.counts.entry(effect).or_default() += 1;
        (self.announce)(effect, subject);
    }
}
