//! One cluster: its namespaces, its policies, and then its workloads.

use std::collections::{BTreeMap, BTreeSet};
use std::{io, thread};

use picket::pod_security::Control;
use picket_check::exceptions::Usage;
use picket_check::{
    ANYWHERE, Coverage, Gap, GapKind, InputError, Judge, Judged, Judgement, ObjectName, Options,
    Origin, Policies,
};
use picket_cluster::{Error, Target};
use rayon::prelude::*;
use serde_json::Value;

use crate::caveat::Caveat;
use crate::namespace::Namespace;
use crate::reader::{Reader, ServedKind};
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
    /// The cluster's own policies, if it was judged by them.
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
        // The user has asked for this gap, and needs no note on it.
        if !options.namespaces.is_empty() {
            cluster.coverage.hide(ANYWHERE);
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
        self.installed = thread::scope(|scope| {
            // The longest list needs no policy, so it starts first.
            let pods = reader.download(vec![ServedKind::built_in("", "Pod")], scope);
            let installed = self.read_policies(&reader, &namespaces);
            let policies = installed.as_ref().unwrap_or(options.policies);
            let kinds = scanner::controller_kinds(&reader, policies, self);
            let pages = reader.download(kinds, scope).chain(pods);
            let of_judge = self.options.clone();
            let judge = Judge::new(policies, &of_judge).with_objects(&namespaces);
            for metadata in namespaces.iter().map(|namespace| &namespace["metadata"]) {
                self.namespace(object::text(&metadata["name"])).describe(metadata, &judge);
            }
            scanner::scan(&reader, pages, &judge, self, &namespaces);
            installed
        });
        self.namespace_objects = namespaces;
        Ok(())
    }

    /// The installed policies, if the cluster is to be judged by them.
    fn read_policies(&mut self, reader: &Reader<'_>, namespaces: &[Value]) -> Option<Policies> {
        let objects = match kubewarden::read(reader, namespaces, self) {
            Ok(objects) if !objects.is_empty() => objects,
            Err(error) if reader.options.prefers_installed => {
                let remedy = "grant that, or name the policies with --policies or --settings";
                self.fail(format!("cannot read the installed policies: {error}; {remedy}"));
                return None;
            }
            _ => return None,
        };
        let fail =
            |errors: Vec<InputError>| errors.into_iter().for_each(|it| self.fail(it.message));
        let mut policies = Policies::of_objects(&objects).map_err(fail).ok()?;
        policies.set_profile(reader.options.level, reader.options.version);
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

    /// One judgement for each workload that `is_wanted`, in order and in batches. It needs
    /// [`ScanOptions::keeps_findings`].
    pub fn judged(
        &self,
        is_wanted: impl Fn(&Workload) -> bool + Sync,
    ) -> impl Iterator<Item = io::Result<Vec<Judged>>> {
        let judge =
            Judge::new(self.policies(), &self.options).with_objects(&self.namespace_objects);
        let of_workload = move |workload: &Workload| {
            let parts = workload.spooled.iter().map(|range| {
                scanner::judge(&judge, self.spool.get(range)?).map_err(io::Error::other)
            });
            let parts = parts.collect::<io::Result<_>>()?;
            let name = workload.owner.name_in(&workload.namespace);
            let judgement = Judgement::of_owner(name, parts, !workload.is_system);
            Ok(Judged { judgement, origin: Origin::in_cluster(&self.context) })
        };
        let batches = self.workloads.chunks(BATCH);
        batches
            .map(move |all| all.par_iter().filter(|it| is_wanted(it)).map(&of_workload).collect())
    }

    /// Marks the scan as incomplete.
    pub fn fail(&mut self, message: String) {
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
