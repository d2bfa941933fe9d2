//! Kubewarden, as far as a test cluster needs it: the webhooks that its controller would make from
//! ClusterAdmissionPolicies, served by the modules in `dist/`.

mod backend;
mod configuration;
mod https;

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use picket::Module;
use picket_testkit::cluster::{Api, wait_for};
use serde_json::{Value, json};

use backend::Backend;
pub use https::{HttpsServer, Request, Response};

/// The ClusterAdmissionPolicies in a YAML stream, such as `helm template` prints.
pub fn policies_in(yaml: &str) -> Result<Vec<Value>> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    documents.retain(|document| document["kind"] == "ClusterAdmissionPolicy");
    Ok(documents)
}

/// The module that a policy names, in whatever registry and version.
pub fn module_of(policy: &Value) -> Result<Module> {
    let reference = policy["spec"]["module"].as_str().context("a policy has no module")?;
    picket_deploy::module_of(reference).with_context(|| format!("{reference} is not Picket's"))
}

/// Policies in force on a cluster, until this value is dropped.
pub struct Webhooks {
    api: Api,
    server: Option<HttpsServer>,
    endpoint: configuration::Endpoint,
    paths: Vec<String>,
}

impl Webhooks {
    /// Serves the policies, by the real policy-server if `POLICY_SERVER` names it, and returns once
    /// the API server calls them. Fails, as policy-server does, if any settings are not valid.
    pub fn install(api: &Api, policies: &[Value]) -> Result<Self> {
        let backend = Backend::start(policies)?;
        let server = HttpsServer::start(move |request| backend.answer(&request))?;
        let endpoint = configuration::Endpoint::of(&server);
        let mut webhooks =
            Self { api: api.clone(), server: Some(server), endpoint, paths: Vec::new() };
        for policy in policies {
            let path = webhooks.register(policy)?;
            webhooks.paths.push(path);
        }
        webhooks.settle()?;
        Ok(webhooks)
    }

    /// An outage: the webhooks stay, and nothing answers them.
    pub fn stop_server(&mut self) {
        self.server = None;
    }

    fn register(&self, policy: &Value) -> Result<String> {
        let (path, configuration) = self.endpoint.configure(policy);
        let response = self.api.apply(&path, &configuration);
        ensure!(response.is_success(), "{}", response.message());
        Ok(path)
    }

    /// Waits until the API server has seen every earlier change. It watches each kind of
    /// configuration in order, so it is enough to see a later one take effect.
    fn settle(&self) -> Result<()> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        for mutating in [true, false] {
            let name = format!("marker-{}", COUNT.fetch_add(1, Ordering::Relaxed));
            let labels = json!({"picket/marker": name});
            let rule = json!({
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"],
            });
            let spec = json!({"mutating": mutating, "rules": [rule], "objectSelector": {"matchLabels": labels}});
            // The server has no such policy, so the probe fails once it is sent there.
            let path = self.register(&json!({"metadata": {"name": name}, "spec": spec}))?;
            let probe = json!({"metadata": {"name": name, "labels": labels}});
            wait_for("the webhooks to take effect", || {
                let response =
                    self.api.post("/api/v1/namespaces/default/configmaps?dryRun=All", &probe);
                response.message().contains(&format!("{name}.kubewarden.admission"))
            });
            self.api.delete(&path);
        }
        Ok(())
    }
}

impl Drop for Webhooks {
    fn drop(&mut self) {
        for path in &self.paths {
            self.api.delete(path);
        }
        self.settle().expect("the webhooks are gone");
    }
}
