//! The report as JSON.

use std::cell::Cell;
use std::io::{self, Write};

use picket::FieldPath;
use picket::pod_security::{Control, ExceptionId, Finding};
use picket_check::exceptions::SuggestedSets;
use picket_check::{Enforcer, FilePosition, InputError, Mode, Note, ObjectName, Row, Summary};
use picket_yaml::Position;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Printout, wording};

#[derive(Serialize)]
struct Document<'r, R> {
    results: R,
    errors: &'r [InputError],
    notes: Vec<NoteJson<'r>>,
    summary: &'r Cell<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestions: Option<&'r [SuggestedSets]>,
    #[serde(flatten)]
    further_keys: Value,
}

/// A list that is written item by item, since it can be very long.
pub struct Lazy<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultJson<'r> {
    #[serde(flatten)]
    place: Option<&'r FilePosition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendered_from: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'r str>,
    #[serde(flatten)]
    object: &'r ObjectName,
    policy: &'r str,
    enforcer: Enforcer,
    mode: Mode,
    allowed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    message: &'r str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pod_message: &'r str,
    findings: Vec<FindingJson<'r>>,
    excused: Vec<ExcusedJson<'r>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    assumptions: &'r [String],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'r str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingJson<'r> {
    #[serde(flatten)]
    field: FieldJson<'r>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'r str>,
    #[serde(flatten)]
    position: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lacks: Option<&'r str>,
    remedy: &'r str,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<&'static str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    near_misses: &'r [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pod_only: bool,
}

#[derive(Serialize)]
struct ExcusedJson<'r> {
    #[serde(flatten)]
    field: FieldJson<'r>,
    by: Vec<Value>,
}

#[derive(Serialize)]
struct FieldJson<'r> {
    control: Control,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<&'r str>,
    field: &'r FieldPath,
    value: Option<&'r str>,
}

#[derive(Serialize)]
pub struct NoteJson<'r> {
    kind: &'static str,
    #[serde(flatten)]
    place: Option<&'r FilePosition>,
    message: &'r str,
    objects: usize,
}

pub fn write(
    out: &mut impl Write,
    printout @ Printout { report, .. }: &Printout<'_>,
) -> io::Result<()> {
    let results = Lazy(|| report.rows().map(ResultJson::from));
    write_with(out, printout, results, &report.summary().into(), json!({}))
}

/// The `summary` is read after the `results`, which may count into it as they are written.
pub fn write_with(
    out: &mut impl Write,
    Printout { report, notes, suggestions }: &Printout<'_>,
    results: impl Serialize,
    summary: &Cell<Summary>,
    further_keys: Value,
) -> io::Result<()> {
    let (errors, suggestions) = (&report.coverage.errors, suggestions.as_deref());
    let notes = notes.iter().map(NoteJson::from).collect();
    write_line(out, &Document { results, errors, notes, summary, suggestions, further_keys })
}

/// A JSON document on one line.
pub fn write_line(out: &mut impl Write, document: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, document)?;
    writeln!(out)
}

impl<'r> From<Row<'r>> for ResultJson<'r> {
    fn from(row @ Row { judged, answer, .. }: Row<'r>) -> Self {
        let findings = row.objections().map(|(objection, mark)| FindingJson {
            field: FieldJson::from(&**objection),
            file: mark.and_then(|mark| mark.file.as_deref()),
            position: mark.map(|mark| mark.marked.location.start),
            lacks: objection.lacks,
            remedy: objection.remedy,
            fix: objection.fix.as_ref().map(|fix| fix.class.name()),
            near_misses: &objection.near_misses,
            pod_only: objection.is_pod_only,
        });
        let entry = |id: &ExceptionId| json!({"set": id.set, "entry": id.path()});
        let excused = answer.excused.iter().map(|finding| ExcusedJson {
            field: FieldJson::from(finding),
            by: finding.excusing.iter().map(entry).collect(),
        });
        Self {
            place: judged.origin.written_at.as_ref(),
            rendered_from: judged.origin.rendered_from.as_deref(),
            context: judged.origin.context.as_deref(),
            object: judged.judgement.object(),
            policy: &answer.policy,
            enforcer: answer.enforcer,
            mode: answer.mode,
            allowed: answer.allowed,
            partial: judged.judgement.is_partial(),
            message: &answer.message,
            pod_message: &answer.pod_message,
            findings: findings.collect(),
            excused: excused.collect(),
            assumptions: &answer.assumptions,
            warnings: answer.further_warnings().collect(),
        }
    }
}

impl<'r> From<&'r Finding> for FieldJson<'r> {
    fn from(Finding { control, container, path, value, .. }: &'r Finding) -> Self {
        let (container, value) = (container.as_deref(), value.as_deref());
        Self { control: *control, container, field: path, value }
    }
}

impl<'r> From<&'r Note> for NoteJson<'r> {
    fn from(note @ Note { place, message, objects, .. }: &'r Note) -> Self {
        Self { kind: wording::note_kind(note).1, place: place.as_ref(), message, objects: *objects }
    }
}
