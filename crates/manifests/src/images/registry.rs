//! Reads the configuration of images from their registries. No layer is pulled.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use docker_credential::{CredentialRetrievalError as NoLogin, DockerCredential};
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Error, OciErrorCode};
use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, ImageIndexEntry, OciManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

const IMAGES_AT_ONCE: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IMAGE_TIMEOUT: Duration = Duration::from_secs(120);
const CONFIG_TYPES: [&str; 2] = [IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE];
const MOST_MANIFESTS: usize = 100;
const LARGEST_CONFIG: i64 = 16 << 20;

/// What an image says for one platform.
pub struct ImageConfig {
    pub os: String,
    pub architecture: String,
    /// The image's `USER`, which may be empty.
    pub user: String,
}

impl ImageConfig {
    /// The parser's own message could quote the image's environment.
    fn read(json: &[u8]) -> Option<Self> {
        let image = serde_json::from_slice(json).ok().filter(Value::is_object)?;
        let text = |it: &Value| it.as_str().or(it.is_null().then_some("")).map(String::from);
        let (os, architecture) = (text(&image["os"])?, text(&image["architecture"])?);
        Some(Self { os, architecture, user: text(&image["config"]["User"])? })
    }
}

/// Docker's credentials for a registry, or why there are none.
type Login = Result<RegistryAuth, String>;

/// For each image in order, its configuration on every platform or why that could not be read.
pub fn configs(images: &[&str]) -> anyhow::Result<Vec<Result<Vec<ImageConfig>, String>>> {
    let references = Vec::from_iter(images.iter().map(|image| image.parse::<Reference>().ok()));
    // A credential helper may ask for a password, so it runs once for each registry.
    let registries = references.iter().flatten().map(Reference::registry).unique();
    let logins = BTreeMap::from_iter(registries.map(|registry| (registry, login(registry))));
    #[allow(deprecated, reason = "ring is the provider that the rest of the command uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (secure, plain) = (client(ClientProtocol::Https)?, client(ClientProtocol::Http)?);
    let read = async |image: &Option<Reference>| {
        let image = image.as_ref().ok_or("it is not the name of an image")?;
        let login = &logins[image.registry()];
        // A public image can be read without a login.
        let auth = login.as_ref().unwrap_or(&RegistryAuth::Anonymous);
        let pull = async |client: &Client| {
            let pulled = tokio::time::timeout(IMAGE_TIMEOUT, platforms(client, image, auth)).await;
            pulled.map_err(|_| anyhow!("the registry took more than {IMAGE_TIMEOUT:?}"))?
        };
        let mut configs = pull(&secure).await;
        // Docker allows plain HTTP to this machine too.
        if is_unanswered(&configs) && is_loopback(image.registry()) {
            let again = pull(&plain).await;
            configs = if is_unanswered(&again) { configs } else { again };
        }
        configs.map_err(|error| explain(&error, image.registry(), login))
    };
    let all = stream::iter(&references).map(read).buffered(IMAGES_AT_ONCE).collect();
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(all))
}

fn client(protocol: ClientProtocol) -> Result<Client, Error> {
    let user_agent = concat!("picket/", env!("CARGO_PKG_VERSION"));
    let connect_timeout = Some(CONNECT_TIMEOUT);
    ClientConfig { protocol, user_agent, connect_timeout, ..ClientConfig::default() }.try_into()
}

fn login(registry: &str) -> Login {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => {
            Err("Docker has an identity token for it, and only a user with a password can be used"
                .into())
        }
        Err(
            NoLogin::ConfigNotFound | NoLogin::ConfigReadError | NoLogin::NoCredentialConfigured,
        ) => Err(format!("run docker login {registry}")),
        // The library's message would repeat what the helper printed.
        Err(NoLogin::HelperFailure { helper, .. }) => {
            Err(format!("the credential helper {helper} has no credentials for it"))
        }
        Err(error) => Err(format!("Docker's credentials cannot be read: {error}")),
    }
}

async fn platforms(
    client: &Client,
    image: &Reference,
    auth: &RegistryAuth,
) -> anyhow::Result<Vec<ImageConfig>> {
    let (mut unread, mut configs) = (vec![image.clone()], Vec::new());
    for _ in 0..MOST_MANIFESTS {
        let Some(reference) = unread.pop() else { break };
        match client.pull_manifest(&reference, auth).await?.0 {
            OciManifest::ImageIndex(index) => {
                let images = index.manifests.into_iter().rev().filter(is_image);
                unread.extend(images.map(|entry| image.clone_with_digest(entry.digest)));
            }
            OciManifest::Image(manifest) => {
                let (config, mut json) = (&manifest.config, Vec::new());
                let is_image = CONFIG_TYPES.contains(&&*config.media_type);
                ensure!(is_image && config.size <= LARGEST_CONFIG, "it is not a container image");
                client.pull_blob(image, config, &mut json).await?;
                configs.push(ImageConfig::read(&json).context("its configuration is malformed")?);
            }
        }
    }
    ensure!(unread.is_empty(), "its index has more than {MOST_MANIFESTS} entries");
    ensure!(!configs.is_empty(), "its index has no image");
    Ok(configs)
}

/// An index also lists attestations, which BuildKit files under the platform `unknown/unknown`.
fn is_image(entry: &ImageIndexEntry) -> bool {
    entry.artifact_type.as_deref().is_none_or(|it| CONFIG_TYPES.contains(&it))
        && entry.platform.as_ref().is_none_or(|platform| platform.os.to_string() != "unknown")
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.split(':').next().unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A server that expects TLS may answer plain HTTP with 400.
fn is_unanswered<T>(result: &anyhow::Result<T>) -> bool {
    let error = result.as_ref().err().and_then(anyhow::Error::downcast_ref);
    matches!(error, Some(Error::RequestError(_) | Error::ServerError { code: 400, .. }))
}

/// The library's own messages hold whole answers and signed URLs.
fn explain(error: &anyhow::Error, registry: &str, login: &Login) -> String {
    let refused = || {
        let advice =
            login.as_ref().err().map_or("Docker's credentials for it do not help", String::as_str);
        format!("{registry} refuses to show it, or does not have it; {advice}")
    };
    match error.downcast_ref() {
        Some(Error::UnauthorizedError { .. } | Error::ServerError { code: 403, .. }) => refused(),
        Some(Error::RegistryError { envelope, .. }) => {
            match envelope.errors.first().map(|it| &it.code) {
                Some(OciErrorCode::Unauthorized | OciErrorCode::Denied) => refused(),
                Some(OciErrorCode::Toomanyrequests) => {
                    format!("{registry} limits the rate of requests")
                }
                _ => format!("{registry} does not have it"),
            }
        }
        Some(Error::ServerError { code, .. }) => format!("{registry} answered with status {code}"),
        Some(Error::RequestError(_)) => {
            format!("the request to {registry} failed: {}", error.root_cause())
        }
        _ => error.to_string(),
    }
}
