//! Judges the objects in some texts, and finds where each finding is written. The result is the
//! same on any number of threads.

use std::collections::BTreeMap;

use itertools::Itertools;
use picket::{FieldError, path};
use picket_yaml::{self as yaml, Class, Document, Part, Source};
use rayon::prelude::*;
use serde_json::Value;

use crate::gitops::Deployer;
use crate::server::pod_security_label::ENFORCE_LABEL;
use crate::{
    Coverage, Fact, FilePosition, Judge, Judged, Mark, Options, Origin, Policies, Report, variables,
};

const DEFINING_KINDS: [&str; 2] = ["Namespace", "CustomResourceDefinition"];

/// A text with objects: a file, or the output of a rendering.
#[derive(Clone, Copy)]
pub struct Stream<'s> {
    /// The text.
    pub source: &'s Source,
    /// The namespace that it was rendered for, if it was. Objects that name none go there.
    pub namespace: Option<(&'s str, Fact)>,
}

/// Judges the objects of one text.
pub fn check(policies: &Policies, source: &Source, options: &Options) -> Report {
    let stream = Stream { source, namespace: None };
    let (objects, coverage) = judge_streams(policies, &[stream], options, || {});
    Report::new(objects, coverage)
}

/// The objects in `streams`, and what could not be read. `progress` is called for each document.
pub fn judge_streams(
    policies: &Policies,
    streams: &[Stream<'_>],
    options: &Options,
    progress: impl Fn() + Sync,
) -> (Vec<Judged>, Coverage) {
    let definitions = definitions(policies, streams);
    let judge = Judge::new(policies, options).with_objects(definitions.iter().flatten());
    let own_judges = own_judges(&judge, &definitions);
    let parts = streams.iter().enumerate().flat_map(|(index, Stream { source, .. })| {
        let has_variables = variables::may_occur_in(&source.text);
        yaml::parts(&source.text).map(move |part| (index, part, has_variables))
    });
    let of_part = |(index, part, has_variables): (usize, Part<'_>, bool)| {
        let (stream, judge) = (streams[index], own_judges.get(&index).unwrap_or(&judge));
        let judge_one = |document: Result<Document<'_>, _>| {
            let mut document = document.map_err(|error| stream.source.broken(error))?;
            if document.class() != Class::Object {
                return Ok(None);
            }
            let judged = judged(judge, index, stream, &mut document, has_variables).map(Some);
            judged.map_err(|it| stream.source.error_at(&document, &it.path, it.to_string()))
        };
        part.documents().inspect(|_| progress()).map(judge_one).collect_vec()
    };
    let parts = parts.collect_vec().into_par_iter().with_max_len(1);
    let results: Vec<_> = parts.map(of_part).collect();
    let (documents, errors): (Vec<_>, _) = results.into_iter().flatten().partition_result();
    let mut coverage = Coverage::unusable(errors);
    coverage.files = streams.len();
    coverage.skipped = documents.iter().filter(|judged| judged.is_none()).count();
    (documents.into_iter().flatten().collect(), coverage)
}

fn judged(
    judge: &Judge<'_>,
    index: usize,
    stream: Stream<'_>,
    document: &mut Document<'_>,
    may_have_variables: bool,
) -> Result<Judged, FieldError> {
    let (mut object, position) = (document.value.take(), document.position());
    let variables = if may_have_variables { variables::fill_in(&mut object) } else { Vec::new() };
    let (default, default_fact) = stream.namespace.unwrap_or_else(|| judge.options.namespace());
    let named = object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let namespace = match named {
        _ if variables.iter().any(|it| it.path == path!["metadata", "namespace"]) => Fact::Assumed,
        // A chart writes the namespace that it is given into its objects.
        Some(name) if stream.namespace.is_none() || name != default => Fact::Written,
        _ => default_fact,
    };
    let known_namespace = namespace.or_anywhere(named.unwrap_or(default));
    let unrendered = Deployer::of(&object).map(|it| it.unrendered(&object, known_namespace));

    let judgement = judge.judge_manifest(object, default, namespace)?;
    variables::refuse_decisive(&variables, &judgement)?;
    let origin = Origin {
        written_at: Some(FilePosition { file: stream.source.name.clone(), position }),
        read_at: Some((index, position)),
        namespace,
        unrendered,
        variables,
        ..Origin::default()
    };
    let mut judged = Judged { judgement, origin };
    let marks = judged.fields().map(|field| Mark { file: None, marked: document.mark(field) });
    judged.origin.marks = marks.collect();
    judged.origin.marks.shrink_to_fit();
    Ok(judged)
}

/// For each stream, the objects that may bear on the verdicts of others.
fn definitions(policies: &Policies, streams: &[Stream<'_>]) -> Vec<Vec<Value>> {
    // On its own, pod-security reads no other object. The slash in the label may be escaped.
    let is_alone = policies.iter().all(|it| it.webhook.is_none() && it.pod_security().is_some());
    let label = ENFORCE_LABEL.split('/').next().unwrap_or_default();
    if is_alone && !streams.iter().any(|it| it.source.text.contains(label)) {
        return Vec::new();
    }
    let may_matter = |text: &str| DEFINING_KINDS.iter().any(|kind| has_word(text, kind));
    let of_stream = |stream: &Stream<'_>| {
        let parts = yaml::parts(&stream.source.text).map(|part| part.only(may_matter));
        let objects = parts.flat_map(Part::documents).flatten().map(|document| document.value);
        let objects = objects.filter(|it| DEFINING_KINDS.iter().any(|kind| it["kind"] == *kind));
        let objects = objects.update(|object| {
            // A definition's schemas are large, and no verdict needs them.
            object.pointer_mut("/spec/versions").map(Value::take);
            variables::fill_in(object);
        });
        objects.collect()
    };
    streams.par_iter().map(of_stream).collect()
}

/// Overlays for different clusters give one Namespace different labels. A stream whose own Namespace
/// has lost to a later one gets a judge that knows its own.
fn own_judges<'j>(judge: &Judge<'j>, definitions: &[Vec<Value>]) -> BTreeMap<usize, Judge<'j>> {
    let name = |it: &Value| (it["kind"].to_string(), it["metadata"]["name"].to_string());
    let last: BTreeMap<_, _> = definitions.iter().flatten().map(|it| (name(it), it)).collect();
    let has_lost = |it: &Value| last[&name(it)]["metadata"]["labels"] != it["metadata"]["labels"];
    let differing = definitions.iter().enumerate().filter(|(_, own)| own.iter().any(has_lost));
    differing.map(|(index, own)| (index, judge.clone().with_objects(own))).collect()
}

/// Whether `kind`, or a list of it, is named; `shareProcessNamespace` does not count.
fn has_word(text: &str, kind: &str) -> bool {
    text.contains(kind)
        && text.match_indices(kind).any(|(start, _)| !text[..start].ends_with(char::is_alphabetic))
}
