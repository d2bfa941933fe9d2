//! Gathers what manifests and clusters show about the exceptions.

use std::cell::OnceCell;
use std::slice;
use std::time::Duration;

use itertools::Itertools;
use picket_check::exceptions::{Evidence, Inventory};
use picket_check::{Judged, Policies, Report};
use picket_manifests::Manifests;
use picket_scan::{Cluster, ScanOptions};

use super::Args;
use super::listing::{Listing, Missing, Section};
use crate::{check, scan};

const NO_POLICY: &str = "it has no pod-security policy; name one with --values or --settings";

/// Where the workloads are.
pub(super) struct Inputs<'s> {
    pub args: &'s Args,
    pub manifests: Option<Manifests>,
    /// The whole repository, once an exception looks unused in the manifests.
    pub repository: OnceCell<Option<Manifests>>,
}

impl Inputs<'_> {
    /// Judges all workloads, and shows `visit` each one that has findings.
    pub fn judge<'p>(
        &self,
        policies: &'p Policies,
        mut visit: impl FnMut(&Judged),
    ) -> (Option<Report>, Vec<Cluster<'p>>) {
        let Args { contexts, policies: flags, .. } = self.args;
        let report = self.manifests.as_ref().map(|it| check::judge(it, policies, false));
        report.iter().flat_map(|report| &report.objects).for_each(&mut visit);
        if contexts.is_empty() {
            return (report, Vec::new());
        }
        let options = ScanOptions {
            policies,
            prefers_installed: flags.paths().next().is_none(),
            level: flags.level,
            version: flags.version,
            namespaces: &[],
            kubewarden_namespace: None,
            timeout: Duration::from_secs(scan::TIMEOUT),
            keeps_findings: true,
            progress: &|_, _| {},
        };
        let mut clusters = picket_scan::scan(contexts, &options);
        for cluster in &mut clusters {
            if options.prefers_installed && cluster.installed.is_none() && cluster.is_complete() {
                cluster.fail(NO_POLICY.into());
                continue;
            }
            let denied = cluster.judged(|it| it.is_denied && !it.is_system).flatten_ok();
            let visited = denied.process_results(|all| all.for_each(|judged| visit(&judged)));
            visited.unwrap_or_else(|error| cluster.fail(error.to_string()));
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
        let given = report.iter().fold(self.evidence_of(&clusters), Evidence::with_manifests);
        let repository = self.manifests.as_ref().filter(|_| given.proves_any_unused(policies));
        let repository = repository.map(|it| self.repository.get_or_init(|| it.whole_repository()));
        let rest = repository.and_then(|it| Some(it.as_ref()?.judge(policies, || {})));
        let given = rest.iter().fold(given, Evidence::with_rest);

        let installed = clusters.iter().filter_map(|it| {
            let evidence = self.evidence_of(slice::from_ref(it));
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

    fn evidence_of<'c>(&self, clusters: &'c [Cluster<'_>]) -> Evidence<'c> {
        let mut evidence = Evidence::of_scans(clusters.iter().map(|it| (&it.usage, &it.coverage)));
        let Args { policies, manifests, .. } = self.args;
        if policies.level.is_some() || policies.version.is_some() {
            evidence.distortion = Some("a flag overrides the level or the version of the settings");
        } else if manifests.no_render && clusters.is_empty() {
            evidence.distortion = Some("--no-render does not show what overlays and charts need");
        }
        evidence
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
