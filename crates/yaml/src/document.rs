//! A document's value, with the way back to its source.

use std::ops::Range;

use picket::Step;
use serde_json::Value;

use crate::class::Class;
use crate::locate::{self, Location, Marked};
use crate::node::Node;
use crate::position::Position;
use crate::{Error, split};

/// A document, or an item of a `List`.
#[derive(Clone, Debug)]
pub struct Document<'t> {
    /// The document's meaning, with aliases and merge keys resolved.
    pub value: Value,
    class: Class,
    pub(super) root: Node<'t>,
    text: &'t str,
}

impl<'t> Document<'t> {
    pub(super) fn new(root: Node<'t>, class: Class, text: &'t str) -> Self {
        Self { value: root.to_value(), class, root, text }
    }

    /// Where the document starts.
    pub fn position(&self) -> Position {
        self.root.span.start.position
    }

    /// The bytes of the file that it is in, between one `---` and the next.
    pub fn bytes(&self) -> Range<usize> {
        let chunks = split::chunks(self.text);
        let chunk = chunks.take_while(|it| it.start.offset <= self.root.span.start.offset).last();
        chunk.map_or(0..0, |it| it.bytes())
    }

    /// Refuses a map that has a key twice, since what the first one says would be lost.
    pub fn refuse_repeated_keys(&self) -> Result<(), Error> {
        self.root.refuse_repeated_keys()
    }

    /// Whether the document is a Kubernetes object.
    pub fn class(&self) -> Class {
        self.class
    }

    /// Finds a field, or else its nearest parent. An item that has a name is found by that name.
    pub fn locate(&self, path: &[Step]) -> Location {
        locate::find(&self.root, path).0.into()
    }

    /// What [`Self::locate`] finds, with its source.
    pub fn mark(&self, path: &[Step]) -> Marked {
        let (field, context) = locate::find(&self.root, path);
        Marked { location: field.into(), excerpt: locate::excerpt(self.text, field, context) }
    }
}
