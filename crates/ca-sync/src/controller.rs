//! The loop: news goes into the ledger, and writes come out of it.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::{Api, Client};
use picket::CaHint;

use crate::backoff::{self, ATTEMPTS_WHEN_ONCE};
use crate::copy::{Coverage, Existing};
use crate::ledger::Ledger;
use crate::metrics::Metrics;
use crate::options::Options;
use crate::source::{Report, reports};
use crate::watch::{Update, watch};
use crate::writer;

/// How long writes that are under way may take after a signal.
const GRACE: Duration = Duration::from_secs(5);

/// Runs until `stop`, or with `--once` until nothing more can be done. True means success.
pub async fn run(
    client: &Client,
    options: &Options,
    settings: &CaHint,
    metrics: &Metrics,
    stop: impl Future<Output = ()>,
) -> bool {
    let mut namespaces = watch(Api::all(client.clone()), None, |it| Coverage::of(&it, settings));
    let summarise = |copy| Existing::of(&copy, &settings.values_key);
    let mut copies = watch(Api::all(client.clone()), Some(&settings.config_map), summarise);
    let (mut reports, mut stop) = (reports(client, options, settings), pin!(stop));
    let mut ledger = Ledger::new(options.prune, options.once, metrics);
    let perform = async |job| (writer::perform(client, settings, &job, metrics).await, job);
    let mut writes = FuturesUnordered::new();
    let (mut sees_namespaces, mut sees_copies) = (false, false);
    // Absent while the source is out of reach.
    let mut source_is_current = None;

    let has_finished = loop {
        // Nothing is decided on a partial or outdated view of the cluster.
        let is_live = sees_namespaces && sees_copies;
        let has_room = |under_way: usize| is_live && under_way < options.concurrency.into();
        while has_room(writes.len())
            && let Some(job) = ledger.next_job(Instant::now())
        {
            writes.push(perform(job));
        }
        let is_ready = is_live && source_is_current.is_some();
        metrics.ready.set(is_ready.into());
        metrics.source_valid.set((source_is_current == Some(true)).into());
        if options.once && is_ready && writes.is_empty() && ledger.next_due().is_none() {
            break true;
        }
        // How often in a row a watch, or the history, has now failed.
        let mut failures = 0;
        tokio::select! {
            () = &mut stop => break false,
            Some(report) = reports.next() => match report {
                Report::Read { values, is_current } => {
                    source_is_current = is_current;
                    values.into_iter().for_each(|values| ledger.publish(values));
                }
                Report::Failed(times) => (source_is_current, failures) = (None, times),
            },
            Some(update) = namespaces.next() => match update {
                Update::Listed(all) => {
                    sees_namespaces = true;
                    ledger.set_all_namespaces(&all);
                }
                Update::Changed(name, coverage) => ledger.set_namespace(&name, coverage),
                Update::Failed(times) => (sees_namespaces, failures) = (false, times),
            },
            Some(update) = copies.next() => match update {
                Update::Listed(all) => {
                    sees_copies = true;
                    ledger.set_all_copies(&all);
                }
                Update::Changed(namespace, copy) => ledger.set_copy(&namespace, copy),
                Update::Failed(times) => (sees_copies, failures) = (false, times),
            },
            Some((answer, job)) = writes.next() => ledger.finish(&job.namespace, answer, Instant::now()),
            () = backoff::sleep_until(ledger.next_due()), if has_room(writes.len()) => {}
        }
        metrics.read_errors.inc_by((failures > 0).into());
        if options.once && failures >= ATTEMPTS_WHEN_ONCE {
            break false;
        }
    };

    metrics.ready.set(0);
    let finish = writes.map(|(answer, job)| ledger.finish(&job.namespace, answer, Instant::now()));
    // Whatever is cut off here is taken up by the next start.
    let _ = tokio::time::timeout(GRACE, finish.count()).await;
    let (up_to_date, out_of_date) = ledger.tally();
    tracing::info!(up_to_date, out_of_date, "stopped");
    !options.once || (has_finished && source_is_current == Some(true) && out_of_date == 0)
}
