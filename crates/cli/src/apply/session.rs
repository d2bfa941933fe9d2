//! One run against a cluster: policies, then their bindings, then changes to what protects.

use std::collections::HashSet;

use anyhow::ensure;
use futures_util::{StreamExt, stream};
use picket_deploy::KUBEWARDEN_GROUP;
use picket_yaml::objects::{Input, Object, title};

use super::activation::{Activation, SpecChange, protects};
use super::cluster::Cluster;
use super::install::{Installer, Stage};
use super::kinds::Kind;
use super::report::{Outcome, Report};
use super::successors::{Successor, Successors};

/// How many objects are in flight at once.
const CONCURRENCY: usize = 8;

pub struct Session<'r> {
    pub cluster: &'r Cluster,
    pub installer: &'r Installer,
    pub input: &'r Input,
    pub report: &'r mut Report,
    pub successors: Successors,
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
        ensure!(titles.insert(title.clone()), "{title} is defined twice; nothing was sent");
        Ok(Placed { object, kind, title, namespace: namespace.to_owned() })
    });
    placed.collect()
}

/// An object that has been dealt with.
struct Sent {
    outcome: Outcome,
    /// What the report says after the title.
    detail: String,
    successor: Option<Successor>,
}

impl Session<'_> {
    pub async fn install(&mut self, objects: &[Placed<'_>]) {
        let (policies, bindings): (Vec<_>, Vec<_>) =
            objects.iter().partition(|placed| placed.kind.binds().is_none());
        let mut failed = HashSet::new();
        let mut postponed = self.install_all(policies, Stage::Additions, &mut failed).await;
        self.install_all(bindings, Stage::Additions, &mut failed).await;
        for stage in [Stage::Edits, Stage::Replacements] {
            if postponed.is_empty() {
                return;
            }
            // During an outage no policy is active, and monitor mode must still be within reach.
            if let Err(obstacle) = self.wait_for_successors(|it| !it.is_established).await {
                for Placed { title, .. } in postponed {
                    let line =
                        format!("{title}: left as it is to avoid a gap, because {obstacle:#}");
                    self.report.add(Outcome::Failed, &line);
                }
                return;
            }
            postponed = self.install_all(postponed, stage, &mut failed).await;
        }
    }

    /// An error says why an older protection may still be needed.
    pub async fn wait_for_successors(
        &mut self,
        is_needed: impl Fn(&Successor) -> bool,
    ) -> anyhow::Result<()> {
        self.check_all_arrived()?;
        self.successors.wait(is_needed, self.installer.timeout).await
    }

    /// Whatever did not arrive could be the successor of anything.
    pub fn check_all_arrived(&self) -> anyhow::Result<()> {
        ensure!(self.input.unreadable.is_empty(), "some input failed to load");
        ensure!(!self.report.has(Outcome::Failed), "an object failed");
        Ok(())
    }

    /// Returns the objects of later stages, and adds the titles of those that fail to `failed`.
    async fn install_all<'p, 'o>(
        &mut self,
        objects: Vec<&'p Placed<'o>>,
        stage: Stage,
        failed: &mut HashSet<String>,
    ) -> Vec<&'p Placed<'o>> {
        let (cluster, installer, failed_before) = (self.cluster, self.installer, &failed.clone());
        let mut results = stream::iter(objects)
            .map(|placed| async move {
                (placed, install(cluster, installer, placed, stage, failed_before).await)
            })
            .buffered(CONCURRENCY);
        let mut postponed = Vec::new();
        while let Some((placed, sent)) = results.next().await {
            let Some(Sent { outcome, detail, successor }) = sent else {
                postponed.push(placed);
                continue;
            };
            self.report.add(outcome, &format!("{}{detail}", placed.title));
            if outcome == Outcome::Failed {
                failed.insert(placed.title.clone());
            } else if let Some(successor) = successor {
                self.successors.add(successor);
            } else if placed.kind.group != KUBEWARDEN_GROUP && outcome < Outcome::Unchanged {
                self.successors.add_native();
            }
        }
        postponed
    }
}

/// Returns `None` for an object of a later stage.
async fn install(
    cluster: &Cluster,
    installer: &Installer,
    placed @ Placed { object, kind, namespace, .. }: &Placed<'_>,
    stage: Stage,
    failed_policies: &HashSet<String>,
) -> Option<Sent> {
    let unsent = |outcome, detail| Some(Sent { outcome, detail, successor: None });
    let is_kubewardens = kind.group == KUBEWARDEN_GROUP;
    let Some(resource) = cluster.resource(kind) else {
        let hint = if is_kubewardens { "; is Kubewarden installed?" } else { "" };
        let detail = format!(": the cluster has no version of this kind{hint}");
        return unsent(Outcome::NotServed, detail);
    };
    // It would bind whichever older policy has that name.
    let policy = kind.binds().map(|kind| title(kind, "", object.text("/spec/policyName")));
    if policy.is_some_and(|policy| failed_policies.contains(&policy)) {
        return unsent(Outcome::Failed, ": not sent, because its policy failed".into());
    }
    let api = cluster.api(resource, namespace);
    let done = match installer.install(&api, resource, object.name(), &object.value, stage).await {
        Ok(done) => done?,
        Err(error) => return unsent(Outcome::Failed, format!(" ({}): {error:#}", object.place)),
    };
    let is_as_written = object.text("/apiVersion") == resource.api_version;
    let detail = if is_as_written { String::new() } else { format!(" (as {})", resource.version) };
    let successor = (is_kubewardens && protects(&object.value["spec"])).then(|| Successor {
        title: placed.title.clone(),
        api,
        name: object.name().to_owned(),
        is_established: done.has_protected && done.change == SpecChange::None,
        activation: Activation::after(done.change),
    });
    Some(Sent { outcome: done.outcome, detail, successor })
}
