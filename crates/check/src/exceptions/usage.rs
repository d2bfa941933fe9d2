//! Which objects each exception of a policy excuses.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{Entry, ExceptionId, ExceptionSet};
use picket::{FieldPath, PodSecurity, path};

use crate::policy::Policy;
use crate::report::{Note, NoteKind, Outcome};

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
pub(crate) fn groups<'p>(
    name: &str,
    module: &'p PodSecurity,
    results: &[Outcome],
) -> Vec<Group<'p>> {
    let mut uses: BTreeMap<&ExceptionId, Vec<usize>> = BTreeMap::new();
    for (index, outcome) in results.iter().enumerate().filter(|(_, it)| it.policy == name) {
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
    let group = |path: FieldPath, set, entries: Vec<Entry<'p>>| {
        let used = entries.iter().filter_map(|entry| uses.get(&entry.id()));
        let results: BTreeSet<_> = used.flatten().copied().collect();
        let unused = entries.iter().filter(|entry| !uses.contains_key(&entry.id()));
        let unused = match &entries[..] {
            _ if !results.is_empty() => unused.map(|it| (it.path(), why_unused(it))).collect(),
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

/// A note for each exception that could never match, and with `results`, for each that did not.
pub(crate) fn notes(policy: &Policy, results: Option<&[Outcome]>) -> Vec<Note> {
    let Some(module) = policy.pod_security() else { return Vec::new() };
    let note =
        |(path, text): (FieldPath, String)| policy.note(NoteKind::UnusedException, path, &text);
    let never =
        module.never_matching().into_iter().map(|error| (error.path.clone(), error.to_string()));
    let mut texts: Vec<_> = never.collect();
    let said: BTreeSet<_> = texts.iter().map(|(_, text)| text.clone()).collect();
    let groups = results.into_iter().flat_map(|results| groups(&policy.name, module, results));
    texts.extend(groups.flat_map(|group| group.unused).filter(|(_, text)| !said.contains(text)));
    texts.into_iter().map(note).collect()
}
