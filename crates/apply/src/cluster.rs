//! Every request that a run makes. The errors are safe to print.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions,
};
use kube::{Client, ResourceExt};
use picket_cluster::{Error, Pages, Target, served_kinds};
use picket_deploy::{KUBEWARDEN_GROUP, kinds::ADMISSION_GROUP};
use picket_yaml::objects::{Object, title};
use serde_json::Value;

use crate::kinds::Kind;

/// The field manager, and the value of the label `managed-by`.
pub const MANAGER: &str = "picket";

pub struct Cluster {
    client: Client,
    /// The most stable version of each kind that has any.
    pub served: HashMap<&'static Kind, ApiResource>,
}

/// Where an object is, or would be. It displays as the object's title.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub kind: &'static Kind,
    /// Empty for a kind outside namespaces.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&title(self.kind.name, &self.namespace, &self.name))
    }
}

impl Cluster {
    pub async fn connect(target: &Target, timeout: Duration) -> Result<Self, Error> {
        let (client, mut served) = (target.connect(timeout).await?, HashMap::new());
        for group in [ADMISSION_GROUP, KUBEWARDEN_GROUP] {
            for (resource, _) in served_kinds(&client, group).await? {
                served.extend(Kind::find(group, &resource.kind).map(|kind| (kind, resource)));
            }
        }
        Ok(Self { client, served })
    }

    /// Absent for anything but an admission object.
    pub fn address(&self, object: &Object) -> Option<Address> {
        let kind = Kind::find(object.group(), object.kind())?;
        let namespace = match (kind.is_namespaced, object.namespace()) {
            (false, _) => "",
            (true, "") => self.client.default_namespace(),
            (true, written) => written,
        };
        Some(Address { kind, namespace: namespace.into(), name: object.name().into() })
    }

    /// The objects in the whole cluster that a label selector picks, unless they are being deleted.
    pub async fn list(
        &self,
        kind: &'static Kind,
        labels: &str,
    ) -> Result<Vec<(Address, DynamicObject)>, Error> {
        let mut all = Vec::new();
        let Some(resource) = self.served.get(kind) else { return Ok(all) };
        let mut pages = Pages::new(&self.client, resource, None).labels(labels);
        while let Some(page) = pages.next().await {
            for json in page? {
                let live: DynamicObject = serde_json::from_str(json.get())?;
                let (namespace, name) = (live.namespace().unwrap_or_default(), live.name_any());
                all.push((Address { kind, namespace, name }, live));
            }
        }
        all.retain(|(_, live)| live.metadata.deletion_timestamp.is_none());
        Ok(all)
    }

    pub async fn get(&self, at: &Address) -> Result<Option<DynamicObject>, Error> {
        Ok(self.api(at).get_opt(&at.name).await?)
    }

    /// The files are the truth, so a field that was edited by hand is taken back.
    pub async fn apply(
        &self,
        at: &Address,
        new: &Value,
        dry_run: bool,
    ) -> Result<DynamicObject, Error> {
        let parameters = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
        Ok(self.api(at).patch(&at.name, &parameters, &Patch::Apply(new)).await?)
    }

    pub async fn update(&self, at: &Address, new: &DynamicObject) -> Result<DynamicObject, Error> {
        let parameters = PostParams { dry_run: false, field_manager: Some(MANAGER.into()) };
        Ok(self.api(at).replace(&at.name, &parameters, new).await?)
    }

    /// Deletes the object that was seen, and not one that has taken its name since.
    pub async fn delete(
        &self,
        at: &Address,
        seen: &DynamicObject,
        dry_run: bool,
    ) -> Result<(), Error> {
        let preconditions = Some(Preconditions { uid: seen.uid(), resource_version: None });
        let parameters = DeleteParams { dry_run, preconditions, ..DeleteParams::default() };
        match self.api(at).delete(&at.name, &parameters).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            answer => Ok(answer.map(drop)?),
        }
    }

    /// The kind must be served.
    fn api(&self, Address { kind, namespace, .. }: &Address) -> Api<DynamicObject> {
        match kind.is_namespaced {
            true => Api::namespaced_with(self.client.clone(), namespace, &self.served[kind]),
            false => Api::all_with(self.client.clone(), &self.served[kind]),
        }
    }
}
