//! What the command has found and done.

use std::collections::BTreeSet;
use std::iter::repeat;

use itertools::Itertools;
use picket::pod_security::Control;
use picket_check::exceptions::{Inventory, Listed, State};
use picket_check::{FilePosition, InputError, Note, ObjectName, Policies};
use serde::Serialize;

#[derive(Default)]
pub(super) struct Listing<'l> {
    /// One for the policies that were given, or else one for each cluster's own.
    pub sections: Vec<Section<'l>>,
    pub missing: Vec<Missing>,
    /// The workloads for which `--write` added exceptions.
    pub added: Vec<String>,
    /// The paths of the sets and entries that `--prune` removed.
    pub removed: Vec<String>,
    pub errors: Vec<InputError>,
    pub notes: Vec<Note>,
    /// The date in UTC, as YYYY-MM-DD.
    pub today: String,
}

pub(super) struct Section<'s> {
    /// The context of the cluster in which the policies are installed.
    pub context: Option<&'s str>,
    pub policies: &'s Policies,
    pub inventory: Inventory<'s>,
}

/// A workload with findings that no exception excuses.
#[derive(Serialize)]
pub(super) struct Missing {
    pub policy: String,
    #[serde(flatten)]
    pub workload: ObjectName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(flatten)]
    pub place: Option<FilePosition>,
    pub controls: BTreeSet<Control>,
}

impl<'l> Listing<'l> {
    pub fn exceptions(&self) -> impl Iterator<Item = (&Section<'l>, &Listed<'l>)> {
        self.sections.iter().flat_map(|it| repeat(it).zip(&it.inventory.exceptions))
    }

    pub fn is_overdue(&self, listed: &Listed<'_>) -> bool {
        listed.review_by().is_some_and(|date| date < &*self.today)
    }

    pub fn needs_attention(&self) -> bool {
        let mut idle = self.exceptions().flat_map(|(_, listed)| &listed.idle);
        !self.missing.is_empty()
            || idle.any(|(_, state)| !matches!(state, State::Unconfirmed(_)))
            || self.exceptions().any(|(_, listed)| self.is_overdue(listed))
    }

    /// What is wrong with a set or an entry, or else `ok`. `is_used` says that it excuses something.
    pub fn status(&self, listed: &Listed<'_>, is_used: bool) -> String {
        let mut faults = Vec::from_iter(self.is_overdue(listed).then(|| "overdue".to_owned()));
        let idle = listed.idle.iter().map(|(_, state)| state.name()).sorted().rev().dedup();
        faults.extend(idle.map(|it| if is_used { format!("partly {it}") } else { it.into() }));
        faults.extend(listed.wide.first().map(|_| "wide".into()));
        faults.extend(listed.is_open().then(|| "open".into()));
        if faults.is_empty() { "ok".into() } else { faults.join(", ") }
    }
}
