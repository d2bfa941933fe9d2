//! Judges the workloads of running clusters, by their owners. It only reads.
//!
//! [`scan`] gives a [`Cluster`] for each kubeconfig context. For `picket_check::exceptions::Evidence`,
//! each has the [`Cluster::usage`] of its [`Cluster::policies`], and a [`Cluster::coverage`] that is
//! not whole after an error, or if only some namespaces were read. [`Cluster::judged`] gives the
//! findings of its workloads, such as the denied ones.

mod caveat;
mod cluster;
mod kubewarden;
mod levels;
mod namespace;
mod object;
mod owners;
mod reader;
mod scanner;
mod spool;
mod stage;
mod workload;

use std::time::Duration;

use itertools::Itertools;
use picket::pod_security::{Level, Version};
use picket_check::exceptions::{Evidence, Inventory};
use picket_check::{InputError, Note, Policies};
use rayon::prelude::*;

pub use caveat::Caveat;
pub use cluster::{Cluster, Rollback};
pub use namespace::Namespace;
pub use workload::{Cure, Workload};

/// Each cluster holds a few pages in memory while it is read.
const CLUSTERS_AT_ONCE: usize = 8;
/// As much as a main thread has, since match conditions recurse.
const STACK_SIZE: usize = 8 << 20;

/// What to read in each cluster, and what to judge it by.
pub struct ScanOptions<'o> {
    /// The policies, which should be in protect mode.
    pub policies: &'o Policies,
    /// Whether a cluster that has a pod-security policy is judged by its own policies instead.
    pub prefers_installed: bool,
    /// Overrides the level and the version of those.
    pub profile: (Option<Level>, Option<Version>),
    /// The namespaces to read, each once. If there are none, all are read.
    pub namespaces: &'o [String],
    /// Where Kubewarden runs. Without it, the scan finds that out.
    pub kubewarden_namespace: Option<&'o str>,
    /// How long to wait for each answer of an API server.
    pub timeout: Duration,
    /// Whether [`Cluster::judged`] will be called. Without it, that gives judgements with no answers.
    pub keeps_findings: bool,
    /// Hears of each page: how many objects it has, and their resource.
    pub progress: &'o (dyn Fn(usize, &str) + Sync),
}

impl<'o> ScanOptions<'o> {
    /// A scan of all namespaces by `policies`.
    pub fn new(policies: &'o Policies) -> Self {
        Self {
            policies,
            prefers_installed: false,
            profile: (None, None),
            namespaces: &[],
            kubewarden_namespace: None,
            timeout: Duration::from_secs(60),
            keeps_findings: false,
            progress: &|_, _| {},
        }
    }
}

/// Scans the cluster of each context, or else the current one. They are sorted by context, and never
/// none. What goes wrong is in each one's coverage.
pub fn scan<'o>(contexts: &[String], options: &ScanOptions<'o>) -> Vec<Cluster<'o>> {
    let contexts = contexts.iter().map(|name| Some(&**name)).sorted().dedup();
    let contexts = contexts.pad_using(1, |_| None).collect_vec();
    // These threads mostly wait, so their number does not follow the cores.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(contexts.len().min(CLUSTERS_AT_ONCE));
    let pool = pool.stack_size(STACK_SIZE).build().expect("threads can start");
    let clusters = contexts.par_iter().with_max_len(1).map(|it| Cluster::read(*it, options));
    let mut clusters: Vec<_> = pool.install(|| clusters.collect());
    for name in options.namespaces {
        if clusters.iter().all(|it| it.is_complete() && !it.namespaces.contains_key(name)) {
            let error = InputError::of_file("", format!("there is no namespace {name}"));
            clusters[0].coverage.errors.push(error);
        }
    }
    for cluster in clusters.iter_mut().filter(|it| it.is_complete()) {
        for namespace in cluster.namespaces.values_mut() {
            namespace.level = namespace.passed.or(Some(Level::Restricted));
        }
    }
    clusters
}

/// The notes on the clusters, their policies and their exceptions. Clusters that are judged by the same
/// policies share their exceptions, so one is unused only if none of them uses it.
pub fn notes(clusters: &[Cluster<'_>]) -> Vec<Note> {
    let on_policies = |group: &[&Cluster<'_>]| {
        let Some(policies) = group.first().map(|it| it.policies()) else { return Vec::new() };
        let scans = group.iter().map(|it| (&it.usage, &it.coverage));
        let evidence = scans.fold(Evidence::default(), |all, it| all.with_scan(it.0, it.1));
        [policies.notes(), &Inventory::notes(policies, &evidence)].concat()
    };
    let mut all = Vec::new();
    for cluster in clusters {
        let own = on_policies(cluster.installed.as_ref().map(|_| cluster).as_slice());
        let prefix = if clusters.len() > 1 { format!("{}: ", cluster.context) } else { "".into() };
        let notes = cluster.notes.iter().cloned().chain(own);
        all.extend(notes.map(|note| Note { message: format!("{prefix}{}", note.message), ..note }));
    }
    let sharing = clusters.iter().filter(|it| it.installed.is_none());
    all.extend(on_policies(&Vec::from_iter(sharing)));
    all
}
