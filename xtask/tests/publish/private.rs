//! A registry behind a private CA and a password.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::cluster::stdout_of;
use serde_json::json;
use xtask::loopback_registry::LoopbackRegistry;
use xtask::webhooks::{HttpsServer, Request, Response};

use crate::fixture::{Publisher, VERSION, assert_fails};

const LOGIN: &str = "publisher:not a secret";

/// crane's registry has neither TLS nor accounts, so this stands in front of it.
fn gate(registry: &str, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
    let expected = format!("Basic {}", BASE64_STANDARD.encode(LOGIN));
    if request.headers().get("authorization").is_none_or(|given| *given != expected) {
        let challenge =
            Response::builder().status(401).header("www-authenticate", r#"Basic realm="test""#);
        return challenge.body(Vec::new()).unwrap();
    }
    let (mut head, body) = request.into_parts();
    head.uri = format!("http://{registry}{}", head.uri).parse().unwrap();
    head.headers.remove("transfer-encoding");
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = ureq::Agent::from(config.allow_non_standard_methods(true).build());
    let response = agent.run(Request::from_parts(head, body)).unwrap();
    response.map(|mut body| body.read_to_vec().unwrap())
}

#[test]
fn a_private_ca_and_docker_credentials_are_used() {
    let (registry, user) = (LoopbackRegistry::start(), Publisher::new());
    let behind = registry.address().to_owned();
    let front = HttpsServer::start(move |request| gate(&behind, request)).unwrap();
    user.0.write("private ca.pem", front.ca_pem());
    user.run("cosign generate-key-pair");
    let publish = |variable: &str| {
        let mut make = user.make("publish", &format!("{}/picket", front.address()));
        make.args([variable, "CA_SYNC=", &user.variable("COSIGN_KEY", "cosign.key")]);
        make
    };
    let ca_file = user.variable("CA_FILE", "private ca.pem");

    assert_fails(&mut publish("PLAIN_HTTP=false"), "failed to verify certificate");
    assert_fails(&mut publish(&ca_file), "credential not found");

    fs::create_dir(user.0.path(".docker")).unwrap();
    let config = json!({"auths": {front.address(): {"auth": BASE64_STANDARD.encode(LOGIN)}}});
    user.0.write(".docker/config.json", config.to_string());
    let printed = stdout_of(&mut publish(&ca_file));
    assert!(!printed.contains("picket-ca-sync"), "{printed}");
    let module = format!("{}/picket/ca-hint:v{VERSION}", registry.address());
    stdout_of(&mut user.verify("cosign.pub", &module));
}
