//! Decides which cluster a program talks to.

use std::time::Duration;
use std::{env, fmt};

use http::{HeaderName, HeaderValue};
use kube::config::{AuthInfo, Kubeconfig};
use kube::{Client, Config};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::Error;
use crate::login::Login;
use crate::{kubeconfig, proxy};

/// A cluster, and the way to it. It displays as its context and its server.
pub struct Target {
    /// Absent for the cluster of the pod that the program runs in.
    context: Option<String>,
    /// The name of the context's user, or empty.
    user: String,
    config: Config,
}

impl Target {
    /// The cluster of `context`, or else of the kubeconfig's current context. The pod's own
    /// cluster is used only if neither names one, and never in place of a faulty kubeconfig.
    pub fn find(context: Option<&str>) -> Result<Self, Error> {
        let unusable = |error: Error| Error::new(format!("cannot use the kubeconfig: {error}"));
        let mut file = kubeconfig::read().map_err(unusable)?;
        let named = context.filter(|name| !name.is_empty()).map(String::from);
        let context = named.or(file.current_context.take());
        let entry = file.contexts.iter().find(|entry| Some(&entry.name) == context.as_ref());
        let user = entry.and_then(|entry| entry.context.as_ref()?.user.clone()).unwrap_or_default();
        let config = match &context {
            Some(name) => from_context(file, name).map_err(unusable)?,
            None => from_pod()?,
        };
        Ok(Self { context, user, config })
    }

    /// The name of the kubeconfig's context, or `in-cluster` for the pod's own cluster.
    pub fn context(&self) -> &str {
        self.context.as_deref().unwrap_or("in-cluster")
    }

    /// The API server's URL, without any password in it.
    pub fn server(&self) -> String {
        let url = &self.config.cluster_url;
        let authority = url.authority().and_then(|it| it.as_str().rsplit('@').next());
        let (scheme, path) = (url.scheme_str().unwrap_or_default(), url.path());
        format!("{scheme}://{}{}", authority.unwrap_or_default(), path.trim_end_matches('/'))
    }

    /// Makes a client, which repeats throttled requests and waits `timeout` for each answer. It
    /// sends the cluster nothing yet, but it runs the credential plugin or renews an OIDC token.
    pub async fn connect(&self, timeout: Duration) -> Result<Client, Error> {
        Login { config: self.config.clone(), user: self.user.clone(), timeout }.client().await
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.context {
            Some(name) => write!(formatter, "context {name:?} at {}", self.server()),
            None => write!(formatter, "this pod's own cluster (no context) at {}", self.server()),
        }
    }
}

fn from_context(mut file: Kubeconfig, name: &str) -> Result<Config, Error> {
    let context = file.contexts.iter_mut().find(|entry| entry.name == name);
    let context = (context.and_then(|entry| entry.context.as_mut()))
        .ok_or_else(|| Error::new(format!("it has no context {name:?}")))?;
    context.namespace.take_if(|namespace| namespace.is_empty());
    let user = file.auth_infos.iter_mut().find(|entry| Some(&entry.name) == context.user.as_ref());
    if let Some(user) = user.and_then(|entry| entry.auth_info.as_mut()) {
        *user = kubeconfig::normalized(user);
    }
    let cluster = file.clusters.iter_mut().find(|entry| entry.name == context.cluster);
    let cluster = cluster.and_then(|entry| entry.cluster.as_mut()).ok_or_else(|| {
        Error::new(format!("it has no cluster {:?}, which {name:?} names", context.cluster))
    })?;
    *cluster = kubeconfig::normalized(cluster);
    // A value here keeps kube from parsing HTTPS_PROXY, which may not apply to this server.
    let proxy_url = cluster.proxy_url.replace("unused".into());
    let (data, path) = (&cluster.certificate_authority_data, &cluster.certificate_authority);
    if data.is_some() && path.is_some() {
        return Err(Error::new("it has both certificate-authority and certificate-authority-data"));
    }
    let trusted =
        kubeconfig::authorities("certificate-authority", data.as_deref(), path.as_deref())?;
    if trusted.is_some() && cluster.insecure_skip_tls_verify == Some(true) {
        return Err(Error::new("insecure-skip-tls-verify contradicts the certificate authority"));
    }
    if cluster.server.as_ref().is_some_and(|server| !server.contains("://")) {
        return Err(Error::new(format!("the server of {name:?} must start with https://")));
    }
    file.current_context = Some(name.to_owned());

    let mut config = Config::try_from(file)?;
    config.root_cert = trusted;
    config.headers = impersonation(&mut config.auth_info)
        .ok_or_else(|| Error::new("whom the user acts as cannot be sent in a header"))?;
    config.proxy_url =
        proxy::choose(&config.cluster_url, proxy_url.clone(), |name| env::var(name).ok())?;
    if let Some(cluster) = config.auth_info.exec.as_mut().and_then(|exec| exec.cluster.as_mut()) {
        cluster.proxy_url = proxy_url;
    }
    if config.cluster_url.scheme_str() != Some("https") {
        // As in kubectl, credentials are never sent in the clear.
        config.auth_info = Default::default();
    }
    Ok(config)
}

/// Takes from a user the headers that say whom it acts as. They narrow its rights, so all are sent
/// even where its credentials are not. kube would leave out the UID and the extras.
fn impersonation(user: &mut AuthInfo) -> Option<Vec<(HeaderName, HeaderValue)>> {
    let mut lists = vec![
        ("user".to_owned(), Vec::from_iter(user.impersonate.take())),
        ("uid".to_owned(), Vec::from_iter(user.impersonate_uid.take())),
        ("group".to_owned(), user.impersonate_groups.take().unwrap_or_default()),
    ];
    for (key, values) in user.impersonate_user_extra.take().unwrap_or_default() {
        lists.push((format!("extra-{}", utf8_percent_encode(&key, NON_ALPHANUMERIC)), values));
    }
    let mut headers = Vec::new();
    for (name, values) in lists {
        for value in values {
            headers.push((format!("impersonate-{name}").parse().ok()?, value.parse().ok()?));
        }
    }
    Some(headers)
}

fn from_pod() -> Result<Config, Error> {
    let mut config = Config::incluster().map_err(|error| {
        Error::new(format!(
            "found no cluster: no kubeconfig in $KUBECONFIG or ~/.kube/config sets a \
             current-context, and this is not a pod with a service account ({error})"
        ))
    })?;
    config.default_namespace = config.default_namespace.trim().to_owned();
    Ok(config)
}
