//! Removes the members of a set that the input no longer has.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use kube::ResourceExt;
use kube::api::{Api, DynamicObject, ListParams};
use picket_cluster::Error;
use picket_deploy::KUBEWARDEN_GROUP;

use super::install::{MANAGED_BY, MANAGER, SET, protects, was_applied};
use super::kinds::{KINDS, is_near_miss};
use super::report::Outcome;
use super::session::{Placed, Session};
use picket_yaml::objects::{Input, Object, title};

const KUBEWARDEN_FINALIZER: &str = "kubewarden.io/finalizer";
const PAUSE: Duration = Duration::from_millis(500);

/// An object in the cluster that was applied as a part of the set.
struct Applied {
    title: String,
    is_kubewardens: bool,
    api: Api<DynamicObject>,
    live: DynamicObject,
}

impl Applied {
    /// Whether Kubewarden's controller has seen it.
    fn is_reconciled(&self) -> bool {
        self.live.data["status"]["policyStatus"].is_string()
            || self.live.finalizers().iter().any(|name| name == KUBEWARDEN_FINALIZER)
    }

    /// Whether it is meant to protect, and does not yet.
    fn is_pending(&self) -> bool {
        let status = &self.live.data["status"];
        self.is_kubewardens
            && protects(&self.live.data["spec"])
            && !(status["policyStatus"] == "active" && protects(status))
    }
}

impl Session<'_> {
    /// Removes the members of `set` that are not in `kept`, bindings first. An error says why
    /// nothing was removed: the cluster could have had neither an old policy nor its successor.
    pub async fn prune(
        &mut self,
        set: &str,
        kept: &[Placed<'_>],
        input: &Input,
    ) -> anyhow::Result<()> {
        ensure!(input.unreadable.is_empty(), "some input failed to load");
        ensure!(!self.report.has(Outcome::Failed), "an object failed");
        let lacks_kubewarden = kept.iter().any(|placed| {
            placed.kind.group == KUBEWARDEN_GROUP && self.cluster.resource(placed.kind).is_none()
        });
        ensure!(
            !lacks_kubewarden && self.report.installed_any(),
            "the cluster does not serve the policies that would remain"
        );
        let near_misses: HashSet<&str> =
            input.others.iter().filter(|it| is_near_miss(it)).map(Object::name).collect();
        let kept = kept.iter().map(|placed| placed.title.as_str()).collect();
        for Applied { title, api, live, .. } in self.superseded(set, &kept).await? {
            if near_misses.contains(live.name_any().as_str()) {
                let why = "not pruned, since a skipped object with this name may be meant as it";
                self.report.add(Outcome::Skipped, &format!("{title}: {why}"));
                continue;
            }
            match self.installer.delete(&api, &live).await {
                Ok(()) => self.report.add(Outcome::Pruned, &title),
                Err(error) => self.report.add(Outcome::Failed, &format!("{title}: {error:#}")),
            }
        }
        Ok(())
    }

    /// The members that are not `kept`, once those that are protect. Kubewarden drops a webhook at
    /// once, but adds one only after its policy server has rolled out, which may never happen.
    async fn superseded(&self, set: &str, kept: &HashSet<&str>) -> anyhow::Result<Vec<Applied>> {
        let start = Instant::now();
        loop {
            let members = self.members(set).await?;
            // With the CRDs alone no policy is ever active, so there is nothing to wait for.
            let must_wait = !self.installer.dry_run && members.iter().any(Applied::is_reconciled);
            let (staying, leaving): (Vec<_>, Vec<_>) =
                members.into_iter().partition(|member| kept.contains(member.title.as_str()));
            let pending = staying.iter().find(|member| member.is_pending());
            let Some(pending) = pending.filter(|_| must_wait && !leaving.is_empty()) else {
                return Ok(leaving);
            };
            if start.elapsed() >= self.installer.timeout {
                bail!(
                    "{} does not protect yet after {} s; check its policy server, then apply again",
                    pending.title,
                    self.installer.timeout.as_secs()
                );
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn members(&self, set: &str) -> anyhow::Result<Vec<Applied>> {
        let labelled = ListParams::default().labels(&format!("{MANAGED_BY}={MANAGER},{SET}={set}"));
        let mut members = Vec::new();
        for kind in KINDS.iter().rev() {
            let Some(resource) = self.cluster.resource(kind) else { continue };
            let listed = self.cluster.api(resource, "").list(&labelled).await.map_err(Error::from);
            for live in listed.with_context(|| format!("the list of {} failed", kind.name))? {
                let namespace = live.namespace().unwrap_or_default();
                if was_applied(&live) && live.metadata.deletion_timestamp.is_none() {
                    members.push(Applied {
                        title: title(kind.name, &namespace, &live.name_any()),
                        is_kubewardens: kind.group == KUBEWARDEN_GROUP,
                        api: self.cluster.api(resource, &namespace),
                        live,
                    });
                }
            }
        }
        Ok(members)
    }
}
