//! Imported guards deny what their sources did, and nothing that the chart's guards add to that.

use picket_testkit::cluster::Cluster;
use picket_testkit::probe::Probe;
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::support::*;

const CHARTS: &str = "/apis/helm.cattle.io/v1/namespaces/default/helmcharts";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

fn denying(name: &str, kind: &str, operation: &str, object: &str) -> Value {
    let resources = json!({"kinds": [kind], "operations": [operation], "names": [object]});
    let rule =
        json!({"match": {"resources": resources}, "validate": {"message": name, "deny": {}}});
    kyverno(name, &rule.to_string())
}

#[test]
fn only_a_source_that_guards_a_deletion_has_it_guarded() {
    let cluster = Cluster::start();
    cluster.install_crd("helm.cattle.io/v1", "HelmChart", "helmcharts", "Namespaced");
    cluster.install_crd("projectcalico.org/v3", "Tier", "tiers", "Cluster");
    let chart = |name: &str| object("helm.cattle.io/v1", "HelmChart", name, json!({}));
    for name in ["calico", "kept"] {
        cluster.post(CHARTS, &chart(name)).ok();
    }
    let tiers = "/apis/projectcalico.org/v3/tiers";
    cluster.post(tiers, &object("projectcalico.org/v3", "Tier", "default", json!({}))).ok();
    let sources = [
        denying("no-chart", "HelmChart", "CREATE", "calico"),
        denying("no-job", "Job", "CREATE", "helm-delete-calico"),
        denying("keep-chart", "HelmChart", "DELETE", "kept"),
        denying("keep-tier", "Tier", "DELETE", "default"),
    ];
    let mut webhooks = Webhooks::install(&cluster, &import(&sources).exits(0).policies()).unwrap();

    let pod = "template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}";
    let job = object("batch/v1", "Job", "helm-delete-calico", yaml(pod));
    let denied = [
        (Probe::create(CHARTS, chart("calico")), "no-chart"),
        (Probe::create("/apis/batch/v1/namespaces/default/jobs", job), "no-job"),
        (Probe::delete(format!("{CHARTS}/kept")), "keep-chart"),
        (Probe::delete(format!("{tiers}/default")), "keep-tier"),
    ];
    for (probe, message) in denied {
        let response = probe.send(&cluster);
        let reason = format!("denied the request: {message}");
        assert!(response.message().contains(&reason), "{probe:?}: {}", response.message());
    }
    let allow_the_rest = || {
        Probe::delete(format!("{CHARTS}/calico")).send(&cluster).ok();
        for crd in ["helmcharts.helm.cattle.io", "tiers.projectcalico.org"] {
            Probe::delete(format!("{CRDS}/{crd}")).send(&cluster).ok();
        }
    };
    allow_the_rest();
    webhooks.stop_server();
    allow_the_rest();
}
