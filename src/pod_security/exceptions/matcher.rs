//! Finds the exceptions that excuse each finding of one request.

use std::ops::BitAnd;
use std::ptr;

use super::sieve::Sieve;
use super::{Exception, Subject, value};
use crate::pattern::admits;
use crate::pod_security::Control;
use crate::pod_security::scan::Hit;

pub(in crate::pod_security) struct Matcher<'e> {
    exceptions: &'e [Exception],
    namespace: &'e str,
    /// For each control that has had a finding, the positions of its exceptions in this namespace.
    candidates: Vec<(Control, Vec<(Sieve, usize)>)>,
    /// Whether each exception covers all containers of the template at `pod_address`, once asked.
    covers_pod: Vec<Option<bool>>,
    pod_address: usize,
}

impl<'e> Matcher<'e> {
    pub fn new(exceptions: &'e [Exception], namespace: &'e str) -> Self {
        Self {
            exceptions,
            namespace,
            candidates: Vec::new(),
            covers_pod: Vec::new(),
            pod_address: 0,
        }
    }

    pub fn excuses(&mut self, hit: &Hit<'_>) -> bool {
        !self.exceptions.is_empty() && !self.excusing(hit, 1).is_empty()
    }

    /// The positions of the first `limit` exceptions that excuse `hit`.
    pub fn excusing(&mut self, hit: &Hit<'_>, limit: usize) -> Vec<usize> {
        let slot = self.slot(hit.field.control);
        let candidates = &self.candidates[slot].1;
        if candidates.is_empty() {
            return Vec::new();
        }
        let is_path = hit.field.control == Control::HostPathVolumes;
        let text =
            hit.value.text().map(|text| if is_path { value::clean(&text).into() } else { text });
        // A pod's exception must cover every container, so any one of them will do for the sieve.
        let subject =
            hit.member.or_else(|| hit.template.pod.spec().members().next()).map(Subject::of);
        let sieve = subject.as_ref().map(Subject::sieve).unwrap_or_default()
            | value::sieve(text.as_deref());

        let address = ptr::from_ref(hit.template).addr();
        if hit.member.is_none() && self.pod_address != address {
            (self.pod_address, self.covers_pod) = (address, vec![None; self.exceptions.len()]);
        }
        let mut found = Vec::new();
        for (required, position) in candidates {
            if !required.is_within(&sieve) || found.last() == Some(position) {
                continue;
            }
            let exception = &self.exceptions[*position];
            let is_excused = exception.applies_to(hit.place())
                && exception.names_field(hit.field)
                && exception.lists_value(text.as_deref())
                && match (hit.member, &subject) {
                    (Some(_), Some(subject)) => exception.covers(subject),
                    _ => {
                        *self.covers_pod[*position].get_or_insert_with(|| exception.covers_pod(hit))
                    }
                };
            found.extend(is_excused.then_some(*position));
            if found.len() == limit {
                break;
            }
        }
        found
    }

    fn slot(&mut self, control: Control) -> usize {
        self.candidates.iter().position(|(known, _)| *known == control).unwrap_or_else(|| {
            let mut candidates = Vec::new();
            for (position, exception) in self.exceptions.iter().enumerate() {
                if exception.control == control
                    && admits(exception.namespaces.as_deref(), self.namespace)
                {
                    candidates
                        .extend(exception.sieves().into_iter().map(|sieve| (sieve, position)));
                }
            }
            self.candidates.push((control, candidates));
            self.candidates.len() - 1
        })
    }
}

impl Exception {
    /// A finding that it excuses passes at least one of these: there is one for each entry of its
    /// longest list, with what the entries of its other lists have in common.
    fn sieves(&self) -> Vec<Sieve> {
        let is_path = self.control == Control::HostPathVolumes;
        let lists: [Vec<Sieve>; 3] = [
            self.images.iter().flatten().map(|image| image.sieve()).collect(),
            self.containers.iter().flatten().map(|name| Sieve::of(name.as_str())).collect(),
            self.values.iter().flatten().map(|value| value.sieve(is_path)).collect(),
        ];
        let shared =
            |list: &Vec<Sieve>| list.iter().copied().reduce(Sieve::bitand).unwrap_or_default();
        let common = shared(&lists[0]) | shared(&lists[1]) | shared(&lists[2]);
        match lists.into_iter().max_by_key(Vec::len) {
            Some(longest) if !longest.is_empty() => {
                longest.into_iter().map(|it| it | common).collect()
            }
            _ => vec![common],
        }
    }
}
