//! Which objects each exception excuses.

use std::collections::HashMap;
use std::sync::Arc;

use picket::pod_security::{Entry, ExceptionId};

use crate::judgement::{Judgement, ObjectName};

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
    /// Records what is excused in one object.
    pub fn add(&mut self, judgement: &Judgement) {
        let index = self.objects.len();
        for answer in judgement.answers.iter().filter(|answer| !answer.excused.is_empty()) {
            self.objects.resize(index + 1, judgement.object.clone());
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

    /// The objects in which an entry of `policy` excuses something. One may come more than once.
    pub(super) fn of(
        &self,
        policy: &str,
        entry: &Entry<'_>,
    ) -> impl Iterator<Item = &ObjectName> + use<'_> {
        let lists = self.lists.get(&(policy.to_owned(), entry.id())).into_iter().flatten();
        lists.flat_map(|it| &self.groups[it].1).map(|&index| &self.objects[index as usize])
    }
}
