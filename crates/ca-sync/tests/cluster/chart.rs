//! What the chart deploys, and what Helm makes of a copy.

use picket::{Module, Request};
use picket_testkit::cluster::{Scratch, stdout_of};
use serde_json::{Value, json};

use crate::fixture::{Release, SHARED, config_map_path};

/// What a chart sees at `path` when Helm reads `values`, decoded from base64.
pub fn as_helm_reads(values: &Value, path: &str) -> String {
    let chart = Scratch::create();
    chart.write("Chart.yaml", "{apiVersion: v2, name: workload-cluster, version: 1.0.0}");
    std::fs::create_dir(chart.path("templates")).unwrap();
    let keys: Vec<String> = path.split('.').map(|key| json!(key).to_string()).collect();
    let template = format!("pem: {{{{ index .Values {} | b64dec | toJson }}}}", keys.join(" "));
    chart.write("templates/ca.yaml", template);
    let values = chart.write("from-config-map.txt", values.as_str().unwrap());
    let mut helm = SHARED.helm();
    let rendered = stdout_of(helm.arg("template").arg(chart.path("")).arg("--values").arg(values));
    serde_json::from_str(rendered.split_once("pem: ").unwrap().1).unwrap()
}

#[test]
fn helm_reads_any_values_path() {
    let release = Release::install("paths", json!({}));
    let (root, tenant) = (release.rotate(), release.namespace("a", &[("picket/ca-hint", "paths")]));
    let path = "cluster.on.y.No.null.~.007.1e3.0x1F.1_000.<<.a: b.#c.- d.\"e'.é\n.*f.{g}";
    let selector = json!({"matchLabels": {"served-by": "paths"}});
    let settings = json!({
        "configMap": "paths",
        "namespaceSelector": selector,
        "valuesKey": "ca.yaml",
        "valuesPath": path,
    });
    let settings = SHARED.scratch().write("odd-paths.json", settings.to_string());
    release.once(&[], 0);

    release.once(&[&format!("--settings={}", settings.display())], 0);

    let data = tenant.copy().unwrap()["data"].take();
    assert_eq!(as_helm_reads(&data["ca.yaml"], path), root);
    assert_eq!(data.get("values"), None, "the key of the old settings is gone");
}

#[test]
fn the_account_reaches_one_secret_and_its_own_config_maps() {
    let release = Release::install("rbac", json!({"overlap": "1h", "prune": true}));
    let (root, tenant) = (release.rotate(), release.served("a"));
    let secrets = "/api/v1/namespaces/rbac-source/secrets";
    SHARED.post(secrets, &release.authority.secret("other", &root)).ok();
    release.once(&[], 0);
    let (account, namespace) = (&release.account, &tenant.namespace_path);
    let object =
        |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let apply = |namespace, name| account.apply(&config_map_path(namespace, name), &object(name));

    account.get(&format!("{secrets}?fieldSelector=metadata.name=ca")).ok();
    for refused in [
        account.get(&format!("{secrets}/other")),
        account.get(&format!("{secrets}?fieldSelector=metadata.name=other")),
        account.get(secrets),
        account.get("/api/v1/secrets?fieldSelector=metadata.name=ca"),
        account.get("/api/v1/namespaces/rbac/secrets"),
        account.patch(&release.secret_path(), &json!({})),
        account.delete(&release.secret_path()),
        account.get("/api/v1/configmaps"),
        account.get(&config_map_path("rbac", "rbac-ca-sync")),
        account.post(&format!("{namespace}/configmaps"), &object("other")),
        apply(&tenant.namespace, "other"),
        apply(&tenant.namespace, "rbac-history"),
        apply("rbac", "rbac-ca-sync"),
        account.delete(&format!("{namespace}/configmaps")),
        account.post("/api/v1/namespaces", &json!({"metadata": {"name": "rbac-new"}})),
        account.patch(namespace, &json!({"metadata": {"labels": {"a": "b"}}})),
        account.delete(namespace),
    ] {
        assert_eq!(refused.status, 403, "{}", refused.body);
        assert!(refused.message().contains(r#"rbac-ca-sync" cannot"#), "{}", refused.body);
    }
    let run = release.once(&["--secret=rbac-source/other"], 1);
    assert!(run.logged(&["cannot watch", "secrets", "forbidden"]) > 0);
}

#[test]
fn the_pod_is_restricted_and_has_no_fixed_user() {
    let placement = json!({
        "nodeSelector": {"role": "on"},
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": "pull"}],
        "priorityClassName": "system-cluster-critical",
    });
    let release = Release::install("pod", placement.clone());
    let mut pod = release.pod_template();
    pod["metadata"]["name"] = "ca-sync".into();

    // The namespace enforces Kubernetes' own `restricted`.
    let pod = SHARED.post("/api/v1/namespaces/pod/pods?dryRun=All", &pod).ok();

    let request =
        json!({"kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "object": pod});
    let policy = Module::PodSecurity.configure(r#"{"level": "restricted"}"#).unwrap();
    assert_eq!(policy.review(Request::from_json(&request.to_string()).unwrap()).denial, None);
    for fixed in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!pod.to_string().contains(fixed), "{fixed}");
    }
    for (key, value) in placement.as_object().unwrap() {
        assert_eq!(&pod["spec"][key], value);
    }
}
