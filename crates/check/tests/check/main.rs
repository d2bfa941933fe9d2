//! The library, from text to report.

mod matching;
mod reading;
mod unjudged;
mod verdicts;

use picket::Module;
use picket_check::{Options, Policies, Report, Source, check};

fn source(text: &str) -> Source {
    Source { name: "test.yaml".into(), text: text.into() }
}

fn alone(module: Module, settings: &str, manifests: &str) -> Report {
    let policies = Policies::of_module(module, &source(settings)).unwrap();
    check(&policies, &[source(manifests)], &Options::default())
}

/// `fields` are further entries of a flow map.
fn object(api_version: &str, kind: &str, metadata: &str, fields: &str) -> String {
    format!(
        "---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, {fields}}}\n"
    )
}

/// A pod that baseline denies.
fn bad_pod(metadata: &str) -> String {
    object("v1", "Pod", metadata, "spec: {hostPID: true}")
}

fn denied(report: &Report) -> Vec<&str> {
    assert_eq!(report.errors, []);
    report.results.iter().filter(|it| !it.allowed).map(|it| it.name.as_str()).collect()
}

#[track_caller]
fn assert_notes(report: &Report, text: &str) {
    assert!(report.notes.iter().any(|note| note.message.contains(text)), "{:#?}", report.notes);
}
