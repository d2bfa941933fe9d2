//! Finds the exceptions that excuse each finding of one request.

use std::ops::BitAnd;

use super::sieve::Sieve;
use super::{Exception, Subject, value};
use crate::pattern::admits;
use crate::pod_security::Control;
use crate::pod_security::violation::Violation;

pub(in crate::pod_security) struct Matcher<'e, 'p> {
    exceptions: &'e [Exception],
    namespace: &'e str,
    /// For each control that has had a finding, the positions of its exceptions in this namespace.
    candidates: Vec<(Control, Vec<(Sieve, usize)>)>,
    /// The last pod and the last container that a finding was about: findings come in runs.
    recent: [Option<Holder<'p>>; 2],
}

/// What is known of the pod or container that holds a finding.
struct Holder<'p> {
    violation: Violation<'p>,
    /// The container. A pod's exception must cover every container, so there any one will do.
    subject: Option<Subject<'p>>,
    sieve: Sieve,
    /// Whether each exception covers it, once asked.
    is_covered: Vec<Option<bool>>,
}

impl<'p> Holder<'p> {
    fn of(violation: &Violation<'p>) -> Self {
        let container =
            violation.container.or_else(|| violation.template.pod.spec().all_containers().next());
        let subject = container.map(Subject::of);
        let sieve = subject.as_ref().map(Subject::sieve).unwrap_or_default();
        Self { violation: *violation, subject, sieve, is_covered: Vec::new() }
    }

    fn is_covered_by(&mut self, exceptions: &[Exception], position: usize) -> bool {
        self.is_covered.resize(exceptions.len(), None);
        *self.is_covered[position].get_or_insert_with(|| {
            match (self.violation.container, &self.subject) {
                (Some(_), Some(subject)) => exceptions[position].covers(subject),
                _ => exceptions[position].covers_pod(&self.violation),
            }
        })
    }
}

impl<'e, 'p> Matcher<'e, 'p> {
    pub fn new(exceptions: &'e [Exception], namespace: &'e str) -> Self {
        Self { exceptions, namespace, candidates: Vec::new(), recent: [None, None] }
    }

    pub fn excuses(&mut self, violation: &Violation<'p>) -> bool {
        !self.exceptions.is_empty() && !self.excusing(violation, 1).is_empty()
    }

    /// The positions of the first `limit` exceptions that excuse `violation`.
    pub fn excusing(&mut self, violation: &Violation<'p>, limit: usize) -> Vec<usize> {
        let slot = self.slot(violation.field.control);
        let candidates = &self.candidates[slot].1;
        if candidates.is_empty() {
            return Vec::new();
        }
        let recent = &mut self.recent[usize::from(violation.container.is_some())];
        recent.take_if(|holder| !holder.violation.shares_holder(violation));
        let holder = recent.get_or_insert_with(|| Holder::of(violation));

        let is_path = violation.field.control == Control::HostPathVolumes;
        let text = violation
            .value
            .text()
            .map(|text| if is_path { value::clean(&text).into() } else { text });
        let sieve = holder.sieve | value::sieve(text.as_deref());
        let mut found = Vec::new();
        for (_, position) in candidates.iter().filter(|(required, _)| required.is_within(&sieve)) {
            let exception = &self.exceptions[*position];
            let is_excused = found.last() != Some(position)
                && exception.applies_to(violation.place())
                && exception.names_field(violation.field)
                && exception.lists_value(text.as_deref())
                && holder.is_covered_by(self.exceptions, *position);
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
