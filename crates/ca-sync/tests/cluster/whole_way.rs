//! From a new namespace to the certificate in a workload cluster's chart, with the default names.

use picket_testkit::cluster::{Cluster, poll_until, stdout_of};
use picket_testkit::files::repository;
use serde_json::json;
use xtask::webhooks::{Webhooks, policies_in};

use crate::chart::as_helm_reads;
use crate::fixture::{Release, config_map_path};

#[test]
fn a_helm_release_in_a_new_namespace_gets_the_certificate() {
    // A cluster of its own, since the webhooks would see other tests' namespaces.
    let cluster = Cluster::start();
    cluster.install_crd("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases", "Namespaced");
    cluster.create_namespace("cert-manager", &[]);
    let values = json!({"caHint": {"settings": {"helmReleases": ["cluster"]}}});
    let values_file = cluster.scratch().write("values.json", values.to_string());
    let release = Release::with_values(&cluster, "picket", values);
    let mut helm = cluster.helm();
    helm.arg("template").arg(repository("charts/picket")).arg("--values").arg(values_file);
    helm.arg("--set=registry=localhost/picket,caHint.enabled=true,podSecurity.enabled=false");
    let _webhooks =
        Webhooks::install(&cluster, &policies_in(&stdout_of(&mut helm)).unwrap()).unwrap();
    let root = &release.authority.certificate;
    let secret = release.authority.secret("ca-key-pair", root);
    cluster.post("/api/v1/namespaces/cert-manager/secrets", &secret).ok();
    let _controller = release.start();

    let namespace = cluster.create_namespace("edge", &[("sylva-project.org/workload-cluster", "")]);
    let helm_release = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "cluster"},
        "spec": {"interval": "10m"},
    });
    let path = "/apis/helm.toolkit.fluxcd.io/v2/namespaces/edge/helmreleases";
    let helm_release = cluster.post(path, &helm_release).ok();

    assert_eq!(namespace["metadata"]["labels"]["picket/ca-hint"], "add-mgmt-ca-cm");
    assert_eq!(
        helm_release["spec"]["valuesFrom"],
        json!([{"kind": "ConfigMap", "name": "add-mgmt-ca-cm", "valuesKey": "values"}]),
    );
    let path = config_map_path("edge", "add-mgmt-ca-cm");
    let copy = poll_until("the copy", || Some(cluster.get(&path)).filter(|it| it.is_success()));
    assert_eq!(&as_helm_reads(&copy.body["data"]["values"], "additional_ca_delayed_update"), root);
}
