//! A report as the page shows it. Users' text is cleared of invisible characters.

use std::collections::BTreeMap;

use picket::pod_security::{Control, Suggestion};
use picket::quote::printable;
use picket_check::{Finding, NoteKind, Outcome, Report, Source, Summary};
use picket_yaml::{Location, Position};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

const LONGEST_VALUE: usize = 300;

#[derive(Serialize)]
pub struct View<'r> {
    results: Vec<Verdict<'r>>,
    errors: Vec<Remark<'r>>,
    notes: Vec<Remark<'r>>,
    summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict<'r> {
    object: String,
    location: Location,
    allowed: bool,
    message: String,
    pod_message: String,
    findings: Vec<Item<'r>>,
    mutation: Option<Mutation<'r>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'r> {
    control: Control,
    container: Option<String>,
    field: &'r str,
    value: Option<String>,
    remedy: &'r str,
    pod_only: bool,
    location: Location,
    exception: Option<&'r Suggestion>,
    /// Why no exception is offered, where none is.
    unnameable: Option<String>,
}

#[derive(Serialize)]
struct Mutation<'r> {
    before: Option<Value>,
    after: &'r RawValue,
}

#[derive(Serialize)]
struct Remark<'r> {
    file: &'r str,
    position: Option<Position>,
    message: String,
}

/// Objects as they are written, by line, kind and name: one line of JSON can hold several.
type Originals = BTreeMap<(u32, String, String), Value>;

impl<'r> View<'r> {
    pub fn new(report: &'r Report, manifests: &Source) -> Self {
        let has_mutation = report.results.iter().any(|outcome| outcome.mutated_object.is_some());
        let mut originals = if has_mutation { originals(manifests) } else { Originals::new() };
        let errors = report.errors.iter().map(|it| Remark::new(&it.file, it.position, &it.message));
        let notes = report.notes.iter().map(|it| {
            // The others hold for many objects, so the place of the first would mislead.
            let position = (it.kind == NoteKind::UnusedException).then_some(it.position);
            Remark::new(&it.file, position, &it.message)
        });
        Self {
            results: report.results.iter().map(|it| Verdict::new(it, &mut originals)).collect(),
            errors: errors.collect(),
            notes: notes.collect(),
            summary: report.summary,
        }
    }
}

fn originals(manifests: &Source) -> Originals {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let keyed = manifests.documents().flatten().map(|document| {
        let (line, value) = (document.position().line, document.value);
        let metadata = &value["metadata"];
        let name = metadata.get("name").unwrap_or(&metadata["generateName"]);
        ((line, text(&value["kind"]), text(name)), value)
    });
    keyed.collect()
}

impl<'r> Verdict<'r> {
    fn new(outcome: &'r Outcome, originals: &mut Originals) -> Self {
        let mutation = outcome.mutated_object.as_deref().map(|after| {
            let key = (outcome.line, outcome.kind.clone(), outcome.name.clone());
            Mutation { before: originals.remove(&key), after }
        });
        Self {
            object: printable(&outcome.object(), LONGEST_VALUE),
            location: outcome.subject.location,
            allowed: outcome.allowed,
            message: printable(&outcome.message, usize::MAX),
            pod_message: printable(&outcome.pod_message, usize::MAX),
            findings: outcome.findings.iter().map(Item::new).collect(),
            mutation,
        }
    }
}

impl<'r> Item<'r> {
    fn new(finding: &'r Finding) -> Self {
        let shown = |text: &Option<String>| Some(printable(text.as_ref()?, LONGEST_VALUE));
        Self {
            control: finding.control,
            container: shown(&finding.container),
            field: finding.field_name,
            value: shown(&finding.value),
            remedy: finding.remedy,
            pod_only: finding.pod_only,
            location: finding.marked.location,
            exception: finding.exception.as_ref().ok(),
            unnameable: finding.exception.as_ref().err().map(ToString::to_string),
        }
    }
}

impl<'r> Remark<'r> {
    fn new(file: &'r str, position: Option<Position>, message: &str) -> Self {
        Self { file, position, message: printable(message, usize::MAX) }
    }
}
