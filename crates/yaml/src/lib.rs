//! Reads YAML and JSON as kubectl does, and remembers where each field is written.
//!
//! ```
//! use picket::path;
//! use picket_yaml as yaml;
//!
//! let document = yaml::single("# A comment\nspec: {hostPID: yes, mode: 0644}")?;
//! assert_eq!(document.value, serde_json::json!({"spec": {"hostPID": true, "mode": 420}}));
//! assert_eq!(document.locate(&path!["spec", "mode"]).start, yaml::Position { line: 2, column: 22 });
//! # Ok::<(), yaml::Error>(())
//! ```

mod compose;
mod json;
mod libyaml;
mod list;
mod locate;
mod node;
pub mod objects;
mod part;
mod scalar;
mod source;
mod split;
mod syntax;

use std::fmt;

use picket::Step;
use serde::Serialize;
use serde_json::Value;

pub use locate::{Excerpt, Location};
use node::Node;
pub use part::{PART_SIZE, Part, parts};
pub use source::{InputError, Source};

/// The most text that is read as one file, in bytes.
pub const LARGEST_TEXT: usize = 256 << 20;
/// The deepest nesting of maps and lists. policy-server reads no object that is deeper.
pub const DEEPEST_NESTING: usize = 125;

/// A place in a text. Both numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

impl Position {
    /// Where a text starts.
    pub const START: Self = Self { line: 1, column: 1 };
}

/// Why a document cannot be read. It never quotes the text, which may be a Secret's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where reading stopped.
    pub position: Position,
    /// What is wrong there.
    pub problem: String,
}

impl Error {
    fn new(position: Position, problem: impl Into<String>) -> Self {
        Self { position, problem: problem.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.position.line, self.position.column, self.problem)
    }
}

impl std::error::Error for Error {}

/// A document, or an item of a `List`.
#[derive(Clone, Debug)]
pub struct Document<'t> {
    /// Its meaning, with aliases and merge keys resolved.
    pub value: Value,
    root: Node<'t>,
    text: &'t str,
}

impl<'t> Document<'t> {
    fn new(root: Node<'t>, text: &'t str) -> Self {
        Self { value: root.to_value(), root, text }
    }

    /// Where it starts.
    pub fn position(&self) -> Position {
        self.root.span.start.position
    }

    /// Whether it has an `apiVersion` and a `kind`, as every Kubernetes object does.
    pub fn is_object(&self) -> bool {
        ["apiVersion", "kind"]
            .iter()
            .all(|key| self.value[key].as_str().is_some_and(|s| !s.is_empty()))
    }

    /// Finds a field, or else its nearest parent.
    pub fn locate(&self, path: &[Step]) -> Location {
        locate::find(&self.root, path).location()
    }

    /// The source of what [`Self::locate`] finds.
    pub fn excerpt(&self, path: &[Step]) -> Excerpt {
        locate::find(&self.root, path).excerpt(self.text)
    }
}

/// Each document that is not empty, one at a time, with the items of a `List` in its place.
/// A broken document does not stop those after it.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Document<'_>, Error>> {
    parts(text).flat_map(Part::documents)
}

/// The only document of a text, such as a module's settings. An empty text is null.
pub fn single(text: &str) -> Result<Document<'_>, Error> {
    let mut roots = parts(text).flat_map(Part::roots);
    let first = roots.next().transpose()?.unwrap_or(Node::EMPTY);
    match roots.next().transpose()? {
        None => Ok(Document::new(first, text)),
        Some(second) => Err(Error::new(second.span.start.position, "expected only one document")),
    }
}
