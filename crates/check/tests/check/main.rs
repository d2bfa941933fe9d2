//! The library, from text to report.

mod matching;
mod reading;
mod unjudged;
mod verdicts;

use picket::Module;
use picket_check::{Answer, Options, Policies, Report, Source, check};

fn source(text: &str) -> Source {
    Source { name: "test.yaml".into(), text: text.into() }
}

fn alone(module: Module, settings: &str, manifests: &str) -> Report {
    let policies = Policies::of_settings(module, &[source(settings)]).unwrap();
    check(&policies, &source(manifests), &Options::default())
}

/// `fields` are further entries of a flow map.
fn object(api_version: &str, kind: &str, metadata: &str, fields: &str) -> String {
    format!(
        "---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, {fields}}}\n"
    )
}

/// A pod that baseline denies.
fn bad_pod(metadata: &str) -> String {
    object("v1", "Pod", metadata, "spec: {hostPID: true, containers: [{name: a, image: a}]}")
}

fn denied(report: &Report) -> Vec<&str> {
    assert_eq!(report.coverage.errors, []);
    let denied = report.rows().filter(|row| !row.answer.allowed);
    denied.map(|row| row.judged.judgement.object().name.as_str()).collect()
}

fn first(report: &Report) -> &Answer {
    report.rows().next().unwrap().answer
}

#[track_caller]
fn assert_notes(report: &Report, text: &str) {
    assert!(
        report.coverage.notes().iter().any(|note| note.message.contains(text)),
        "{:#?}",
        report.coverage.notes()
    );
}
