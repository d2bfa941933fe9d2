//! The guards among RKE2, Calico and Flux, as the chart installs them.

use std::fs;

use picket::Module;
use picket_deploy::Mode;
use picket_deploy::values::Release;
use picket_testkit::cluster::Cluster;
use picket_testkit::files::repository;
use picket_testkit::probe::Probe;
use serde_json::{Value, json};
use xtask::webhooks::Webhooks;

use crate::batch::problems;
use crate::fixture::*;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const CHARTS: &str = "/apis/helm.cattle.io/v1/namespaces/kube-system/helmcharts";
const LOCKED: &str = "until it is annotated picket/allow-delete=true";

fn install(cluster: &Cluster, key: &str, settings: Value) -> Webhooks {
    let values =
        json!({"podSecurity": {"enabled": false}, key: {"enabled": true, "settings": settings}});
    Webhooks::install(cluster, &render(&values.to_string())).unwrap()
}

/// A HelmChart as RKE2's controller leaves it.
fn create_chart(cluster: &Cluster, name: &str) {
    let mut chart = custom("HelmChart", name);
    chart["metadata"]["finalizers"] = json!(["wrangler.cattle.io/on-helm-chart-remove"]);
    cluster.post(CHARTS, &chart).ok();
}

#[test]
fn a_blocked_helmchart_goes_only_by_the_documented_handover() {
    let cluster = cluster();
    create_chart(&cluster, "rke2-calico");
    create_chart(&cluster, "metallb");
    cluster.delete(&format!("{CHARTS}/metallb")).ok();
    let mut webhooks = install(&cluster, "helmchartBlock", json!({}));
    kubectl(&cluster, "-n kube-system delete helmchart rke2-calico --wait=false")
        .fails_with("RKE2 may not uninstall it");

    let pending = run_documented(&cluster, "deletionTimestamp").ok().stdout;
    assert!(pending.starts_with("kube-system/metallb\n1 of "), "{pending}");
    cluster.patch(&format!("{CHARTS}/metallb"), &json!({"metadata": {"finalizers": null}})).ok();

    webhooks.stop_server();
    run_from_page(&cluster, "policies/helmchart-block/README.md", "annotate helmchart").ok();
    assert_eq!(cluster.get(&format!("{CHARTS}/rke2-calico")).status, 404);
}

#[test]
fn a_rule_for_a_custom_kind_guards_its_crd() {
    let cluster = cluster();
    let rules = json!([
        {"group": "example.com", "kind": "Widget", "resource": "widget", "names": ["a"], "allowUsers": ["ops"]},
        {"group": "*.cattle.io", "kind": "*", "resource": "*", "namespaces": ["shop"]},
        {"group": "argoproj.io", "kind": "Rollout", "resource": "rollouts", "names": ["a"]},
        {"group": "apiextensions.k8s.io", "kind": "CustomResourceDefinition", "names": ["*.argoproj.io"],
         "resource": "customresourcedefinitions", "allowGroups": ["release"], "message": "ask the release team"},
    ]);
    let _webhooks = install(&cluster, "deleteGuard", json!({"rules": rules}));
    let delete = |name: &str, user: &str, groups: &[&str]| {
        Probe::delete(format!("{CRDS}/{name}")).by(user, groups).send(&cluster)
    };
    for name in ["widgets.example.com", "helmcharts.helm.cattle.io"] {
        assert!(delete(name, "someone", &[]).message().contains(LOCKED), "{name}");
        kubectl(&cluster, &format!("annotate crd {name} picket/allow-delete=true")).ok();
        delete(name, "someone", &[]).ok();
        kubectl(&cluster, &format!("annotate crd {name} picket/allow-delete-")).ok();
    }
    delete("widgets.example.com", "ops", &[]).ok();
    assert!(delete("helmcharts.helm.cattle.io", "ops", &[]).message().contains(LOCKED));
    delete("tiers.crd.projectcalico.org", "someone", &[]).ok();

    // The user's own rule for a CRD is the only one.
    assert!(delete("rollouts.argoproj.io", "someone", &[]).message().contains("ask the release"));
    delete("rollouts.argoproj.io", "someone", &["release"]).ok();
}

#[test]
fn each_calico_example_guards_the_built_in_tiers_of_its_version() {
    let cluster = cluster();
    let old = ["adminnetworkpolicy", "baselineadminnetworkpolicy"];
    let new = ["kube-admin", "kube-baseline"];
    ensure_tiers(&cluster, &[&["default"][..], &old, &new].concat());
    let delete = |path: String| Probe::delete(path).send(&cluster);
    let delete_tier = |name: &str| delete(format!("/apis/crd.projectcalico.org/v1/tiers/{name}"));
    let delete_crd = || delete(format!("{CRDS}/tiers.crd.projectcalico.org"));
    for (example, guarded, free) in [("3.30", old, new), ("3.32", new, old)] {
        let file = repository(&format!("charts/picket/examples/calico-{example}.yaml"));
        let policies = render(&fs::read_to_string(file).unwrap());
        let _webhooks = Webhooks::install(&cluster, &policies).unwrap();
        for name in ["default"].into_iter().chain(guarded) {
            assert!(delete_tier(name).message().contains("is protected"), "{example}: {name}");
        }
        for name in free {
            delete_tier(name).ok();
        }
        assert!(delete_crd().message().contains(LOCKED), "{example}");
        run_documented(&cluster, "annotate crd tiers").ok();
        delete_crd().ok();
        kubectl(&cluster, "annotate crd tiers.crd.projectcalico.org picket/allow-delete-").ok();
    }
}

#[test]
fn a_guard_that_would_never_be_called_is_refused() {
    let (use_policy, use_rbac) = (Some("use a ValidatingAdmissionPolicy"), Some("only RBAC"));
    let cases = [
        ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", use_policy),
        ("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding", use_rbac),
        ("admissionregistration.k8s.io", "*Policy", use_rbac),
        ("admissionregistration.*", "*", use_policy),
        ("*", "MutatingWebhookConfiguration", use_policy),
        ("*", "*WebhookConfiguration", use_policy),
        ("*.k8s.io", "ValidatingWebhookConfig*", use_policy),
        ("*", "AcmeWebhookConfiguration", None),
        ("*", "Validating*", None),
        ("*.k8s.io", "*", None),
        ("example.com", "MutatingWebhookConfiguration", None),
        ("admissionregistration.example.com", "Hook", None),
    ];
    for (module, key, name) in [
        (Module::DeleteGuard, "names", json!(["mesh"])),
        (Module::SingletonName, "name", json!("mesh")),
    ] {
        let settings = cases.map(|(group, kind, _)| {
            json!({"rules": [{"group": group, "kind": kind, "resource": "*", key: name}]})
        });
        let values = settings.clone().map(|settings| {
            let guard = json!({"enabled": true, "settings": settings});
            json!({"podSecurity": {}, picket_deploy::values_key(module): guard})
        });
        for ((settings, problem), (.., advice)) in settings.iter().zip(problems(&values)).zip(cases)
        {
            let refusal = Release::of_settings(&[module], settings, Mode::Protect, REGISTRY)
                .err()
                .map(|error| error.to_string());
            assert_eq!(problem.split_once(".settings.").map(|it| it.1), refusal.as_deref());
            assert_eq!(refusal.is_some(), advice.is_some(), "{settings}");
            assert!(problem.contains(advice.unwrap_or_default()), "{problem}");
        }
    }
    template(
        "deleteGuard: {enabled: true, settings: {rules: [{group: admissionregistration.k8s.io,
           kind: ValidatingWebhookConfiguration, resource: validatingwebhookconfigurations, names: [mesh]}]}}",
    )
    .fails_with("deleteGuard.settings.rules[0].group: the API server never calls a webhook");
}

#[test]
fn the_api_server_keeps_webhook_configurations_from_webhooks() {
    let cluster = cluster();
    let rule = json!({"group": "*", "kind": "*", "resource": "*", "names": ["clusterwide-*"]});
    let _webhooks = install(&cluster, "deleteGuard", json!({"rules": [rule]}));
    let name = "clusterwide-picket-delete-guard-protect";
    kubectl(&cluster, &format!("create clusterrole {name} --non-resource-url=/a --verb=get")).ok();
    kubectl(&cluster, &format!("delete clusterrole {name}")).fails_with("is protected");
    kubectl(&cluster, &format!("delete validatingwebhookconfiguration {name} --dry-run=server"))
        .ok();
}

#[test]
fn a_helmrelease_that_sets_the_ca_itself_is_left_alone_with_a_warning() {
    let cluster = cluster();
    let _webhooks = install(&cluster, "caHint", json!({"helmReleases": ["cluster"]}));
    let own = json!({
        "kind": "Secret", "name": "bundle", "valuesKey": "ca", "targetPath": "additional_ca_delayed_update",
    });
    for spec in
        [json!({"valuesFrom": [own]}), json!({"values": {"additional_ca_delayed_update": "YQ=="}})]
    {
        let mut release = custom("HelmRelease", "cluster");
        release["spec"] = spec.clone();
        let created = try_create(&cluster, "-n tenant", &release).ok();
        created.warns_of("additional_ca_delayed_update");
        assert_eq!(serde_json::from_str::<Value>(&created.stdout).unwrap()["spec"], spec);
    }
}
