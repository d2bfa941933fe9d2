//! The connection to a cluster, and the version at which it serves each kind.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, anyhow};
use kube::api::{Api, ApiResource, DynamicObject};
use kube::config::KubeConfigOptions;
use kube::error::DiscoveryError;
use kube::{Client, Config, discovery};

use super::kinds::{KINDS, KUBERNETES, KUBEWARDEN, Kind};

pub struct Cluster {
    client: Client,
    served: HashMap<&'static Kind, ApiResource>,
}

impl Cluster {
    /// Finds the cluster as kubectl does.
    pub async fn connect(context: Option<String>, timeout: Duration) -> anyhow::Result<Self> {
        let mut config = match context {
            None => Config::infer().await.map_err(unusable_kubeconfig),
            context => {
                let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
                Config::from_kubeconfig(&options).await.map_err(unusable_kubeconfig)
            }
        }?;
        config.connect_timeout = Some(timeout);
        config.read_timeout = Some(timeout);
        let address = config.cluster_url.to_string();
        let client = Client::try_from(config).map_err(unusable_kubeconfig)?;
        let served = discover(&client).await.map_err(explained);
        let served =
            served.with_context(|| format!("cannot ask {address} which kinds it serves"))?;
        Ok(Self { client, served })
    }

    /// The most stable version of the kind, if any is served.
    pub fn resource(&self, kind: &'static Kind) -> Option<&ApiResource> {
        self.served.get(kind)
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// An empty `namespace` stands for the whole cluster.
    pub fn api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, resource),
        }
    }
}

/// A group's preferred version need not hold all its kinds, so each kind is looked up on its own.
async fn discover(client: &Client) -> kube::Result<HashMap<&'static Kind, ApiResource>> {
    let mut served = HashMap::new();
    for name in [KUBERNETES, KUBEWARDEN] {
        let group = match discovery::group(client, name).await {
            Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => continue,
            group => group?,
        };
        for (resource, _) in group.resources_by_stability() {
            let kind = KINDS.iter().find(|kind| kind.group == name && kind.name == resource.kind);
            served.extend(kind.map(|kind| (kind, resource)));
        }
    }
    Ok(served)
}

/// Keeps one line: a YAML error goes on to quote the file, tokens and keys included.
fn unusable_kubeconfig(error: impl std::fmt::Display) -> anyhow::Error {
    let text = error.to_string();
    anyhow!("cannot use the kubeconfig: {}", text.lines().next().unwrap_or_default())
}

/// The server's own words, or the root cause.
pub fn explained(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow!("{}", status.message),
        other => anyhow!("{}", anyhow::Error::from(other).root_cause()),
    }
}
