//! Verifies a server by the rules of Go's crypto/x509, which kubectl uses.
//!
//! rustls checks the chain, the name and the handshake. It is stricter than Go about a serving
//! certificate that is a CA or is itself trusted, and laxer about the issuers.

use std::fs;
use std::path::PathBuf;

use itertools::Itertools;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificateInner};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_CE, ID_KP_SERVER_AUTH};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};

const UNKNOWN_ISSUER: rustls::Error =
    rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer);
/// The extensions under 2.5.29 that Go knows, and so allows to be critical.
const KNOWN_EXTENSIONS: [u32; 10] = [15, 17, 19, 30, 31, 32, 33, 36, 37, 54];

/// The certificates in a PEM text. A damaged block is left out, as in kubectl.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

#[derive(Debug)]
pub struct Verifier {
    pub trusted: Vec<CertificateDer<'static>>,
    /// In a pod, the file that `trusted` is from. It changes when the cluster's CA is rotated.
    pub file: Option<PathBuf>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn verify_chain(
        &self,
        served: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let fresh = self.file.as_ref().and_then(|file| Some(certificates(&fs::read(file).ok()?)));
        let trusted = fresh.as_ref().filter(|it| !it.is_empty()).unwrap_or(&self.trusted);
        if intermediates.iter().chain([served]).any(|sent| parse(sent).is_none()) {
            return Err(CertificateError::BadEncoding.into());
        }
        if trusted.iter().any(|own| own[..] == served[..]) {
            // It needs no issuer. rustls checks its dates and its purpose before it misses one.
            let answer = self.verify_path(served, &[], &RootCertStore::empty(), now);
            return if answer == Err(UNKNOWN_ISSUER) { Ok(()) } else { answer };
        }
        let signers = intermediates.iter().filter(|it| parse(it).is_some_and(|it| may_sign(&it)));
        let signers = signers.cloned().collect_vec();
        let answers = trusted.iter().filter_map(|der| {
            let (root, mut anchor) = (parse(der)?, RootCertStore::empty());
            anchor.add(der.clone()).ok()?;
            // A server sends its chain in order, so a root's limit on its length cuts off the end.
            let limit = root.get_extension::<BasicConstraints>().ok()?;
            let limit = limit.and_then(|(_, it)| it.path_len_constraint).unwrap_or(u8::MAX);
            let signers = &signers[..signers.len().min(limit.into())];
            Some(self.verify_path(served, signers, &anchor, now).and_then(|()| check(&root, now)))
        });
        let telling = answers.filter(|answer| *answer != Err(UNKNOWN_ISSUER));
        telling.find_or_first(Result::is_ok).unwrap_or(Err(UNKNOWN_ISSUER))
    }

    /// rustls' own verdict, except that a CA may serve.
    fn verify_path(
        &self,
        served: &[u8],
        signers: &[CertificateDer<'_>],
        anchor: &RootCertStore,
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let copy = parse(served).filter(is_ca).and_then(|_| without_ca_flag(served));
        let copy = CertificateDer::from(copy.unwrap_or_else(|| served.to_vec()));
        let all = self.algorithms.all.iter().map(|&inner| AsServed { inner, served, copy: &copy });
        let all = all.collect_vec();
        let algorithms = all.iter().map(|it| it as _).collect_vec();
        let parsed = ParsedCertificate::try_from(&copy)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, anchor, signers, now, &algorithms)
    }
}

/// Go cannot read a certificate with a negative serial number or a repeated extension.
fn parse(der: &[u8]) -> Option<TbsCertificateInner<Raw>> {
    let certificate = CertificateInner::<Raw>::from_der(der).ok()?.tbs_certificate().clone();
    let is_readable = *certificate.serial_number().as_bytes().first()? < 0x80
        && certificate.extensions().into_iter().flatten().map(|it| it.extn_id).all_unique();
    is_readable.then_some(certificate)
}

fn is_ca(certificate: &TbsCertificateInner<Raw>) -> bool {
    matches!(certificate.get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. }))))
}

/// One of version 1 has no extensions to say so. rustls takes those only as roots.
fn may_sign(issuer: &TbsCertificateInner<Raw>) -> bool {
    let usage = issuer.get_extension::<KeyUsage>();
    (is_ca(issuer) || issuer.version() == Version::V1)
        && usage.is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
}

/// Of a root, rustls reads only the name, the key and the constraints on names.
fn check(root: &TbsCertificateInner<Raw>, now: UnixTime) -> Result<(), rustls::Error> {
    let serves = |(_, ExtendedKeyUsage(purposes))| {
        purposes.contains(&ID_KP_SERVER_AUTH) || purposes.contains(&ANY_EXTENDED_KEY_USAGE)
    };
    let is_known =
        |it: &Extension| KNOWN_EXTENSIONS.iter().any(|&arc| ID_CE.push_arc(arc) == Ok(it.extn_id));
    let fault = if now.as_secs() > root.validity().not_after.to_unix_duration().as_secs() {
        "has expired"
    } else if now.as_secs() < root.validity().not_before.to_unix_duration().as_secs() {
        "is not valid yet"
    } else if !may_sign(root) {
        "may not sign certificates"
    } else if !root.get_extension().is_ok_and(|usage| usage.is_none_or(serves)) {
        "has an extended key usage that leaves out servers"
    } else if root.extensions().into_iter().flatten().any(|it| it.critical && !is_known(it)) {
        "has an unknown critical extension"
    } else {
        return Ok(());
    };
    Err(rustls::Error::General(format!("the server's certificate authority {fault}")))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        served: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.verify_chain(served, intermediates, now)?;
        verify_server_name(&ParsedCertificate::try_from(served)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        served: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, served, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        served: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, served, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// rustls has no way to let a CA serve, so it is given a copy in which that one byte says false.
fn without_ca_flag(der: &[u8]) -> Option<Vec<u8>> {
    const BASIC_CONSTRAINTS: &[u8] = &[0x06, 3, 0x55, 0x1d, 0x13];
    const CRITICAL: &[u8] = &[0x01, 1, 0xff];
    let flag = (0..der.len()).find_map(|start| {
        let rest = der[start..].strip_prefix(BASIC_CONSTRAINTS)?;
        match rest.strip_prefix(CRITICAL).unwrap_or(rest) {
            // An octet string that holds a sequence, which starts with the boolean true.
            [0x04, _, 0x30, _, 0x01, 1, 0xff, after @ ..] => Some(der.len() - after.len() - 1),
            _ => None,
        }
    })?;
    Some([&der[..flag], &[0], &der[flag + 1..]].concat())
}

/// Checks the issuer's signature of that copy against the bytes that were really served.
#[derive(Debug)]
struct AsServed<'c> {
    inner: &'static dyn SignatureVerificationAlgorithm,
    served: &'c [u8],
    copy: &'c [u8],
}

impl SignatureVerificationAlgorithm for AsServed<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // The signed part of a certificate follows a header of two to five bytes.
        let start = (2..=5).find(|&start| self.copy[start..].starts_with(message));
        let message = start.map_or(message, |start| &self.served[start..start + message.len()]);
        self.inner.verify_signature(public_key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.signature_alg_id()
    }
}
