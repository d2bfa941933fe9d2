//! The command line, and the settings file that it names.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::{Parser, ValueEnum};
use picket::quote::printable;
use picket::syntax::DNS_SUBDOMAIN;
use picket::{CaHint, Policy};
use picket_yaml as yaml;
use tracing::Level;

/// As much as the ConfigMap that usually holds them.
const LARGEST_SETTINGS: u64 = 1 << 20;

/// Copies the management CA into the namespace of each workload cluster, as Helm values.
///
/// It finds the cluster as kubectl does: $KUBECONFIG, ~/.kube/config, or the pod's service account.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub struct Options {
    /// The settings of ca-hint, as YAML or JSON [default: those of the module]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// The Secret that holds the CA
    #[arg(long, value_name = "NAMESPACE/NAME", default_value = "cert-manager/ca-key-pair")]
    pub secret: SecretName,
    /// The Secret's key that holds the certificates
    #[arg(long, default_value = "ca.crt")]
    pub key: String,
    /// Keep publishing a replaced certificate for this long, such as 90s, 1h30m or 7d
    ///
    /// 0s ends an overlap now. Without the flag, a run neither begins an overlap nor ends one.
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub overlap: Option<Duration>,
    /// Delete our copies in namespaces that are no longer served
    #[arg(long)]
    pub prune: bool,
    /// Bring every namespace up to date, then exit
    #[arg(long)]
    pub once: bool,
    /// How many writes may be under way at a time
    #[arg(long, value_name = "N", default_value_t = 16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    pub concurrency: u16,
    /// Serve /healthz, /readyz and /metrics on this port
    #[arg(long)]
    pub port: Option<u16>,
    /// The address for --port
    #[arg(long, value_name = "IP", default_value = "127.0.0.1", requires = "port")]
    pub bind: IpAddr,
    /// One of error, warn, info and debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: Level,
    /// How log lines are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub log_format: LogFormat,
}

const EXIT_STATUS: &str = "Exit status: 0 done or stopped; 1 --once left something out of date; \
                           2 unusable flags, settings or kubeconfig.";

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

impl Options {
    /// Reads the settings with the module's own code.
    pub fn read_settings(&self) -> anyhow::Result<CaHint> {
        let Some(path) = &self.settings else { return Ok(CaHint::default()) };
        let name = printable(&path.to_string_lossy(), usize::MAX);
        let mut text = String::new();
        let size = File::open(path)
            .and_then(|file| file.take(LARGEST_SETTINGS + 1).read_to_string(&mut text))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(size as u64 <= LARGEST_SETTINGS, "{name}: larger than 1 MiB");
        let document = yaml::single(&text).map_err(|error| anyhow!("{name}:{error}"))?;
        CaHint::from_json(&document.value.to_string()).map_err(|error| {
            let yaml::Position { line, column } = document.locate(&error.path).start;
            anyhow!("{name}:{line}:{column}: {error}")
        })
    }
}

#[derive(Clone)]
pub struct SecretName {
    pub namespace: String,
    pub name: String,
}

impl FromStr for SecretName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Both parts go into URLs and field selectors, where other characters have meanings.
        let is_name = |part: &str| DNS_SUBDOMAIN.exact("", part).is_ok();
        let (namespace, name) = text
            .split_once('/')
            .filter(|&(namespace, name)| is_name(namespace) && is_name(name))
            .ok_or("expected NAMESPACE/NAME, in lower-case letters, digits, '-' and '.'")?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }
}

impl fmt::Display for SecretName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}
