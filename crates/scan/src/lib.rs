//! Judges the workloads of running clusters, by their owners. It only reads.
//!
//! [`scan`] gives a [`Cluster`] for each kubeconfig context. For `picket_check::exceptions::Evidence`,
//! each has the [`Cluster::usage`] of its [`Cluster::policies`], and a [`Cluster::coverage`] that is
//! not whole after an error, or if only some namespaces were read. [`Cluster::judged`] gives the
//! findings of its workloads, such as the denied ones.

mod caveat;
mod cluster;
mod idle;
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

use std::iter::from_fn;
use std::sync::Mutex;
use std::time::Duration;

use itertools::Itertools;
use picket::pod_security::{Level, Version};
use picket_check::exceptions::{Evidence, Inventory};
use picket_check::{InputError, Note, Policies};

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
    /// Overrides the level of those.
    pub level: Option<Level>,
    /// Overrides their version.
    pub version: Option<Version>,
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

/// Scans the cluster of each context, or else the current one. They are sorted by context, and never
/// none. What goes wrong is in each one's coverage.
pub fn scan<'o>(contexts: &[String], options: &ScanOptions<'o>) -> Vec<Cluster<'o>> {
    let contexts = contexts.iter().map(|name| Some(&**name)).sorted().dedup();
    let contexts = contexts.pad_using(1, |_| None).collect_vec();
    // A thread takes one cluster after another, and then helps the others to judge their pages.
    let threads = contexts.len().max(rayon::current_num_threads()).min(CLUSTERS_AT_ONCE);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE);
    let queue = Mutex::new(contexts.into_iter());
    let next = || queue.lock().expect("no holder panics").next();
    let read_all = || from_fn(next).map(|context| Cluster::read(context, options)).collect_vec();
    let mut clusters =
        pool.build().expect("threads can start").broadcast(|_| read_all()).into_iter().concat();
    clusters.sort_by(|one, other| one.context.cmp(&other.context));
    for name in options.namespaces {
        if clusters.iter().all(|it| it.is_complete() && !it.namespaces.contains_key(name)) {
            let error = InputError::of_file("", format!("there is no namespace {name}"));
            clusters[0].coverage.errors.push(error);
        }
    }
    for cluster in &mut clusters {
        let is_complete = cluster.is_complete();
        for Namespace { level, .. } in cluster.namespaces.values_mut() {
            *level = is_complete.then(|| level.unwrap_or(Level::Restricted));
        }
    }
    clusters
}

/// The notes on the clusters, their policies and their exceptions. Clusters that are judged by the same
/// policies share their exceptions, so one is unused only if none of them uses it.
pub fn notes(clusters: &[Cluster<'_>]) -> Vec<Note> {
    let on_policies = |policies: &Policies, group: &[&Cluster<'_>]| {
        let evidence = Evidence::of_scans(group.iter().map(|it| (&it.usage, &it.coverage)));
        [policies.notes(), &Inventory::notes(policies, &evidence)].concat()
    };
    let mut all = Vec::new();
    for cluster in clusters {
        let own = cluster.installed.iter().flat_map(|policies| on_policies(policies, &[cluster]));
        let prefix = if clusters.len() > 1 { format!("{}: ", cluster.context) } else { "".into() };
        let notes = cluster.coverage.notes().iter().cloned().chain(own);
        all.extend(notes.map(|note| Note { message: format!("{prefix}{}", note.message), ..note }));
    }
    let sharing = clusters.iter().filter(|it| it.installed.is_none()).collect_vec();
    all.extend(sharing.first().into_iter().flat_map(|it| on_policies(it.policies(), &sharing)));
    all
}
