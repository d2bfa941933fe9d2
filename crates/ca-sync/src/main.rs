//! Copies the management CA into the namespace of each workload cluster, and follows rotations.
//!
//! [`source`] and [`overlap`] say what to publish, [`copy`] decides what one namespace needs,
//! [`ledger`] says which namespace is next, and [`controller`] joins them to the API server.

mod backoff;
mod bundle;
mod controller;
mod copy;
mod endpoints;
mod history;
mod ledger;
mod metrics;
mod options;
mod overlap;
mod source;
mod values;
mod watch;
mod writer;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use picket_cluster::Target;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::metrics::Metrics;
use crate::options::{LogFormat, Options};

const UNUSABLE: u8 = 2;
/// How long to wait for each answer of the API server.
const TIMEOUT: Duration = Duration::from_secs(30);

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::parse();
    start_logging(&options);
    match run(&options).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            tracing::error!(error = format!("{error:#}"), "cannot start");
            ExitCode::from(UNUSABLE)
        }
    }
}

/// Whether the run did all that it was asked to.
async fn run(options: &Options) -> anyhow::Result<bool> {
    let stop = stop_signal().context("cannot listen for signals")?;
    let settings = options.read_settings()?;
    let target = Target::find(None)?;
    let client = target.connect(TIMEOUT).await.with_context(|| format!("cannot use {target}"))?;
    let metrics = Metrics::default();
    if let Some(port) = options.port {
        let listener = TcpListener::bind((options.bind, port)).await;
        let listener =
            listener.with_context(|| format!("cannot listen on {} port {port}", options.bind))?;
        tokio::spawn(endpoints::serve(listener, metrics.clone()));
    }
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        context = target.context(),
        server = target.server(),
        secret = %options.secret,
        config_map = settings.config_map,
        own_namespace = client.default_namespace(),
        "starting"
    );
    Ok(controller::run(&client, options, &settings, &metrics, stop).await)
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn start_logging(options: &Options) {
    // Only our own lines: kube logs any response that it cannot parse, even the Secret.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), options.log_level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match options.log_format {
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
        LogFormat::Text => lines.boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
}
