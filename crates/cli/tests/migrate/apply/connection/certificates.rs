//! Certificates that kubectl takes although rustls does not, and ones that neither may take.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyPair, KeyUsagePurpose, NameConstraints,
    PKCS_ECDSA_P256_SHA256, SigningKey, date_time_ymd,
};

use super::*;

type Issuer = CertifiedIssuer<'static, KeyPair>;
type Tweak = fn(&mut CertificateParams);

const AS_CA: Tweak = |it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
const SHORT_PATH: Tweak = |it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
const EXPIRED: Tweak = |it| it.not_after = date_time_ymd(2020, 1, 1);
const EARLY: Tweak = |it| it.not_before = date_time_ymd(4000, 1, 1);
const FOR_CLIENTS: Tweak = |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
const MISNAMED: Tweak = |it| it.subject_alt_names = named("other.test").subject_alt_names;
const CONSTRAINED: Tweak = |it| {
    let permitted_subtrees = vec![GeneralSubtree::DnsName("other.test".into())];
    it.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: vec![] });
};
const FOR_SERVERS: Tweak = |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
const FOR_ANYTHING: Tweak = |it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::Any];
const AS_LEAF: Tweak = |it| it.is_ca = IsCa::ExplicitNoCa;
const SIGNS: Tweak = |it| it.key_usages = vec![KeyUsagePurpose::KeyCertSign];
const ONLY_SERVES: Tweak = |it| it.key_usages = vec![KeyUsagePurpose::DigitalSignature];
const EXTENDED: Tweak = |it| {
    it.custom_extensions.push(CustomExtension::from_oid_content(&[1, 2, 3, 4], vec![5, 0]));
};
const CRITICALLY: Tweak = |it| it.custom_extensions[0].set_criticality(true);

fn named(name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

fn issue(name: &str, tweaks: &[Tweak], issuer: Option<&Issuer>) -> Issuer {
    let (mut parameters, key) =
        (named(name), KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap());
    tweaks.iter().for_each(|tweak| tweak(&mut parameters));
    match issuer {
        Some(issuer) => CertifiedIssuer::signed_by(parameters, key, issuer).unwrap(),
        None => CertifiedIssuer::self_signed(parameters, key).unwrap(),
    }
}

/// An administrator's certificate without a version or extensions, as MicroK8s issues, and its key.
fn version_1(issuer: &Issuer) -> (String, String) {
    let wrap = |tag: u8, content: &[u8]| {
        let [high, low] = u16::try_from(content.len()).unwrap().to_be_bytes();
        let long =
            if high > 0 { vec![0x82, high] } else { Vec::from_iter((low > 127).then_some(0x81)) };
        [&[tag][..], &long, &[low], content].concat()
    };
    let (mut parameters, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    parameters.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let model = parameters.signed_by(&key, issuer).unwrap();
    let (der, version, public) =
        (model.der(), [0xa0, 3, 2, 1, 2], rcgen::PublicKeyData::der_bytes(&key));
    let after =
        |part: &[u8]| der.windows(part.len()).position(|it| it == part).unwrap() + part.len();
    let signed = wrap(0x30, &der[after(&version)..after(public)]);
    let ecdsa_with_sha256 = wrap(0x30, &[6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2]);
    let signature = wrap(3, &[vec![0], issuer.key().sign(&signed).unwrap()].concat());
    let base64 =
        BASE64_STANDARD.encode(wrap(0x30, &[signed, ecdsa_with_sha256, signature].concat()));
    (
        format!("-----BEGIN CERTIFICATE-----\n{base64}\n-----END CERTIFICATE-----\n"),
        key.serialize_pem(),
    )
}

/// Has both programs ask for the server `NAME.test`, and trust the file `NAME.trusted`.
fn compare(client: &Client, cluster: &Cluster, name: &str, user: Value, refusal: Option<&str>) {
    let fields = json!({
        "server": cluster.url(), "tls-server-name": format!("{name}.test"),
        "certificate-authority": format!("{name}.trusted"), "certificate-authority-data": null,
    });
    let mut config = kubeconfig(name, &fields.to_string());
    config["users"][0]["user"] = user;
    client.write("config", &config);
    assert_eq!(client.kubectl_connects(CONFIG), refusal.is_none(), "kubectl with {name}");
    match refusal {
        None => client.picket(CONFIG).exits(0).says(&["1 created"]),
        Some(reason) => client.picket(CONFIG).exits(2).says(&[reason]),
    };
}

#[test]
fn it_takes_the_certificates_that_kubectl_takes_and_no_others() {
    let client = Client::new();
    let root = issue("root.test", &[AS_CA], None);
    let middle = issue("middle.test", &[AS_CA], Some(&root));
    let impostor = issue("root.test", &[AS_CA], None);
    let narrow = issue("narrow.test", &[AS_CA, CONSTRAINED], Some(&root));
    // The serving certificate's name, tweaks and issuer, whether the kubeconfig trusts it in place
    // of the root, and why it is refused.
    let cases: [(_, &[Tweak], _, _, _); 18] = [
        ("plain", &[], Some(&root), false, None),
        ("own", &[], Some(&root), true, None),
        ("own-ca", &[AS_CA], None, true, None),
        ("own-issued-ca", &[AS_CA], Some(&middle), true, None),
        ("ca", &[AS_CA], Some(&root), false, None),
        ("deep-ca", &[SHORT_PATH], Some(&middle), false, None),
        ("stranger", &[], None, false, Some("UnknownIssuer")),
        ("stranger-ca", &[AS_CA], None, false, Some("UnknownIssuer")),
        ("forged-ca", &[AS_CA], Some(&impostor), false, Some("BadSignature")),
        ("constrained-ca", &[AS_CA], Some(&narrow), false, Some("NameConstraintViolation")),
        ("expired-ca", &[AS_CA, EXPIRED], Some(&root), false, Some("expired")),
        ("misnamed-ca", &[AS_CA, MISNAMED], Some(&root), false, Some("not valid for name")),
        ("client-ca", &[AS_CA, FOR_CLIENTS], Some(&root), false, Some("extended key usage")),
        ("own-expired", &[EXPIRED], Some(&root), true, Some("expired")),
        ("own-early", &[EARLY], Some(&root), true, Some("not valid yet")),
        ("own-misnamed", &[MISNAMED], Some(&root), true, Some("not valid for name")),
        ("own-client", &[FOR_CLIENTS], Some(&root), true, Some("extended key usage")),
        ("own-client-ca", &[AS_CA, FOR_CLIENTS], None, true, Some("extended key usage")),
    ];
    let write = |name: &str, text: String| client.home.write(name, text).display().to_string();
    let mut flags = vec![format!("--client-ca-file={}", write("root.pem", root.pem()))];
    for (name, tweaks, issuer, trusts_own, _) in cases {
        let served = issue(&format!("{name}.test"), tweaks, issuer);
        write(&format!("{name}.trusted"), if trusts_own { served.pem() } else { root.pem() });
        let chain = served.pem() + &issuer.map(Issuer::pem).unwrap_or_default();
        let chain = write(&format!("{name}.pem"), chain);
        let key = write(&format!("{name}.key"), served.key().serialize_pem());
        flags.push(format!("--tls-sni-cert-key={chain},{key}:{name}.test"));
    }
    let cluster = Cluster::start_with(&Vec::from_iter(flags.iter().map(String::as_str)));
    let compare = |name: &str, user, refusal| compare(&client, &cluster, name, user, refusal);

    let (certificate, key) = version_1(&root);
    let status = json!({"clientCertificateData": certificate, "clientKeyData": key});
    let files = json!({"client-certificate": write("v1.pem", certificate), "client-key": write("v1.key", key)});
    compare("plain", files.clone(), None);
    compare("plain", json!({"exec": plugin(&status, "{}")}), None);
    compare("plain", with(files, "client-key: plain.key"), Some("is not that of the client key"));
    for (name, .., refusal) in cases {
        compare(name, json!({"token": cluster.token()}), refusal);
    }
}

#[test]
fn it_takes_the_issuers_that_kubectl_takes_and_no_others() {
    let (client, other) = (Client::new(), issue("root.test", &[AS_CA, EXPIRED], None));
    // The tweaks of the root and of an intermediate, if any, and why the chain is refused.
    let cases: [(&[Tweak], &[Tweak], _); 19] = [
        (&[AS_CA, SIGNS, FOR_SERVERS, EXTENDED], &[AS_CA, SIGNS], None),
        (&[AS_CA, FOR_ANYTHING], &[], None),
        (&[SHORT_PATH], &[], None),
        (&[|it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(1))], &[SHORT_PATH], None),
        (&[SHORT_PATH], &[AS_CA], Some("UnknownIssuer")),
        (&[AS_CA, EXPIRED], &[], Some("authority has expired")),
        (&[AS_CA, EARLY], &[], Some("authority is not valid yet")),
        (&[], &[], Some("may not sign")),
        (&[AS_LEAF], &[], Some("may not sign")),
        (&[AS_CA, ONLY_SERVES], &[], Some("may not sign")),
        (&[AS_CA, FOR_CLIENTS], &[], Some("extended key usage")),
        (&[AS_CA, EXTENDED, CRITICALLY], &[], Some("unknown critical extension")),
        (&[AS_CA, EXTENDED, EXTENDED], &[], Some("invalid peer certificate")),
        (&[AS_CA, CONSTRAINED], &[], Some("NameConstraintViolation")),
        (&[AS_CA], &[AS_CA, ONLY_SERVES], Some("UnknownIssuer")),
        (&[AS_CA], &[AS_LEAF], Some("UnknownIssuer")),
        (&[AS_CA], &[AS_CA, EXPIRED], Some("expired")),
        (&[AS_CA], &[AS_CA, FOR_CLIENTS], Some("extended key usage")),
        (&[AS_CA], &[AS_CA, EXTENDED, CRITICALLY], Some("UnsupportedCriticalExtension")),
    ];
    let write = |name: String, text: String| client.home.write(&name, text).display().to_string();
    let mut flags = Vec::new();
    for (index, (of_root, of_middle, refusal)) in cases.into_iter().enumerate() {
        let (name, root) = (format!("case-{index}.test"), issue("root.test", of_root, None));
        let middle = (!of_middle.is_empty()).then(|| issue("middle.test", of_middle, Some(&root)));
        let issuer = middle.as_ref().unwrap_or(&root);
        let served = issue(&name, &[], Some(issuer));
        // After a rotation, a bundle has an old root of the same name as well.
        let old = if refusal.is_none() { other.pem() } else { String::new() };
        write(format!("case-{index}.trusted"), old + &root.pem());
        let chain = served.pem() + &middle.as_ref().map(Issuer::pem).unwrap_or_default();
        let chain = write(format!("{name}.pem"), chain);
        let key = write(format!("{name}.key"), served.key().serialize_pem());
        flags.push(format!("--tls-sni-cert-key={chain},{key}:{name}"));
    }
    let cluster = Cluster::start_with(&Vec::from_iter(flags.iter().map(String::as_str)));

    for (index, (.., refusal)) in cases.into_iter().enumerate() {
        compare(
            &client,
            &cluster,
            &format!("case-{index}"),
            json!({"token": cluster.token()}),
            refusal,
        );
    }
}

#[test]
fn it_reads_a_bundle_of_authorities_as_kubectl_does() {
    let [root, other] = ["root.test", "other.test"].map(|name| issue(name, &[AS_CA], None));
    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let cases = [
        ("commented-out", format!("{}# {}", other.pem(), root.pem()), Some("UnknownIssuer")),
        ("beside-damaged", root.pem() + damaged, None),
    ];
    let client = Client::new();
    let flags = cases.each_ref().map(|(name, trusted, _)| {
        let served = issue(&format!("{name}.test"), &[], Some(&root));
        client.home.write(&format!("{name}.trusted"), trusted);
        let chain = client.home.write(&format!("{name}.pem"), served.pem());
        let key = client.home.write(&format!("{name}.key"), served.key().serialize_pem());
        format!("--tls-sni-cert-key={},{}:{name}.test", chain.display(), key.display())
    });
    let cluster = Cluster::start_with(&flags.each_ref().map(String::as_str));
    for (name, _, refusal) in cases {
        compare(&client, &cluster, name, json!({"token": cluster.token()}), refusal);
    }
}
