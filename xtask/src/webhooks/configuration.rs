//! The webhook configuration that Kubewarden's controller makes from a policy.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::{Api, wait_for};
use serde_json::{Value, json};

use super::https::HttpsServer;

/// The namespace that Kubewarden is taken to run in.
const KUBEWARDEN_NAMESPACE: &str = "kubewarden";

/// The policy's name in policy-server, and that of its webhook configuration.
pub(super) fn unique_name(policy: &Value) -> String {
    let name = policy["metadata"]["name"].as_str().unwrap_or_default();
    match namespace_of(policy) {
        Some(namespace) => format!("namespaced-{namespace}-{name}"),
        None => format!("clusterwide-{name}"),
    }
}

/// The namespace of an AdmissionPolicy. A ClusterAdmissionPolicy has none.
pub(super) fn namespace_of(policy: &Value) -> Option<&str> {
    policy["metadata"]["namespace"].as_str().filter(|_| policy["kind"] == "AdmissionPolicy")
}

/// Whether the policy's webhook is `Mutating` or `Validating`.
fn phase(policy: &Value) -> &'static str {
    if policy["spec"]["mutating"] == true { "Mutating" } else { "Validating" }
}

/// The path of the policy's webhook configuration on the API server.
pub(super) fn configuration_path(policy: &Value) -> String {
    let (phase, name) = (phase(policy).to_lowercase(), unique_name(policy));
    format!("/apis/admissionregistration.k8s.io/v1/{phase}webhookconfigurations/{name}")
}

/// Where the webhooks point, whether or not the server still runs.
pub(super) struct Endpoint {
    address: String,
    ca_bundle: String,
}

impl Endpoint {
    pub fn new(address: &str, ca_pem: &str) -> Self {
        Self { address: address.to_owned(), ca_bundle: BASE64_STANDARD.encode(ca_pem) }
    }

    pub fn of(server: &HttpsServer) -> Self {
        Self::new(server.address(), server.ca_pem())
    }

    /// Creates or updates the policy's webhook configuration.
    pub fn register(&self, api: &Api, policy: &Value) -> Result<()> {
        let (name, spec) = (unique_name(policy), &policy["spec"]);
        let mut webhook = json!({
            "name": format!("{name}.kubewarden.admission"),
            "admissionReviewVersions": ["v1"],
            "clientConfig": {
                "url": format!("https://{}/validate/{name}", self.address),
                "caBundle": self.ca_bundle,
            },
            "namespaceSelector": namespace_selector(policy),
            "sideEffects": "None",
        });
        for field in COPIED.into_iter().filter(|&field| !spec[field].is_null()) {
            webhook[field] = spec[field].clone();
        }
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{}WebhookConfiguration", phase(policy)),
            "metadata": {"name": name, "labels": {"app.kubernetes.io/part-of": "kubewarden"}},
            "webhooks": [webhook],
        });
        let response = api.apply(&configuration_path(policy), &configuration);
        ensure!(response.is_success(), "{}", response.message());
        Ok(())
    }

    /// Waits until the API server has seen every earlier change. It watches each kind of
    /// configuration in order, so it is enough to see a later one take effect.
    pub fn settle(&self, api: &Api) -> Result<()> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        for mutating in [true, false] {
            let name = format!("marker-{}", COUNT.fetch_add(1, Ordering::Relaxed));
            let labels = json!({"picket/marker": name});
            let rule = json!({
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"],
            });
            let spec = json!({"mutating": mutating, "rules": [rule], "objectSelector": {"matchLabels": labels}});
            // The server has no such policy, so the probe fails once it is sent there.
            let marker = json!({"metadata": {"name": name}, "spec": spec});
            self.register(api, &marker)?;
            let probe = json!({"metadata": {"name": name, "labels": labels}});
            wait_for("the webhooks to take effect", || {
                let response = api.post("/api/v1/namespaces/default/configmaps?dryRun=All", &probe);
                response.message().contains(&format!("{name}.kubewarden.admission"))
            });
            api.delete(&configuration_path(&marker));
        }
        Ok(())
    }
}

const COPIED: [&str; 7] = [
    "failurePolicy",
    "matchConditions",
    "matchPolicy",
    "objectSelector",
    "rules",
    "sideEffects",
    "timeoutSeconds",
];

/// The controller leaves out its own namespace, and loses `matchLabels` in doing so.
fn namespace_selector(policy: &Value) -> Value {
    let (spec, key) = (&policy["spec"], "kubernetes.io/metadata.name");
    if let Some(namespace) = namespace_of(policy) {
        return json!({"matchLabels": {key: namespace}});
    }
    if spec["allowInsideAdmissionControllerNamespace"] == true {
        return spec["namespaceSelector"].clone();
    }
    let own = json!({"key": key, "operator": "NotIn", "values": [KUBEWARDEN_NAMESPACE]});
    let given = spec["namespaceSelector"]["matchExpressions"].as_array().into_iter().flatten();
    let requirements: Vec<&Value> = [&own].into_iter().chain(given).collect();
    json!({"matchExpressions": requirements})
}
