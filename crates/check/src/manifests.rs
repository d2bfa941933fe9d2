//! Judges the objects in some files, and finds where each finding is written. The report is the
//! same on any number of threads.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Mutex;

use picket::path;
use picket_yaml::{self as yaml, Class, Document, InputError, PART_SIZE, Source};
use serde_json::Value;

use crate::judge::Judge;
use crate::options::Options;
use crate::parallel::{self, NOT_POISONED};
use crate::policies::Policies;
use crate::report::{Origin, Outcome, Report, Review};
use crate::server::pod_security_label::ENFORCE_LABEL;
use crate::variables::{self, Variables};

const CONTEXT_KINDS: [&str; 2] = ["Namespace", "CustomResourceDefinition"];

/// Judges the objects in `sources`. Finding none is an error in the report.
pub fn check(policies: &Policies, sources: &[Source], options: &Options) -> Report {
    check_with_progress(policies, sources, &[], options, |_, _| {})
}

/// As [`check`], and calls `progress` after each document with the index of its source and the
/// number of documents so far. `unreadable` is the rest of the input, which the report includes.
pub fn check_with_progress(
    policies: &Policies,
    sources: &[impl Borrow<Source>],
    unreadable: &[InputError],
    options: &Options,
    mut progress: impl FnMut(usize, usize) + Send,
) -> Report {
    let sources: Vec<&Source> = sources.iter().map(Borrow::borrow).collect();
    let context = context(policies, &sources);
    let judge = learned(Judge::new(policies, options), context.iter().flatten());
    let own_judges = own_judges(&judge, &context);
    let has_variables = Vec::from_iter(sources.iter().map(|it| variables::may_occur_in(&it.text)));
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
        let (source, judge) = (sources[index], own_judges.get(&index).unwrap_or(&judge));
        let reviews = part.documents().map(|document| {
            count.lock().expect(NOT_POISONED)(index);
            let mut review = review(
                judge,
                source,
                document.map_err(|error| source.broken(error))?,
                has_variables[index],
            )?;
            if let Some(review) = review.as_mut().filter(|_| options.is_brief) {
                review.outcomes.iter_mut().for_each(Outcome::abridge);
            }
            Ok(review)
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
    let context = context(policies, &Vec::from_iter(sources));
    learned(Judge::new(policies, options), context.iter().flatten())
}

fn learned<'j, 'v>(mut judge: Judge<'j>, objects: impl Iterator<Item = &'v Value>) -> Judge<'j> {
    objects.for_each(|object| judge.learn(object));
    judge
}

/// For each source, the objects that may bear on the verdicts of others.
fn context(policies: &Policies, sources: &[&Source]) -> Vec<Vec<Value>> {
    // The slash in the label may be escaped.
    let label = ENFORCE_LABEL.split('/').next().unwrap_or_default();
    if !policies.read_other_objects() && !sources.iter().any(|source| source.text.contains(label)) {
        return Vec::new();
    }
    let may_matter = |text: &str| CONTEXT_KINDS.iter().any(|kind| has_word(text, kind));
    let of_source = |source: &&Source| {
        let documents =
            yaml::parts(&source.text).flat_map(|part| part.only(may_matter).documents());
        let objects = documents.flatten().map(|document| document.value);
        let objects =
            objects.filter(|object| CONTEXT_KINDS.iter().any(|kind| object["kind"] == *kind));
        let objects = objects.map(|mut object| {
            // A definition's schemas are large, and no verdict needs them.
            object.get_mut("spec").and_then(|spec| spec.get_mut("versions")).map(Value::take);
            Variables::fill_in(&mut object);
            object
        });
        objects.collect()
    };
    parallel::map(sources.iter(), sources.len(), of_source).collect()
}

/// Overlays for different clusters give one Namespace different labels. A source whose own Namespace
/// has lost to a later one gets a judge that knows its own.
fn own_judges<'j>(judge: &Judge<'j>, context: &[Vec<Value>]) -> BTreeMap<usize, Judge<'j>> {
    let name =
        |object: &Value| (object["kind"].to_string(), object["metadata"]["name"].to_string());
    let last: BTreeMap<_, _> = context.iter().flatten().map(|it| (name(it), it)).collect();
    let has_lost =
        |object: &Value| last[&name(object)]["metadata"]["labels"] != object["metadata"]["labels"];
    let differing = context.iter().enumerate().filter(|(_, objects)| objects.iter().any(has_lost));
    differing.map(|(index, objects)| (index, learned(judge.clone(), objects.iter()))).collect()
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
    may_have_variables: bool,
) -> Result<Option<Review>, InputError> {
    if document.class() != Class::Object {
        return Ok(None);
    }
    let mut object = document.value.take();
    let variables =
        if may_have_variables { Variables::fill_in(&mut object) } else { Variables::default() };
    let mut review = judge
        .review(object)
        .and_then(|mut review| variables.account(&mut review).map(|()| review))
        .map_err(|error| source.error_at(&document, &error.path, error.to_string()))?;
    let origin = || Some(Origin { file: source.name.clone(), position: document.position() });
    review.notes.iter_mut().for_each(|note| note.origin = origin());
    for unasked in &mut review.unasked {
        unasked.location = Some(document.locate(&path!["metadata", "name"]));
    }
    for outcome in &mut review.outcomes {
        (outcome.origin, outcome.read_at) = (origin(), origin());
        outcome.source = Some(document.mark(&outcome.field));
        for finding in &mut outcome.findings {
            let marked = document.mark(finding.derived_from.as_ref().unwrap_or(&finding.field));
            finding.source = Some(marked);
        }
    }
    // All reviews are held until the last is done, and a vector starts with room for four.
    review.outcomes.shrink_to_fit();
    Ok(Some(review))
}
