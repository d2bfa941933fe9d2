//! What is known of every namespace, and which one is written to next. It does no I/O.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::backoff::{self, ATTEMPTS_WHEN_ONCE};
use crate::copy::{Action, Coverage, Existing, Need};
use crate::metrics::Metrics;
use crate::values::Values;

/// More repairs than this in quick succession are a fight with another controller. We slow down,
/// because each write starts a Helm reconcile.
const PROMPT_REPAIRS: u32 = 5;
/// A copy that stays right for this long is no longer fought over.
const TRUCE: Duration = Duration::from_secs(10);

/// One write.
pub struct Job {
    pub namespace: Rc<str>,
    pub action: Action,
    /// The version of the ConfigMap that is there.
    pub version: Option<Box<str>>,
    pub values: Option<Rc<Values>>,
}

/// What the namespace holds after a write.
pub type Answer = Result<Option<Existing>, picket_cluster::Error>;

#[derive(Default)]
struct Entry {
    coverage: Option<Coverage>,
    existing: Option<Existing>,
    need: Need,
    writing: Option<Writing>,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq)]
enum Writing {
    /// The answer will be the latest that we know of the copy.
    Undisturbed,
    /// The watch has spoken meanwhile, perhaps of a later edit, so it outranks the answer.
    Overtaken,
}

#[derive(Default)]
struct Pace {
    failures: u32,
    repairs: u32,
    not_before: Option<Instant>,
}

impl Pace {
    fn record(&mut self, succeeded: bool, now: Instant) {
        let pause = if succeeded {
            let was_quiet = self.not_before.is_none_or(|then| now > then + TRUCE);
            self.repairs = if was_quiet { 1 } else { self.repairs.saturating_add(1) };
            self.failures = 0;
            backoff::delay(self.repairs.saturating_sub(PROMPT_REPAIRS))
        } else {
            self.failures = self.failures.saturating_add(1);
            backoff::delay(self.failures)
        };
        self.not_before = Some(now + pause);
    }
}

impl Entry {
    fn wanted<'v>(&self, published: Option<&'v Rc<Values>>) -> Option<&'v Rc<Values>> {
        Some(published?.for_copy(self.existing.as_ref().and_then(|existing| existing.values)))
    }

    fn observe(&mut self, existing: Option<Existing>) {
        self.existing = existing.map(|existing| existing.following(self.existing.as_ref()));
        self.writing = self.writing.and(Some(Writing::Overtaken));
    }
}

/// A place in the queue. A namespace's own news goes ahead of a rotation, so that a new one never
/// waits for thousands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Single,
    Sweep,
    Postponed(Instant),
}

pub struct Ledger<'a> {
    entries: HashMap<Rc<str>, Entry>,
    values: Option<Rc<Values>>,
    /// Namespaces that may need a write. Each is judged again when its turn comes.
    queue: BTreeSet<(Turn, Rc<str>)>,
    prune: bool,
    gives_up: bool,
    metrics: &'a Metrics,
}

impl<'a> Ledger<'a> {
    pub fn new(prune: bool, gives_up: bool, metrics: &'a Metrics) -> Self {
        let (entries, values, queue) = Default::default();
        Self { entries, values, queue, prune, gives_up, metrics }
    }

    /// Sets what the copies should hold.
    pub fn publish(&mut self, values: Values) {
        if self.values.as_deref() != Some(&values) {
            tracing::info!(certificates = values.certificates, "publishing a bundle");
            self.metrics.certificates.set(values.certificates as i64);
            self.values = Some(Rc::new(values));
            self.sweep([], |_, _| {});
        }
    }

    pub fn set_namespace(&mut self, name: &str, coverage: Option<Coverage>) {
        self.edit(name, Turn::Single, |entry| {
            if std::mem::replace(&mut entry.coverage, coverage) != coverage {
                entry.pace = Pace::default();
            }
        });
    }

    pub fn set_copy(&mut self, namespace: &str, existing: Option<Existing>) {
        self.edit(namespace, Turn::Single, |entry| entry.observe(existing));
    }

    pub fn set_all_namespaces(&mut self, all: &HashMap<String, Coverage>) {
        self.sweep(all.keys(), |name, entry| entry.coverage = all.get(name).copied());
    }

    pub fn set_all_copies(&mut self, all: &HashMap<String, Existing>) {
        self.sweep(all.keys(), |name, entry| entry.observe(all.get(name).cloned()));
    }

    /// The next write that is due. Its end must be reported to [`Self::finish`].
    pub fn next_job(&mut self, now: Instant) -> Option<Job> {
        while self.queue.first()?.0 <= Turn::Postponed(now) {
            let (_, namespace) = self.queue.pop_first()?;
            let Some(entry) = self.entries.get_mut(&namespace) else { continue };
            let (Need::Write(action), None) = (entry.need, entry.writing) else { continue };
            let Pace { failures, repairs, not_before } = entry.pace;
            if self.gives_up && failures.max(repairs) >= ATTEMPTS_WHEN_ONCE {
                continue;
            }
            if let Some(due) = not_before.filter(|&due| due > now) {
                self.queue.insert((Turn::Postponed(due), namespace));
                continue;
            }
            entry.writing = Some(Writing::Undisturbed);
            let version = entry.existing.as_ref().map(|existing| existing.version.clone());
            let values = entry.wanted(self.values.as_ref()).cloned();
            return Some(Job { namespace, action, version, values });
        }
        None
    }

    pub fn finish(&mut self, namespace: &str, answer: Answer, now: Instant) {
        self.edit(namespace, Turn::Single, |entry| {
            entry.pace.record(answer.is_ok(), now);
            if answer.is_ok() && entry.pace.repairs == PROMPT_REPAIRS + 1 {
                tracing::warn!(namespace, "something keeps changing the copy; slowing down");
            }
            if let (Some(Writing::Undisturbed), Ok(after)) = (entry.writing.take(), answer) {
                entry.observe(after);
            }
        });
    }

    /// When a postponed write is next due, once [`Self::next_job`] has no more.
    pub fn next_due(&self) -> Option<Instant> {
        if let Some(&(Turn::Postponed(due), _)) = self.queue.first() { Some(due) } else { None }
    }

    /// How many namespaces are up to date, and how many are not.
    pub fn tally(&self) -> (usize, usize) {
        let needs = || self.entries.values().map(|entry| entry.need);
        let up_to_date = needs().filter(|&need| need == Need::UpToDate).count();
        (up_to_date, needs().filter(|&need| need != Need::Nothing).count() - up_to_date)
    }

    /// Changes every entry, and those of `also`. What failed before may work now.
    fn sweep<'n>(
        &mut self,
        also: impl IntoIterator<Item = &'n String>,
        change: impl Fn(&str, &mut Entry),
    ) {
        let unknown = also.into_iter().filter(|name| !self.entries.contains_key(name.as_str()));
        let unknown = unknown.map(|name| Rc::from(name.as_str()));
        for name in Vec::from_iter(self.entries.keys().cloned().chain(unknown)) {
            self.edit(&name, Turn::Sweep, |entry| {
                entry.pace = Pace::default();
                change(&name, entry);
            });
        }
    }

    /// The one way in which an entry changes, so that its need, the queue and the metrics follow.
    fn edit(&mut self, namespace: &str, turn: Turn, change: impl FnOnce(&mut Entry)) {
        let known = self.entries.remove_entry(namespace);
        let (name, mut entry) = known.unwrap_or_else(|| (namespace.into(), Entry::default()));
        change(&mut entry);
        let wanted = entry.wanted(self.values.as_ref()).map(|values| values.digest);
        let need = Need::of(entry.coverage, entry.existing.as_ref(), wanted, self.prune);
        let before = std::mem::replace(&mut entry.need, need);
        self.metrics.count(before, -1);
        self.metrics.count(need, 1);
        match need {
            Need::Write(_) => drop(self.queue.insert((turn, Rc::clone(&name)))),
            Need::Blocked(reason) if need != before => {
                tracing::warn!(namespace, %reason, "leaving the ConfigMap as it is");
            }
            _ => {}
        }
        if entry.coverage.is_some() || entry.existing.is_some() || entry.writing.is_some() {
            self.entries.insert(name, entry);
        }
    }
}

#[cfg(test)]
mod tests;
