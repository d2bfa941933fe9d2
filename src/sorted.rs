//! Sorted lists, in little code: `BTreeSet` and `sort` add kilobytes to a module for each type of item.

use std::collections::BinaryHeap;

/// The items in order, each once.
pub(crate) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = BinaryHeap::from(Vec::from_iter(items)).into_sorted_vec();
    items.dedup();
    items
}
