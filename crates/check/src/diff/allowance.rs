//! Finds the part of a grant that others leave uncovered.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::{Itertools, iproduct};

use super::grants::{AXES, CONTAINERS, Grant, GrantedField, IMAGES};
use super::patterns::AllOf;

/// With so few candidates, trying them all is quicker than asking another index.
const FEW: usize = 8;

/// Grants, indexed so that taking them away from another one need not look at all of them.
pub(super) struct Allowance<'a> {
    known: HashSet<&'a Grant>,
    /// For each field, its grants and an index for each axis, which is built when it is first asked.
    by_field: HashMap<GrantedField, (Vec<&'a Grant>, [OnceCell<Index>; AXES])>,
}

impl<'a> Allowance<'a> {
    pub fn new(grants: &'a [Grant]) -> Self {
        let mut all = Self { known: HashSet::new(), by_field: HashMap::new() };
        for grant in grants.iter().filter(|grant| all.known.insert(grant)) {
            all.by_field.entry(grant.field).or_default().0.push(grant);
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
        let Some((grants, indexes)) = self.by_field.get(&grant.field) else { return Vec::new() };
        let count = |lists: &Vec<&[usize]>| lists.iter().map(|it| it.len()).sum::<usize>();
        let by_axis = grant.axes.iter().enumerate().map(|(axis, alternatives)| {
            indexes[axis].get_or_init(|| Index::new(grants, axis)).candidates(alternatives)
        });
        let fewest = by_axis.take_while_inclusive(|lists| count(lists) > FEW).min_by_key(count);
        let positions = fewest.into_iter().flatten().flatten().sorted().dedup();
        positions.map(|&position| grants[position]).collect()
    }
}

/// The positions of grants, by the literal prefixes of their alternatives on one axis.
struct Index {
    by_prefix: HashMap<String, Vec<usize>>,
    lengths: BTreeSet<usize>,
}

impl Index {
    fn new(grants: &[&Grant], axis: usize) -> Self {
        let filed = grants.iter().enumerate().flat_map(|(position, grant)| {
            let prefixes = grant.axes[axis].iter().map(|it| it.prefixes().next());
            prefixes.map(move |prefix| (prefix.unwrap_or_default(), position))
        });
        let by_prefix = filed.into_group_map();
        Self { lengths: by_prefix.keys().map(String::len).collect(), by_prefix }
    }

    /// Lists that hold every grant which could cover one of `alternatives`.
    fn candidates(&self, alternatives: &[AllOf]) -> Vec<&[usize]> {
        let prefixes = alternatives.iter().flat_map(AllOf::prefixes).collect_vec();
        let starts = iproduct!(&prefixes, &self.lengths).filter_map(|(it, &end)| it.get(..end));
        let lists = starts.chain([""]).unique().filter_map(|start| self.by_prefix.get(start));
        lists.map(Vec::as_slice).collect()
    }
}

/// `covers` each cover `grant` on the axes before `axis`. The alternatives there are grouped by which
/// of them cover those too, and each group goes on to the next axis.
fn subtract(grant: Grant, axis: usize, covers: &[&Grant]) -> Vec<Grant> {
    if covers.is_empty() {
        return vec![grant];
    }
    let Some(alternatives) = grant.axes.get(axis) else { return Vec::new() };
    // One entry must cover all containers of a pod to excuse one of the pod's own fields.
    let is_joint = grant.field.2 && [IMAGES, CONTAINERS].contains(&axis);
    let mut groups = BTreeMap::<Vec<usize>, Vec<AllOf>>::new();
    for together in alternatives.chunks(if is_joint { alternatives.len() } else { 1 }) {
        let has = |cover: &Grant, it| cover.axes[axis].iter().any(|own| own.contains(it));
        let covering = covers.iter().positions(|cover| together.iter().all(|it| has(cover, it)));
        groups.entry(covering.collect()).or_default().extend_from_slice(together);
    }
    let left = groups.into_iter().flat_map(|(covering, alternatives)| {
        let covers = covering.into_iter().map(|position| covers[position]).collect_vec();
        subtract(grant.with(axis, alternatives), axis + 1, &covers)
    });
    left.collect()
}
