//! What a check finds. Serialised, it is the JSON that `picket check` prints.

use std::ops::AddAssign;

use picket::FieldPath;
use picket::pod_security::{Control, Suggestion, Unnameable};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{InputError, Mode, Source};
use picket_yaml::{Excerpt, Location, Position};

/// The verdicts on some manifests.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// One for each object and each policy that applies to it, in the order of the input.
    pub results: Vec<Outcome>,
    /// The input that could not be used.
    pub errors: Vec<InputError>,
    /// What limits the verdicts, and exceptions that excused nothing.
    pub notes: Vec<Note>,
    /// Counts.
    pub summary: Summary,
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
    /// Objects that a policy denies.
    pub denied: usize,
    /// Objects that a policy objects to, and none denies.
    pub warned: usize,
    /// Findings that an exception excuses.
    pub excused: usize,
}

impl AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        let Self { files, objects, skipped, judged, denied, warned, excused } = other;
        self.files += files;
        self.objects += objects;
        self.skipped += skipped;
        self.judged += judged;
        self.denied += denied;
        self.warned += warned;
        self.excused += excused;
    }
}

/// What one policy says of one object, and of the Pods that it would produce.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// The name of the source.
    pub file: String,
    /// Where the object starts.
    pub line: u32,
    /// The object's kind.
    pub kind: String,
    /// Empty outside namespaces.
    pub namespace: String,
    /// The object's name, or else its `generateName`.
    pub name: String,
    /// The policy's name.
    pub policy: String,
    /// The policy's mode.
    pub mode: Mode,
    /// Whether the cluster would admit the object and its Pods.
    pub allowed: bool,
    /// Why the policy objects to the object, or else to its Pods. Empty if it does not.
    pub message: String,
    /// What the policy says of the Pods, where that is not what it says of the object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pod_message: String,
    /// The fields that pod-security objects to, and that no exception excuses.
    pub findings: Vec<Finding>,
    /// What had to be assumed for the policy to apply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    /// The whole object as the policy leaves it, if it changes it. It is not serialised, because
    /// an object's values can be secret.
    #[serde(skip)]
    pub mutated_object: Option<Box<RawValue>>,
    /// What to point at when there are no findings: the object's name, or an unreadable field.
    #[serde(skip)]
    pub subject: Marked,
}

/// A field's place and source.
#[derive(Clone, Debug)]
pub struct Marked {
    /// Where it is written.
    pub location: Location,
    /// How it is written.
    pub excerpt: Excerpt,
}

/// One value of one field that a control objects to.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The control that objects.
    pub control: Control,
    /// Absent if it is about the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The field's full path in the object.
    pub field: FieldPath,
    /// The field, from the container or the pod spec and without indexes.
    #[serde(skip)]
    pub field_name: &'static str,
    /// Where the field is written. If it is not, then where its nearest parent is, or the field
    /// that the API server derives it from. It is serialised as `line` and `column`.
    #[serde(flatten, serialize_with = "start_only")]
    pub marked: Marked,
    /// The value as text; `None` if the field is not set.
    pub value: Option<String>,
    /// What to do about it.
    pub remedy: &'static str,
    /// Whether only the Pods that the object would produce have it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pod_only: bool,
    /// The narrowest exception that excuses it.
    #[serde(skip)]
    pub exception: Result<Suggestion, Unnameable>,
}

fn start_only<S: serde::Serializer>(marked: &Marked, serializer: S) -> Result<S::Ok, S::Error> {
    marked.location.start.serialize(serializer)
}

/// Something that the reader of a report should know.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    /// What sort of thing.
    pub kind: NoteKind,
    /// The source that first gave cause for it.
    pub file: String,
    /// The place there.
    #[serde(flatten)]
    pub position: Position,
    /// The note.
    pub message: String,
    /// How many objects it concerns; 0 if it is about a policy.
    pub objects: usize,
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
}

impl Note {
    pub(crate) fn new(
        kind: NoteKind,
        message: String,
        source: &Source,
        position: Position,
    ) -> Self {
        Self { kind, file: source.name.clone(), position, message, objects: 0 }
    }
}

impl Outcome {
    /// Whether the policy objects, be it only with a warning.
    pub fn has_objection(&self) -> bool {
        !self.message.is_empty()
    }

    /// The object, such as `Deployment shop/web`. It is not yet safe to print.
    pub fn object(&self) -> String {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        format!("{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

impl Report {
    /// A report on nothing, because of `errors`.
    pub fn unusable(errors: Vec<InputError>) -> Self {
        Self { errors, ..Self::default() }
    }
}
