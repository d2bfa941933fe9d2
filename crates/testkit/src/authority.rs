//! Certificate authorities to put in Secrets.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

/// A self-signed root and its private key, as PEM.
pub struct Authority {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Authority {
    /// Makes a new one.
    pub fn generate() -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, "ca.example.com");
        let key = KeyPair::generate().expect("a key");
        let certificate = parameters.self_signed(&key).expect("a certificate").pem();
        Self { certificate, key: key.serialize_pem() }
    }

    /// A Secret like cert-manager's, with this authority's key and `bundle` as its `ca.crt`.
    pub fn secret(&self, name: &str, bundle: &str) -> Value {
        let [bundle, key] = [bundle, &self.key].map(|text| BASE64_STANDARD.encode(text));
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name},
            "data": {"ca.crt": bundle, "tls.key": key},
        })
    }
}
