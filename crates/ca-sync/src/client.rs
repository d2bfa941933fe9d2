//! Finds the cluster, and words the client's errors so that they quote no object and no key.

use std::error::Error;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use picket::quote::printable;

/// How long the server keeps a watch open. A dead connection is noticed soon after this.
pub const WATCH_SECONDS: u32 = 60;
const READ_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 30);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_ERROR: usize = 500;

pub async fn connect() -> anyhow::Result<Client> {
    let mut config = match from_kubeconfig().await {
        Ok(config) => config,
        Err(error) if is_absent(&error) => Config::incluster()
            .map_err(|in_pod| anyhow!("found no cluster: {error}; and as a pod: {in_pod}"))?,
        // The parser's own message shows the lines around the fault, credentials included.
        Err(KubeconfigError::Parse(error)) => {
            let place = error.location().map(|at| format!(" at line {}", at.line()));
            bail!("the kubeconfig is malformed{}", place.unwrap_or_default())
        }
        Err(error) => bail!("cannot use the kubeconfig: {error}"),
    };
    config.proxy_url = config.proxy_url.filter(|proxy| applies(proxy, &config.cluster_url));
    config.read_timeout = Some(READ_TIMEOUT);
    // Every caller has a back-off of its own.
    config.default_retry = false;
    Client::try_from(config).map_err(CallError::from).context("cannot use the kubeconfig")
}

/// kube fails on a missing file in `$KUBECONFIG`; kubectl skips it.
async fn from_kubeconfig() -> Result<Config, KubeconfigError> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut files = std::env::split_paths(&list).filter(|path| path.exists()).peekable();
    let kubeconfig = match files.peek() {
        Some(_) => files.try_fold(Kubeconfig::default(), |merged, path| {
            merged.merge(Kubeconfig::read_from(path)?)
        }),
        None => Kubeconfig::read(),
    };
    Config::from_custom_kubeconfig(kubeconfig?, &KubeConfigOptions::default()).await
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.kind() == ErrorKind::NotFound,
        _ => matches!(error, KubeconfigError::FindPath),
    }
}

/// kube takes `HTTPS_PROXY` for every server; kubectl spares loopback and those in `NO_PROXY`.
fn applies(proxy: &Uri, server: &Uri) -> bool {
    let is_from_environment = ["HTTPS_PROXY", "https_proxy"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok()?.parse::<Uri>().ok())
        .any(|named| named == *proxy);
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    !is_from_environment || (!is_local && Matcher::from_env().intercept(server).is_some())
}

/// A failed call to the API server, safe to log.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    code: Option<u16>,
    message: String,
}

impl CallError {
    /// The object is not what it was when we last saw it.
    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    /// The server no longer has the events that a watch asked for.
    pub fn is_expired(&self) -> bool {
        self.code == Some(410)
    }

    pub fn other(message: &str) -> Self {
        Self { code: None, message: printable(message, LONGEST_ERROR) }
    }
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self { code: Some(status.code), ..Self::other(&status.message) }
            }
            // serde quotes the value that it could not read.
            kube::Error::SerdeError(_) => Self::other("the API server's answer is unreadable"),
            _ => {
                let causes = std::iter::successors(error.source(), |&cause| cause.source());
                let (text, root) = (error.to_string(), causes.last().map(ToString::to_string));
                let root = root.filter(|root| !text.contains(root));
                Self::other(&root.map(|root| format!("{text}: {root}")).unwrap_or(text))
            }
        }
    }
}

/// Makes one call, within a time limit.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    let answer = tokio::time::timeout(CALL_TIMEOUT, request).await;
    Ok(answer.map_err(|_| CallError::other("the API server did not answer in time"))??)
}
