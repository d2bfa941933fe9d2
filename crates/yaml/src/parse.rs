//! Chooses the reader for a chunk.

use crate::compose::{self, AliasBudget};
use crate::node::Node;
use crate::position::Chunk;
use crate::{Error, json, outline};

/// The root of each document in a chunk, even if it is null, up to the first error.
pub(super) fn roots<'t>(
    chunk: &Chunk<'t>,
    budget: &mut AliasBudget,
) -> Vec<Result<Node<'t>, Error>> {
    if chunk.is_json {
        return vec![json::root(chunk)];
    }
    outline::root(chunk).map_or_else(|| compose::roots(chunk, budget, 0), |root| vec![Ok(root)])
}
