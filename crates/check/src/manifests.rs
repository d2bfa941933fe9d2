//! Judges the objects in some files, and finds where each finding is written. The report is the
//! same on any number of threads.

use std::sync::Mutex;

use picket::path;
use picket_yaml::{self as yaml, Class, Document, InputError, PART_SIZE, Source};

use crate::judge::Judge;
use crate::options::Options;
use crate::parallel::{self, NOT_POISONED};
use crate::policies::Policies;
use crate::report::{Origin, Report, Review};
use crate::server::pod_security_label::ENFORCE_LABEL;

/// Judges the objects in `sources`. Finding none is an error in the report.
pub fn check(policies: &Policies, sources: &[Source], options: &Options) -> Report {
    check_with_progress(policies, sources, &[], options, |_, _| {})
}

/// As [`check`], and calls `progress` after each document with the index of its source and the
/// number of documents so far. `unreadable` is the rest of the input, which the report includes.
pub fn check_with_progress(
    policies: &Policies,
    sources: &[Source],
    unreadable: &[InputError],
    options: &Options,
    mut progress: impl FnMut(usize, usize) + Send,
) -> Report {
    let judge = judge_for(policies, sources, options);
    let mut documents = 0;
    let count = Mutex::new(|source| {
        documents += 1;
        progress(source, documents);
    });
    let parts = sources
        .iter()
        .enumerate()
        .flat_map(|(index, source)| yaml::parts(&source.text).map(move |part| (index, part)));
    let size: usize = sources.iter().map(|source| source.text.len()).sum();
    let reviews = parallel::map(parts, size.div_ceil(PART_SIZE), |(index, part)| {
        let source = &sources[index];
        let reviews = part.documents().map(|document| {
            count.lock().expect(NOT_POISONED)(index);
            review(&judge, source, document.map_err(|error| source.broken(error))?)
        });
        reviews.collect::<Vec<_>>()
    });
    let mut report = Report::unusable(unreadable.to_vec());
    report.summary.files = sources.len();
    for review in reviews.flatten() {
        match review {
            Ok(Some(review)) => report.add(review),
            Ok(None) => report.summary.skipped += 1,
            Err(error) => report.errors.push(error),
        }
    }
    if report.summary.objects == 0 && report.errors.is_empty() && !options.allows_empty_input {
        let message = "found no Kubernetes object in the input";
        report.errors.push(InputError::of_file("", message.into()));
    }
    judge.finish(&mut report);
    report
}

/// A judge that knows the Namespaces and CustomResourceDefinitions in `sources`.
pub fn judge_for<'j>(
    policies: &'j Policies,
    sources: &[Source],
    options: &'j Options,
) -> Judge<'j> {
    let mut judge = Judge::new(policies, options);
    // The slash in the label may be escaped.
    let label = ENFORCE_LABEL.split('/').next().unwrap_or_default();
    if policies.read_other_objects() || sources.iter().any(|source| source.text.contains(label)) {
        let may_matter =
            |text: &str| has_word(text, "Namespace") || has_word(text, "CustomResourceDefinition");
        let parts = sources.iter().flat_map(|source| yaml::parts(&source.text));
        let documents = parts.flat_map(|part| part.only(may_matter).documents());
        documents.flatten().for_each(|document| judge.learn(&document.value));
    }
    judge
}

/// Whether `kind`, or a list of it, is named; `shareProcessNamespace` does not count.
fn has_word(text: &str, kind: &str) -> bool {
    text.contains(kind)
        && text.match_indices(kind).any(|(start, _)| !text[..start].ends_with(char::is_alphabetic))
}

/// There is no review of a document that is not a Kubernetes object.
fn review(
    judge: &Judge<'_>,
    source: &Source,
    mut document: Document<'_>,
) -> Result<Option<Review>, InputError> {
    if document.class() != Class::Object {
        return Ok(None);
    }
    let mut review = judge
        .review(document.value.take())
        .map_err(|error| source.error_at(&document, &error.path, error.to_string()))?;
    let origin = || Some(Origin { file: source.name.clone(), position: document.position() });
    for note in &mut review.notes {
        (note.origin, note.file, note.position) =
            (origin(), source.name.clone(), document.position());
    }
    for unasked in &mut review.unasked {
        unasked.location = Some(document.locate(&path!["metadata", "name"]));
    }
    for outcome in &mut review.outcomes {
        outcome.origin = origin();
        outcome.source = Some(document.mark(&outcome.field));
        outcome.line = document.position().line;
        outcome.subject.location = document.locate(&outcome.field);
        for finding in &mut outcome.findings {
            let marked = document.mark(finding.derived_from.as_ref().unwrap_or(&finding.field));
            finding.marked.location = marked.location;
            finding.source = Some(marked);
        }
    }
    Ok(Some(review))
}
