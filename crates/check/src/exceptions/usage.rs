//! Which objects each exception of a policy excuses.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Control, Entry, ExceptionId, ExceptionSet, Place};
use picket::{FieldPath, PodSecurity, path, syntax};

use crate::options::DEFAULT_NAMESPACE;
use crate::policy::Policy;
use crate::report::{Finding, NoException, Note, NoteKind, Report};

/// A set with its entries, or one entry of the `exceptions` list.
pub(crate) struct Group<'p> {
    /// Where it is in the settings.
    pub path: FieldPath,
    pub set: Option<&'p ExceptionSet>,
    pub entries: Vec<Entry<'p>>,
    /// The indexes of the results in which it excuses something.
    pub results: BTreeSet<usize>,
    /// What could be removed, and why: all of the group, or some entries of its set.
    pub unused: Vec<(FieldPath, String)>,
}

/// The groups of a policy: the list's entries first, and then the sets.
pub(crate) fn groups<'p>(name: &str, module: &'p PodSecurity, report: &Report) -> Vec<Group<'p>> {
    let mut uses: BTreeMap<&ExceptionId, Vec<usize>> = BTreeMap::new();
    for (index, outcome) in report.results.iter().enumerate().filter(|(_, it)| it.policy == name) {
        for id in outcome.excused.iter().flat_map(|excused| &excused.by) {
            uses.entry(id).or_default().push(index);
        }
    }
    let never: BTreeMap<_, _> =
        module.never_matching().into_iter().map(|error| (error.path.clone(), error)).collect();
    let why_unused = |entry: &Entry<'_>| {
        let path = entry.path();
        match never.range(path.clone()..).next().filter(|(at, _)| at.starts_with(&path)) {
            Some((_, error)) => error.to_string(),
            None => format!("{path} ({}) excused nothing", entry.exception.control),
        }
    };
    let (is_whole, unjudged) = (report.is_whole(), unjudged_namespaces(report));
    let unplaced = unplaced_controls(report);
    let is_unused = |entry: &&Entry<'_>| {
        // No manifest shows the container that `kubectl debug` adds.
        let is_for_debugging = entry.exception.applies_to.as_deref() == Some(&[Place::Ephemeral]);
        let may_be_needed = is_for_debugging
            || unjudged.iter().any(|namespace| may_apply_in(entry, namespace))
            || unplaced.contains(&entry.exception.control)
                && !may_apply_in(entry, DEFAULT_NAMESPACE);
        is_whole && !uses.contains_key(&entry.id()) && !may_be_needed
    };
    let group = |path: FieldPath, set, entries: Vec<Entry<'p>>| {
        let used = entries.iter().filter_map(|entry| uses.get(&entry.id()));
        let results: BTreeSet<_> = used.flatten().copied().collect();
        let is_all_unused = is_whole && entries.iter().all(|entry| is_unused(&entry));
        let unused = entries.iter().filter(is_unused);
        let unused = match &entries[..] {
            _ if !is_all_unused => unused.map(|it| (it.path(), why_unused(it))).collect(),
            [only] => vec![(path.clone(), why_unused(only))],
            _ => vec![(path.clone(), format!("{path} excused nothing"))],
        };
        Group { path, set, entries, results, unused }
    };
    let (mut groups, mut of_sets) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for entry in module.entries() {
        match entry.set {
            Some(set) => of_sets.entry(&set.name).or_default().push(entry),
            None => groups.push(group(entry.path(), None, vec![entry])),
        }
    }
    groups.extend(module.exception_sets().iter().map(|set| {
        let entries = of_sets.remove(&set.name).unwrap_or_default();
        group(path!["exceptionSets", &*set.name], Some(set), entries)
    }));
    groups
}

/// Where the cluster may use exceptions that the input did not: for Pods that were not judged, and
/// for those whose placeholders may yet become something that an exception names.
fn unjudged_namespaces(report: &Report) -> BTreeSet<&str> {
    let has_placeholder = |it: &Finding| matches!(it.exception, Err(NoException::Unnameable(_)));
    let results = report.results.iter().filter(|it| it.findings.iter().any(has_placeholder));
    let noted = report.notes.iter().flat_map(|note| &note.unjudged_in);
    results.map(|outcome| &outcome.namespace).chain(noted).map(String::as_str).collect()
}

/// The controls that deny workloads for which nobody has named a namespace, so that they may be
/// deployed to one where an exception excuses them.
fn unplaced_controls(report: &Report) -> BTreeSet<Control> {
    let results = report
        .results
        .iter()
        .filter(|it| it.is_namespace_assumed && it.namespace == DEFAULT_NAMESPACE);
    results.flat_map(|outcome| &outcome.findings).map(|finding| finding.control).collect()
}

/// A namespace that is no valid name is a placeholder, and may become any.
fn may_apply_in(entry: &Entry<'_>, namespace: &str) -> bool {
    syntax::DNS_LABEL.exact("", namespace).is_err()
        || entry.namespaces().all(|list| list.iter().any(|pattern| pattern.matches(namespace)))
}

/// A note for each exception that could never match, and with a `report`, for each that is unused.
pub(crate) fn notes(policy: &Policy, report: Option<&Report>) -> Vec<Note> {
    let Some(module) = policy.pod_security() else { return Vec::new() };
    let note =
        |(path, text): (FieldPath, String)| policy.note(NoteKind::UnusedException, path, &text);
    let never =
        module.never_matching().into_iter().map(|error| (error.path.clone(), error.to_string()));
    let mut texts: Vec<_> = never.collect();
    let said: BTreeSet<_> = texts.iter().map(|(_, text)| text.clone()).collect();
    let groups = report.into_iter().flat_map(|report| groups(&policy.name, module, report));
    texts.extend(groups.flat_map(|group| group.unused).filter(|(_, text)| !said.contains(text)));
    texts.into_iter().map(note).collect()
}
