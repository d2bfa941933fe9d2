//! One cluster: its namespaces, its policies, and then its workloads.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use picket::pod_security::Control;
use picket_check::exceptions::Usage;
use picket_check::{
    ANYWHERE, Coverage, Gap, GapKind, InputError, Judge, Judged, Judgement, Note, ObjectName,
    Options, Origin, Policies,
};
use picket_cluster::{Error, Target};
use rayon::prelude::*;
use serde_json::Value;

use crate::caveat::Caveat;
use crate::namespace::Namespace;
use crate::reader::Reader;
use crate::spool::Spool;
use crate::workload::Workload;
use crate::{ScanOptions, kubewarden, object, scanner};

/// How many workloads have their findings in memory at once.
const BATCH: usize = 512;

/// What a scan has found in one cluster.
#[derive(Default)]
pub struct Cluster<'c> {
    /// The name of the kubeconfig context.
    pub context: String,
    /// Absent if the kubeconfig is unusable.
    pub server: Option<String>,
    /// Whether its API server has answered at all.
    pub has_answered: bool,
    /// The cluster's own policies in protect mode, if it was judged by them.
    pub installed: Option<Policies>,
    /// The namespaces, by name.
    pub namespaces: BTreeMap<String, Namespace>,
    /// The owners that have something in use, by namespace, kind and name.
    pub workloads: Vec<Workload>,
    /// The rollbacks that would be refused.
    pub rollbacks: Vec<Rollback>,
    /// What each caveat is about. The texts are not yet safe to print.
    pub caveats: BTreeMap<Caveat, BTreeSet<String>>,
    /// The exceptions that anything uses or could use again, by owner. That takes in old
    /// ReplicaSets and ControllerRevisions, finished Jobs and Pods, and static pods.
    pub usage: Usage,
    /// What was not read. Its errors are why the scan is incomplete.
    pub coverage: Coverage,
    pub(crate) notes: Vec<Note>,
    pub(crate) options: Options,
    pub(crate) spool: Spool,
    given: Option<&'c Policies>,
    namespace_objects: Vec<Value>,
}

/// A ReplicaSet that is scaled to zero, and the controls that would refuse it if it were used again.
pub type Rollback = (ObjectName, BTreeSet<Control>);

impl<'c> Cluster<'c> {
    /// Scans the cluster of a context, or else the current one.
    pub(crate) fn read(context: Option<&str>, options: &ScanOptions<'c>) -> Self {
        let mut cluster = Self { given: Some(options.policies), ..Self::default() };
        cluster.context = context.unwrap_or_default().to_owned();
        let read = Target::find(context).and_then(|target| {
            (cluster.context, cluster.server) = (target.context().into(), Some(target.server()));
            let read = cluster.fill(&target, options);
            read.map_err(|error| Error::new(format!("cannot read {}: {error}", target.server())))
        });
        read.unwrap_or_else(|error| cluster.fail(error.to_string()));
        cluster.notes = cluster.coverage.notes().to_vec();
        // The user has asked for this gap, and needs no note on it.
        if !options.namespaces.is_empty() {
            let gap = Gap::new(GapKind::NotJudged, "other namespaces");
            cluster.coverage.add(gap.hiding(ANYWHERE), None);
        }
        cluster
    }

    /// The error is for a cluster that gives no answer at all.
    fn fill(&mut self, target: &Target, options: &ScanOptions<'_>) -> Result<(), Error> {
        let reader = Reader::new(target, options)?;
        let namespaces = match reader.namespaces() {
            Err(error) if error.is_forbidden() => {
                self.fail(format!("cannot list namespaces: {error}"));
                Vec::new()
            }
            namespaces => namespaces?,
        };
        self.has_answered = true;
        if let Some(name) = options.kubewarden_namespace {
            name.clone_into(&mut self.options.kubewarden_namespace);
        }
        let installed = match kubewarden::read(&reader, &namespaces, self) {
            Ok(objects) if !objects.is_empty() => self.load(&objects, options),
            Err(error) if options.prefers_installed => {
                let remedy = "grant that, or name the policies with --policies or --settings";
                self.fail(format!("cannot read the installed policies: {error}; {remedy}"));
                None
            }
            _ => None,
        };
        let policies = installed.as_ref().unwrap_or(options.policies);
        let of_judge = self.options.clone();
        let judge = judge_of(policies, &of_judge, &namespaces);
        for metadata in namespaces.iter().map(|namespace| &namespace["metadata"]) {
            self.namespace(object::text(&metadata["name"])).describe(metadata, &judge, policies);
        }
        scanner::scan(&reader, &judge, policies, self);
        (self.installed, self.namespace_objects) = (installed, namespaces);
        Ok(())
    }

    fn load(&mut self, objects: &[Value], options: &ScanOptions<'_>) -> Option<Policies> {
        let fail =
            |errors: Vec<InputError>| errors.into_iter().for_each(|it| self.fail(it.message));
        let mut policies = Policies::of_objects(objects).map_err(fail).ok()?;
        policies.set_profile(options.profile.0, options.profile.1);
        policies.protect();
        Some(policies)
    }

    /// The policies that it was judged by.
    pub fn policies(&self) -> &Policies {
        self.installed.as_ref().or(self.given).expect("a scan is given policies")
    }

    /// Whether everything that was asked for has been read.
    pub fn is_complete(&self) -> bool {
        self.coverage.errors.is_empty()
    }

    /// Hands over one judgement for each workload that `is_wanted`, in order and in batches. It needs
    /// [`ScanOptions::keeps_findings`].
    pub fn judged(
        &self,
        is_wanted: impl Fn(&Workload) -> bool + Sync,
        mut take: impl FnMut(Vec<Judged>) -> io::Result<()>,
    ) -> io::Result<()> {
        let judge = judge_of(self.policies(), &self.options, &self.namespace_objects);
        let of_workload = |workload: &Workload| {
            let parts = workload.spooled.iter().map(|range| {
                scanner::judge(&judge, self.spool.get(range)?).map_err(io::Error::other)
            });
            let parts = parts.collect::<io::Result<_>>()?;
            let name = workload.owner.name_in(&workload.namespace);
            let judgement = Judgement::of_owner(name, parts, !workload.is_system);
            Ok(Judged { judgement, origin: Origin::in_cluster(&self.context) })
        };
        self.workloads.chunks(BATCH).try_for_each(|batch| {
            let wanted = batch.par_iter().filter(|it| is_wanted(it));
            take(wanted.map(of_workload).collect::<io::Result<_>>()?)
        })
    }

    /// Marks the scan as incomplete.
    pub(crate) fn fail(&mut self, message: String) {
        if self.coverage.errors.last().is_none_or(|last| last.message != message) {
            self.coverage.errors.push(InputError::of_file(&self.context, message));
        }
    }

    pub(crate) fn note(&mut self, kind: GapKind, message: String) {
        self.coverage.add(Gap::new(kind, message), None);
    }

    /// Adds a caveat about `subject`, which keeps `namespace` from being ready.
    pub(crate) fn warn(&mut self, caveat: Caveat, namespace: Option<&str>, subject: String) {
        self.caveats.entry(caveat).or_default().insert(subject);
        if let Some(name) = namespace {
            self.namespace(name).caveats.insert(caveat);
        }
    }

    pub(crate) fn namespace(&mut self, name: &str) -> &mut Namespace {
        self.namespaces.entry(name.to_owned()).or_default()
    }
}

fn judge_of<'j>(policies: &'j Policies, options: &'j Options, namespaces: &[Value]) -> Judge<'j> {
    let mut judge = Judge::new(policies, options);
    namespaces.iter().for_each(|namespace| judge.learn(namespace));
    judge
}
