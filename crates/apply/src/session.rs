//! One run against a cluster: policies, then their bindings, then changes to what protects.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use picket_cluster::Target;
use picket_yaml::objects::{Input, Object};

use crate::cluster::{Address, Cluster};
use crate::install::{Installer, Options, Stage};
use crate::report::{Effect, Report};
use crate::size;
use crate::successors::{Successor, Successors};

/// How many objects are in flight at once.
const CONCURRENCY: usize = 8;

/// An object of the input, with its place in the cluster.
pub type Placed<'o> = (Address, &'o Object);

/// Installs the input's wanted objects, and prunes if asked to. Returns whether all of that was
/// done. After an error nothing has been written.
#[tokio::main(flavor = "current_thread")]
pub async fn apply(
    target: &Target,
    input: &Input,
    options: &Options,
    report: &mut Report,
) -> anyhow::Result<bool> {
    let cluster = Cluster::connect(target, options.timeout).await;
    let cluster = &cluster.with_context(|| format!("cannot connect to {}", target.server()))?;
    let objects = input.wanted.iter().filter_map(|it| Some((cluster.address(it)?, it)));
    let objects = &objects.collect_vec();
    if let Some(address) = objects.iter().map(|(address, _)| address).duplicates().next() {
        bail!("{address} is defined twice; nothing was sent");
    }
    report.warnings = size::check(cluster, objects).await?;
    report.warnings.extend(input.wanted.iter().filter_map(|object| {
        let policy = picket_deploy::validate(&object.value).ok()?;
        picket_deploy::exec::missing_guard(&object.to_string(), &policy)
    }));
    let (successors, failed) = Default::default();
    let mut session = Session { cluster, options, input, objects, report, successors, failed };
    session.install().await;
    if let Some(set) = options.set.as_deref().filter(|_| options.prune)
        && let Err(obstacle) = session.prune(set).await
    {
        report.warnings.push(format!("nothing was pruned, because {obstacle:#}"));
        return Ok(false);
    }
    Ok(session.check_all_arrived().is_ok())
}

pub struct Session<'r> {
    pub cluster: &'r Cluster,
    pub options: &'r Options,
    pub input: &'r Input,
    pub objects: &'r [Placed<'r>],
    pub report: &'r mut Report,
    successors: Successors,
    /// The kind and the name of each object that has failed.
    failed: HashSet<(&'r str, &'r str)>,
}

impl<'r> Session<'r> {
    async fn install(&mut self) {
        let (bindings, policies) = self.objects.iter().partition(|it| it.0.kind.binds().is_some());
        let mut postponed = self.install_all(policies, Stage::Additions).await;
        self.install_all(bindings, Stage::Additions).await;
        for stage in [Stage::Edits, Stage::Replacements] {
            // During an outage no policy is active, and monitor mode must still be within reach.
            if !postponed.is_empty()
                && let Err(obstacle) = self.wait_for_successors(|it| !it.is_established).await
            {
                for (address, _) in postponed {
                    let line =
                        format!("{address}: left as it is to avoid a gap, because {obstacle:#}");
                    self.report.add(Effect::Failed, &line);
                }
                return;
            }
            postponed = self.install_all(postponed, stage).await;
        }
    }

    /// Returns the objects of later stages.
    async fn install_all(
        &mut self,
        mut all: Vec<&'r Placed<'r>>,
        stage: Stage,
    ) -> Vec<&'r Placed<'r>> {
        all.retain(|placed| {
            let why_not = self.why_not_sent(placed);
            why_not
                .map(|(effect, why)| self.report.add(effect, &format!("{}: {why}", placed.0)))
                .is_none()
        });
        let (cluster, options) = (self.cluster, self.options);
        let install = async |placed @ (address, object): &'r Placed<'r>| {
            (placed, Installer { cluster, options, address }.install(&object.value, stage).await)
        };
        let (mut results, mut postponed) =
            (stream::iter(all).map(install).buffered(CONCURRENCY), Vec::new());
        while let Some((placed @ (address, object), result)) = results.next().await {
            match result {
                Ok(None) => postponed.push(placed),
                Ok(Some(installed)) => {
                    let served = &cluster.served[address.kind];
                    let line = match object.text("/apiVersion") == served.api_version {
                        true => address.to_string(),
                        false => format!("{address} (as {})", served.version),
                    };
                    self.report.add(installed.effect, &line);
                    self.successors.add(address, &object.value["spec"], &installed);
                }
                Err(error) => {
                    self.report
                        .add(Effect::Failed, &format!("{address} ({}): {error:#}", object.place));
                    self.failed.insert((address.kind.name, &address.name));
                }
            }
        }
        postponed
    }

    fn why_not_sent(
        &self,
        (Address { kind, .. }, object): &Placed<'_>,
    ) -> Option<(Effect, String)> {
        if !self.cluster.served.contains_key(kind) {
            let hint = if kind.is_kubewardens() { "; is Kubewarden installed?" } else { "" };
            return Some((
                Effect::NotServed,
                format!("the cluster has no version of this kind{hint}"),
            ));
        }
        // It would bind whichever older policy has that name.
        let has_failed = self.failed.contains(&(kind.binds()?, object.text("/spec/policyName")));
        has_failed.then(|| (Effect::Failed, "not sent, because its policy failed".into()))
    }

    /// An error says why an older protection may still be needed.
    pub async fn wait_for_successors(
        &mut self,
        is_needed: impl Fn(&Successor) -> bool,
    ) -> anyhow::Result<()> {
        self.check_all_arrived()?;
        self.successors.wait(self.cluster, is_needed, self.options.timeout).await
    }

    /// Whatever did not arrive could be the successor of anything. One of Kubernetes' own kinds
    /// may be missing, so that one folder serves clusters of several versions.
    pub fn check_all_arrived(&self) -> anyhow::Result<()> {
        ensure!(self.input.unreadable.is_empty(), "some input failed to load");
        ensure!(!self.report.counts.contains_key(&Effect::Failed), "an object failed");
        let kinds = self.objects.iter().map(|(address, _)| address.kind);
        let (served, unserved): (Vec<_>, Vec<_>) =
            kinds.partition(|it| self.cluster.served.contains_key(it));
        ensure!(
            !served.is_empty() && !unserved.iter().any(|kind| kind.is_kubewardens()),
            "the cluster does not serve the policies that would remain"
        );
        Ok(())
    }
}
