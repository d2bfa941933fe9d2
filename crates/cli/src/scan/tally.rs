//! Judges the objects of one cluster as they arrive, and keeps only what the report needs.

use std::collections::{BTreeMap, BTreeSet};

use picket_check::{Judge, NoteKind, Outcome, Policies, Report, Requester, Review, pod_creator};
use picket_cluster::{Error, Page};
use serde_json::value::RawValue;

use super::item::{self, Reference, Role};
use super::levels::Levels;
use super::namespaces::{Row, controls_of};
use super::owners::Owners;
use super::plan::Plan;
use super::reader::{Detail, Reader, Served};
use super::survey::{Rollback, Survey};
use super::verdict::Verdict;
use crate::report::wording::count;

/// A scan of one cluster that is under way.
pub struct Tally<'t> {
    plan: &'t Plan<'t>,
    judge: Judge<'t>,
    rows: BTreeMap<String, Row>,
    levels: Levels,
    owners: Owners,
    /// The verdicts on each static pod.
    static_pods: Vec<(String, Vec<Verdict>)>,
    survey: &'t mut Survey,
}

impl<'t> Tally<'t> {
    pub fn new(
        plan: &'t Plan<'t>,
        judge: Judge<'t>,
        policies: &Policies,
        rows: BTreeMap<String, Row>,
        survey: &'t mut Survey,
    ) -> Self {
        let (levels, owners) = (Levels::new(policies), Owners::default());
        Self { plan, judge, rows, levels, owners, static_pods: Vec::new(), survey }
    }

    pub fn add_page(&mut self, kind: &Served, page: Result<Page, Error>) {
        let plural = &kind.resource.plural;
        let page = match page {
            Ok(page) => page,
            Err(error) => return self.survey.fail(format!("cannot list {plural}: {error}")),
        };
        for json in &page {
            if let Err(error) = self.add(kind, json) {
                self.survey.fail(format!("cannot judge one of the {plural}: {error}"));
            }
        }
        let (progress, objects) = &mut *self.plan.progress.lock().expect("no thread has panicked");
        *objects += page.len();
        progress.show(|| format!("read {objects} objects; now at {plural}"));
    }

    fn add(&mut self, Served { resource, .. }: &Served, json: &RawValue) -> Result<(), Error> {
        let object = item::read(json, resource)?;
        let role = Role::of(&object, json, resource);
        if role == Role::FinishedJob {
            return Ok(());
        }
        let (own, owner) = (Reference::to(&object), Reference::to_owner_of(&object));
        let namespace = item::namespace_of(&object).to_owned();
        let creator = match (role, &owner) {
            (Role::Pod, Some(owner)) => pod_creator(&owner.kind),
            (Role::StaticPod, Some(node)) => Some(Requester::new(
                &format!("system:node:{}", node.name),
                &["system:nodes".into()],
            )),
            _ => None,
        };
        let review =
            self.judge.review_as(object, creator.as_ref().unwrap_or(&self.plan.options.requester));
        let mut review =
            review.map_err(|error| Error::new(format!("{namespace}/{}: {error}", own.name)))?;
        // The table says so already.
        if self.rows.get(&namespace).is_some_and(|row| row.exempt) {
            review.notes.clear();
        }
        let brief = |review: Review| review.outcomes.into_iter().map(|it| Verdict::new(it, false));
        match role {
            Role::StaticPod => self.static_pods.push((namespace, brief(review).collect())),
            Role::OldRevision => {
                let denials = Vec::from_iter(brief(review).filter(|it| !it.outcome.allowed));
                if !denials.is_empty() && !self.plan.is_system(&namespace, self.survey.basis) {
                    let (context, controls) =
                        (self.survey.context.clone(), controls_of(denials.iter()));
                    self.survey.rollbacks.push(Rollback {
                        context,
                        namespace,
                        name: own.name,
                        controls,
                    });
                }
            }
            _ => {
                self.levels.lower_for(&namespace, resource, json);
                let is_pod = role == Role::Pod;
                let workload = self.owners.place(&namespace, &own, owner.as_ref(), !is_pod);
                workload.add(&own, is_pod, review, self.plan.keeps_findings);
            }
        }
        Ok(())
    }

    /// Reads the metadata of owners that have no pod template, since they may have owners too.
    /// Every Pod has been judged by now, so a refusal only makes the grouping less complete.
    pub fn follow_owners(&mut self, reader: &Reader<'_>) {
        const LONGEST_CHAIN: usize = 8;
        let (mut refused, mut before) = (BTreeSet::new(), BTreeSet::new());
        for _ in 0..LONGEST_CHAIN {
            let unread = self.owners.unread();
            let kinds: BTreeSet<_> = unread
                .difference(&before)
                .map(|(group, kind, _)| (group.clone(), kind.clone()))
                .collect();
            for (group, kind) in kinds {
                if self.link_owners(reader, &group, &kind).is_err() {
                    refused.insert(kind);
                }
            }
            before = unread;
        }
        if !refused.is_empty() {
            let kinds = Vec::from_iter(refused).join(", ");
            let message = format!(
                "owners of these kinds cannot be listed, and are taken to be top-level: {kinds}"
            );
            self.survey.note(NoteKind::Assumed, message);
        }
    }

    fn link_owners(&mut self, reader: &Reader<'_>, group: &str, kind: &str) -> Result<(), Error> {
        for served in reader.served(group, |name| name == kind)? {
            for page in reader.pages(&served, Detail::Metadata) {
                for json in page? {
                    let object = item::read(&json, &served.resource)?;
                    self.owners
                        .link(&Reference::to(&object), Reference::to_owner_of(&object).as_ref());
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) {
        let Self { plan, judge, mut rows, levels, owners, static_pods, survey } = self;
        survey.workloads = owners.into_workloads();
        let (basis, is_complete) = (survey.basis, survey.is_complete());
        // This report only gathers the notes, for which the excuses are enough.
        let mut report = Report::default();
        let mut add_excuses = |verdicts: &[Verdict], notes| {
            let outcomes = verdicts.iter().map(|verdict| &verdict.outcome);
            let excuses = outcomes.filter(|it| !it.excused.is_empty()).map(|it| Outcome {
                policy: it.policy.clone(),
                excused: it.excused.clone(),
                ..Outcome::default()
            });
            report.add(Review { outcomes: excuses.collect(), notes, ..Review::default() });
        };
        // A cluster without any workload has been read too, and uses no exception.
        add_excuses(&[], Vec::new());
        for workload in &mut survey.workloads {
            let row = rows.entry(workload.namespace.clone()).or_default();
            row.system = plan.is_system(&workload.namespace, basis);
            row.count(workload);
            workload.is_uncounted = row.system;
            add_excuses(&workload.verdicts, std::mem::take(&mut workload.notes));
        }
        static_pods.iter().for_each(|(_, verdicts)| add_excuses(verdicts, Vec::new()));
        judge.finish(&mut report);
        // An exception may be in use in whatever was not read.
        let has_seen_all = is_complete && plan.namespaces.is_empty();
        report.notes.retain(|note| has_seen_all || note.kind != NoteKind::UnusedException);
        if basis.is_installed() {
            report.notes.iter_mut().for_each(|note| note.origin = None);
        }
        survey.notes.append(&mut report.notes);
        survey.exception_sets = report.exception_sets;

        if !static_pods.is_empty() {
            let is_refused = |(namespace, verdicts): &&(String, Vec<Verdict>)| {
                !plan.is_system(namespace, basis) && verdicts.iter().any(|it| !it.outcome.allowed)
            };
            let message = format!(
                "{}, which kubelets run whatever admission says; {} would no longer show in the API",
                count(static_pods.len(), "static pod"),
                static_pods.iter().filter(is_refused).count(),
            );
            survey.note(NoteKind::NotJudged, message);
        }
        let finish_row = |(name, row): (String, Row)| Row {
            context: survey.context.clone(),
            level: is_complete.then(|| levels.of(&name)),
            system: plan.is_system(&name, basis),
            name,
            ..row
        };
        survey.rows = rows.into_iter().map(finish_row).collect();
    }
}
