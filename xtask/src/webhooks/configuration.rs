//! The webhook configuration that Kubewarden's controller makes from a ClusterAdmissionPolicy.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::HttpsServer;

/// The namespace that Kubewarden is taken to run in.
const KUBEWARDEN_NAMESPACE: &str = "kubewarden";

/// The policy's name in policy-server, and that of its webhook configuration.
pub(super) fn unique_name(policy: &Value) -> String {
    format!("clusterwide-{}", policy["metadata"]["name"].as_str().unwrap_or_default())
}

/// Where the webhooks point, whether or not the server still runs.
pub(super) struct Endpoint {
    address: String,
    ca_bundle: String,
}

impl Endpoint {
    pub fn of(server: &HttpsServer) -> Self {
        Self {
            address: server.address().to_owned(),
            ca_bundle: BASE64_STANDARD.encode(server.ca_pem()),
        }
    }

    /// The configuration's path on the API server, and the configuration.
    pub fn configure(&self, policy: &Value) -> (String, Value) {
        let (name, spec) = (unique_name(policy), &policy["spec"]);
        let mut webhook = json!({
            "name": format!("{name}.kubewarden.admission"),
            "admissionReviewVersions": ["v1"],
            "clientConfig": {
                "url": format!("https://{}/validate/{name}", self.address),
                "caBundle": self.ca_bundle,
            },
            "namespaceSelector": namespace_selector(spec),
            "sideEffects": "None",
        });
        for field in COPIED.into_iter().filter(|&field| !spec[field].is_null()) {
            webhook[field] = spec[field].clone();
        }
        let kind = if spec["mutating"] == true { "Mutating" } else { "Validating" };
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": name, "labels": {"app.kubernetes.io/part-of": "kubewarden"}},
            "webhooks": [webhook],
        });
        let resource = format!("{}webhookconfigurations", kind.to_lowercase());
        (format!("/apis/admissionregistration.k8s.io/v1/{resource}/{name}"), configuration)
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
fn namespace_selector(spec: &Value) -> Value {
    if spec["allowInsideAdmissionControllerNamespace"] == true {
        return spec["namespaceSelector"].clone();
    }
    let key = "kubernetes.io/metadata.name";
    let own = json!({"key": key, "operator": "NotIn", "values": [KUBEWARDEN_NAMESPACE]});
    let given = spec["namespaceSelector"]["matchExpressions"].as_array().into_iter().flatten();
    let requirements: Vec<&Value> = [&own].into_iter().chain(given).collect();
    json!({"matchExpressions": requirements})
}
