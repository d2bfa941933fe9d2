//! What a report says beside its verdicts.

use std::collections::BTreeSet;

use picket::FieldPath;
use picket_yaml::Position;
use serde::Serialize;

/// Something that the reader of a report should know.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    /// What sort of thing.
    pub kind: NoteKind,
    /// The place that first gave cause for it, if that is in a file.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// The note.
    pub message: String,
    /// How many objects it concerns; 0 if it is about a policy.
    pub objects: usize,
    /// Whether the note is about input that was not read, and that may hold any workload.
    #[serde(skip)]
    pub is_unread: bool,
    /// The namespaces in which the cluster will judge Pods that this note says were not judged.
    #[serde(skip)]
    pub unjudged_in: BTreeSet<String>,
    /// The setting that the note is about, if any, by its path from the root of the settings.
    #[serde(skip)]
    pub setting: Option<FieldPath>,
}

impl Note {
    /// A note about no place in particular.
    pub fn new(kind: NoteKind, message: String) -> Self {
        Self {
            kind,
            origin: None,
            message,
            objects: 0,
            is_unread: false,
            unjudged_in: BTreeSet::new(),
            setting: None,
        }
    }
}

/// The sorts of [`Note`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NoteKind {
    /// Something in the cluster's verdict is missing from the report.
    NotJudged,
    /// A verdict rests on an assumption.
    Assumed,
    /// An exception excused nothing in the input.
    UnusedException,
    /// Exceptions were asked for, and none can be suggested for some findings.
    NoException,
}

/// Where an object or a setting is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    /// The name of the source.
    pub file: String,
    /// The place there.
    #[serde(flatten)]
    pub position: Position,
}
