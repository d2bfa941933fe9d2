//! The way from an object to one of its fields.

use std::fmt;

use serde_json::Value;

use crate::quote;

const LONGEST_KEY: usize = 128;

/// One step into a map or a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step<K = String> {
    /// Into a map.
    Key(K),
    /// Into a list.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<Step<&str>> for Step {
    fn from(step: Step<&str>) -> Self {
        match step {
            Step::Key(key) => key.into(),
            Step::Index(index) => index.into(),
        }
    }
}

impl Step {
    pub(crate) fn borrowed(&self) -> Step<&str> {
        match self {
            Self::Key(key) => Step::Key(key),
            Self::Index(index) => Step::Index(*index),
        }
    }
}

impl Step<&str> {
    /// Adds the step to the text of a path.
    pub(crate) fn push_to(self, path: &mut String) {
        match self {
            Self::Index(index) => path.extend(["[", &index.to_string(), "]"]),
            Self::Key(key) if is_plain(key) => {
                path.extend((!path.is_empty()).then_some('.'));
                path.push_str(key);
            }
            Self::Key(key) => path.extend(["[\"", &quote::printable(key, LONGEST_KEY), "\"]"]),
        }
    }
}

fn is_plain(key: &str) -> bool {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    (1..=LONGEST_KEY).contains(&key.len()) && key.bytes().all(is_word)
}

/// The steps from a document to one of its fields. The empty path is the document itself.
///
/// ```
/// let path = picket::path!["spec", "containers", 0].key("a.b");
/// assert_eq!(path.to_string(), r#"spec.containers[0]["a.b"]"#);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<Step>);

/// Makes a [`FieldPath`] of keys and indexes.
#[macro_export]
macro_rules! path {
    ($($step:expr),* $(,)?) => {
        $crate::FieldPath(vec![$($crate::Step::from($step)),*])
    };
}

impl FieldPath {
    /// The path of an entry of the map at this path.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(key.into());
        self
    }

    /// The path of an item of the list at this path.
    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(index.into());
        self
    }

    /// The value at this path in `document`, if there is one.
    pub fn get_in<'v>(&self, document: &'v Value) -> Option<&'v Value> {
        self.iter().try_fold(document, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// This path, followed by one that starts where it ends.
    #[must_use]
    pub fn join(&self, rest: &Self) -> Self {
        Self([&self.0[..], &rest.0].concat())
    }
}

impl std::ops::Deref for FieldPath {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

/// The text is safe to print, and cuts very long keys short.
impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.iter().for_each(|step| step.borrowed().push_to(&mut text));
        formatter.write_str(&text)
    }
}

impl serde::Serialize for FieldPath {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
