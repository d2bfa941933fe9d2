//! Other projects' real policies, and Kubewarden's real CRD.

use picket_testkit::cluster::{Cluster, wait_for};
use picket_testkit::files::third_party;
use picket_testkit::kubewarden::refuse_edits;
use serde_json::Value;

use crate::parity::{Guarded, assert_differences_are_stated};
use crate::support::*;

#[test]
#[ignore = "needs PICKET_DATA"]
fn every_real_source_imports_except_the_mutating_ones() {
    let run = import_path(&third_party("migrate"), &[]).exits(1);
    let refused: Vec<_> =
        run.stderr.lines().filter(|it| it.starts_with("not carried over:")).collect();
    assert_eq!(refused.len(), 4, "{}", run.stderr);
    assert!(refused.iter().all(|line| line.contains("MutatingAdmissionPolicy")));
    let summary = |policy: &Value| {
        let module = picket_deploy::module_of(policy["spec"]["module"].as_str().unwrap()).unwrap();
        format!("{module} {}", policy["spec"]["mode"].as_str().unwrap())
    };
    let expected = [
        "pod-security protect",
        "pod-security protect",
        "pod-security monitor",
        "helmchart-block protect",
        "delete-guard protect",
        "singleton-name protect",
    ];
    assert_eq!(run.policies().iter().map(summary).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn real_directories_apply_whatever_the_server_serves() {
    let calico = third_party("migrate/calico");
    apply_path(&PLAIN, &calico, &[]).exits(0).says(&["2 created, 4 not served"]);
    apply_path(&CONFIGURED, &calico, &[]).exits(0).says(&["6 created"]);
    apply_path(&CONFIGURED, &calico, &[]).exits(0).says(&["6 unchanged"]);

    assert_eq!(PLAIN.get("/apis/admissionregistration.k8s.io/v1beta1").status, 404);
    let openshift = third_party("migrate/openshift-machine-configuration.yaml");
    apply_path(&PLAIN, &openshift, &[]).exits(0).says(&["2 created"]);
    PLAIN
        .get(&format!("{ADMISSION}/validatingadmissionpolicies/machine-configuration-guards"))
        .ok();
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn imported_policies_fit_the_real_crd_and_go_back_to_monitor() {
    let cluster = Cluster::start();
    let crd = std::fs::read_to_string(third_party("kubewarden/clusteradmissionpolicies.crd.yaml"));
    cluster
        .post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &yaml(&crd.unwrap()))
        .ok();
    let policies = import_path(&third_party("migrate"), &[]).exits(1).policies();
    wait_for("the CRD to be served", || apply(&cluster, &policies, &["--dry-run"]).status == 0);
    refuse_edits(&cluster);

    apply(&cluster, &policies, &[]).exits(0).says(&["6 created"]);
    apply(&cluster, &policies, &[]).exits(0).says(&["6 unchanged"]);
    let relaxed = |overlay| policies.iter().map(|it| with(it.clone(), overlay)).collect::<Vec<_>>();
    apply(&cluster, &relaxed("spec: {mode: monitor, typo: 1}"), &[]).exits(1).says(&["6 failed"]);
    apply(&cluster, &relaxed("spec: {mode: monitor}"), &[])
        .exits(0)
        .says(&["5 replaced, 1 unchanged"]);
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn real_validating_policies_and_their_imports_agree() {
    let guarded = |path: &str, api_version: &str, kind: &str, names| Guarded {
        sources: parse(&std::fs::read_to_string(third_party(path)).unwrap()),
        api_version: api_version.into(),
        kind: kind.into(),
        namespaces: &[""],
        names,
    };
    let openshift = "migrate/openshift-machine-configuration.yaml";
    let tiers = &["default", "kube-admin", "kube-baseline", "custom"];
    let differences = assert_differences_are_stated(&[
        guarded("migrate/calico/protect-builtin-tiers.yaml", "projectcalico.org/v3", "Tier", tiers),
        guarded(
            openshift,
            "operator.openshift.io/v1",
            "MachineConfiguration",
            &["cluster", "other", "ending"],
        ),
    ]);
    assert_eq!(Vec::from_iter(differences), ["being deleted"]);
}
