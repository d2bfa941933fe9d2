//! The connection to a cluster, and the version at which it serves each kind.

use std::collections::HashMap;
use std::time::Duration;

use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject};
use picket_cluster::{Error, Pages, Target, Timeouts, served_kinds};
use picket_deploy::{KUBEWARDEN_GROUP, kinds::ADMISSION_GROUP};

use super::kinds::{KINDS, Kind};

pub struct Cluster {
    client: Client,
    served: HashMap<&'static Kind, ApiResource>,
}

impl Cluster {
    pub async fn connect(target: &Target, timeout: Duration) -> Result<Self, Error> {
        let client = target.connect(Timeouts { answer: timeout, silence: timeout })?;
        let mut served = HashMap::new();
        for group in [ADMISSION_GROUP, KUBEWARDEN_GROUP] {
            for (resource, _) in served_kinds(&client, group).await? {
                let kind = KINDS.iter().find(|it| it.group == group && it.name == resource.kind);
                served.extend(kind.map(|kind| (kind, resource)));
            }
        }
        Ok(Self { client, served })
    }

    /// The most stable version of the kind, if any is served.
    pub fn resource(&self, kind: &'static Kind) -> Option<&ApiResource> {
        self.served.get(kind)
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// The objects in the whole cluster that a label selector picks.
    pub async fn list(
        &self,
        resource: &ApiResource,
        labels: &str,
    ) -> Result<Vec<DynamicObject>, Error> {
        let (mut pages, mut all) =
            (Pages::new(&self.client, resource, None).labels(labels), Vec::new());
        while let Some(page) = pages.next().await {
            for json in page? {
                all.push(serde_json::from_str(json.get())?);
            }
        }
        Ok(all)
    }

    /// An empty `namespace` stands for the whole cluster.
    pub fn api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, resource),
        }
    }
}
