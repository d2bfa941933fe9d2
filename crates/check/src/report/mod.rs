//! What a check finds. Serialised, it is the JSON that `picket check` prints.

mod scope;

use std::collections::BTreeMap;
use std::fmt;

use picket::pod_security::{Control, ExceptionId, Fix, Suggestion, Unnameable};
use picket::{FieldPath, Module};
use picket_deploy::Mode;
use picket_yaml::objects::title;
use picket_yaml::{InputError, Location, Marked, Position, Source};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::server::pod_security_label::ENFORCE_LABEL;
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

/// An object that a policy's rules cover, but that the API server would not send to it.
#[derive(Clone, Debug)]
pub struct Unasked {
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Empty outside namespaces.
    pub namespace: String,
    /// The object's name, or else its `generateName`.
    pub name: String,
    /// The policy's name.
    pub policy: String,
    /// Why, such as `namespace kube-system is not selected`.
    pub reason: String,
    /// Where the object's name is written, if it came from a file.
    pub location: Option<Location>,
}

/// The part of a cluster that gives a verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Enforcer {
    /// One of the policies.
    #[default]
    Policy,
    /// Kubernetes' own admission, which follows the Namespace's labels. Only refusals are reported.
    PodSecurityAdmission,
    /// The API server's validation. Only refusals are reported.
    Validation,
}

/// An object before and after a policy has changed it.
#[derive(Clone, Debug)]
pub struct Change {
    /// What the policy was sent.
    pub before: Box<RawValue>,
    /// What it made of that.
    pub after: Box<RawValue>,
}

/// Why no exception can be suggested for a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoException {
    /// An exception could not name the object exactly.
    Unnameable(Unnameable),
    /// The finding is Pod Security Admission's.
    PodSecurityLabel,
    /// The finding is in a namespace that an installed policy never judges.
    SystemNamespace(String),
}

impl fmt::Display for NoException {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unnameable(part) => part.fmt(formatter),
            Self::SystemNamespace(name) => write!(
                formatter,
                "the namespace is {name}, which the chart's policy never judges; list it under \
                 exempt.namespaces, or check with --policies"
            ),
            Self::PodSecurityLabel => write!(
                formatter,
                "the Namespace's label {ENFORCE_LABEL} refuses it, and Pod Security Admission \
                 has no exceptions; relax the label once Picket protects the namespace"
            ),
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

/// Where an object or a setting is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Origin {
    /// The name of the source.
    pub file: String,
    /// The place there.
    #[serde(flatten)]
    pub position: Position,
}

/// What one policy says of one object, and of the Pods that it would produce.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    /// Where the object starts, if it came from a file.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// Where the object was read. For rendered output, `origin` is the file that it came from.
    #[serde(skip)]
    pub read_at: Option<Origin>,
    /// The Kustomization or the chart whose output the object is, if it is rendered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_from: Option<String>,
    /// Whether a rendered object's fixes can be made at `origin`, with their paths as they are.
    #[serde(skip)]
    pub is_editable: bool,
    /// The line of `origin`.
    #[serde(skip)]
    pub line: u32,
    /// The kubeconfig context of the cluster that the object came from, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The object's `apiVersion`.
    #[serde(skip)]
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace. Empty outside namespaces.
    pub namespace: String,
    /// The object's name, or else its `generateName`.
    pub name: String,
    /// The policy's name, or that of the part of Kubernetes that gives this verdict.
    pub policy: String,
    /// The policy's module.
    #[serde(skip)]
    pub module: Option<Module>,
    /// Whether the verdict is a policy's or Kubernetes' own.
    pub enforcer: Enforcer,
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
    /// The findings that an exception excuses.
    pub excused: Vec<Excused>,
    /// What had to be assumed for the policy to apply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumptions: Vec<String>,
    /// The warnings that the user would see, for the object or else for its Pods.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// How the policy changes the object. It is not serialised, since values can be secret.
    #[serde(skip)]
    pub change: Option<Change>,
    /// How the policy changes the first of the object's Pods that it changes.
    #[serde(skip)]
    pub pod_change: Option<Change>,
    /// The end of `change`.
    #[serde(skip)]
    pub mutated_object: Option<Box<RawValue>>,
    /// What to point at when there are no findings: the object's name, or an unreadable field.
    #[serde(skip)]
    pub field: FieldPath,
    /// How `field` is written, if the object came from a file.
    #[serde(skip)]
    pub source: Option<Marked>,
    /// The same as `source`.
    #[serde(skip)]
    pub subject: Located,
}

/// The location of `source`.
#[derive(Clone, Debug)]
pub struct Located {
    /// Where it is written.
    pub location: Location,
}

impl Default for Located {
    fn default() -> Self {
        Self { location: Location { start: Position::START, end: Position::START } }
    }
}

/// One value of one field that a control objects to.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The control that objects.
    pub control: Control,
    /// The container's name. Absent if the finding is about the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The field's full path in the object.
    pub field: FieldPath,
    /// The field, from the container or the pod spec and without indexes.
    #[serde(skip)]
    pub field_name: &'static str,
    /// The field from which the API server derives this one, if the object itself lacks it.
    #[serde(skip)]
    pub derived_from: Option<FieldPath>,
    /// The file of `source`, if that is a patch and not the file of the object itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Where the field is written, or else its nearest parent. Absent if the object did not come
    /// from a file. It is serialised as `line` and `column`.
    #[serde(flatten, serialize_with = "start_only")]
    pub source: Option<Marked>,
    /// The same as `source`.
    #[serde(skip)]
    pub marked: Located,
    /// The value as text; `None` if the field is not set.
    pub value: Option<String>,
    /// The entry that the field's list lacks, if that is the fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lacks: Option<&'static str>,
    /// What to do about it.
    pub remedy: &'static str,
    /// The edit that removes the finding, if there is one. It is serialised as its class.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "class_only")]
    pub fix: Option<Fix>,
    /// Why the exception that comes closest does not excuse it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub near_misses: Vec<String>,
    /// The image of its container.
    #[serde(skip)]
    pub image: Option<String>,
    /// Whether only the Pods that the object would produce have it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pod_only: bool,
    /// The narrowest exception that excuses it.
    #[serde(skip)]
    pub exception: Result<Suggestion, NoException>,
}

fn start_only<S: serde::Serializer>(source: &Option<Marked>, to: S) -> Result<S::Ok, S::Error> {
    source.as_ref().map(|marked| marked.location.start).serialize(to)
}

/// A finding that an exception excuses.
#[derive(Clone, Debug, Serialize)]
pub struct Excused {
    /// The control that would object.
    pub control: Control,
    /// The container's name. Absent if the finding is about the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The field's full path in the object.
    pub field: FieldPath,
    /// The value as text; `None` if the field is not set.
    pub value: Option<String>,
    /// Every exception that excuses it.
    #[serde(serialize_with = "sets_and_entries")]
    pub by: Vec<ExceptionId>,
}

fn sets_and_entries<S: serde::Serializer>(ids: &[ExceptionId], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(ids.iter().map(|id| serde_json::json!({"set": id.set, "entry": id.path()})))
}

fn class_only<S: serde::Serializer>(fix: &Option<Fix>, to: S) -> Result<S::Ok, S::Error> {
    fix.as_ref().map(|fix| fix.class.name()).serialize(to)
}

/// Something that the reader of a report should know.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    /// What sort of thing.
    pub kind: NoteKind,
    /// The place that first gave cause for it, if that is in a file.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// The file of `origin`.
    #[serde(skip)]
    pub file: String,
    /// The position of `origin`.
    #[serde(skip)]
    pub position: Position,
    /// The note.
    pub message: String,
    /// How many objects it concerns; 0 if it is about a policy.
    pub objects: usize,
    /// Whether the note is about input that was not read, and that may hold any workload.
    #[serde(skip)]
    pub is_unread: bool,
    /// The setting that the note is about, if any, by its path from the root of the settings.
    #[serde(skip)]
    pub setting: Option<FieldPath>,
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

impl Note {
    /// A note about what is written at one place.
    pub fn at(kind: NoteKind, message: String, source: &Source, position: Position) -> Self {
        let origin = Some(Origin { file: source.name.clone(), position });
        Self { origin, file: source.name.clone(), position, ..Self::new(kind, message) }
    }

    pub(crate) fn with_setting(self, origin: Option<Origin>, setting: FieldPath) -> Self {
        let (file, position) =
            origin.clone().map_or((String::new(), Position::START), |it| (it.file, it.position));
        Self { origin, file, position, setting: Some(setting), ..self }
    }

    /// A note about no place in particular.
    pub fn new(kind: NoteKind, message: String) -> Self {
        let (file, position) = (String::new(), Position::START);
        Self {
            kind,
            origin: None,
            file,
            position,
            message,
            objects: 0,
            is_unread: false,
            setting: None,
        }
    }
}

impl Review {
    pub(crate) fn note_unread(&mut self, message: String) {
        self.notes.push(Note {
            objects: 1,
            is_unread: true,
            ..Note::new(NoteKind::NotJudged, message)
        });
    }

    pub(crate) fn note(&mut self, kind: NoteKind, message: String) {
        if self.notes.iter().all(|note| note.message != message) {
            self.notes.push(Note { objects: 1, ..Note::new(kind, message) });
        }
    }
}

impl Outcome {
    /// Whether the policy changes the object or its Pods.
    pub fn has_change(&self) -> bool {
        self.change.is_some() || self.pod_change.is_some()
    }

    /// Whether the policy objects, be it only with a warning.
    pub fn has_objection(&self) -> bool {
        !self.message.is_empty()
    }

    /// The object, such as `Deployment shop/web`. It is not yet safe to print.
    pub fn object(&self) -> String {
        title(&self.kind, &self.namespace, &self.name)
    }
}

impl Unasked {
    /// The object, such as `Deployment shop/web`. It is not yet safe to print.
    pub fn object(&self) -> String {
        title(&self.kind, &self.namespace, &self.name)
    }
}

impl Report {
    /// A report on nothing, because of `errors`.
    pub fn unusable(errors: Vec<InputError>) -> Self {
        Self { errors, ..Self::default() }
    }

    /// Whether there was input and all of it was read, so that an exception which excused nothing
    /// is unused.
    pub fn is_whole(&self) -> bool {
        self.summary.objects > 0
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
            } else {
                self.note_indexes.insert(note.message.clone(), self.notes.len());
                self.notes.push(note);
            }
        }
    }
}
