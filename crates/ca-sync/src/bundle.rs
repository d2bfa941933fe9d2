//! Reads PEM certificates. It drops the text around them, and refuses any other block.
//!
//! What is published is encoded afresh from the parsed certificates, so no other byte of the
//! source can get out. No error quotes the source.

use pem::{EncodeConfig, LineEnding, Pem};
use serde::{Deserialize, Serialize};
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::Decode;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
/// A stray end counts too: it is what remains of a block whose start was cut off.
const ANY_BOUNDARY: [&str; 2] = ["-----BEGIN", "-----END"];

/// In base64 this still fits a ConfigMap's 1 MiB. All public roots together take a third of it.
pub const LARGEST_BUNDLE: usize = 700 << 10;

/// Why a text is not a bundle of certificates.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BundleError {
    #[error("holds no certificate")]
    Empty,
    #[error("holds more than {} KiB of certificates", LARGEST_BUNDLE >> 10)]
    TooLarge,
    #[error("is not UTF-8 text: certificates must be in PEM form")]
    NotText,
    #[error("holds a private key on line {0}")]
    PrivateKey(usize),
    #[error("holds something other than a PEM certificate in a block on line {0}")]
    Other(usize),
    #[error("holds a malformed certificate on line {0}")]
    Malformed(usize),
}

/// One X.509 certificate, as canonical PEM.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Certificate(String);

impl Certificate {
    pub fn pem(&self) -> &str {
        &self.0
    }

    fn from_block(block: &str) -> Option<Self> {
        let block = pem::parse(block).ok().filter(|block| block.headers().iter().count() == 0)?;
        // `Raw`, because roots in use have serial numbers that RFC 5280 forbids.
        CertificateInner::<Raw>::from_der(block.contents()).ok()?;
        let bare = Pem::new("CERTIFICATE", block.into_contents());
        Some(Self(pem::encode_config(&bare, EncodeConfig::new().set_line_ending(LineEnding::LF))))
    }
}

impl TryFrom<String> for Certificate {
    type Error = BundleError;

    fn try_from(text: String) -> Result<Self, BundleError> {
        let [only] = parse(text.as_bytes())?.try_into().map_err(|_| BundleError::Malformed(1))?;
        Ok(only)
    }
}

/// The certificates of a PEM file, in order. The list is never empty.
pub fn parse(source: &[u8]) -> Result<Vec<Certificate>, BundleError> {
    // The text around the blocks may be in any encoding.
    let text = String::from_utf8_lossy(source);
    let is_key = |line: &str| line.contains("-----BEGIN") && line.contains("PRIVATE KEY");
    if let Some(index) = text.lines().position(is_key) {
        return Err(BundleError::PrivateKey(index + 1));
    }
    let line_of = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() + 1;
    let mut certificates = Vec::new();
    let mut rest = &*text;
    // PEM libraries skip a damaged block, which would drop a root in silence.
    loop {
        rest = rest.trim_start_matches(|next: char| next.is_whitespace() || next == '\u{feff}');
        if rest.is_empty() {
            break;
        } else if rest.starts_with('#') {
            rest = rest.trim_start_matches(|next| !matches!(next, '\n' | '\r'));
        } else if rest.starts_with(BEGIN) {
            let malformed = || BundleError::Malformed(line_of(rest));
            let (block, after) = rest.split_at(rest.find(END).ok_or_else(malformed)? + END.len());
            certificates.push(Certificate::from_block(block).ok_or_else(malformed)?);
            rest = after;
        } else {
            let line = rest.split(['\n', '\r']).next().unwrap_or(rest);
            match ANY_BOUNDARY.iter().filter_map(|boundary| line.find(boundary)).min() {
                Some(0) => return Err(BundleError::Other(line_of(rest))),
                boundary => rest = &rest[boundary.unwrap_or(line.len())..],
            }
        }
    }
    match certificates.iter().map(|certificate| certificate.pem().len()).sum::<usize>() {
        0 if str::from_utf8(source).is_err() => Err(BundleError::NotText),
        0 => Err(BundleError::Empty),
        1..=LARGEST_BUNDLE => Ok(certificates),
        _ => Err(BundleError::TooLarge),
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A new certificate and its key, as PEM.
    fn identity() -> (String, String) {
        let made = rcgen::generate_simple_self_signed(["ca.example.com".to_owned()]).unwrap();
        (made.cert.pem(), made.signing_key.serialize_pem())
    }

    pub fn certificate() -> Certificate {
        identity().0.try_into().unwrap()
    }

    #[test]
    fn a_bundle_as_people_save_it_gives_the_clean_one() {
        let (a, b) = (identity().0, identity().0);
        let clean = format!("{a}{b}");
        let one_line = |pem: &str| pem.replace('\n', "").replace("-----M", "-----\nM");
        for saved in [
            clean.clone(),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', " \n"),
            clean.replace('\n', "\n  "),
            format!("\u{feff}{a}\u{feff}{b}"),
            format!("# Root A\n{a}\n\n# Root B\n{b}# end"),
            format!("{}{}", a.trim_end(), b.trim_end()),
            format!("{}\n{b}", one_line(&a)),
            format!("Bag Attributes\n    localKeyID: 01\nsubject=CN = A\n{a}issuer=CN = B\r{b}---"),
            format!("Certificate:\n    Data:\n  Modulus:\n   00:c3:\n{a}Root B\n======\n1: {b}"),
            format!("{a}{b}# {}", identity().0.replace('\n', "\n# ")),
            format!("{}{a}{b}", "a long dump\n".repeat(LARGEST_BUNDLE / 10)),
        ] {
            let read = parse(saved.as_bytes()).unwrap_or_else(|error| panic!("{error}: {saved}"));
            assert_eq!(read.iter().map(Certificate::pem).collect::<String>(), clean);
        }
        let latin1 = [b"friendlyName: Z\xfcrich\n", clean.as_bytes()].concat();
        assert_eq!(parse(&latin1), parse(clean.as_bytes()));
    }

    #[test]
    fn anything_else_is_refused_with_its_line() {
        let (cert, key) = identity();
        let after = cert.lines().count() + 1;
        let key_body: String = key.lines().filter(|line| !line.starts_with('-')).collect();
        let der = |text: &str| pem::parse(text).unwrap().into_contents();
        let key_in_tow = pem::encode(&Pem::new("CERTIFICATE", [der(&cert), der(&key)].concat()));
        let key_as_header = cert.replace(BEGIN, &format!("{BEGIN}\nNote: {key_body}\n"));
        for (source, expected) in [
            (String::new(), BundleError::Empty),
            ("\n# nothing yet\n".into(), BundleError::Empty),
            (format!("{key}{cert}"), BundleError::PrivateKey(1)),
            (format!("{cert}{key}"), BundleError::PrivateKey(after)),
            (format!("{cert}# {key}"), BundleError::PrivateKey(after)),
            (key_body.clone(), BundleError::Empty),
            (format!("{cert}{key_body}\n-----END EC KEY-----"), BundleError::Other(after + 1)),
            (format!("{cert}{}", &cert[1..]), BundleError::Other(2 * after - 2)),
            (format!("text\n{}", cert.replace("CERTIFICATE", "X509 CRL")), BundleError::Other(2)),
            (cert.replace("CERTIFICATE", "CERTIFICATE REQUEST"), BundleError::Other(1)),
            (key.replace("PRIVATE KEY", "CERTIFICATE"), BundleError::Malformed(1)),
            (key_in_tow, BundleError::Malformed(1)),
            (key_as_header, BundleError::Malformed(1)),
            (format!("{cert}{}", &cert[..200]), BundleError::Malformed(after)),
            (format!("{}\n{cert}", &cert[..200]), BundleError::Malformed(1)),
            (cert.repeat(2000), BundleError::TooLarge),
        ] {
            assert_eq!(parse(source.as_bytes()), Err(expected));
        }
        assert_eq!(parse(&der(&cert)), Err(BundleError::NotText));
    }
}
