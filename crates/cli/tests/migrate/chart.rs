//! What `import` and the chart must agree on, for both to be safe in an outage.

use std::collections::BTreeSet;
use std::process::Command;

use picket_testkit::cluster::stdout_of;
use picket_testkit::files::repository;
use serde_json::Value;

use crate::support::*;

fn calls(spec: &Value) -> BTreeSet<String> {
    let mut calls = BTreeSet::new();
    for rule in spec["rules"].as_array().unwrap() {
        for resource in rule["resources"].as_array().unwrap() {
            let (groups, versions) = (&rule["apiGroups"], &rule["apiVersions"]);
            calls.insert(format!("{groups} {versions} {resource} {}", rule["operations"]));
        }
    }
    calls
}

fn sorted(names: &Value) -> BTreeSet<String> {
    serde_json::from_value(names.clone()).unwrap()
}

#[test]
fn an_imported_pod_security_policy_has_the_charts_webhook() {
    for (mode, default) in [("protect", "enforce"), ("monitor", "audit")] {
        let mut helm = Command::new("helm");
        helm.arg("template").arg(repository("charts/picket"));
        helm.args(["--set", &format!("registry=example.com/picket,podSecurity.mode={mode}")]);
        helm.args(["--set", "podSecurity.settings.exempt.namespaces={zone}"]);
        let chart = parse(&stdout_of(&mut helm));
        let run = import_text(&format!(
            "apiVersion: pod-security.admission.config.k8s.io/v1\n\
             kind: PodSecurityConfiguration\ndefaults: {{{default}: restricted}}\n\
             exemptions: {{namespaces: [zone]}}"
        ));
        let [_, reservation, binding] = &parse(&run.stdout)[..] else { panic!("{}", run.stdout) };
        assert_eq!(reservation["spec"], chart[1]["spec"]);
        assert_eq!(binding["spec"]["validationActions"], chart[2]["spec"]["validationActions"]);

        let (imported, chart) = (run.spec(), &chart[0]["spec"]);
        for key in ["module", "mode", "failurePolicy", "matchConditions", "backgroundAudit"] {
            assert_eq!(imported[key], chart[key], "{key}");
        }
        assert_eq!(calls(&imported), calls(chart));
        let exempt = |spec: &Value| sorted(&spec["settings"]["exempt"]["namespaces"]);
        assert_eq!(imported["settings"]["exempt"].as_object().unwrap().len(), 1);
        assert_eq!(exempt(&imported), exempt(chart));
        let system = |spec: &Value| spec["namespaceSelector"]["matchExpressions"][0].clone();
        let (imported, chart) = (system(&imported), system(chart));
        assert_eq!([&imported["key"], &imported["operator"]], [&chart["key"], &chart["operator"]]);
        assert_eq!(sorted(&imported["values"]), sorted(&chart["values"]));
    }
}
