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
use crate::ledger::{Answer, Job};
use crate::metrics::Metrics;

/// A version that no ConfigMap has: it is that of an empty etcd. The API server's `Store.Update`
/// compares versions only if the object exists, so an apply with it creates or else conflicts.
/// A POST would do as well, but RBAC cannot limit a POST to one name.
const ONLY_IF_ABSENT: &str = "1";

/// Carries out a job, and logs and counts how it went.
pub async fn perform(client: &Client, settings: &CaHint, job: &Job, metrics: &Metrics) -> Answer {
    let (namespace, answer) = (&*job.namespace, write(client, settings, job).await);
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
        Err(Error { code: Some(409), .. }) => {
            tracing::debug!(namespace, action, "the copy changed meanwhile");
            "conflict"
        }
        Err(error) => {
            tracing::warn!(namespace, action, %error, "cannot write the copy");
            "error"
        }
    };
    metrics.writes.get_or_create(&[("action", action), ("result", result)]).inc();
    answer
}

async fn write(client: &Client, settings: &CaHint, job: &Job) -> Answer {
    let api = Api::namespaced(client.clone(), &job.namespace);
    let (name, key, version) = (&settings.config_map, &settings.values_key, job.version.as_deref());
    let after = match job.action {
        Action::Apply => {
            let values = job.values.as_ref().expect("nothing is applied without values");
            Some(apply(&api, name, version, Some(FLUX_WATCH), key, &values.text).await?)
        }
        Action::Delete => {
            let unchanged = Preconditions { resource_version: version.map(Into::into), uid: None };
            match api.delete(name, &DeleteParams::default().preconditions(unchanged)).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => None,
                // It is still there if a finalizer holds it.
                answer => answer?.left(),
            }
        }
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
    let version = version.unwrap_or(ONLY_IF_ABSENT);
    let patch = Patch::Apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "resourceVersion": version, "labels": labels},
        "data": {key: text},
    }));
    Ok(api.patch(name, &PatchParams::apply(MANAGER).force(), &patch).await?)
}
