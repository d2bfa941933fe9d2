//! Gathers what manifests and clusters show about the exceptions.

use std::cell::OnceCell;

use itertools::Itertools;
use picket_check::exceptions::{Evidence, Inventory};
use picket_check::{InputError, Judged, Policies, Report};
use picket_manifests::Manifests;
use picket_scan::{Cluster, ScanOptions};

use super::Args;
use super::listing::{Listing, Missing, Section};
use crate::check;

const NO_POLICY: &str = "it has no pod-security policy; name one with --values or --settings";

/// Where the workloads are.
pub(super) struct Sources<'s> {
    pub args: &'s Args,
    pub manifests: Option<Manifests>,
    /// The whole repository, once an exception looks unused in the manifests.
    pub repository: OnceCell<Option<Manifests>>,
}

impl Sources<'_> {
    /// Judges all workloads, and shows `visit` each one that has findings.
    pub fn judge<'p>(
        &self,
        policies: &'p Policies,
        mut visit: impl FnMut(&Judged),
    ) -> (Option<Report>, Vec<Cluster<'p>>) {
        let Args { contexts, policies: flags, .. } = self.args;
        let report = self.manifests.as_ref().map(|it| check::judge(it, policies, false));
        report.iter().flat_map(|report| &report.objects).for_each(&mut visit);
        let prefers_installed = flags.paths().next().is_none();
        let options =
            ScanOptions { keeps_findings: true, prefers_installed, ..ScanOptions::new(policies) };
        let mut clusters =
            if contexts.is_empty() { Vec::new() } else { picket_scan::scan(contexts, &options) };
        for cluster in &mut clusters {
            let visit_all = |batch: Vec<Judged>| {
                batch.iter().for_each(&mut visit);
                Ok(())
            };
            let problem =
                if prefers_installed && cluster.installed.is_none() && cluster.is_complete() {
                    Some(NO_POLICY.into())
                } else {
                    let visited = cluster.judged(|it| it.is_denied && !it.is_system, visit_all);
                    visited.err().map(|error| error.to_string())
                };
            cluster
                .coverage
                .errors
                .extend(problem.map(|it| InputError::of_file(&cluster.context, it)));
        }
        (report, clusters)
    }

    /// Judges all workloads, adds what they show to `listing`, and gives that to `then`.
    pub fn list<T>(
        &self,
        policies: &Policies,
        mut listing: Listing<'_>,
        then: impl FnOnce(&Listing<'_>) -> T,
    ) -> T {
        let flags = &self.args.policies;
        let (report, clusters) = self.judge(policies, |it| listing.missing.extend(missing(it)));
        let given = report.iter().fold(Evidence::default(), Evidence::with_manifests);
        let mut given =
            clusters.iter().fold(given, |all, it| all.with_scan(&it.usage, &it.coverage));
        given.is_at_another_profile = flags.level.is_some() || flags.version.is_some();
        let looks_unused = || Inventory::new(policies, &given).removable().next().is_some();
        let rest = self.manifests.as_ref().filter(|_| looks_unused());
        let rest =
            rest.and_then(|it| self.repository.get_or_init(|| it.whole_repository()).as_ref());
        let rest = rest.map(|repository| repository.judge(policies, || {}));
        let given = rest.iter().fold(given, Evidence::with_rest);

        let installed = clusters.iter().filter_map(
            |Cluster { context, installed, usage, coverage, .. }| {
                Some((
                    Some(&**context),
                    installed.as_ref()?,
                    Evidence::default().with_scan(usage, coverage),
                ))
            },
        );
        let all =
            installed.chain(flags.paths().next().map(|_| (None, policies, given))).collect_vec();
        let mut listing: Listing<'_> = listing;
        for &(context, policies, ref evidence) in &all {
            listing.sections.push(Section {
                context,
                policies,
                inventory: Inventory::new(policies, evidence),
            });
            listing.notes.extend_from_slice(policies.notes());
        }
        for coverage in
            report.iter().map(|it| &it.coverage).chain(clusters.iter().map(|it| &it.coverage))
        {
            listing.errors.extend_from_slice(&coverage.errors);
            listing.notes.extend_from_slice(coverage.notes());
        }
        listing.errors.extend_from_slice(policies.errors());
        listing.today = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date().to_string();
        then(&listing)
    }
}

fn missing(Judged { judgement, origin }: &Judged) -> impl Iterator<Item = Missing> {
    judgement.of_policies().filter(|answer| !answer.objections.is_empty()).map(|answer| Missing {
        policy: answer.policy.clone(),
        workload: judgement.object().clone(),
        context: origin.context.clone(),
        place: origin.written_at.clone(),
        controls: answer.objections.iter().map(|objection| objection.control).collect(),
    })
}
