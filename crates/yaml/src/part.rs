//! Groups a file's documents into parts, which threads can read side by side.

use crate::compose;
use crate::node::{Content, Node};
use crate::position::Chunk;
use crate::{Class, Document, Error, Position, class, list, long_list, split};

/// The most text that is read as one file, in bytes.
pub const LARGEST_TEXT: usize = 256 << 20;
/// A part ends with the document that brings it to so many bytes.
pub const PART_SIZE: usize = 64 << 10;

/// Documents that follow each other in a file, or items that do so in a long List.
pub struct Part<'t> {
    pub(super) file: &'t str,
    pub(super) chunks: Vec<Chunk<'t>>,
    pub(super) size: usize,
}

/// The parts of a file, in order. Even an empty file has one.
pub fn parts(file: &str) -> impl Iterator<Item = Part<'_>> {
    let chunks = split::chunks(if file.len() > LARGEST_TEXT { "" } else { file });
    let chunks = chunks.flat_map(|chunk| {
        let items = (chunk.text.len() > PART_SIZE).then(|| long_list::items(&chunk)).flatten();
        items.unwrap_or_else(|| vec![chunk])
    });
    let mut chunks = chunks.peekable();
    let mut is_first = true;
    std::iter::from_fn(move || {
        let mut part = Part { file, chunks: Vec::new(), size: 0 };
        while let Some(chunk) = chunks.next_if(|_| part.size < PART_SIZE) {
            part.size += chunk.text.len();
            part.chunks.extend((!chunk.text.is_empty()).then_some(chunk));
        }
        (std::mem::take(&mut is_first) || part.size > 0).then_some(part)
    })
}

impl<'t> Part<'t> {
    /// Leaves out, unparsed, the documents whose source is not wanted.
    pub fn only(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        // The items of a typed list need not name their kind.
        self.chunks.retain(|it| {
            is_wanted(it.text) || it.item_of.as_ref().is_some_and(|list| is_wanted(&list.kind))
        });
        self
    }

    /// See [`documents`].
    pub fn documents(self) -> impl Iterator<Item = Result<Document<'t>, Error>> {
        let (file, too_large) = (self.file, refuse_too_large(self.file).err());
        let mut budget = compose::alias_budget(self.size);
        let documents =
            self.chunks.into_iter().flat_map(move |it| read_chunk(&it, file, &mut budget));
        documents.chain(too_large.map(Err))
    }
}

fn refuse_too_large(file: &str) -> Result<(), Error> {
    if file.len() > LARGEST_TEXT {
        return Err(Error::new(Position::START, format!("larger than {} MiB", LARGEST_TEXT >> 20)));
    }
    Ok(())
}

pub(super) fn read_chunk<'t>(
    chunk: &Chunk<'t>,
    file: &'t str,
    budget: &mut usize,
) -> Vec<Result<Document<'t>, Error>> {
    let mut documents = Vec::new();
    let list = chunk.item_of.as_deref();
    for root in compose::roots(chunk, budget) {
        match root {
            Ok(Node { content: Content::Null, .. }) if list.is_none() => {}
            // An item in block style keeps its dash, so it reads as a list of one.
            Ok(root) if list.is_some() && !chunk.is_json && !root.items().is_empty() => {
                root.items().iter().for_each(|it| list::flatten(it, list, file, &mut documents));
            }
            Ok(root) => list::flatten(&root, list, file, &mut documents),
            Err(error) => documents.push(Err(error)),
        }
    }
    documents
}

/// The root of each document in a file, even if it is null.
fn roots(file: &str) -> impl Iterator<Item = Result<Node<'_>, Error>> {
    let mut budget = compose::alias_budget(file.len());
    split::chunks(file).flat_map(move |chunk| compose::roots(&chunk, &mut budget))
}

/// The word for null in a text that has no other value, if it has such a word.
pub(super) fn written_null(text: &str) -> Option<Node<'_>> {
    roots(text).flatten().find(|root| !root.span.bytes().is_empty())
}

/// Each document that is not empty, one at a time, with the items of a `List` in its place.
/// A document that holds Kubernetes objects which cannot be read as such is an error, as a broken
/// one is. Neither stops the documents after it.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Document<'_>, Error>> {
    parts(text).flat_map(Part::documents)
}

/// The only document of a text, such as a module's settings. An empty text is null. A repeated key
/// is an error, since what the first one says would be lost.
pub fn single(text: &str) -> Result<Document<'_>, Error> {
    refuse_too_large(text)?;
    let mut roots =
        roots(text).filter(|root| !matches!(root, Ok(Node { content: Content::Null, .. })));
    let root = roots.next().transpose()?.unwrap_or(Node::EMPTY);
    if let Some(second) = roots.next().transpose()? {
        return second.span.fail("expected only one document");
    }
    root.refuse_repeated_keys()?;
    let class = class::of(&root).unwrap_or(Class::Foreign);
    Ok(Document::new(root, class, text))
}
