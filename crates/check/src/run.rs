//! Checks every document of the input. The report is the same on any number of threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use picket::Operation;
use picket::pod_security::Standing;

use crate::admission::{Cluster, Decision, Judgement};
use crate::outcome::Subject;
use crate::parallel::{self, NOT_POISONED};
use crate::policy::Policy;
use crate::report::{Note, NoteKind, Outcome, Report};
use crate::server::{self, Catalog, Object, Reading, Type};
use crate::{InputError, Options, Policies, Source};
use picket_yaml::{self as yaml, Document, PART_SIZE};

const INJECTED_LATER: &str =
    "containers that a webhook adds later, such as a mesh's sidecars, are not in the manifests";

/// Judges the objects in `sources`. Finding none is an error in the report.
pub fn check(policies: &Policies, sources: &[Source], options: &Options) -> Report {
    check_with_progress(policies, sources, options, |_, _| {})
}

/// As [`check`], and calls `progress` after each document with the index of its source and the
/// number of documents so far.
pub fn check_with_progress(
    policies: &Policies,
    sources: &[Source],
    options: &Options,
    mut progress: impl FnMut(usize, usize) + Send,
) -> Report {
    let cluster = &survey(policies, sources, options);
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
    let runs = parallel::map(parts, size.div_ceil(PART_SIZE), |(index, part)| {
        let (mut run, source) = (Run::new(cluster), &sources[index]);
        for document in part.documents() {
            let document = document.map_err(|error| source.broken(error));
            if let Err(error) = document.and_then(|document| run.document(source, document)) {
                run.report.errors.push(error);
            }
            count.lock().expect(NOT_POISONED)(index);
        }
        run
    });
    let mut whole = Run::new(cluster);
    whole.report.notes.clone_from(&policies.notes);
    whole.report.summary.files = sources.len();
    runs.for_each(|run| whole.append(run));
    whole.finish()
}

/// Reads Namespaces and CustomResourceDefinitions first, since they bear on objects before them.
fn survey<'c>(policies: &'c Policies, sources: &[Source], options: &'c Options) -> Cluster<'c> {
    const DEFINITION: &str = "CustomResourceDefinition";
    let mut cluster =
        Cluster { policies, options, catalog: Catalog::default(), namespaces: BTreeMap::new() };
    if !policies.need_survey() {
        return cluster;
    }
    let may_matter = |text: &str| has_word(text, "Namespace") || has_word(text, DEFINITION);
    let parts = sources.iter().flat_map(|source| yaml::parts(&source.text));
    let documents = parts.flat_map(|part| part.only(may_matter).documents());
    for Document { value, .. } in documents.flatten() {
        let of = Type::of(&value);
        if of.is("apiextensions.k8s.io", DEFINITION) {
            cluster.catalog.define(&value);
        } else if of.is("", "Namespace")
            && let Reading::Object(mut namespace) = Object::read(value, &cluster.catalog, "")
        {
            cluster.admit(&mut namespace, Operation::Create, &options.requester);
            let labels = namespace.labels().cloned().unwrap_or_default();
            // Applied twice, a Namespace is left as the later manifest has it.
            cluster.namespaces.insert(namespace.name().to_owned(), labels);
        }
    }
    cluster
}

/// Whether `kind`, or a list of it, is named; `shareProcessNamespace` does not count.
fn has_word(text: &str, kind: &str) -> bool {
    text.contains(kind)
        && text.match_indices(kind).any(|(start, _)| !text[..start].ends_with(char::is_alphabetic))
}

struct Run<'r> {
    cluster: &'r Cluster<'r>,
    report: Report,
    /// Where each message is in the report's notes.
    note_indexes: BTreeMap<String, usize>,
    /// The indexes of a policy and of one of its exceptions.
    used_exceptions: BTreeSet<(usize, usize)>,
}

impl<'r> Run<'r> {
    fn new(cluster: &'r Cluster<'r>) -> Self {
        let (note_indexes, used_exceptions) = Default::default();
        Self { cluster, report: Report::default(), note_indexes, used_exceptions }
    }

    /// Adds the run over the next part of the input.
    fn append(&mut self, next: Self) {
        let Report { results, errors, notes, summary } = next.report;
        self.report.results.extend(results);
        self.report.errors.extend(errors);
        notes.into_iter().for_each(|note| self.note(note));
        self.report.summary += summary;
        self.used_exceptions.extend(next.used_exceptions);
    }

    fn document(&mut self, source: &Source, mut document: Document<'_>) -> Result<(), InputError> {
        let Cluster { catalog, options, .. } = self.cluster;
        match Object::read(document.value.take(), catalog, &options.namespace) {
            Reading::Object(object) => self.object(source, &document, object),
            Reading::Other => self.report.summary.skipped += 1,
            Reading::Invalid(error) => {
                return Err(source.error_at(&document, &error.path, error.to_string()));
            }
        }
        Ok(())
    }

    fn object(&mut self, source: &Source, document: &Document<'_>, mut object: Object) {
        let cluster @ Cluster { policies, options, catalog, .. } = self.cluster;
        let name = object.shown_name().to_owned();
        let own = cluster.admit(&mut object, options.operation, &options.requester);
        let routes = policies.routes(&object.of);
        let mut offspring = match options.operation {
            Operation::Delete => Vec::new(),
            _ => server::offspring(&object, &routes, catalog),
        };
        let admitted = offspring
            .iter_mut()
            .map(|it| cluster.admit(&mut it.pod, Operation::Create, &it.creator));
        let mut of_pods: Vec<_> = admitted.map(Vec::into_iter).collect();

        let subject = Subject { source, document, object: &object, name: &name };
        let (mut outcomes, mut notes) = (Vec::new(), BTreeMap::new());
        for (index, (policy, own)) in policies.iter().zip(own).enumerate() {
            let mut excused = BTreeSet::new();
            let mut settle = |decision: Decision, prefix: &[_]| {
                let judgement = judged(decision, policy, &mut notes)?;
                for finding in
                    judgement.findings.iter().filter(|it| it.standing == Standing::Excused)
                {
                    excused.insert((finding.control, [prefix, &finding.path[..]].concat()));
                    self.used_exceptions.extend(finding.excused_by.iter().map(|&it| (index, it)));
                }
                Some(judgement)
            };
            let own = settle(own, &[]);
            let pods = offspring.iter().zip(&mut of_pods).filter_map(|(pod, decisions)| {
                Some((pod, settle(decisions.next()?, &pod.template)?))
            });
            let pods: Vec<_> = pods.collect();
            self.report.summary.excused += excused.len();
            if own.is_some() || !pods.is_empty() {
                outcomes.push(subject.outcome(policy, own.unwrap_or_default(), pods));
            }
        }
        self.record(outcomes);
        let has_template = object.value()["spec"]["template"]["spec"]["containers"].is_array();
        if has_template
            && routes.is_empty()
            && policies.iter().any(|it| it.pod_security().is_some())
        {
            let Type { group, kind, .. } = &object.of;
            let message = format!(
                "the Pods of {kind} in group \"{group}\"; name it in the workloads setting"
            );
            notes.insert(message, NoteKind::NotJudged);
        }
        for (message, kind) in notes {
            self.note(Note { objects: 1, ..Note::new(kind, message, source, document.position()) });
        }
    }

    fn record(&mut self, outcomes: Vec<Outcome>) {
        let summary = &mut self.report.summary;
        let is_denied = outcomes.iter().any(|outcome| !outcome.allowed);
        summary.objects += 1;
        summary.judged += usize::from(!outcomes.is_empty());
        summary.denied += usize::from(is_denied);
        summary.warned += usize::from(!is_denied && outcomes.iter().any(Outcome::has_objection));
        self.report.results.extend(outcomes);
    }

    fn note(&mut self, note: Note) {
        let notes = &mut self.report.notes;
        if let Some(&index) = self.note_indexes.get(&note.message) {
            notes[index].objects += note.objects;
        } else {
            self.note_indexes.insert(note.message.clone(), notes.len());
            notes.push(note);
        }
    }

    fn finish(mut self) -> Report {
        let Report { errors, notes, summary, .. } = &mut self.report;
        if summary.objects == 0 && errors.is_empty() && !self.cluster.options.allows_empty_input {
            errors.push(InputError::of_file("", "found no Kubernetes object in the input".into()));
        }
        if summary.objects > 0 && self.cluster.options.operation != Operation::Delete {
            for (policy, Policy { if_unused, .. }) in self.cluster.policies.iter().enumerate() {
                let is_unused =
                    |(index, _): &(_, _)| !self.used_exceptions.contains(&(policy, *index));
                notes.extend(
                    if_unused.iter().enumerate().filter(is_unused).map(|(_, it)| it.clone()),
                );
            }
        }
        self.report
    }
}

/// The judgement in a decision, if there is one. What limits it is added to `notes`.
fn judged(
    decision: Decision,
    policy: &Policy,
    notes: &mut BTreeMap<String, NoteKind>,
) -> Option<Judgement> {
    let name = &policy.name;
    match decision {
        Decision::NotAsked => {}
        Decision::Foreign => {
            notes.insert(format!("{name} would be asked too"), NoteKind::NotJudged);
        }
        Decision::Missed(reason) => {
            notes.insert(format!("{name} would object, but {reason}"), NoteKind::NotJudged);
        }
        Decision::Judged(judgement) => {
            let assumptions = judgement.assumptions.iter();
            notes.extend(assumptions.map(|it| (format!("{name}: {it}"), NoteKind::Assumed)));
            if judgement.is_about_pod && policy.pod_security().is_some() {
                notes.insert(INJECTED_LATER.into(), NoteKind::NotJudged);
            }
            return Some(judgement);
        }
    }
    None
}
