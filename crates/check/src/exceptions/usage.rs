//! Which objects each exception of a policy excuses.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Entry, ExceptionId, ExceptionSet};
use picket::{FieldPath, PodSecurity, path, syntax};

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
    let is_unused = |entry: &&Entry<'_>| {
        is_whole
            && !uses.contains_key(&entry.id())
            && !unjudged.iter().any(|it| may_apply_in(entry, it))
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
