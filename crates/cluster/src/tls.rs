//! The TLS settings of a client: its own certificate, and whom it trusts.

use std::sync::Arc;

use kube::Config;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;

use crate::error::Error;
use crate::kubeconfig::data_or_file;
use crate::trust::{Verifier, certificates};

pub fn client_config(config: &Config) -> Result<ClientConfig, Error> {
    // kube gets no roots, since it would refuse them all for one that it cannot read.
    let mut bare = Config::new(config.cluster_url.clone());
    (bare.root_cert, bare.accept_invalid_certs) = (Some(Vec::new()), config.accept_invalid_certs);
    let mut tls = bare.rustls_client_config()?;
    // A resumed session would outlive the server's certificate, and a change of its authority.
    tls.resumption = Resumption::disabled();
    if let Some(identity) = identity(&config.auth_info, tls.crypto_provider())? {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    if !config.accept_invalid_certs {
        let trusted = match config.root_cert.clone() {
            Some(named) => named.into_iter().map(CertificateDer::from).collect(),
            None => rustls_native_certs::load_native_certs().certs,
        };
        let algorithms = tls.crypto_provider().signature_verification_algorithms;
        let verifier = Verifier { trusted, file: config.root_cert_file.clone(), algorithms };
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    Ok(tls)
}

/// It is for the server to judge our certificate. rustls would refuse one of X.509 version 1.
fn identity(user: &AuthInfo, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, Error> {
    let chain = user.client_certificate_data.as_deref();
    let chain = data_or_file("client-certificate", chain, user.client_certificate.as_deref())?;
    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = data_or_file("client-key", key, user.client_key.as_deref())?;
    let Some(chain) = chain.as_deref().map(certificates) else { return Ok(None) };
    let key = (key.and_then(|pem| PrivateKeyDer::from_pem_slice(&pem).ok()))
        .and_then(|key| provider.key_provider.load_private_key(key).ok())
        .ok_or_else(|| Error::new("the client certificate has no usable private key"))?;
    let is_pair = (chain.first().zip(key.public_key()))
        .is_some_and(|(own, public)| own.windows(public.len()).any(|part| part == &*public));
    if !is_pair {
        return Err(Error::new("the client certificate is not that of the client key"));
    }
    Ok(Some(CertifiedKey::new(chain, key)))
}
