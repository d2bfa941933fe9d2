//! Every write to the cluster. Each names the version that it was decided on, so that none can
//! land on an object that has since become someone else's.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use picket::CaHint;
use picket_cluster::Error;
use serde_json::json;

use crate::copy::{Action, Existing, MANAGED_BY, MANAGER};
use crate::ledger::Job;

/// A version that no ConfigMap has: it is that of an empty etcd. The API server's `Store.Update`
/// compares versions only if the object exists, so an apply with it creates or else conflicts.
/// A POST would do as well, but RBAC cannot limit a POST to one name.
const ONLY_IF_ABSENT: &str = "1";

/// Carries out a job, and returns what the namespace holds afterwards.
pub async fn perform(
    client: &Client,
    settings: &CaHint,
    job: &Job,
) -> Result<Option<Existing>, Error> {
    let api = Api::namespaced(client.clone(), &job.namespace);
    let (name, key, version) = (&settings.config_map, &settings.values_key, job.version.as_deref());
    let after = match job.action {
        Action::Apply => {
            let values = job.values.as_ref().expect("nothing is applied without values");
            Some(apply(&api, name, version, key, &values.text).await?)
        }
        Action::Delete => delete(&api, name, version.unwrap_or(ONLY_IF_ABSENT)).await?,
        Action::Withdraw => {
            let metadata = json!({"resourceVersion": version, "labels": {MANAGED_BY: null}});
            let patch = Patch::Merge(json!({"metadata": metadata, "data": {key: null}}));
            Some(api.patch(name, &PatchParams::default(), &patch).await?)
        }
    };
    Ok(after.map(|config_map| Existing::of(&config_map, key)))
}

/// Sets one key, and our label. There is no owner reference: copies outlive an uninstall.
pub async fn apply(
    api: &Api<ConfigMap>,
    name: &str,
    version: Option<&str>,
    key: &str,
    text: &str,
) -> Result<ConfigMap, Error> {
    let patch = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": name,
            "resourceVersion": version.unwrap_or(ONLY_IF_ABSENT),
            "labels": {MANAGED_BY: MANAGER},
        },
        "data": {key: text},
    }));
    Ok(api.patch(name, &PatchParams::apply(MANAGER).force(), &patch).await?)
}

/// Returns the ConfigMap if a finalizer holds it.
pub async fn delete(
    api: &Api<ConfigMap>,
    name: &str,
    version: &str,
) -> Result<Option<ConfigMap>, Error> {
    let unchanged = Preconditions { resource_version: Some(version.to_owned()), uid: None };
    let parameters = DeleteParams::default().preconditions(unchanged);
    match api.delete(name, &parameters).await.map_err(Error::from) {
        Ok(answer) => Ok(answer.left()),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}
