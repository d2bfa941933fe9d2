//! Finds the exceptions that excuse each finding of one request.

use std::iter::repeat;
use std::ops::BitAnd;

use super::entry::{Entry, Identity};
use super::leeway::Leeway;
use super::mirrors::RegistryMirrors;
use super::sieve::Sieve;
use super::value;
use crate::pod_security::control::Control;
use crate::pod_security::violation::Violation;

pub(in crate::pod_security) struct Matcher<'p> {
    /// The entries that apply in the request's namespace.
    pub entries: Vec<Entry<'p>>,
    pub leeway: Leeway,
    /// For each control that has had a finding, the positions of its entries.
    candidates: [Option<Vec<(Sieve, usize)>>; Control::ALL.len()],
    /// The last pod and the last container that a finding was about: findings come in runs.
    recent: [Option<Holder<'p>>; 2],
}

/// What is known of the pod or container that holds a finding.
struct Holder<'p> {
    violation: Violation<'p>,
    /// The container. A pod's exception must cover every container, so there any one will do.
    identity: Option<Identity<'p>>,
    sieve: Sieve,
    /// Whether each entry covers it, once asked.
    is_covered: Vec<Option<bool>>,
}

impl<'p> Holder<'p> {
    fn of(violation: &Violation<'p>, mirrors: &'p RegistryMirrors) -> Self {
        let identity = violation.containers().next().map(|it| Identity::of(it, mirrors));
        let sieve = identity.as_ref().map(|it| {
            it.images.iter().fold(Sieve::of(it.name), |sieve, image| sieve | image.sieve())
        });
        let sieve = sieve.unwrap_or_default();
        Self { violation: *violation, identity, sieve, is_covered: Vec::new() }
    }

    fn is_covered_by(&mut self, entries: &[Entry<'_>], position: usize, leeway: &Leeway) -> bool {
        self.is_covered.resize(entries.len(), None);
        let (entry, violation) = (&entries[position], &self.violation);
        *self.is_covered[position].get_or_insert_with(|| {
            match (violation.container, &self.identity) {
                (Some(_), Some(identity)) => entry.covers(identity),
                _ => entry
                    .covers_pod(violation.containers().filter(|it| !leeway.overlooks(entry, it))),
            }
        })
    }
}

impl<'p> Matcher<'p> {
    pub fn new(entries: Vec<Entry<'p>>, leeway: Leeway) -> Self {
        Self { entries, leeway, candidates: Default::default(), recent: [None, None] }
    }

    /// The entries that excuse `violation` for somebody, up to the first that `is_enough`.
    pub fn excusing(
        &mut self,
        violation: &Violation<'p>,
        is_enough: fn(&Entry<'_>) -> bool,
    ) -> Vec<Entry<'p>> {
        let control = violation.field.control;
        let candidates = self.candidates[control as usize].get_or_insert_with(|| {
            let own = self.entries.iter().zip(0..).filter(|it| it.0.exception.control == control);
            own.flat_map(|(it, position)| sieves(it).into_iter().zip(repeat(position))).collect()
        });
        if candidates.is_empty() {
            return Vec::new();
        }
        let recent = &mut self.recent[usize::from(violation.container.is_some())];
        recent.take_if(|holder| !holder.violation.shares_holder(violation));
        let holder = recent.get_or_insert_with(|| Holder::of(violation, self.entries[0].mirrors));

        let text = value::of(violation);
        let sieve = holder.sieve | value::sieve(text.as_deref());
        let (mut found, mut last) = (Vec::new(), None);
        for &(_, position) in candidates.iter().filter(|(required, _)| required.is_within(&sieve)) {
            let entry = self.entries[position];
            let is_excused = last.replace(position) != Some(position)
                && entry.exception.applies_to(violation.place())
                && entry.exception.names_field(violation.field)
                && entry.exception.lists_value(text.as_deref())
                && holder.is_covered_by(&self.entries, position, &self.leeway)
                && self.leeway.admits_mounts(&entry, violation);
            found.extend(is_excused.then_some(entry));
            if is_excused && is_enough(&entry) {
                break;
            }
        }
        found
    }
}

/// A finding that the entry excuses passes at least one of these: there is one for each item of its
/// longest list, with what the items of its other lists have in common.
fn sieves(entry: &Entry<'_>) -> Vec<Sieve> {
    let is_path = entry.exception.control == Control::HostPathVolumes;
    let (images, containers) = (entry.images().next(), entry.containers().next());
    let lists: [Vec<Sieve>; 3] = [
        images.unwrap_or_default().iter().map(|image| image.sieve()).collect(),
        containers.unwrap_or_default().iter().map(|name| Sieve::of(name.as_str())).collect(),
        entry.exception.values.iter().flatten().map(|value| value.sieve(is_path)).collect(),
    ];
    let shared = |list: &Vec<Sieve>| list.iter().copied().reduce(Sieve::bitand).unwrap_or_default();
    let common = shared(&lists[0]) | shared(&lists[1]) | shared(&lists[2]);
    match lists.into_iter().max_by_key(Vec::len) {
        Some(longest) if !longest.is_empty() => longest.into_iter().map(|it| it | common).collect(),
        _ => vec![common],
    }
}
