//! Removes the members of a set that the input no longer has.

use std::collections::HashSet;

use anyhow::Context;
use picket_yaml::objects::Object;

use crate::activation::is_reconciled;
use crate::cluster::{Handle, MANAGER};
use crate::install::{MANAGED_BY, SET, was_applied};
use crate::kinds::{KINDS, is_near_miss};
use crate::report::Effect;
use crate::session::Session;

impl Session<'_> {
    /// Removes the members of `set` that are not in the input, bindings first. An error says why
    /// nothing was removed: the cluster could have had neither an old policy nor its successor.
    pub async fn prune(&mut self, set: &str) -> anyhow::Result<()> {
        self.check_all_arrived()?;
        let (labelled, mut members) = (format!("{MANAGED_BY}={MANAGER},{SET}={set}"), Vec::new());
        for kind in KINDS.iter().rev() {
            let listed = self.cluster.list(kind, &labelled).await;
            members.extend(listed.with_context(|| format!("the list of {} failed", kind.name))?);
        }
        members.retain(|(_, live)| was_applied(live));
        // With the CRDs alone no policy is ever active, so there is nothing to wait for.
        let has_controller = members.iter().any(|(_, live)| is_reconciled(live));
        let kept: HashSet<_> = self.objects.iter().map(|(handle, _)| &handle.title).collect();
        members.retain(|(handle, _)| !kept.contains(&handle.title));
        if !members.is_empty() && !self.options.dry_run {
            self.wait_for_successors(|_| has_controller).await?;
        }
        let near_misses: HashSet<&str> =
            self.input.others.iter().filter(|it| is_near_miss(it)).map(Object::name).collect();
        for (handle @ Handle { name, title, .. }, live) in &members {
            if near_misses.contains(name.as_str()) {
                let why = "not pruned, since a skipped object with this name may be meant as it";
                self.report.add(Effect::Skipped, &format!("{title}: {why}"));
                continue;
            }
            match handle.delete(live, self.options.dry_run).await {
                Ok(()) => self.report.add(Effect::Pruned, title),
                Err(error) => self.report.add(Effect::Failed, &format!("{title}: {error}")),
            }
        }
        Ok(())
    }
}
