//! Finds the part of a grant that others leave uncovered.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::{Itertools, iproduct};

use super::grants::{AXES, CONTAINERS, Grant, IMAGES, Target};
use super::item::Item;

/// With so few candidates, trying them all is quicker than asking another index.
const FEW: usize = 8;

/// Grants, indexed so that taking them away from another one need not look at all of them.
pub(super) struct Allowance<'a> {
    known: HashSet<&'a Grant>,
    /// For each target, its grants and an index for each axis, which is built when it is first asked.
    by_target: HashMap<Target, (Vec<&'a Grant>, [OnceCell<Index>; AXES])>,
}

impl<'a> Allowance<'a> {
    pub fn new(grants: &'a [Grant]) -> Self {
        let mut all = Self { known: HashSet::new(), by_target: HashMap::new() };
        for grant in grants.iter().filter(|grant| all.known.insert(grant)) {
            all.by_target.entry(grant.target).or_default().0.push(grant);
        }
        all
    }

    /// The parts of `grant` that are not proven to lie in these.
    pub fn excess(&self, grant: &Grant) -> Vec<Grant> {
        if self.known.contains(grant) {
            return Vec::new();
        }
        subtract(grant.clone(), 0, &self.candidates(grant))
    }

    fn candidates(&self, grant: &Grant) -> Vec<&'a Grant> {
        let Some((grants, indexes)) = self.by_target.get(&grant.target) else { return Vec::new() };
        let count = |lists: &Vec<&[usize]>| lists.iter().map(|it| it.len()).sum::<usize>();
        let by_axis = grant.axes.iter().enumerate().map(|(axis, items)| {
            indexes[axis].get_or_init(|| Index::new(grants, axis)).candidates(items)
        });
        let fewest = by_axis.take_while_inclusive(|lists| count(lists) > FEW).min_by_key(count);
        let positions = fewest.into_iter().flatten().flatten().sorted().dedup();
        positions.map(|&position| grants[position]).collect()
    }
}

/// The positions of grants, by the literal prefixes of their items on one axis.
struct Index {
    by_prefix: HashMap<String, Vec<usize>>,
    lengths: BTreeSet<usize>,
}

impl Index {
    fn new(grants: &[&Grant], axis: usize) -> Self {
        let filed = grants.iter().enumerate().flat_map(|(position, grant)| {
            let prefixes = grant.axes[axis].iter().map(|item| item.prefixes().next());
            prefixes.map(move |prefix| (prefix.unwrap_or_default(), position))
        });
        let by_prefix = filed.into_group_map();
        Self { lengths: by_prefix.keys().map(String::len).collect(), by_prefix }
    }

    /// Lists that hold every grant which could cover one of `items`.
    fn candidates(&self, items: &[Item]) -> Vec<&[usize]> {
        let prefixes = items.iter().flat_map(Item::prefixes).collect_vec();
        let starts = iproduct!(&prefixes, &self.lengths).filter_map(|(it, &end)| it.get(..end));
        let lists = starts.chain([""]).unique().filter_map(|start| self.by_prefix.get(start));
        lists.map(Vec::as_slice).collect()
    }
}

/// `covers` each cover `grant` on the axes before `axis`. The items of that axis are grouped by which
/// of them cover those too, and each group goes on to the next axis.
fn subtract(grant: Grant, axis: usize, covers: &[&Grant]) -> Vec<Grant> {
    if covers.is_empty() {
        return vec![grant];
    }
    let Some(items) = grant.axes.get(axis) else { return Vec::new() };
    // One entry must cover all containers of a pod to excuse one of the pod's own fields.
    let is_joint = grant.target.2 && [IMAGES, CONTAINERS].contains(&axis);
    let mut groups = BTreeMap::<Vec<usize>, Vec<Item>>::new();
    for items in items.chunks(if is_joint { items.len() } else { 1 }) {
        let has = |cover: &Grant, item| cover.axes[axis].iter().any(|own| own.contains(item));
        let covering = covers.iter().positions(|cover| items.iter().all(|item| has(cover, item)));
        groups.entry(covering.collect()).or_default().extend_from_slice(items);
    }
    let left = groups.into_iter().flat_map(|(covering, items)| {
        let covers = covering.into_iter().map(|position| covers[position]).collect_vec();
        subtract(grant.with(axis, items), axis + 1, &covers)
    });
    left.collect()
}
