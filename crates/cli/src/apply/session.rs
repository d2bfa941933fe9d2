//! One run against a cluster: policies, then their bindings, then pruning.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use kube::ResourceExt;
use kube::api::ListParams;

use super::cluster::{Cluster, explained};
use super::install::{Installer, MANAGED_BY, MANAGER, SET, was_applied};
use super::kinds::{KINDS, KUBEWARDEN, Kind, is_near_miss};
use super::report::{Outcome, Report};
use crate::import::objects::{Object, title};

/// How many objects are in flight at once.
const CONCURRENCY: usize = 8;

pub struct Session<'r> {
    pub cluster: &'r Cluster,
    pub installer: &'r Installer,
    pub report: &'r mut Report,
}

/// An object of the input, with its place in the cluster.
pub struct Placed<'o> {
    object: &'o Object,
    kind: &'static Kind,
    title: String,
    namespace: String,
}

/// Gives each object its namespace, and refuses two that turn out to be the same.
pub fn place<'o>(objects: &'o [Object], cluster: &Cluster) -> anyhow::Result<Vec<Placed<'o>>> {
    let mut titles = HashSet::new();
    let known = objects.iter().filter_map(|object| Some((object, Kind::of(object)?)));
    let placed = known.map(|(object, kind)| {
        let namespace = match (kind.is_namespaced, object.namespace()) {
            (false, _) => "",
            (true, "") => cluster.default_namespace(),
            (true, written) => written,
        };
        let title = title(kind.name, namespace, object.name());
        anyhow::ensure!(titles.insert(title.clone()), "{title} is defined twice; nothing was sent");
        Ok(Placed { object, kind, title, namespace: namespace.to_owned() })
    });
    placed.collect()
}

impl Session<'_> {
    pub async fn install(&mut self, objects: &[Placed<'_>]) {
        let (policies, bindings): (Vec<_>, Vec<_>) =
            objects.iter().partition(|placed| placed.kind.binds().is_none());
        let failed = self.install_all(policies, &HashSet::new()).await;
        self.install_all(bindings, &failed).await;
    }

    /// Why pruning could leave the cluster with neither an old policy nor its successor.
    pub fn obstacle_to_pruning(&self, objects: &[Placed<'_>]) -> Option<&'static str> {
        let lacks_kubewarden = objects.iter().any(|placed| {
            placed.kind.group == KUBEWARDEN && self.cluster.resource(placed.kind).is_none()
        });
        if self.report.has(Outcome::Failed) {
            Some("an object failed")
        } else if lacks_kubewarden || !self.report.installed_any() {
            Some("the cluster does not serve the policies that would remain")
        } else {
            None
        }
    }

    /// Removes the members of `set` that are not in `kept`, bindings first.
    pub async fn prune(&mut self, set: &str, kept: &[Placed<'_>], skipped: &[Object]) {
        let near_misses: HashSet<&str> =
            skipped.iter().filter(|it| is_near_miss(it)).map(Object::name).collect();
        let kept: HashSet<&str> = kept.iter().map(|placed| placed.title.as_str()).collect();
        let members = ListParams::default().labels(&format!("{MANAGED_BY}={MANAGER},{SET}={set}"));
        for kind in KINDS.iter().rev() {
            let Some(resource) = self.cluster.resource(kind) else { continue };
            let listed = match self.cluster.api(resource, "").list(&members).await {
                Ok(listed) => listed,
                Err(error) => {
                    let problem = format!("pruning of {}: {}", kind.name, explained(error));
                    self.report.add(Outcome::Failed, &problem);
                    continue;
                }
            };
            for live in listed.iter().filter(|live| was_applied(live)) {
                let namespace = live.namespace().unwrap_or_default();
                let title = title(kind.name, &namespace, &live.name_any());
                if kept.contains(title.as_str()) || live.metadata.deletion_timestamp.is_some() {
                    continue;
                }
                if near_misses.contains(live.name_any().as_str()) {
                    let why =
                        "not pruned, since a skipped object with this name may be meant as it";
                    self.report.add(Outcome::Skipped, &format!("{title}: {why}"));
                    continue;
                }
                match self.installer.delete(&self.cluster.api(resource, &namespace), live).await {
                    Ok(()) => self.report.add(Outcome::Pruned, &title),
                    Err(error) => self.report.add(Outcome::Failed, &format!("{title}: {error:#}")),
                }
            }
        }
    }

    /// Returns the titles of those that failed.
    async fn install_all(
        &mut self,
        objects: Vec<&Placed<'_>>,
        failed_policies: &HashSet<String>,
    ) -> HashSet<String> {
        let (cluster, installer) = (self.cluster, self.installer);
        let mut results = stream::iter(objects)
            .map(|placed| async move {
                (placed, install(cluster, installer, placed, failed_policies).await)
            })
            .buffered(CONCURRENCY);
        let mut failed = HashSet::new();
        while let Some((placed, (outcome, detail))) = results.next().await {
            self.report.add(outcome, &format!("{}{detail}", placed.title));
            if outcome == Outcome::Failed {
                failed.insert(placed.title.clone());
            }
        }
        failed
    }
}

/// The outcome, and what the report says after the title.
async fn install(
    cluster: &Cluster,
    installer: &Installer,
    Placed { object, kind, namespace, .. }: &Placed<'_>,
    failed_policies: &HashSet<String>,
) -> (Outcome, String) {
    let Some(resource) = cluster.resource(kind) else {
        let hint = if kind.group == KUBEWARDEN { "; is Kubewarden installed?" } else { "" };
        return (Outcome::NotServed, format!(": the cluster has no version of this kind{hint}"));
    };
    // It would bind whichever older policy has that name.
    let policy = kind.binds().map(|kind| title(kind, "", object.text("/spec/policyName")));
    if policy.is_some_and(|policy| failed_policies.contains(&policy)) {
        return (Outcome::Failed, ": not sent, because its policy failed".into());
    }
    let api = cluster.api(resource, namespace);
    match installer.install(&api, resource, object.name(), &object.value).await {
        Ok(outcome) if object.text("/apiVersion") == resource.api_version => {
            (outcome, String::new())
        }
        Ok(outcome) => (outcome, format!(" (as {})", resource.version)),
        Err(error) => (Outcome::Failed, format!(" ({}): {error:#}", object.place)),
    }
}
