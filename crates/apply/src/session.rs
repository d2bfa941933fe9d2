//! One run against a cluster: policies, then their bindings, then changes to what protects.

use std::collections::HashSet;

use anyhow::{Context, ensure};
use futures_util::{StreamExt, stream};
use picket::syntax::split_api_version;
use picket_cluster::Target;
use picket_yaml::objects::{Input, Object, title};

use crate::activation::Activation;
use crate::cluster::{Cluster, Handle};
use crate::install::{Options, Stage, install};
use crate::kinds::Kind;
use crate::report::{Effect, Report};
use crate::size;
use crate::successors::Successors;

/// How many objects are in flight at once.
const CONCURRENCY: usize = 8;

/// An object of the input, with its place in the cluster.
pub type Placed<'o> = (Handle, &'o Object);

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
    let (mut objects, mut unserved, mut titles) = (Vec::new(), Vec::new(), HashSet::new());
    for object in &input.wanted {
        let Some(kind) = Kind::find(object.group(), object.kind()) else { continue };
        let namespace = cluster.namespace(kind, object);
        let title = title(kind.name, namespace, object.name());
        ensure!(titles.insert(title.clone()), "{title} is defined twice; nothing was sent");
        match cluster.handle(kind, namespace, object.name()) {
            Some(handle) => objects.push((handle, object)),
            None => unserved.push((kind, title)),
        }
    }
    report.warnings = size::check(cluster, &objects).await?;
    report.warnings.extend(input.wanted.iter().filter_map(|object| {
        let policy = picket_deploy::validate(&object.value).ok()?;
        picket_deploy::exec::missing_guard(&object.to_string(), &policy)
    }));
    for (kind, title) in &unserved {
        let hint = if kind.is_kubewardens() { "; is Kubewarden installed?" } else { "" };
        let line = format!("{title}: the cluster has no version of this kind{hint}");
        report.add(Effect::NotServed, &line);
    }
    let is_served = !objects.is_empty() && !unserved.iter().any(|(kind, _)| kind.is_kubewardens());
    let (objects, (successors, failed)) = (&objects, Default::default());
    let mut session =
        Session { cluster, options, input, objects, report, is_served, successors, failed };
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
    /// Those of the input whose kinds are served.
    pub objects: &'r [Placed<'r>],
    pub report: &'r mut Report,
    /// Kubernetes' own kinds may be missing, so that one folder serves clusters of several versions.
    is_served: bool,
    successors: Successors,
    /// The kind and the name of each object that has failed.
    failed: HashSet<(&'r str, &'r str)>,
}

impl<'r> Session<'r> {
    async fn install(&mut self) {
        let (bindings, policies): (Vec<_>, _) =
            self.objects.iter().partition(|it| it.0.kind.binds().is_some());
        let mut postponed = self.install_all(policies, Stage::Additions).await;
        // Such a binding would bind whichever older policy has that name.
        let (unbound, bindings) = bindings.into_iter().partition(|(handle, binding)| {
            let policy = handle.kind.binds().zip(Some(binding.text("/spec/policyName")));
            policy.is_some_and(|policy| self.failed.contains(&policy))
        });
        self.hold_back(unbound, "not sent, because its policy failed");
        self.install_all(bindings, Stage::Additions).await;
        for stage in [Stage::Edits, Stage::Replacements] {
            // During an outage no policy is active, and monitor mode must still be within reach.
            if !postponed.is_empty()
                && let Err(obstacle) = self.wait_for_successors(|it| !it.is_established).await
            {
                let why = format!("left as it is to avoid a gap, because {obstacle:#}");
                return self.hold_back(postponed, &why);
            }
            postponed = self.install_all(postponed, stage).await;
        }
    }

    fn hold_back(&mut self, all: Vec<&Placed<'_>>, why: &str) {
        for (handle, _) in all {
            self.report.add(Effect::Failed, &format!("{}: {why}", handle.title));
        }
    }

    /// Returns the objects of later stages.
    async fn install_all(&mut self, all: Vec<&'r Placed<'r>>, stage: Stage) -> Vec<&'r Placed<'r>> {
        let (options, mut postponed) = (self.options, Vec::new());
        let send =
            async |it: &'r Placed<'r>| (it, install(&it.0, &it.1.value, options, stage).await);
        let mut results = stream::iter(all).map(send).buffered(CONCURRENCY);
        while let Some((placed @ (handle, object), result)) = results.next().await {
            let Handle { kind, name, title, api_version, .. } = handle;
            match result {
                Ok(None) => postponed.push(placed),
                Ok(Some((effect, activation))) => {
                    let line = match object.text("/apiVersion") == api_version {
                        true => title.clone(),
                        false => format!("{title} (as {})", split_api_version(api_version).1),
                    };
                    self.report.add(effect, &line);
                    self.successors.add(handle, &object.value["spec"], effect, activation);
                }
                Err(error) => {
                    let line = format!("{title} ({}): {error:#}", object.place);
                    self.report.add(Effect::Failed, &line);
                    self.failed.insert((kind.name, name));
                }
            }
        }
        postponed
    }

    /// An error says why an older protection may still be needed.
    pub async fn wait_for_successors(
        &mut self,
        is_needed: impl Fn(&Activation) -> bool,
    ) -> anyhow::Result<()> {
        self.check_all_arrived()?;
        self.successors.wait(is_needed, self.options.timeout).await
    }

    /// Whatever did not arrive could be the successor of anything.
    pub fn check_all_arrived(&self) -> anyhow::Result<()> {
        ensure!(self.input.unreadable.is_empty(), "some input failed to load");
        ensure!(!self.report.counts.contains_key(&Effect::Failed), "an object failed");
        ensure!(self.is_served, "the cluster does not serve the policies that would remain");
        Ok(())
    }
}
