//! A fixed list of policies, in force at once.

use anyhow::Result;
use picket_testkit::cluster::Api;
use serde_json::Value;

use super::backend::Backend;
use super::configuration::{Endpoint, configuration_path};
use super::https::HttpsServer;

/// Policies in force on a cluster, until this value is dropped.
pub struct Webhooks {
    api: Api,
    server: Option<HttpsServer>,
    endpoint: Endpoint,
    paths: Vec<String>,
}

impl Webhooks {
    /// Serves the policies, by the real policy-server if `POLICY_SERVER` names it, and returns once
    /// the API server calls them. Fails, as policy-server does, if any settings are not valid.
    pub fn install(api: &Api, policies: &[Value]) -> Result<Self> {
        let backend = Backend::start(policies)?;
        Self::behind(HttpsServer::start(move |request| backend.answer(&request))?, api, policies)
    }

    /// An outage from the start: the webhooks are there, and no module is loaded.
    pub fn install_unserved(api: &Api, policies: &[Value]) -> Result<Self> {
        let mut webhooks =
            Self::behind(HttpsServer::start(|_| Default::default())?, api, policies)?;
        webhooks.stop_server();
        Ok(webhooks)
    }

    fn behind(server: HttpsServer, api: &Api, policies: &[Value]) -> Result<Self> {
        let endpoint = Endpoint::of(&server);
        let paths = policies.iter().map(configuration_path).collect();
        let webhooks = Self { api: api.clone(), server: Some(server), endpoint, paths };
        for policy in policies {
            webhooks.endpoint.register(api, policy)?;
        }
        webhooks.endpoint.settle(api)?;
        Ok(webhooks)
    }

    /// An outage: the webhooks stay, and nothing answers them.
    pub fn stop_server(&mut self) {
        self.server = None;
    }
}

impl Drop for Webhooks {
    fn drop(&mut self) {
        for path in &self.paths {
            self.api.delete(path);
        }
        self.endpoint.settle(&self.api).expect("the webhooks are gone");
    }
}
