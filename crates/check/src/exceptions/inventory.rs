//! The exceptions of some policies, as their owners and auditors need to see them.

use std::collections::BTreeSet;
use std::fmt;

use picket::pod_security::{Control, Entry, Exception, ValuePattern};
use picket::{FieldPath, Step};
use picket_yaml::objects::title;
use picket_yaml::{self as yaml, Edit};
use serde::Serialize;

use super::usage::{self, Group};
use crate::policies::Policies;
use crate::policy::Policy;
use crate::report::{Enforcer, Origin, Outcome, Report};

/// Every exception with what it does for the objects of a report, and what is still lacking.
#[derive(Debug, Default, Serialize)]
pub struct Inventory {
    /// One for each set, and for each entry of an `exceptions` list.
    pub exceptions: Vec<Listed>,
    /// The objects with findings that no exception excuses.
    pub missing: Vec<Missing>,
}

/// A set, or an entry of an `exceptions` list.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    /// The policy whose settings have it.
    pub policy: String,
    /// The set's name, or the entry's path in the settings.
    pub name: String,
    /// Where it is written.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// The controls that it is for.
    pub controls: BTreeSet<Control>,
    /// Who answers for the set.
    pub owner: Option<String>,
    /// Why it is needed.
    pub reason: Option<String>,
    /// The last day before the set must be reviewed.
    pub review_by: Option<String>,
    /// Whether that day is past.
    pub overdue: bool,
    /// The objects in which it excuses something.
    pub workloads: Vec<Workload>,
    /// What excused nothing: all of it, or some entries of the set.
    pub unused: Vec<Remark>,
    /// The entries that excuse more than any one workload could need.
    pub wide: Vec<Remark>,
}

/// Something to say about a set or an entry.
#[derive(Debug, Serialize)]
pub struct Remark {
    /// Where the set or the entry is in the settings.
    pub path: FieldPath,
    /// Where it is written.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// The remark.
    pub message: String,
}

/// An object that holds pods.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Workload {
    /// The object's namespace.
    pub namespace: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
}

/// A workload that a policy objects to.
#[derive(Debug, Serialize)]
pub struct Missing {
    /// The policy's name.
    pub policy: String,
    /// The workload.
    #[serde(flatten)]
    pub workload: Workload,
    /// Where the workload is written.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// The controls whose findings no exception excuses.
    pub controls: BTreeSet<Control>,
}

impl Inventory {
    /// `today` is a date as YYYY-MM-DD. An exception is not unused if something that was not judged
    /// may need it.
    pub fn new(policies: &Policies, report: &Report, today: &str) -> Self {
        let exceptions = policies.iter().flat_map(|policy| {
            let groups = policy.pod_security().map(|it| usage::groups(&policy.name, it, report));
            groups.into_iter().flatten().map(|group| Listed::new(policy, group, report, today))
        });
        let is_missing = |it: &&Outcome| it.enforcer == Enforcer::Policy && !it.findings.is_empty();
        let missing = report.results.iter().filter(is_missing).map(|outcome| Missing {
            policy: outcome.policy.clone(),
            workload: Workload::of(outcome),
            origin: outcome.origin.clone(),
            controls: outcome.findings.iter().map(|finding| finding.control).collect(),
        });
        Self { exceptions: exceptions.collect(), missing: missing.collect() }
    }

    /// The sets and entries that excused nothing.
    pub fn unused(&self) -> impl Iterator<Item = &Remark> {
        self.exceptions.iter().flat_map(|listed| &listed.unused)
    }

    /// Whether anything is missing, unused or overdue.
    pub fn needs_attention(&self) -> bool {
        !self.missing.is_empty()
            || self.exceptions.iter().any(|it| it.overdue || !it.unused.is_empty())
    }

    /// The text of the settings file called `file`, without what is unused.
    pub fn prune(&self, file: &str, text: &str) -> Result<String, yaml::Error> {
        let settings = yaml::single(text)?.value;
        // Each file may have a part of a set, but a list's entries are all in one.
        let is_here = |unused: &&Remark| match unused.path.last() {
            Some(Step::Key(_)) => unused.path.get_in(&settings).is_some(),
            _ => unused.origin.as_ref().is_some_and(|origin| origin.file == file),
        };
        let edits = self.unused().filter(is_here).map(|unused| Edit::Remove(unused.path.clone()));
        yaml::edit(text, &edits.collect::<Vec<_>>())
    }
}

impl Listed {
    fn new(policy: &Policy, group: Group<'_>, report: &Report, today: &str) -> Self {
        let Group { path, set, entries, results, unused } = group;
        let remark = |(path, message)| Remark { origin: policy.origin(&path), path, message };
        let wide = entries.iter().filter_map(|entry| Some((entry.path(), why_wide(entry)?)));
        let workloads = results.into_iter().map(|index| Workload::of(&report.results[index]));
        let review_by = set.and_then(|set| set.review_by.clone());
        let reasons = entries.iter().filter_map(|entry| entry.exception.reason.as_ref());
        Self {
            policy: policy.name.clone(),
            name: set.map_or_else(|| path.to_string(), |set| set.name.clone()),
            origin: policy.origin(&path),
            controls: entries.iter().map(|entry| entry.exception.control).collect(),
            owner: set.and_then(|set| set.owner.clone()),
            reason: set
                .and_then(|set| set.reason.as_ref())
                .into_iter()
                .chain(reasons)
                .next()
                .cloned(),
            overdue: review_by.as_deref().is_some_and(|date| date < today),
            review_by,
            workloads: Vec::from_iter(BTreeSet::from_iter(workloads)),
            unused: unused.into_iter().map(remark).collect(),
            wide: wide.map(remark).collect(),
        }
    }
}

impl Workload {
    pub(crate) fn of(Outcome { namespace, kind, name, .. }: &Outcome) -> Self {
        Self { namespace: namespace.clone(), kind: kind.clone(), name: name.clone() }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&title(&self.kind, &self.namespace, &self.name))
    }
}

/// A container's name does not narrow an entry, since whoever writes a pod can choose it.
fn why_wide(entry: &Entry<'_>) -> Option<String> {
    let exception @ Exception { control, .. } = entry.exception;
    // `ALL` is every capability, and `/` holds every path.
    let is_anything = |value: &ValuePattern| {
        value.as_str().is_some_and(|it| {
            it == "ALL" || !it.is_empty() && it.trim_matches(['*', '/']).is_empty()
        })
    };
    let has_any_value =
        exception.values.as_ref().is_none_or(|values| values.iter().any(is_anything));
    let only_drops =
        exception.fields.as_ref().is_some_and(|it| it.iter().all(|it| it.ends_with(".drop")));
    let extent = match control {
        _ if !entry.narrows_namespaces() && !entry.narrows_images() => {
            format!("{control} for every image in every namespace")
        }
        Control::Capabilities if has_any_value && !only_drops => "every capability".into(),
        Control::HostPathVolumes if has_any_value => "every path on the node".into(),
        _ => return None,
    };
    Some(format!("{} excuses {extent}", entry.path()))
}
