//! The loop: news goes into the ledger, and writes come out of it.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::{Api, Client};
use picket::CaHint;
use picket_cluster::Error;

use crate::backoff::{self, ATTEMPTS_WHEN_ONCE};
use crate::copy::{Action, Coverage, Existing};
use crate::ledger::{Job, Ledger};
use crate::metrics::Metrics;
use crate::options::Options;
use crate::source::{Report, Source};
use crate::watch::{Update, Watch};
use crate::writer;

/// How long writes that are under way may take after a signal.
const GRACE: Duration = Duration::from_secs(5);

type Answer = Result<Option<Existing>, Error>;

/// Runs until `stop`, or with `--once` until nothing more can be done. True means success.
pub async fn run(
    client: &Client,
    options: &Options,
    settings: &CaHint,
    metrics: &Metrics,
    stop: impl Future<Output = ()>,
) -> bool {
    let mut namespaces =
        Watch::new(Api::all(client.clone()), None, |namespace| Coverage::of(&namespace, settings));
    let mut copies = Watch::new(Api::all(client.clone()), Some(&settings.config_map), |copy| {
        Existing::of(&copy, &settings.values_key)
    });
    // A stream keeps its future when another branch of the `select!` wins.
    let reports =
        futures::stream::unfold(Source::new(client, options, settings), async |mut it| {
            Some((it.next().await, it))
        });
    let (mut reports, mut stop) = (pin!(reports), pin!(stop));
    let mut writes = FuturesUnordered::new();
    let ledger = Ledger::new(options.prune, options.once, metrics);
    let mut state = State { ledger, metrics, source_is_current: None, worst_streak: 0 };

    let was_stopped = loop {
        // Nothing is decided on a partial or outdated view of the cluster.
        let is_live = namespaces.is_live() && copies.is_live();
        while is_live && writes.len() < options.concurrency.into() {
            let Some(job) = state.ledger.next_job(Instant::now()) else { break };
            writes.push(async move { (writer::perform(client, settings, &job).await, job) });
        }
        let is_ready = is_live && state.source_is_current.is_some();
        metrics.set_status(is_ready, state.source_is_current == Some(true));
        let is_done = is_ready && writes.is_empty() && state.ledger.next_due().is_none();
        if options.once && (is_done || state.worst_streak >= ATTEMPTS_WHEN_ONCE) {
            break false;
        }
        let has_room = is_live && writes.len() < options.concurrency.into();
        tokio::select! {
            () = &mut stop => break true,
            Some(report) = reports.next() => state.on_source(report),
            update = namespaces.next() => match update {
                Update::Listed(all) => state.ledger.set_all_namespaces(&all),
                Update::Changed(name, coverage) => state.ledger.set_namespace(&name, coverage),
                Update::Failed(times) => state.on_failure(times),
            },
            update = copies.next() => match update {
                Update::Listed(all) => state.ledger.set_all_copies(&all),
                Update::Changed(namespace, copy) => state.ledger.set_copy(&namespace, copy),
                Update::Failed(times) => state.on_failure(times),
            },
            Some((answer, job)) = writes.next() => state.on_answer(&job, answer),
            () = backoff::sleep_until(state.ledger.next_due()), if has_room => {}
        }
    };

    metrics.set_status(false, state.source_is_current == Some(true));
    let finish = writes.map(|(answer, job)| state.on_answer(&job, answer)).count();
    // Whatever is cut off here is taken up by the next start.
    let _ = tokio::time::timeout(GRACE, finish).await;
    let (up_to_date, out_of_date) = state.ledger.tally();
    tracing::info!(up_to_date, out_of_date, "stopped");
    let saw_everything = !was_stopped && state.worst_streak < ATTEMPTS_WHEN_ONCE;
    !options.once || (saw_everything && state.source_is_current == Some(true) && out_of_date == 0)
}

struct State<'a> {
    ledger: Ledger<'a>,
    metrics: &'a Metrics,
    /// Absent while the source is out of reach.
    source_is_current: Option<bool>,
    /// The most that one watch, or the history, has failed in a row.
    worst_streak: u32,
}

impl State<'_> {
    fn on_source(&mut self, report: Report) {
        match report {
            Report::Read { values, is_current } => {
                self.source_is_current = is_current;
                let Some(values) = values else { return };
                let certificates = values.certificates;
                if self.ledger.publish(values) {
                    self.metrics.published(certificates);
                    tracing::info!(certificates, "publishing a bundle");
                }
            }
            Report::Failed(times) => {
                self.source_is_current = None;
                self.on_failure(times);
            }
        }
    }

    fn on_failure(&mut self, times: u32) {
        self.metrics.read_failed();
        self.worst_streak = self.worst_streak.max(times);
    }

    fn on_answer(&mut self, job: &Job, answer: Answer) {
        let namespace = &*job.namespace;
        let action = match job.action {
            Action::Apply if job.version.is_none() => "create",
            Action::Apply => "update",
            Action::Delete => "delete",
            Action::Withdraw => "withdraw",
        };
        let result = match &answer {
            Ok(_) => {
                tracing::info!(namespace, action, "wrote the copy");
                "ok"
            }
            Err(error) if error.is_conflict() => {
                tracing::debug!(namespace, action, "the copy changed meanwhile");
                "conflict"
            }
            Err(error) => {
                tracing::warn!(namespace, action, %error, "cannot write the copy");
                "error"
            }
        };
        self.metrics.wrote(action, result);
        self.ledger.finish(namespace, answer, Instant::now());
    }
}
