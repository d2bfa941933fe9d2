//! Groups a file's documents into parts, which threads can read side by side.

use crate::compose::{self, AliasBudget};
use crate::node::Node;
use crate::split::{self, Chunk};
use crate::{Class, Document, Error, Position, class, json, list};

/// The most text that is read as one file, in bytes.
pub const LARGEST_TEXT: usize = 256 << 20;
/// A part ends with the document that brings it to so many bytes.
pub const PART_SIZE: usize = 256 << 10;

/// Documents that follow each other in a file.
pub struct Part<'t> {
    file: &'t str,
    chunks: Vec<Chunk<'t>>,
    size: usize,
}

/// The parts of a file, in order. Even an empty file has one.
pub fn parts(file: &str) -> impl Iterator<Item = Part<'_>> {
    let mut chunks = split::chunks(if file.len() > LARGEST_TEXT { "" } else { file }).peekable();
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
        self.chunks.retain(|chunk| is_wanted(chunk.text));
        self
    }

    /// See [`documents`].
    pub fn documents(self) -> impl Iterator<Item = Result<Document<'t>, Error>> {
        let file = self.file;
        self.roots().flat_map(move |root| {
            let mut documents = Vec::new();
            match root {
                Ok(root) => list::flatten(&root, None, file, &mut documents),
                Err(error) => documents.push(Err(error)),
            }
            documents
        })
    }

    fn roots(self) -> impl Iterator<Item = Result<Node<'t>, Error>> {
        let too_large = (self.file.len() > LARGEST_TEXT).then(|| {
            Err(Error::new(Position::START, format!("larger than {} MiB", LARGEST_TEXT >> 20)))
        });
        let mut budget = AliasBudget::for_size(self.size);
        let roots = self.chunks.into_iter().flat_map(move |chunk| {
            if chunk.is_json {
                vec![json::root(&chunk)]
            } else {
                compose::roots(&chunk, &mut budget)
            }
        });
        roots.chain(too_large)
    }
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
    let mut roots = parts(text).flat_map(Part::roots);
    let root = roots.next().transpose()?.unwrap_or(Node::EMPTY);
    if let Some(second) = roots.next().transpose()? {
        return Err(Error::new(second.span.start.position, "expected only one document"));
    }
    root.refuse_repeated_keys()?;
    Ok(Document::new(root.clone(), class::of(&root).unwrap_or(Class::Foreign), text))
}
