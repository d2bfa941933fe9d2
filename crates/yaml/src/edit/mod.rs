//! Edits YAML and JSON in place, and changes no byte that need not change.
//!
//! The edits become splices, by way of the places that the reader already knows. Then the result is
//! read again, and it is given out only if exactly the intended fields have changed. No
//! splice takes a comment away, unless that stands on the lines of an entry that is removed.

mod change;
mod children;
mod layout;
mod plan;
mod quotes;
mod snippet;
mod style;

use std::collections::BTreeMap;

use change::Change;
pub use change::Edit;
use layout::Draft;
pub use layout::{Splice, spliced};
use plan::Planner;

use crate::part::{self, Part, single};
use crate::position::{Chunk, Mark, Position};
use crate::{Document, Error, compose, json};

/// Edits a text that has one document or none, such as a module's settings.
///
/// ```
/// use picket::path;
/// use picket_yaml::{Edit, edit};
///
/// let edits = [
///     Edit::Set(path!["level"], "baseline".into()),
///     Edit::Push(path!["exceptions"], "{control: hostPorts}".into()),
/// ];
/// let text = edit("level: restricted # for now\n", &edits)?;
/// assert_eq!(text, "level: baseline # for now\nexceptions:\n  - {control: hostPorts}\n");
/// # Ok::<(), picket_yaml::Error>(())
/// ```
pub fn edit(text: &str, edits: &[Edit]) -> Result<String, Error> {
    if edits.is_empty() {
        return Ok(text.to_owned());
    }
    let mut document = single(text)?;
    let (position, is_null) = (document.position(), document.value.is_null());
    let refuse = |problem: String| Error::new(position, problem);
    let change = Change::make(edits, &mut document.value).map_err(refuse)?;
    let mut planner = Planner::new(Draft::new(text, text));
    let root = if is_null { part::written_null(text) } else { Some(document.root) };
    let has_anchor = planner.document(root.as_ref(), &change, &document.value);
    let edited = spliced(text, &planner.draft.finish());
    drop(root);
    if single(&edited).is_ok_and(|after| after.value == document.value) {
        return Ok(edited);
    }
    Err(refuse(why_wrong(has_anchor).into()))
}

/// The result of [`Part::edit`].
#[derive(Debug, Default)]
pub struct Edited {
    /// The changes to the file's text, in order. [`spliced`] makes them.
    pub splices: Vec<Splice>,
    /// The positions of the documents that have all their edits.
    pub documents: Vec<Position>,
    /// Why the others have none, each at its document's position.
    pub refused: Vec<Error>,
}

impl Part<'_> {
    /// Edits each document whose position is a key of `edits`. The rest is not even parsed.
    pub fn edit(self, edits: &BTreeMap<Position, Vec<Edit>>) -> Edited {
        let mut all = Edited::default();
        for chunk in &self.chunks {
            let lines = chunk.start.position..=chunk.start.after(chunk.text).position;
            let mut pending = BTreeMap::from_iter(edits.range(lines));
            // The items of a List are read together, so one that fails must not take the rest along.
            while !pending.is_empty()
                && let Err(refused) = attempt(self.file, chunk, &pending, &mut all)
            {
                refused.iter().for_each(|error| _ = pending.remove(&error.position));
                all.refused.extend(refused);
            }
        }
        all
    }
}

/// Adds all the edits of a chunk to `all`, or else names at least one document to leave out of the
/// next attempt.
fn attempt(
    file: &str,
    chunk: &Chunk<'_>,
    pending: &BTreeMap<&Position, &Vec<Edit>>,
    all: &mut Edited,
) -> Result<(), Vec<Error>> {
    let mut documents = read(chunk, file);
    let mut planner = Planner::new(Draft::new(file, chunk.text));
    let (mut edited, mut refused) = (Vec::new(), Vec::new());
    for (index, document) in documents.iter_mut().enumerate() {
        let position = document.position();
        let Some(edits) = pending.get(&position) else { continue };
        match Change::make(edits, &mut document.value) {
            Ok(change) => {
                let has_anchor = planner.document(Some(&document.root), &change, &document.value);
                edited.push((index, position, has_anchor));
            }
            Err(problem) => refused.push(Error::new(position, problem)),
        }
    }
    if !refused.is_empty() {
        return Err(refused);
    }
    let splices = planner.draft.finish();
    let text = layout::spliced_within(file, chunk.bytes(), &splices);
    let new = Chunk { text: &text, start: Mark { offset: 0, ..chunk.start }, ..chunk.clone() };
    let is_readable = !chunk.is_json || json::length(&text).is_some();
    let after = if is_readable { read(&new, &text) } else { Vec::new() };
    let is_right = |index: usize| {
        after.len() == documents.len() && after[index].value == documents[index].value
    };
    if edited.is_empty() || (0..documents.len()).all(is_right) {
        all.splices.extend(splices);
        all.documents.extend(edited.iter().map(|(_, position, _)| position));
        return Ok(());
    }
    let (suspects, others): (Vec<_>, Vec<_>) =
        edited.into_iter().partition(|&(index, _, has_anchor)| has_anchor || !is_right(index));
    let blamed = if suspects.is_empty() { others } else { suspects }.into_iter();
    Err(blamed.map(|(_, at, has_anchor)| Error::new(at, why_wrong(has_anchor))).collect())
}

fn why_wrong(has_edited_anchor: bool) -> &'static str {
    if has_edited_anchor {
        "the edit would also change a field that shares an anchor with this one; write that field out in full"
    } else {
        "as the text is written, the edit would not have exactly the intended effect; make it by hand"
    }
}

fn read<'t>(chunk: &Chunk<'t>, file: &'t str) -> Vec<Document<'t>> {
    let mut budget = compose::alias_budget(chunk.text.len());
    part::read_chunk(chunk, file, &mut budget).into_iter().flatten().collect()
}
