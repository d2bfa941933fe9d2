//! What a check finds. Serialised, it is the JSON that `picket check` prints.

mod finding;
mod note;
mod outcome;
mod scope;

use std::collections::BTreeMap;

use picket_yaml::InputError;
use serde::Serialize;

pub use finding::{Excused, Finding, NoException};
pub use note::{Note, NoteKind, Origin};
pub use outcome::{Change, Enforcer, Outcome, Unasked};
pub use scope::{ExceptionSets, Scope};

/// The verdicts on some objects.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// One for each object and each policy that applies to it, in the order of the input.
    pub results: Vec<Outcome>,
    /// The input that could not be used.
    pub errors: Vec<InputError>,
    /// What limits the verdicts, and exceptions that excused nothing.
    pub notes: Vec<Note>,
    /// The objects that a selector or a condition keeps from a policy.
    #[serde(skip)]
    pub unasked: Vec<Unasked>,
    /// Counts.
    pub summary: Summary,
    /// The sets that the policies have already, whose names a suggestion must not take.
    #[serde(skip)]
    pub exception_sets: ExceptionSets,
    /// Where the message of each note about objects is in `notes`.
    #[serde(skip)]
    note_indexes: BTreeMap<String, usize>,
}

impl Report {
    /// A report on nothing, because of `errors`.
    pub fn unusable(errors: Vec<InputError>) -> Self {
        Self { errors, ..Self::default() }
    }

    /// Whether all of the input was read and some of it was judged. Otherwise it cannot show that an
    /// exception is unused.
    pub fn is_whole(&self) -> bool {
        self.summary.judged > 0
            && self.errors.is_empty()
            && !self.notes.iter().any(|note| note.is_unread)
    }

    /// Adds one object's verdicts. A note that an earlier object had too is only counted.
    pub fn add(&mut self, Review { outcomes, notes, unasked }: Review) {
        let summary = &mut self.summary;
        let is_denied = outcomes.iter().any(|outcome| !outcome.allowed);
        summary.objects += 1;
        summary.judged += usize::from(!outcomes.is_empty());
        summary.unread += usize::from(outcomes.is_empty() && notes.iter().any(|it| it.is_unread));
        summary.denied += usize::from(is_denied);
        summary.warned += usize::from(!is_denied && outcomes.iter().any(Outcome::has_objection));
        summary.excused += outcomes.iter().map(|outcome| outcome.excused.len()).sum::<usize>();
        self.results.extend(outcomes);
        self.unasked.extend(unasked);
        self.add_notes(notes);
    }

    pub(crate) fn prepend_notes(&mut self, notes: &[Note]) {
        self.notes.splice(..0, notes.iter().cloned());
        self.note_indexes.values_mut().for_each(|index| *index += notes.len());
    }

    pub(crate) fn add_notes(&mut self, notes: Vec<Note>) {
        for note in notes {
            if let Some(&index) = self.note_indexes.get(&note.message) {
                self.notes[index].objects += note.objects;
                self.notes[index].unjudged_in.extend(note.unjudged_in);
            } else {
                self.note_indexes.insert(note.message.clone(), self.notes.len());
                self.notes.push(note);
            }
        }
    }
}

/// The verdicts on one object.
#[derive(Clone, Debug, Default)]
pub struct Review {
    /// One for each policy that applies to the object.
    pub outcomes: Vec<Outcome>,
    /// What limits the verdicts.
    pub notes: Vec<Note>,
    /// The policies that a selector or a condition keeps the object from.
    pub unasked: Vec<Unasked>,
}

impl Review {
    pub(crate) fn note_unread(&mut self, message: String) {
        self.notes.push(Note {
            objects: 1,
            is_unread: true,
            ..Note::new(NoteKind::NotJudged, message)
        });
    }

    pub(crate) fn note_unjudged_pods(&mut self, message: String, namespace: &str) {
        let unjudged_in = [namespace.to_owned()].into();
        self.notes.push(Note {
            objects: 1,
            unjudged_in,
            ..Note::new(NoteKind::NotJudged, message)
        });
    }

    pub(crate) fn note(&mut self, kind: NoteKind, message: String) {
        if self.notes.iter().all(|note| note.message != message) {
            self.notes.push(Note { objects: 1, ..Note::new(kind, message) });
        }
    }
}

/// The counts of a report.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Summary {
    /// Files that were read.
    pub files: usize,
    /// Kubernetes objects in them.
    pub objects: usize,
    /// Documents that are not Kubernetes objects.
    pub skipped: usize,
    /// Objects to which a policy applies.
    pub judged: usize,
    /// Objects that stand for workloads which were not read, such as HelmReleases.
    pub unread: usize,
    /// Objects that a policy denies.
    pub denied: usize,
    /// Objects that a policy objects to, and none denies.
    pub warned: usize,
    /// Findings that an exception excuses.
    pub excused: usize,
}
