//! Every request that a run makes. The errors are safe to print.

use std::collections::HashMap;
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
    served: HashMap<&'static Kind, ApiResource>,
}

/// The way to one object, whether or not it exists.
#[derive(Clone)]
pub struct Handle {
    pub kind: &'static Kind,
    /// Empty for a kind outside namespaces.
    pub namespace: String,
    pub name: String,
    pub title: String,
    pub api_version: String,
    pub api: Api<DynamicObject>,
}

/// An object in the cluster.
type Listed = (Handle, DynamicObject);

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

    /// The namespace that an object of the input goes into.
    pub fn namespace<'n>(&'n self, kind: &Kind, object: &'n Object) -> &'n str {
        match (kind.is_namespaced, object.namespace()) {
            (false, _) => "",
            (true, "") => self.client.default_namespace(),
            (true, written) => written,
        }
    }

    /// Absent if the kind is not served.
    pub fn handle(&self, kind: &'static Kind, namespace: &str, name: &str) -> Option<Handle> {
        let (client, resource) = (self.client.clone(), self.served.get(kind)?);
        let api = match kind.is_namespaced {
            true => Api::namespaced_with(client, namespace, resource),
            false => Api::all_with(client, resource),
        };
        let (title, api_version) =
            (title(kind.name, namespace, name), resource.api_version.clone());
        Some(Handle {
            kind,
            namespace: namespace.into(),
            name: name.into(),
            title,
            api_version,
            api,
        })
    }

    /// The objects in the whole cluster that a label selector picks, unless they are being deleted.
    pub async fn list(&self, kind: &'static Kind, labels: &str) -> Result<Vec<Listed>, Error> {
        let mut all = Vec::new();
        let Some(resource) = self.served.get(kind) else { return Ok(all) };
        let mut pages = Pages::new(&self.client, resource, None).labels(labels);
        while let Some(page) = pages.next().await {
            for json in page? {
                let live: DynamicObject = serde_json::from_str(json.get())?;
                let (namespace, name) = (live.namespace().unwrap_or_default(), live.name_any());
                if live.metadata.deletion_timestamp.is_none() {
                    all.extend(self.handle(kind, &namespace, &name).map(|handle| (handle, live)));
                }
            }
        }
        Ok(all)
    }
}

impl Handle {
    pub async fn get(&self) -> Result<Option<DynamicObject>, Error> {
        Ok(self.api.get_opt(&self.name).await?)
    }

    /// The files are the truth, so a field that was edited by hand is taken back.
    pub async fn apply(&self, object: &Value, dry_run: bool) -> Result<DynamicObject, Error> {
        let parameters = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
        Ok(self.api.patch(&self.name, &parameters, &Patch::Apply(object)).await?)
    }

    pub async fn update(&self, object: &DynamicObject) -> Result<DynamicObject, Error> {
        let parameters = PostParams { dry_run: false, field_manager: Some(MANAGER.into()) };
        Ok(self.api.replace(&self.name, &parameters, object).await?)
    }

    /// Deletes the object that was seen, and not one that has taken its name since.
    pub async fn delete(&self, seen: &DynamicObject, dry_run: bool) -> Result<(), Error> {
        let preconditions = Some(Preconditions { uid: seen.uid(), resource_version: None });
        let parameters = DeleteParams { dry_run, preconditions, ..DeleteParams::default() };
        match self.api.delete(&self.name, &parameters).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            answer => Ok(answer.map(drop)?),
        }
    }
}
