//! Judges the objects of one cluster as they arrive, and keeps only what the report needs.

use std::collections::{BTreeSet, HashSet};
use std::mem::take;

use itertools::Itertools;
use kube::api::ApiResource;
use picket::FieldError;
use picket::pod_security::{Level, WORKLOAD_KINDS};
use picket_check::{Gap, GapKind, Judge, Judgement, Origin, Policies};
use picket_cluster::{Error, Page, Pages};
use rayon::prelude::*;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::caveat::Caveat;
use crate::cluster::Cluster;
use crate::idle::Idle;
use crate::levels::{self, Levels};
use crate::object::{self, Reference, text};
use crate::owners::Owners;
use crate::reader::{Reader, ServedKind};
use crate::stage::{self, Rollouts, Stage};

/// Owners that have no pod template are followed this far up.
const MOST_ROUNDS: usize = 8;
/// The kind in which DaemonSets and StatefulSets keep their old templates.
const REVISION: &str = "ControllerRevision";

/// A scan of one cluster that is under way.
struct Scanner<'s, 'c> {
    reader: &'s Reader<'s>,
    judge: &'s Judge<'s>,
    cluster: &'s mut Cluster<'c>,
    levels: Levels,
    owners: Owners,
    rollouts: Rollouts,
    idle: Idle,
    /// Whether each static pod would be refused.
    static_pods: Vec<bool>,
    /// The namespaces that have a DaemonSet or a StatefulSet.
    with_revisions: BTreeSet<String>,
}

/// What one object shows, before anything is noted of it.
struct Examined {
    own: Reference,
    owner: Option<Reference>,
    namespace: String,
    stage: Stage,
    /// See [`Rollouts::target`].
    target: Option<u64>,
    crashes: bool,
    judgement: Judgement,
    /// That of a Pod without its debug containers, which may void an exception that it needs.
    undebugged: Option<Box<Judgement>>,
}

/// Adds the workloads to a cluster that has its namespaces. The `pages` of Pods come last.
pub fn scan(
    reader: &Reader<'_>,
    pages: impl Iterator<Item = (ServedKind, Result<Page, Error>)>,
    judge: &Judge<'_>,
    cluster: &mut Cluster<'_>,
    namespaces: &[Value],
) {
    let levels = Levels::new(judge.policies);
    let (owners, rollouts, idle, static_pods, with_revisions) = Default::default();
    let mut scanner = Scanner {
        reader,
        judge,
        cluster,
        levels,
        owners,
        rollouts,
        idle,
        static_pods,
        with_revisions,
    };
    pages.for_each(|(kind, page)| scanner.add_page(&kind, page));
    scanner.follow_owners();
    take(&mut scanner.idle).report(&scanner.owners, reader, scanner.cluster, namespaces);
    scanner.finish();
}

/// Judges an object as if whoever created it sent it again.
pub fn judge(judge: &Judge<'_>, object: Value) -> Result<Judgement, FieldError> {
    let creator = object::creator(&object).unwrap_or_default();
    judge.judge(object, &creator)
}

/// Owners come before what they own, so that each finding is kept once, and in its template.
pub fn controller_kinds(
    reader: &Reader<'_>,
    policies: &Policies,
    cluster: &mut Cluster<'_>,
) -> Vec<ServedKind> {
    let custom = policies.pod_security().flat_map(|(_, module)| module.workloads.iter());
    let mut kinds = Vec::new();
    for (group, kind) in custom.map(|it| (&it.group, &it.kind)).sorted().dedup() {
        match reader.served(group, &[kind]) {
            Ok(served) if served.is_empty() => {
                cluster.warn(Caveat::UnservedKind, None, format!("{kind} in {group}"))
            }
            Ok(served) => kinds.extend(served),
            Err(error) => cluster.fail(format!("cannot look up {kind} in {group}: {error}")),
        }
    }
    // A PodTemplate runs nothing, and the view role may not list it.
    let built_in = WORKLOAD_KINDS.iter().filter(|it| !["Pod", "PodTemplate"].contains(&it.kind));
    kinds.extend(built_in.map(|it| ServedKind::built_in(it.group, it.kind)));
    // Revisions matter only for the exceptions that a rollback would need.
    if policies.pod_security().any(|(_, module)| module.entries().next().is_some()) {
        kinds.push(ServedKind::built_in("apps", REVISION));
    }
    kinds.sort_by_key(|it| it.is("apps", "ReplicaSet") || it.is("batch", "Job"));
    kinds
}

impl Scanner<'_, '_> {
    fn add_page(&mut self, kind: &ServedKind, page: Result<Page, Error>) {
        let (plural, is_revision) = (&kind.resource.plural, kind.is("apps", REVISION));
        let page = match page {
            Ok(page) => page,
            Err(error) if is_revision && error.is_forbidden() => return self.miss_revisions(),
            Err(error) => return self.cluster.fail(format!("cannot list {plural}: {error}")),
        };
        let all: Vec<_> = page.par_iter().map(|it| self.examine(it, &kind.resource)).collect();
        for (json, examined) in page.iter().zip(all) {
            let add = |examined| self.add(examined, json, &kind.resource);
            if let Err(error) = examined.and_then(|it| it.map_or(Ok(()), add)) {
                self.cluster.fail(format!("cannot judge one of the {plural}: {error}"));
            }
        }
        (self.reader.options.progress)(page.len(), plural);
    }

    /// Threads share this, since no object bears on another of its own kind. It is `None` for a
    /// ControllerRevision that holds no pod template.
    fn examine(&self, json: &RawValue, resource: &ApiResource) -> Result<Option<Examined>, Error> {
        let (object, status) = object::read(json, resource)?;
        let (own, owner) = (Reference::to(&object), Reference::to_owner_of(&object));
        let namespace = text(&object["metadata"]["namespace"]).to_owned();
        let stage = self.rollouts.stage(&object, &status, owner.as_ref());
        let target = self.rollouts.target(&object, &status);
        let crashes = stage::crashes_with_defaults(&object, &status);
        // A static pod's owner is its Node.
        let owner = owner.filter(|_| stage != Stage::Static);
        let object = if stage == Stage::Revision { object::restored(object) } else { Some(object) };
        let Some(object) = object else { return Ok(None) };
        let undebugged =
            object::undebugged(&object).and_then(|it| judge(self.judge, it).ok()).map(Box::new);
        let judgement = judge(self.judge, object)
            .map_err(|error| Error::new(format!("{namespace}/{}: {error}", own.name)))?;
        Ok(Some(Examined { own, owner, namespace, stage, target, crashes, judgement, undebugged }))
    }

    fn add(&mut self, it: Examined, json: &RawValue, resource: &ApiResource) -> Result<(), Error> {
        let Self { cluster, levels, owners, .. } = self;
        let Examined {
            own,
            owner,
            namespace: ref name,
            stage,
            target,
            crashes,
            judgement,
            undebugged,
        } = it;
        if own.kind != "Pod" && stage != Stage::Revision {
            owners.link(&own, owner.as_ref());
            self.rollouts.add(&own.uid, stage, target);
        }
        if crashes {
            cluster.warn(Caveat::CrashingPods, Some(name), format!("{name}/{}", own.name));
        }
        if matches!(&*own.kind, "DaemonSet" | "StatefulSet") {
            self.with_revisions.insert(name.to_owned());
        }
        let top = owners.top(owner.as_ref().unwrap_or(&own)).clone();
        undebugged.iter().for_each(|it| cluster.usage.add(&top.name_in(name), it));
        let namespace = cluster.namespaces.entry(name.to_owned()).or_default();
        namespace.is_system = self.judge.is_system(name);
        let is_denied = judgement.is_denied() && !namespace.is_system;
        match (stage, owner.as_ref().unwrap_or(&own)) {
            _ if own.kind == "Pod" => self.idle.with_pods.extend(owner.map(|it| it.uid)),
            (Stage::InUse, _) => self.idle.add_controller(&own.uid, top.name_in(name), false),
            // A Deployment's own template shows which of its ReplicaSets a scale-up would use.
            (Stage::ScaledToZero, owner) if owner.kind != "Deployment" => {
                self.idle.add_controller(&owner.uid, top.name_in(name), is_denied)
            }
            _ => {}
        }
        let is_excused = judgement.is_excused();
        let is_warned = !judgement.is_denied()
            && matches!(stage, Stage::InUse | Stage::Outgoing | Stage::Finished)
            && judgement.of_policies().any(|it| !it.objections.is_empty());
        let mut caveat = None;
        match stage {
            Stage::InUse => {
                let request = levels::request(name, resource, json);
                let before = namespace.level.unwrap_or(Level::Restricted);
                namespace.level = Some(levels.passed(&request, &judgement, before));
                let workload = owners.workload(name, &top);
                if !workload.add(&own, &judgement) {
                    return Ok(());
                }
                namespace.add(&judgement);
                let has_no_label = namespace.label.is_none() && !namespace.is_system;
                if is_excused && has_no_label && levels.is_excused_beyond_baseline(&request) {
                    caveat = Some(Caveat::BeyondBaseline);
                }
                // Of an exempt namespace, the table says enough.
                if !namespace.is_exempt {
                    cluster.coverage.add_object(&judgement, &Origin::default());
                }
                if self.reader.options.keeps_findings {
                    let unwritable =
                        |why| Error::new(format!("cannot write a temporary file: {why}"));
                    let range = cluster.spool.push(&object::read(json, resource)?.0);
                    workload.spooled.push(range.map_err(unwritable)?);
                }
            }
            Stage::Static => self.static_pods.push(is_denied),
            Stage::Revision => {}
            _ if !is_denied => {}
            Stage::Outgoing => caveat = Some(Caveat::OldPods),
            Stage::Finished => caveat = Some(Caveat::FinishedPods),
            Stage::ScaledToZero => {
                let objections = judgement.denials().flat_map(|it| &it.objections);
                cluster
                    .rollbacks
                    .push((own.name_in(name), objections.map(|it| it.control).collect()));
            }
        }
        for caveat in caveat.into_iter().chain(is_warned.then_some(Caveat::WarnedPods)) {
            cluster.warn(caveat, Some(name), top.name_in(name).to_string());
        }
        if is_excused {
            cluster.usage.add(&top.name_in(name), &judgement);
        }
        Ok(())
    }

    /// No verdict depends on the revisions, but without them no exception is known to be unused.
    fn miss_revisions(&mut self) {
        let message = "the old revisions of DaemonSets and StatefulSets, since you may not list \
                       controllerrevisions; no exception in their namespaces is called unused";
        for namespace in &self.with_revisions {
            let gap = Gap::new(GapKind::NotJudged, message).hiding(namespace);
            self.cluster.coverage.add(gap, None);
        }
    }

    /// Reads the metadata of owners that have no pod template, since they may have owners too.
    /// Every Pod has been judged by now, so a refusal only makes the grouping less complete.
    fn follow_owners(&mut self) {
        let (mut refused, mut sought) = (BTreeSet::new(), HashSet::new());
        for _ in 0..MOST_ROUNDS {
            let unread = self.owners.unread().filter(|it| sought.insert(it.uid.clone()));
            let kinds = BTreeSet::from_iter(unread.map(|it| (it.group.clone(), it.kind.clone())));
            for (group, kind) in kinds {
                if self.link_owners(&group, &kind, &sought).is_err() {
                    refused.insert(kind);
                }
            }
        }
        if !refused.is_empty() {
            let message = "owners of these kinds cannot be listed, and are taken to be top-level";
            let kinds = refused.iter().join(", ");
            self.cluster.note(GapKind::Assumed, format!("{message}: {kinds}"));
        }
    }

    fn link_owners(
        &mut self,
        group: &str,
        kind: &str,
        uids: &HashSet<String>,
    ) -> Result<(), Error> {
        let served = self.reader.served(group, &[kind])?;
        let all = served.iter().flat_map(|it| self.reader.objects(it, Pages::metadata_only));
        for object in all.filter_ok(|it| uids.contains(text(&it["metadata"]["uid"]))) {
            let object = object?;
            self.owners.link(&Reference::to(&object), Reference::to_owner_of(&object).as_ref());
        }
        Ok(())
    }

    fn finish(self) {
        let Self { cluster, owners, static_pods, .. } = self;
        let mut workloads = owners.into_workloads();
        for workload in &mut workloads {
            let namespace = cluster.namespace(&workload.namespace);
            namespace.count(workload);
            workload.is_system = namespace.is_system;
        }
        cluster.workloads = workloads;
        // If the kind is misspelt, its objects may be anywhere.
        if cluster.caveats.contains_key(&Caveat::UnservedKind) {
            for namespace in cluster.namespaces.values_mut() {
                namespace.caveats.insert(Caveat::UnservedKind);
            }
        }
        if !static_pods.is_empty() {
            let message = format!(
                "{} static pod{}, which kubelets run whatever admission says; {} would no longer show in the API",
                static_pods.len(),
                if static_pods.len() == 1 { "" } else { "s" },
                static_pods.iter().filter(|&&is_refused| is_refused).count(),
            );
            cluster.note(GapKind::NotJudged, message);
        }
    }
}
