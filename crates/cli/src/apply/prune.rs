//! Removes the members of a set that the input no longer has.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use kube::ResourceExt;
use kube::api::{Api, DynamicObject};
use picket_deploy::KUBEWARDEN_GROUP;
use picket_yaml::objects::{Object, title};

use super::activation::is_reconciled;
use super::install::{MANAGED_BY, MANAGER, SET, was_applied};
use super::kinds::{KINDS, is_near_miss};
use super::report::Outcome;
use super::session::{Placed, Session};

/// An object in the cluster that was applied as a part of the set.
struct Applied {
    title: String,
    api: Api<DynamicObject>,
    live: DynamicObject,
}

impl Session<'_> {
    /// Removes the members of `set` that are not in `kept`, bindings first. An error says why
    /// nothing was removed: the cluster could have had neither an old policy nor its successor.
    pub async fn prune(&mut self, set: &str, kept: &[Placed<'_>]) -> anyhow::Result<()> {
        self.check_all_arrived()?;
        let lacks_kubewarden = kept.iter().any(|placed| {
            placed.kind.group == KUBEWARDEN_GROUP && self.cluster.resource(placed.kind).is_none()
        });
        ensure!(
            !lacks_kubewarden && self.report.installed_any(),
            "the cluster does not serve the policies that would remain"
        );
        let near_misses: HashSet<&str> =
            self.input.others.iter().filter(|it| is_near_miss(it)).map(Object::name).collect();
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

    /// The members that are not `kept`, once those that are protect.
    async fn superseded(
        &mut self,
        set: &str,
        kept: &HashSet<&str>,
    ) -> anyhow::Result<Vec<Applied>> {
        let mut members = self.members(set).await?;
        // With the CRDs alone no policy is ever active, so there is nothing to wait for.
        let has_controller = members.iter().any(|member| is_reconciled(&member.live));
        members.retain(|member| !kept.contains(member.title.as_str()));
        if !members.is_empty() && !self.installer.dry_run {
            self.wait_for_successors(|_| has_controller).await?;
        }
        Ok(members)
    }

    async fn members(&self, set: &str) -> anyhow::Result<Vec<Applied>> {
        let labelled = format!("{MANAGED_BY}={MANAGER},{SET}={set}");
        let mut members = Vec::new();
        for kind in KINDS.iter().rev() {
            let Some(resource) = self.cluster.resource(kind) else { continue };
            let listed = self.cluster.list(resource, &labelled).await;
            for live in listed.with_context(|| format!("the list of {} failed", kind.name))? {
                let namespace = live.namespace().unwrap_or_default();
                if was_applied(&live) && live.metadata.deletion_timestamp.is_none() {
                    members.push(Applied {
                        title: title(kind.name, &namespace, &live.name_any()),
                        api: self.cluster.api(resource, &namespace),
                        live,
                    });
                }
            }
        }
        Ok(members)
    }
}
