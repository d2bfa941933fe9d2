//! What became of each rule.

use std::fmt::{self, Write};

use serde::de::DeserializeOwned;
use serde_json::Value;

use picket_yaml::objects::terminal_safe;

/// Why a rule is not carried over.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub because: String,
    pub instead: &'static str,
}

pub const KEEP_OR_CEL: &str =
    "keep the original, or write the rule for Kubewarden's general cel-policy module";
pub const FIX_SOURCE: &str = "correct the source and import again";

/// A conversion, which may find that the rule cannot be carried over.
pub type Carried<T> = Result<T, Refusal>;

impl Refusal {
    /// For a sound rule that no module covers.
    pub fn beyond(because: impl Into<String>) -> Self {
        Self { because: because.into(), instead: KEEP_OR_CEL }
    }

    /// For a rule that is wrong as it stands.
    pub fn faulty(because: impl Into<String>) -> Self {
        Self { because: because.into(), instead: FIX_SOURCE }
    }
}

/// Reads a part of a source. The types refuse unknown fields, since one may be a condition.
pub fn understand<T: DeserializeOwned>(value: &Value) -> Carried<T> {
    serde_path_to_error::deserialize(without_nulls(value)).map_err(|error| {
        let cause = error.inner().to_string();
        Refusal::beyond(if cause.starts_with("unknown field") {
            format!("the field {} is not understood", error.path())
        } else {
            format!("{} is not understood: {cause}", error.path())
        })
    })
}

/// To Kubernetes, a null field is an absent one.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(map) => {
            let present = map.iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
        }
        scalar => scalar.clone(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Effect {
    Stricter,
    Looser,
    None,
}

/// How the new policies differ from their source.
#[derive(Clone, Debug, Default)]
pub struct Changes(indexmap::IndexSet<(Effect, String)>);

impl Changes {
    /// Something that passed is now denied.
    pub fn stricter(&mut self, why: impl Into<String>) {
        self.0.insert((Effect::Stricter, why.into()));
    }

    /// Something that was denied now passes.
    pub fn looser(&mut self, why: impl Into<String>) {
        self.0.insert((Effect::Looser, why.into()));
    }

    /// Something that can change a verdict in either direction.
    pub fn either_way(&mut self, why: &str) {
        self.stricter(why);
        self.looser(why);
    }

    /// Something that changes no verdict.
    pub fn note(&mut self, what: impl Into<String>) {
        self.0.insert((Effect::None, what.into()));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    fn are_exact(&self) -> bool {
        self.0.iter().all(|(effect, _)| *effect == Effect::None)
    }
}

/// How faithfully a rule was carried over.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Exact,
    Changed,
}

/// The text for standard error.
#[derive(Default)]
pub struct Account {
    text: String,
    exact: usize,
    changed: usize,
    refused: usize,
}

impl Account {
    /// A rule that lives on in `results`.
    pub fn carried(&mut self, subject: &str, results: &[String], mut changes: Changes) -> Status {
        let status = if changes.are_exact() { Status::Exact } else { Status::Changed };
        self.open(subject, status, results);
        changes.0.sort_by_key(|(effect, _)| *effect);
        for (effect, text) in &changes.0 {
            let label = match effect {
                Effect::Stricter => "  stricter",
                Effect::Looser => "  looser",
                Effect::None => "  note",
            };
            self.line(label, text);
        }
        status
    }

    /// Starts an entry. By itself, it is for something whose changes stand with another entry's.
    pub fn open(&mut self, subject: &str, status: Status, results: &[String]) {
        let (count, label) = match status {
            Status::Exact => (&mut self.exact, "exact"),
            Status::Changed => (&mut self.changed, "changed"),
        };
        *count += 1;
        self.line(label, subject);
        results.iter().for_each(|result| self.line("  becomes", result));
    }

    pub fn refused(&mut self, subject: &str, refusal: &Refusal) {
        self.refused += 1;
        self.line("not carried over", subject);
        self.line("  because", &refusal.because);
        self.line("  instead", refusal.instead);
    }

    /// An object that holds no rule.
    pub fn skipped(&mut self, subject: &str) {
        self.line("skipped", subject);
    }

    pub fn is_empty(&self) -> bool {
        self.exact + self.changed + self.refused == 0
    }

    pub fn is_complete(&self) -> bool {
        self.refused == 0
    }

    fn line(&mut self, label: &str, text: &str) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{label}: {}", terminal_safe(text));
    }
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, exact, changed, refused } = self;
        formatter.write_str(text)?;
        let counts = [(exact, "exact"), (changed, "changed"), (refused, "not carried over")];
        let counts = counts.iter().filter(|(count, _)| **count > 0);
        let counts: Vec<String> =
            counts.map(|(count, status)| format!("{count} {status}")).collect();
        if counts.is_empty() { Ok(()) } else { writeln!(formatter, "\n{}", counts.join(", ")) }
    }
}
