//! One line for each object, and a count at the end.

use std::collections::BTreeMap;
use std::io::{self, Write};

use picket_yaml::objects::terminal_safe;

/// What happened to an object, or would in a dry run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Created,
    Configured,
    Replaced,
    Unchanged,
    Pruned,
    Skipped,
    NotServed,
    Failed,
}

impl Outcome {
    fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Replaced => "replaced",
            Self::Unchanged => "unchanged",
            Self::Pruned => "pruned",
            Self::Skipped => "skipped",
            Self::NotServed => "not served",
            Self::Failed => "failed",
        }
    }
}

#[derive(Default)]
pub struct Report {
    counts: BTreeMap<Outcome, usize>,
}

impl Report {
    pub fn add(&mut self, outcome: Outcome, subject: &str) {
        *self.counts.entry(outcome).or_default() += 1;
        say(&format!("{:<10}  {subject}", outcome.word()));
    }

    pub fn has(&self, outcome: Outcome) -> bool {
        self.counts.contains_key(&outcome)
    }

    /// Whether any object of the input is in the cluster now.
    pub fn installed_any(&self) -> bool {
        self.counts.range(..=Outcome::Unchanged).next().is_some()
    }

    pub fn summarize(&self, dry_run: bool) {
        let counts =
            self.counts.iter().map(|(outcome, count)| format!("{count} {}", outcome.word()));
        let mode = if dry_run { " (dry run: nothing was changed)" } else { "" };
        say(&format!("{}{mode}", counts.collect::<Vec<_>>().join(", ")));
    }
}

/// A closed pipe must not stop a run halfway.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{}", terminal_safe(line));
}
