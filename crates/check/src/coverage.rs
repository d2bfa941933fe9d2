//! What was not read, not rendered or not judged, and why.

use std::collections::BTreeMap;

use itertools::Itertools;
use picket::FieldPath;
use picket_yaml::InputError;

use crate::{FilePosition, Judgement, Origin};

/// Stands for the namespace of pods that may be in any.
pub const ANYWHERE: &str = "*";

/// Everything that limits what some judgements show. The notes and the exit status derive from it.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The input that could not be used. It may hold any workload.
    pub errors: Vec<InputError>,
    /// How many files and renderings were read.
    pub files: usize,
    /// How many documents are not Kubernetes objects.
    pub skipped: usize,
    notes: Vec<Note>,
    /// The error that each gap of the kind [`GapKind::Unrendered`] may become.
    unrendered: Vec<InputError>,
    /// Where each message is in `notes`.
    indexes: BTreeMap<String, usize>,
    /// The namespaces in which the cluster may get pods that were not judged, each with the first
    /// file that gave cause.
    hidden: BTreeMap<String, Option<String>>,
}

/// Something that a judgement, or the input as a whole, does not show.
#[derive(Clone, Debug)]
pub struct Gap {
    /// What sort of thing.
    pub kind: GapKind,
    /// What is missing, and why.
    pub message: String,
    /// The namespace of the pods that it may hide, or [`ANYWHERE`]. `None` if it hides no pod.
    pub hides: Option<String>,
}

/// The sorts of [`Gap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapKind {
    /// An object deploys others, which were not rendered.
    Unrendered,
    /// An object is encrypted.
    Encrypted,
    /// Something else in the cluster's verdict is missing.
    NotJudged,
    /// A verdict rests on an assumption.
    Assumed,
}

/// Something that the reader of a report should know.
#[derive(Clone, Debug)]
pub struct Note {
    /// What sort of thing.
    pub kind: NoteKind,
    /// The note.
    pub message: String,
    /// The place that first gave cause for it, if that is in a file.
    pub place: Option<FilePosition>,
    /// How many objects it concerns; 0 if it is about a policy or about the input.
    pub objects: usize,
    /// The setting that it is about, if any, by its path from the root of the settings.
    pub setting: Option<FieldPath>,
}

/// The sorts of [`Note`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// It tells of a gap in the coverage.
    Gap(GapKind),
    /// An exception excused nothing.
    UnusedException,
    /// Exceptions were asked for, and none can be suggested for some findings.
    NoException,
    /// A suggested set reaches the node, and cannot be given deployers.
    OpenException,
}

impl Gap {
    /// A gap that hides no pod.
    pub fn new(kind: GapKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hides: None }
    }

    /// The same gap, behind which there may be pods in `namespace`.
    #[must_use]
    pub fn hiding(self, namespace: &str) -> Self {
        Self { hides: Some(namespace.to_owned()), ..self }
    }
}

impl GapKind {
    /// Whether the object stands for workloads that were not read.
    pub fn is_unread(self) -> bool {
        matches!(self, Self::Unrendered | Self::Encrypted)
    }
}

impl Note {
    /// A note about no place in particular.
    pub fn new(kind: NoteKind, message: String) -> Self {
        Self { kind, message, place: None, objects: 0, setting: None }
    }

    pub(crate) fn at(self, place: Option<FilePosition>) -> Self {
        Self { place, ..self }
    }
}

pub(crate) fn error_at(place: Option<FilePosition>, message: String) -> InputError {
    let (file, position) = place.map(|it| (it.file, it.position)).unzip();
    InputError { file: file.unwrap_or_default(), position, message }
}

impl Coverage {
    /// The coverage of input of which nothing could be used.
    pub fn unusable(errors: Vec<InputError>) -> Self {
        Self { errors, ..Self::default() }
    }

    /// Adds a gap in the input as a whole.
    pub fn add(&mut self, gap: Gap, place: Option<FilePosition>) {
        self.count(gap, place.as_ref(), 0);
    }

    /// Adds a gap that needs no note: there may be pods in `namespace` that were not judged.
    pub fn hide(&mut self, namespace: &str) {
        self.hidden.entry(namespace.to_owned()).or_default();
    }

    /// Adds the gaps of one object. One that an earlier object had too is only counted.
    pub fn add_object(&mut self, judgement: &Judgement, origin: &Origin) {
        let defaults = origin.variables.iter().filter(|it| it.has_default);
        let names = defaults.filter(|_| !judgement.answers.is_empty()).map(|it| &it.name);
        let texts =
            names.sorted().dedup().map(|it| format!("the variable ${{{it}}} has its default"));
        let defaults = texts.map(|text| Gap::new(GapKind::Assumed, text));
        for gap in judgement.gaps.iter().chain(&origin.unrendered).cloned().chain(defaults) {
            self.count(gap, origin.written_at.as_ref(), 1);
        }
    }

    fn count(&mut self, gap: Gap, place: Option<&FilePosition>, objects: usize) {
        if let Some(namespace) = gap.hides {
            self.hidden.entry(namespace).or_insert_with(|| place.map(|it| it.file.clone()));
        }
        if gap.kind == GapKind::Unrendered {
            let message = format!("{}; --allow-unrendered makes this a note", gap.message);
            self.unrendered.push(error_at(place.cloned(), message));
        }
        let index = *self.indexes.entry(gap.message).or_insert_with_key(|message| {
            self.notes.push(Note::new(NoteKind::Gap(gap.kind), message.clone()).at(place.cloned()));
            self.notes.len() - 1
        });
        self.notes[index].objects += objects;
    }

    /// Makes an error, in place of a note, of everything that was not rendered.
    pub fn refuse_unrendered(&mut self) {
        self.errors.append(&mut self.unrendered);
        self.notes.retain(|note| note.kind != NoteKind::Gap(GapKind::Unrendered));
        self.indexes = self.notes.iter().map(|note| note.message.clone()).zip(0..).collect();
    }

    /// A note for each gap.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The namespaces in which the cluster may get pods that were not judged, each with a file that shows why.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let errors = self.errors.first().map(|it| (ANYWHERE, Some(&*it.file)));
        errors.into_iter().chain(self.hidden.iter().map(|(it, file)| (&**it, file.as_deref())))
    }
}
