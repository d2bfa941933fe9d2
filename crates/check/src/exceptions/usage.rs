//! Which objects each exception excuses.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use picket::pod_security::{Entry, ExceptionId};

use crate::{Judgement, ObjectName};

/// The uses of exceptions in some judgements, which it need not keep. Findings that share their list
/// of entries form a group, so that overlapping sets cost no more than one.
#[derive(Debug, Default)]
pub struct Usage {
    objects: Vec<ObjectName>,
    /// Each list by its address, with the indexes of its objects. Hashing a long list is slow.
    groups: HashMap<usize, (Arc<[ExceptionId]>, Vec<u32>)>,
    /// By policy and entry, the addresses of the lists that have it.
    lists: HashMap<(String, ExceptionId), Vec<usize>>,
}

impl Usage {
    /// Records what is excused in the object `name`, or in one that it owns.
    pub fn add(&mut self, name: &ObjectName, judgement: &Judgement) {
        let index = self.objects.len();
        for answer in judgement.answers.iter().filter(|answer| !answer.excused.is_empty()) {
            self.objects.resize(index + 1, name.clone());
            for list in answer.excused.iter().map(|finding| &finding.excusing) {
                let address = list.as_ptr().addr();
                let (_, objects) = self.groups.entry(address).or_insert_with(|| {
                    let keys = list.iter().map(|id| (answer.policy.clone(), id.clone()));
                    keys.for_each(|key| self.lists.entry(key).or_default().push(address));
                    (list.clone(), Vec::new())
                });
                objects.push(index as u32);
            }
        }
    }

    /// The lists that have an entry of `policy`. With none, it excuses nothing.
    pub(super) fn lists_with(&self, policy: &str, entry: &Entry<'_>) -> &[usize] {
        self.lists.get(&(policy.to_owned(), entry.id())).map_or(&[], Vec::as_slice)
    }

    /// The objects in which any of these entries of `policy` excuses something.
    pub(super) fn of(&self, policy: &str, entries: &[Entry<'_>]) -> Vec<&ObjectName> {
        let lists = entries.iter().flat_map(|entry| self.lists_with(policy, entry));
        let indexes = lists.flat_map(|address| &self.groups[address].1).sorted().dedup();
        indexes.map(|&index| &self.objects[index as usize]).collect()
    }
}
