//! The Helm values that each copy holds.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::bundle::{BundleError, Certificate, LARGEST_BUNDLE};

/// Stands for a copy's text, so that memory does not grow with the size of the bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(text: &str) -> Self {
        let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
        Self(digest.as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }
}

/// A YAML document with the base64 of the PEM at one path.
#[derive(PartialEq)]
pub struct Values {
    pub text: String,
    pub digest: Digest,
    pub certificates: usize,
    /// What another controller publishes during its overlap. A copy that holds it may keep it.
    pub alternatives: Vec<Rc<Values>>,
}

impl Values {
    pub fn new(path: &str, certificates: &[&Certificate]) -> Result<Self, BundleError> {
        let pem: String = certificates.iter().map(|certificate| certificate.pem()).collect();
        if pem.len() > LARGEST_BUNDLE {
            return Err(BundleError::TooLarge);
        }
        let leaf = Value::from(BASE64_STANDARD.encode(pem));
        let tree = path.rsplit('.').fold(leaf, |inner, key| json!({ key: inner }));
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let text = serde_saphyr::to_string_with_options(&tree, options);
        let text = text.expect("maps of strings can be written as YAML");
        let (digest, certificates) = (Digest::of(&text), certificates.len());
        Ok(Self { digest, text, certificates, alternatives: Vec::new() })
    }

    /// What a copy should hold, given what it holds now.
    pub fn for_copy(self: &Rc<Self>, held: Option<Digest>) -> &Rc<Self> {
        self.alternatives.iter().find(|other| Some(other.digest) == held).unwrap_or(self)
    }
}
