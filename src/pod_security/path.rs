//! The way from an object to one of its fields.

use std::fmt::Write;

use crate::quote;

const LONGEST_KEY: usize = 128;

/// One step into a map or a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step<K = String> {
    /// Into a map.
    Key(K),
    /// Into a list.
    Index(usize),
}

impl Step<&str> {
    /// Appends to a path such as `spec.containers[0].image` or `metadata.annotations["a.b/c"]`.
    pub(super) fn push_to(&self, path: &mut String) {
        match *self {
            Self::Index(index) => drop(write!(path, "[{index}]")),
            Self::Key(key) if is_plain(key) => {
                if !path.is_empty() {
                    path.push('.');
                }
                path.push_str(key);
            }
            Self::Key(key) => {
                path.push_str("[\"");
                quote::push_printable(path, key, LONGEST_KEY);
                path.push_str("\"]");
            }
        }
    }
}

fn is_plain(key: &str) -> bool {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    (1..=LONGEST_KEY).contains(&key.len()) && key.bytes().all(is_word)
}
