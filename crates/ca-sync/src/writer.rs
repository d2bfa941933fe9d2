//! Every write to the cluster. Each names the version that it was decided on, so that none can
//! land on an object that has since become someone else's.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use picket::CaHint;
use picket_cluster::Error;
use serde_json::json;

use crate::copy::{Action, Existing, FLUX_WATCH, MANAGED_BY, MANAGER};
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
            Some(apply(&api, name, version, Some(FLUX_WATCH), key, &values.text).await?)
        }
        Action::Delete => delete(&api, name, version.unwrap_or(ONLY_IF_ABSENT)).await?,
        Action::Withdraw => {
            let labels = json!({MANAGED_BY: null, FLUX_WATCH.0: null});
            let metadata = json!({"resourceVersion": version, "labels": labels});
            let patch = Patch::Merge(json!({"metadata": metadata, "data": {key: null}}));
            Some(api.patch(name, &PatchParams::default(), &patch).await?)
        }
    };
    Ok(after.map(|config_map| Existing::of(&config_map, key)))
}

/// Sets one key, our label and `label`. There is no owner reference: copies outlive an uninstall.
pub async fn apply(
    api: &Api<ConfigMap>,
    name: &str,
    version: Option<&str>,
    label: Option<(&str, &str)>,
    key: &str,
    text: &str,
) -> Result<ConfigMap, Error> {
    let labels = BTreeMap::from_iter([(MANAGED_BY, MANAGER)].into_iter().chain(label));
    let patch = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": name,
            "resourceVersion": version.unwrap_or(ONLY_IF_ABSENT),
            "labels": labels,
        },
        "data": {key: text},
    }));
    Ok(api.patch(name, &PatchParams::apply(MANAGER).force(), &patch).await?)
}

/// Returns the ConfigMap if a finalizer holds it.
async fn delete(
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
