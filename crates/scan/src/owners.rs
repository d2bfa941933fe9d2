//! Finds the top-level owner of each object, in whichever order the objects arrive.

use std::collections::HashMap;
use std::iter::successors;

use itertools::Itertools;

use crate::object::Reference;
use crate::workload::Workload;

/// A chain of owners that is longer than this is taken for a cycle.
const LONGEST_CHAIN: usize = 32;

/// The workloads of one cluster. A Pod leaves nothing here unless it is at the top.
#[derive(Default)]
pub struct Owners {
    /// By UID, the owner of each object that may have dependents.
    above: HashMap<String, Option<Reference>>,
    /// By namespace, and by the UID that was at the top when the first object arrived. An owner
    /// outside namespaces gets a workload in each namespace where it has something.
    workloads: HashMap<(String, String), Box<Workload>>,
}

impl Owners {
    /// Takes note of an object's owner. One that changes between two readings keeps the first.
    pub fn link(&mut self, object: &Reference, owner: Option<&Reference>) {
        self.above.entry(object.uid.clone()).or_insert_with(|| owner.cloned());
    }

    /// The highest known owner of `object`, which may be itself.
    pub fn top<'o>(&'o self, object: &'o Reference) -> &'o Reference {
        let chain = || successors(Some(object), |it| self.above.get(&it.uid)?.as_ref());
        let of_cycle = chain().skip(LONGEST_CHAIN).take(LONGEST_CHAIN).min_by_key(|it| &it.uid);
        of_cycle.or_else(|| chain().last()).unwrap_or(object)
    }

    /// A UID, and those of its known owners.
    pub fn lineage<'o>(&'o self, uid: &'o str) -> impl Iterator<Item = &'o str> {
        successors(Some(uid), |it| Some(&self.above.get(*it)?.as_ref()?.uid)).take(LONGEST_CHAIN)
    }

    /// The workload that `object` belongs to. Only what is in use should ask for one.
    pub fn workload(&mut self, namespace: &str, object: &Reference) -> &mut Workload {
        let top = self.top(object).clone();
        let entry = self.workloads.entry((namespace.to_owned(), top.uid.clone()));
        entry.or_insert_with(|| Box::new(Workload::new(namespace, top)))
    }

    /// The owners that have not been read, and so may have an owner too.
    pub fn unread(&self) -> impl Iterator<Item = &Reference> {
        let unjudged = self.workloads.values().filter(|it| !it.is_owner_judged);
        unjudged.map(|it| self.top(&it.owner)).filter(|top| !self.above.contains_key(&top.uid))
    }

    /// The workloads by namespace, kind and name, each with those that turned out to be under it.
    pub fn into_workloads(mut self) -> Vec<Workload> {
        let lower = self.workloads.iter().filter(|(key, it)| self.top(&it.owner).uid != key.1);
        for key in lower.map(|(key, _)| key.clone()).sorted() {
            let lower = self.workloads.remove(&key).expect("it was just found");
            self.workload(&key.0, &lower.owner.clone()).adopt(*lower);
        }
        fn order(Workload { namespace, owner, .. }: &Workload) -> [&str; 4] {
            [namespace, &owner.kind, &owner.name, &owner.uid]
        }
        let all = self.workloads.into_values().sorted_by(|a, b| order(a).cmp(&order(b)));
        all.map(|workload| *workload).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is an object's name, followed by its owner's if it has one.
    fn tops(entries: &[&str]) -> Vec<String> {
        let reference =
            |name: char| Reference { name: name.into(), uid: name.into(), ..Reference::default() };
        let mut owners = Owners::default();
        for entry in entries {
            let (object, owner) =
                (entry.chars().map(reference).next().unwrap(), entry.chars().map(reference).nth(1));
            owners.link(&object, owner.as_ref());
            owners.workload("shop", &object);
        }
        owners.into_workloads().into_iter().map(|workload| workload.owner.name).collect()
    }

    #[test]
    fn the_top_does_not_depend_on_the_order_of_arrival() {
        for entries in [["a", "ba", "cb", "x"], ["cb", "x", "ba", "a"], ["cb", "a", "x", "ba"]] {
            assert_eq!(tops(&entries), ["a", "x"], "{entries:?}");
        }
        assert_eq!(tops(&["cb", "db"]), ["b"], "an owner that is never read");
    }

    #[test]
    fn a_cycle_of_owners_is_one_workload() {
        assert_eq!(tops(&["aa"]), ["a"]);
        assert_eq!(tops(&["ab", "bc", "ca"]).len(), 1);
    }
}
