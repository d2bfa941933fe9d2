//! Renews the token of `auth-provider: oidc` as kubectl does.
//!
//! kube's own feature is not used. It ignores `idp-certificate-authority` and proxies, needs a
//! client secret, and does not save the new refresh token, which would sign kubectl out.

use std::collections::HashMap;
use std::io::{Read, Seek, Write};
use std::time::Duration;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use form_urlencoded::{Serializer, byte_serialize};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri, request};
use jiff::Timestamp;
use kube::Config;
use picket::path;
use picket_yaml::{Edit, edit, to_flow};
use serde_json::Value;
use tower::BoxError;

use crate::error::Error;
use crate::{kubeconfig, proxy, retry, transport};

/// The `config` of the auth-provider.
type Provider = HashMap<String, String>;

/// A token is renewed this many seconds early, in case the clocks differ.
const MARGIN: i64 = 10;

/// The token of the kubeconfig's `user`, renewed if it has expired. It blocks the thread.
pub fn id_token(provider: &Provider, user: &str, timeout: Duration) -> Result<String, Error> {
    valid_token(provider).map_or_else(|| renew(user, timeout), Ok).map_err(|cause| {
        Error::new(format!("the OIDC token of {user:?} has expired and was not renewed: {cause}"))
    })
}

/// When to renew a token, if it says so.
pub fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let second = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second((second as i64).saturating_sub(MARGIN)).ok()
}

fn valid_token(provider: &Provider) -> Option<String> {
    let is_valid = |token: &&str| expiry(token).is_none_or(|expiry| Timestamp::now() < expiry);
    setting(provider, "id-token").filter(is_valid).map(String::from)
}

fn setting<'p>(provider: &'p Provider, key: &str) -> Option<&'p str> {
    provider.get(key).map(String::as_str).filter(|text| !text.is_empty())
}

/// A refresh token may work only once. So the file is read afresh under a lock, and the issuer is
/// asked only if its answer can be saved.
fn renew(user: &str, timeout: Duration) -> Result<String, BoxError> {
    let path = kubeconfig::file_of(user).ok_or("the kubeconfig is not a file")?;
    let unsaved = |cause: &dyn ToString| {
        format!("a new one cannot be saved in {}: {}", path.display(), cause.to_string())
    };
    let mut file =
        fs::File::options().read(true).write(true).open(&path).map_err(|it| unsaved(&it))?;
    let mut text = String::new();
    file.lock().and_then(|()| file.read_to_string(&mut text)).map_err(|it| unsaved(&it))?;
    let uneditable =
        || unsaved(&"its layout cannot be edited; run kubectl once, which rewrites it");
    let users = picket_yaml::single(&text).map_err(|_| uneditable())?.value["users"].take();
    let index = users.as_array().and_then(|all| all.iter().position(|it| it["name"] == user));
    let index = index.ok_or_else(uneditable)?;
    let provider = users[index]["user"]["auth-provider"]["config"].clone();
    let provider: Provider = serde_json::from_value(provider).map_err(|_| uneditable())?;
    if let Some(token) = valid_token(&provider) {
        return Ok(token);
    }
    let with_tokens = |id_token: &str, refresh_token: &str| {
        let edits = [("id-token", id_token), ("refresh-token", refresh_token)].map(|(key, new)| {
            Edit::Set(path!["users", index, "user", "auth-provider", "config", key], to_flow(&new))
        });
        edit(&text, &edits).map_err(|_| uneditable())
    };
    with_tokens("trial", "trial")?;

    let old = setting(&provider, "refresh-token").ok_or("there is no refresh-token")?;
    let answer = refresh(&provider, old, timeout)?;
    let given = |key: &str| answer[key].as_str().filter(|text| !text.is_empty());
    let token = given("id_token").ok_or("the issuer gave no id_token")?;
    let text = with_tokens(token, given("refresh_token").unwrap_or(old))?;
    let saved = file.rewind().and_then(|()| file.write_all(text.as_bytes()));
    let saved = saved.and_then(|()| file.set_len(text.len() as u64));
    saved.map_err(|it| unsaved(&it))?;
    Ok(token.to_owned())
}

/// It has a runtime of its own, so that it ends even if the program's is shutting down.
#[tokio::main(flavor = "current_thread")]
async fn refresh(provider: &Provider, token: &str, timeout: Duration) -> Result<Value, BoxError> {
    let issuer = setting(provider, "idp-issuer-url").ok_or("there is no idp-issuer-url")?;
    let id = setting(provider, "client-id").ok_or("there is no client-id")?;
    let secret = setting(provider, "client-secret");
    let call = async |head, body| call(provider, head, body, timeout).await;
    let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let metadata = call(Request::get(url), String::new()).await?;
    let metadata = metadata.map_err(|status| format!("the issuer answered {status}"))?;
    let url = metadata["token_endpoint"].as_str().ok_or("the issuer has no token_endpoint")?;

    // Some issuers want the client in a header, and others in the form.
    let post = || Request::post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let form = |client: &[(&str, &str)]| {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", token)];
        Serializer::new(String::new()).extend_pairs(grant).extend_pairs(client).finish()
    };
    let login =
        [id, secret.unwrap_or_default()].map(|it| String::from_iter(byte_serialize(it.as_bytes())));
    let header = format!("Basic {}", BASE64_STANDARD.encode(login.join(":")));
    let mut answer = call(post().header(AUTHORIZATION, header), form(&[])).await?;
    if answer.is_err() {
        let client = [Some(("client_id", id)), secret.map(|secret| ("client_secret", secret))];
        answer = call(post(), form(&Vec::from_iter(client.into_iter().flatten()))).await?;
    }
    Ok(answer.map_err(|status| format!("the issuer answered {status}; sign in again"))?)
}

/// The issuer's answer, or the status of its refusal, whose text may repeat a token.
async fn call(
    provider: &Provider,
    head: request::Builder,
    body: String,
    timeout: Duration,
) -> Result<Result<Value, http::StatusCode>, BoxError> {
    let request = head.body(body.into_bytes().into())?;
    let mut origin = request.uri().clone().into_parts();
    origin.path_and_query = Some("/".parse()?);
    let origin = Uri::from_parts(origin)?;
    if origin.scheme_str() != Some("https") && !proxy::is_loopback(&origin) {
        return Err("the issuer does not use https".into());
    }
    let mut config = Config::new(origin);
    config.proxy_url = proxy::choose(&config.cluster_url, None, |name| env::var(name).ok())?;
    let key = "idp-certificate-authority";
    let data = setting(provider, "idp-certificate-authority-data");
    config.root_cert = kubeconfig::authorities(key, data, setting(provider, key))?;
    let response = retry::send(&transport::client(&config)?, request, timeout).await;
    let response = response.map_err(|error| Error::from(kube::Error::Service(error)))?;
    if !response.status().is_success() {
        return Ok(Err(response.status()));
    }
    let body = response.into_body().collect_bytes().await?;
    Ok(Ok(serde_json::from_slice(&body).map_err(|_| "the issuer's answer is not JSON")?))
}
