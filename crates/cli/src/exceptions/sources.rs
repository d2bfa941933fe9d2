//! Gathers what manifests and clusters show about the exceptions.

use std::cell::OnceCell;
use std::io;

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
        let mut options = ScanOptions::new(policies);
        (options.keeps_findings, options.prefers_installed) = (true, prefers_installed);
        if contexts.is_empty() {
            return (report, Vec::new());
        }
        let mut clusters = picket_scan::scan(contexts, &options);
        for cluster in &mut clusters {
            let visit_all = |batch: Vec<Judged>| {
                batch.iter().for_each(&mut visit);
                Ok(())
            };
            let lacks_policy = prefers_installed && cluster.installed.is_none();
            let visited = match lacks_policy && cluster.is_complete() {
                true => Err(io::Error::other(NO_POLICY)),
                false => cluster.judged(|it| it.is_denied && !it.is_system, visit_all),
            };
            let error =
                visited.err().map(|it| InputError::of_file(&cluster.context, it.to_string()));
            cluster.coverage.errors.extend(error);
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
        let repository = self.manifests.as_ref().filter(|_| given.proves_any_unused(policies));
        let repository = repository.map(|it| self.repository.get_or_init(|| it.whole_repository()));
        let rest = repository.and_then(|it| Some(it.as_ref()?.judge(policies, || {})));
        let given = rest.iter().fold(given, Evidence::with_rest);

        let installed = clusters.iter().filter_map(|it| {
            let evidence = Evidence::default().with_scan(&it.usage, &it.coverage);
            Some((Some(&*it.context), it.installed.as_ref()?, evidence))
        });
        let given = flags.paths().next().map(|_| (None, policies, given));
        let (all, mut listing): (Vec<_>, Listing<'_>) = (installed.chain(given).collect(), listing);
        for &(context, policies, ref evidence) in &all {
            let inventory = Inventory::new(policies, evidence);
            listing.sections.push(Section { context, policies, inventory });
            listing.notes.extend_from_slice(policies.notes());
        }
        let of_files = report.iter().map(|report| &report.coverage);
        for coverage in of_files.chain(clusters.iter().map(|cluster| &cluster.coverage)) {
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
