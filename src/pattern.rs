//! Whole-string globs.

use std::sync::OnceLock;

use serde::Deserialize;
use wildmatch::WildMatch;

/// A case-sensitive glob: `*` stands for any run of characters, and `?` for one.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(with = "String", description = "", extend("minLength" = 1)))]
pub struct Pattern {
    text: String,
    /// Where the first wildcard is. Most candidates differ before it.
    literal_length: usize,
    /// The rest, compiled on first use: settings are parsed anew for every request.
    tail: OnceLock<WildMatch>,
}

impl Pattern {
    /// Whether all of `candidate` matches.
    pub fn matches(&self, candidate: &str) -> bool {
        let (head, tail) = self.text.split_at(self.literal_length);
        if tail.is_empty() {
            return head == candidate;
        }
        let rest = candidate.strip_prefix(head);
        rest.is_some_and(|rest| self.tail.get_or_init(|| WildMatch::new(tail)).matches(rest))
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for Pattern {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        let literal_length = text.bytes().position(is_wildcard).unwrap_or(text.len());
        Self { text, literal_length, tail: OnceLock::new() }
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

pub(crate) fn is_wildcard(byte: u8) -> bool {
    matches!(byte, b'*' | b'?')
}

/// Whether `text` would be more than a literal as a [`Pattern`].
pub fn is_glob(text: &str) -> bool {
    text.bytes().any(is_wildcard)
}

pub(crate) fn any_matches(patterns: &[Pattern], candidate: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(candidate))
}

/// For a key that narrows a rule only when it is given.
pub(crate) fn admits(patterns: Option<&[Pattern]>, candidate: &str) -> bool {
    patterns.is_none_or(|patterns| any_matches(patterns, candidate))
}
