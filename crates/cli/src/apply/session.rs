//! One run against a cluster: policies, then their bindings.

use std::collections::HashSet;

use futures_util::{StreamExt, stream};
use picket_deploy::KUBEWARDEN_GROUP;

use super::cluster::Cluster;
use super::install::Installer;
use super::kinds::Kind;
use super::report::{Outcome, Report};
use picket_yaml::objects::{Object, title};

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
    pub kind: &'static Kind,
    pub title: String,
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
        let hint = if kind.group == KUBEWARDEN_GROUP { "; is Kubewarden installed?" } else { "" };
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
