//! A list of whole-string globs, which Kyverno and Picket spell alike.

use std::hash::{Hash, Hasher};

use indexmap::IndexSet;
use picket::syntax::has_placeholder;
use picket::{Pattern, is_glob};
use serde::{Serialize, Serializer};

use crate::Result;

/// Alternatives, in the order of their source. Two lists are equal in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patterns {
    literals: IndexSet<String>,
    globs: IndexSet<String>,
}

pub fn glob_matches(glob: &str, text: &str) -> bool {
    Pattern::from(glob).matches(text)
}

/// The accounts of Windows machines end in a dollar sign, and are no placeholders.
pub fn is_placeholder(text: &str) -> bool {
    has_placeholder(text.trim_end_matches('$'))
}

/// Refuses text that its source takes literally, if a pattern would not.
pub fn literal(text: &str) -> Result<&str> {
    let reason = || format!("the * or ? in {text:?} is literal, and Picket would read a wildcard");
    if is_glob(text) { Err(reason().into()) } else { Ok(text) }
}

impl Patterns {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.literals.iter().chain(&self.globs).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.literals.is_empty() && self.globs.is_empty()
    }

    pub fn are_literal(&self) -> bool {
        self.globs.is_empty()
    }

    pub fn match_everything(&self) -> bool {
        self.globs.iter().any(|glob| glob.bytes().all(|byte| byte == b'*'))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.literals.contains(text) || self.globs.iter().any(|glob| glob_matches(glob, text))
    }

    /// Whether this very pattern is listed.
    pub fn contains(&self, pattern: &str) -> bool {
        self.literals.contains(pattern) || self.globs.contains(pattern)
    }

    pub fn filter(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|pattern| keep(pattern)).collect()
    }

    /// The patterns that `other` does not list.
    pub fn without(&self, other: &Self) -> Self {
        self.filter(|pattern| !other.contains(pattern))
    }

    pub fn extend(&mut self, other: Self) {
        self.literals.extend(other.literals);
        self.globs.extend(other.globs);
    }
}

impl<S: AsRef<str>> FromIterator<S> for Patterns {
    fn from_iter<I: IntoIterator<Item = S>>(patterns: I) -> Self {
        let patterns = patterns.into_iter().map(|pattern| pattern.as_ref().to_owned());
        let (globs, literals) = patterns.partition(|pattern| is_glob(pattern));
        Self { literals, globs }
    }
}

impl Hash for Patterns {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.iter().min(), self.iter().max()).hash(state);
    }
}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
