//! What a scan has found in one cluster.

use std::collections::BTreeSet;

use picket::pod_security::Control;
use picket_check::{ExceptionSets, InputError, Note, NoteKind};
use serde::Serialize;

use super::basis::Basis;
use super::namespaces::Row;
use super::workload::Workload;

/// What was found in one cluster.
#[derive(Default)]
pub struct Survey {
    pub context: String,
    /// Absent if the kubeconfig is unusable.
    pub server: Option<String>,
    pub basis: Basis,
    /// Each pod-security policy, as its name and its profile.
    pub profiles: Vec<(String, String)>,
    pub workloads: Vec<Workload>,
    pub rows: Vec<Row>,
    pub rollbacks: Vec<Rollback>,
    pub notes: Vec<Note>,
    /// The sets that the policies have, whose names a suggestion must not take.
    pub exception_sets: ExceptionSets,
    /// Why the scan is incomplete.
    pub errors: Vec<InputError>,
}

/// A ReplicaSet that is scaled to zero, and would be refused if it were used again.
#[derive(Serialize)]
pub struct Rollback {
    pub context: String,
    pub namespace: String,
    pub name: String,
    pub controls: BTreeSet<Control>,
}

impl Survey {
    pub fn is_complete(&self) -> bool {
        self.errors.is_empty()
    }

    /// For a report on several clusters. Notes about a file hold for all of them.
    pub fn name_context_in_notes(&mut self) {
        for note in self.notes.iter_mut().filter(|note| note.origin.is_none()) {
            note.message = format!("{}: {}", self.context, note.message);
        }
    }

    /// Marks the scan as incomplete.
    pub fn fail(&mut self, message: String) {
        if self.errors.last().is_none_or(|last| last.message != message) {
            self.errors.push(InputError::of_file(&self.context, message));
        }
    }

    pub fn note(&mut self, kind: NoteKind, message: String) {
        self.notes.push(Note::new(kind, message));
    }
}
