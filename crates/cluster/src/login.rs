//! Gets credentials from a plugin or an OIDC issuer once, and again when they run out.

use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::client::Body;
use kube::{Client, Config};
use tokio::sync::Mutex;
use tower::BoxError;

use crate::error::Error;
use crate::{oidc, plugin, retry, transport};

/// How to sign in to one cluster.
#[derive(Clone)]
pub struct Login {
    pub config: Config,
    /// The name of the kubeconfig's user, if any.
    pub user: String,
    pub timeout: Duration,
}

struct SignedIn {
    client: Client,
    expiry: Option<Timestamp>,
}

impl Login {
    /// Signs in now, and gives a client that stays signed in.
    pub async fn client(self) -> Result<Client, Error> {
        let namespace = self.config.default_namespace.clone();
        let shared = Arc::new((Mutex::new(self.sign_in().await?), self));
        let service = tower::service_fn(move |request| {
            let shared = Arc::clone(&shared);
            async move { shared.1.send(&shared.0, request).await }
        });
        Ok(Client::new(service, namespace))
    }

    /// This has a thread of its own, since it blocks, and must save a new token even if cancelled.
    async fn sign_in(&self) -> Result<SignedIn, Error> {
        let login = self.clone();
        tokio::task::spawn_blocking(|| login.sign_in_blocking()).await.expect("it does not panic")
    }

    /// Each sign-in makes a new client, because a connection keeps the certificate that opened it.
    fn sign_in_blocking(mut self) -> Result<SignedIn, Error> {
        let (user, mut expiry) = (&mut self.config.auth_info, None);
        // As in kubectl, credentials that are written down outrank a plugin.
        let written = [&user.token_file, &user.username, &user.client_certificate];
        let has_own =
            written.into_iter().chain([&user.client_certificate_data]).any(Option::is_some)
                || user.token.is_some();
        let exec = user.exec.take().filter(|_| !has_own);
        if let Some(provider) = user.auth_provider.take_if(|provider| provider.name == "oidc") {
            let token = oidc::id_token(&provider.config, &self.user, self.timeout)?;
            expiry = oidc::expiry(&token);
            user.token = Some(token.into());
        } else if let Some(exec) = exec {
            expiry = plugin::run(&exec, user)?;
        }
        Ok(SignedIn { client: transport::client(&self.config)?, expiry })
    }

    async fn send(
        &self,
        current: &Mutex<SignedIn>,
        request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        let mut signed_in = current.lock().await;
        if signed_in.expiry.is_some_and(|expiry| expiry <= Timestamp::now()) {
            *signed_in = self.sign_in().await?;
        }
        let client = signed_in.client.clone();
        drop(signed_in);
        let response = retry::send(&client, request, self.timeout).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            current.lock().await.expiry = Some(Timestamp::MIN);
        }
        Ok(response)
    }
}
