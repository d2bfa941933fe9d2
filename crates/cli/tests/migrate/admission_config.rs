//! An API server that runs with an AdmissionConfiguration, beside one that calls its import.

use picket_testkit::cluster::Cluster;
use picket_testkit::probe::Probe;
use serde_json::json;
use xtask::webhooks::Webhooks;

use crate::support::*;

const NAMESPACES: [(&str, &[(&str, &str)]); 3] = [
    ("psa-plain", &[]),
    ("psa-exempt", &[]),
    ("psa-labelled", &[("pod-security.kubernetes.io/enforce", "privileged")]),
];

/// For each write, the violations for which it is denied.
fn denials(cluster: &Cluster) -> Vec<Option<String>> {
    let class = json!({"metadata": {"name": "kata"}, "handler": "kata"});
    cluster.post("/apis/node.k8s.io/v1/runtimeclasses", &class).ok();
    let specs = [
        "{}",
        "hostPID: true",
        "{hostPID: true, runtimeClassName: kata}",
        "containers: [{name: a, image: a, securityContext: {privileged: true}}]",
        // Allowed at the pinned version, and denied at the server's own.
        "containers: [{name: a, image: a, livenessProbe: {tcpSocket: {host: a.example, port: 1}}}]",
    ];
    let mut denials = Vec::new();
    for (namespace, labels) in NAMESPACES {
        cluster.create_namespace(namespace, labels);
        for (spec, user) in specs.iter().flat_map(|spec| ["ann", "bot"].map(|user| (spec, user))) {
            let spec = with(yaml("containers: [{name: a, image: a}]"), spec);
            let pod = json!({"metadata": {"name": "a"}, "spec": spec});
            let template = json!({"metadata": {"name": "a"}, "template": pod});
            for (resource, body) in [("pods", &pod), ("podtemplates", &template)] {
                let path = format!("/api/v1/namespaces/{namespace}/{resource}");
                let response = Probe::create(path, body.clone()).by(user, &[]).send(cluster);
                denials.push((!response.is_success()).then(|| {
                    let message = response.message();
                    message.split_once("violates PodSecurity").expect(message).1.to_owned()
                }));
            }
        }
    }
    denials
}

#[test]
fn the_import_denies_what_the_api_server_did_in_the_same_words() {
    let original = denials(&CONFIGURED);
    assert_eq!(original.iter().flatten().count(), 2, "{original:?}");

    let policies = import_text(ADMISSION_CONFIGURATION).exits(0).policies();
    let _webhooks = Webhooks::install(&PLAIN, &policies).unwrap();
    assert_eq!(denials(&PLAIN), original);
}
