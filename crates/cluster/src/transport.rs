//! Puts a client together. kube's own builder cannot be given our TLS settings.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceBuilder};

use crate::error::Error;
use crate::{proxy, tls};

/// A client with the credentials that are written in `config`. It needs a Tokio runtime.
pub fn client(config: &Config) -> Result<Client, Error> {
    let tls = tls::client_config(config)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let Some(proxy) = config.proxy_url.clone() else { return over(tcp, tls, config) };
    let login = proxy::login(&proxy);
    if proxy.scheme_str() == Some("socks5") {
        return match (SocksV5::new(proxy, tcp), login) {
            (socks, Some([user, password])) => over(socks.with_auth(user, password), tls, config),
            (socks, None) => over(socks, tls, config),
        };
    }
    let mut tunnel = Tunnel::new(proxy, HttpsConnector::from((tcp, tls.clone())));
    if let Some(login) = login {
        let header = format!("Basic {}", BASE64_STANDARD.encode(login.join(":")));
        tunnel = tunnel.with_auth(header.parse().expect("base64 is fit for a header"));
    }
    over(tunnel, tls, config)
}

fn over<C>(way: C, tls: ClientConfig, config: &Config) -> Result<Client, Error>
where
    C: Service<Uri, Future: Send, Error: Into<BoxError>> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|_| Error::new("tls-server-name is not a host name"))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connector = https.enable_http1().wrap_connector(way);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(Builder::new(TokioExecutor::new()).build::<_, Body>(connector));
    Ok(Client::new(service, &config.default_namespace))
}
