//! Kubewarden's kinds on a test cluster, and the edits of them that its controller refuses.

use serde_json::{Value, json};

use crate::cluster::{Cluster, wait_for};

/// The group and version of Kubewarden's kinds.
pub const API_VERSION: &str = "policies.kubewarden.io/v1";
/// The collection of ClusterAdmissionPolicies.
pub const POLICIES: &str = "/apis/policies.kubewarden.io/v1/clusteradmissionpolicies";

/// Installs the CRDs of ClusterAdmissionPolicy, AdmissionPolicy and PolicyServer, except those that
/// the cluster has. They take any content. Like the real ones, they keep `status` in a subresource.
pub fn install_crds(cluster: &Cluster) {
    for (kind, plural, scope) in [
        ("ClusterAdmissionPolicy", "clusteradmissionpolicies", "Cluster"),
        ("AdmissionPolicy", "admissionpolicies", "Namespaced"),
        ("PolicyServer", "policyservers", "Cluster"),
    ] {
        if !cluster.get(&format!("/apis/{API_VERSION}/{plural}")).is_success() {
            cluster.define_kind(API_VERSION, kind, plural, scope, json!({"status": {}}));
        }
    }
}

/// Has the cluster refuse a change of a policy's `policyServer`, or from protect to monitor mode.
/// It also refuses the module `refused`, which stands for any other fault that Kubewarden finds.
pub fn refuse_edits(cluster: &Cluster) {
    let rule = json!({
        "apiGroups": ["policies.kubewarden.io"], "apiVersions": ["v1"],
        "resources": ["clusteradmissionpolicies", "admissionpolicies"],
        "operations": ["CREATE", "UPDATE"],
    });
    let validations = json!([
        {
            "expression": "oldObject == null || oldObject.spec.?mode.orValue('') == 'monitor' \
                || object.spec.?mode.orValue('') != 'monitor'",
            "message": "field cannot transition from protect to monitor",
        },
        {
            "expression": "oldObject == null || oldObject.spec.?policyServer.orValue('default') \
                == object.spec.?policyServer.orValue('default')",
            "message": "spec.policyServer: the field is immutable",
        },
        {"expression": "object.spec.module != 'refused'", "message": "no such module"},
    ]);
    let apply = |kind: &str, plural: &str, spec: Value| {
        let api_version = "admissionregistration.k8s.io/v1";
        let object = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": "kubewarden"}, "spec": spec,
        });
        cluster.apply(&format!("/apis/{api_version}/{plural}/kubewarden"), &object).ok();
    };
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    apply("ValidatingAdmissionPolicy", "validatingadmissionpolicies", policy);
    let binding = json!({"policyName": "kubewarden", "validationActions": ["Deny"]});
    apply("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", binding);

    let probe = json!({
        "apiVersion": API_VERSION, "kind": "ClusterAdmissionPolicy", "metadata": {"name": "probe"},
        "spec": {"module": "refused", "mutating": false, "rules": []},
    });
    wait_for("edits to be refused", || {
        cluster.post(&format!("{POLICIES}?dryRun=All"), &probe).message().contains("no such module")
    });
}
