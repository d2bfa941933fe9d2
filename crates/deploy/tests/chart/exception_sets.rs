//! Exception sets from several values files.

use fastrand::Rng;
use picket::{Module, PodSecurity, Request};
use picket_deploy::values::Release;
use picket_deploy::{PolicySpec, check_size, unpack_sets};
use picket_testkit::admission;
use picket_testkit::cluster::Cluster;
use picket_testkit::files::repository;
use picket_testkit::kubewarden::install_crds;
use picket_testkit::pods;
use serde_json::{Value, json};
use xtask::webhooks::{Webhooks, policies_in};

use crate::fixture::*;

const NETWORK_TEAM: &str = "
podSecurity:
  mode: protect
  settings:
    level: baseline
    exceptionSets:
      speaker:
        namespaces: [shop]
        reviewBy: 2027-06-30
        exceptions:
          - {control: hostNamespaces, fields: [hostNetwork]}
          - {control: runAsNonRoot} # Excuses nothing at this level.
      retired:
        exceptions: [{control: hostNamespaces, fields: [hostIPC]}]
";
const MONITORING_TEAM: &str = "
podSecurity:
  settings:
    exceptionSets:
      exporter:
        namespaces: [tenant]
        exceptions: [{control: hostNamespaces, fields: [hostPID]}]
      retired: null
";

/// The sets of a policy, as any YAML reader sees them.
fn sent_sets(spec: &Value) -> Value {
    let text = spec["settings"]["exceptionSets"].as_str().unwrap();
    picket_yaml::single(text).unwrap().value["sets"].take()
}

#[test]
fn the_chart_and_the_crate_pack_alike_and_lose_nothing() {
    let texts = ["plain", "it's", "\"a\" \\n\n", "<é&>", "]}\nsets:", "[*a-1]", "# {{ x }}: ~"];
    let sets = Value::from_iter(texts.iter().enumerate().map(|(index, text)| {
        let entries = json!([
            {"control": "hostPorts", "values": [8080, "9*"]},
            {"control": "hostPathVolumes", "values": [text], "readOnly": true},
        ]);
        (index.to_string(), json!({"namespaces": ["a"], "reason": text, "exceptions": entries}))
    }));
    let values = json!({"podSecurity": {"settings": {"exceptionSets": sets}}});
    let spec = render(&values.to_string())[0]["spec"].take();
    assert_eq!(sent_sets(&spec), sets);
    assert_eq!(spec["settings"].to_string().matches("'hostPorts'").count(), 1);
    let mut settings =
        Release::new("picket", values).unwrap().policies.remove(0).policy.spec.settings;
    assert_eq!(settings["exceptionSets"], spec["settings"]["exceptionSets"]);
    unpack_sets(&mut settings);
    assert_eq!(settings["exceptionSets"], sets);
}

#[test]
fn each_values_file_keeps_its_sets_unless_a_later_one_removes_them() {
    let rendered = template_files(&[NETWORK_TEAM, MONITORING_TEAM]).ok().stdout;
    let policies = policies_in(&rendered).unwrap();
    let speaker = &sent_sets(&policies[0]["spec"])["speaker"];
    assert_eq!(speaker["exceptions"][1], json!({"control": "runAsNonRoot"}));
    assert_eq!(speaker["reviewBy"], "2027-06-30");

    let cluster = cluster();
    let _webhooks = Webhooks::install(&cluster, &policies).unwrap();
    for (namespace, excused) in [("shop", "hostNetwork"), ("tenant", "hostPID")] {
        for field in ["hostNetwork", "hostPID", "hostIPC"] {
            let mut pod = pods::compliant();
            pod["spec"][field] = true.into();
            let response = cluster.dry_run(namespace, &pod);
            assert_eq!(response.is_success(), field == excused, "{field} in {namespace}");
            assert_eq!(response.message().contains(&format!("{field}=true")), field != excused);
        }
    }
}

#[test]
fn an_upgrade_that_keeps_the_values_revokes_a_set_that_is_null() {
    let cluster = Cluster::start();
    install_crds(&cluster);
    deploy(&cluster, NETWORK_TEAM).ok();
    let mut helm = cluster.helm();
    helm.args(["upgrade", "picket"]).arg(repository("charts/picket"));
    helm.args(["--reset-then-reuse-values", "--values"]);
    Outcome::of(helm.arg(cluster.scratch().write("later.yaml", MONITORING_TEAM))).ok();
    let spec = installed(&cluster)[0]["spec"].take();
    assert_eq!(
        Vec::from_iter(sent_sets(&spec).as_object().unwrap().keys()),
        ["exporter", "speaker"]
    );
    assert_eq!(spec["mode"], "protect");
}

#[test]
fn sets_that_cannot_fit_the_servers_config_map_are_refused() {
    let values = |defaults_server: &str| {
        let set = |index: usize| {
            let entry =
                json!({"control": "capabilities", "containers": vec![format!("c{index}"); 100]});
            (format!("set-{index}"), json!({"reason": "<é", "exceptions": [entry]}))
        };
        let sets = Value::from_iter((0..900).map(set));
        let defaults = json!({"enabled": true, "policyServer": defaults_server});
        json!({"podSecurity": {"settings": {"exceptionSets": sets}}, "podDefaults": defaults})
            .to_string()
    };
    // Both policies hold the sets, which fit once. The chart and the crate count the same bytes.
    let policies = render(&values("b")).into_iter().map(|policy| {
        let name = policy["metadata"]["name"].as_str().unwrap().replace("-on-b", "");
        (name, PolicySpec { policy_server: None, ..PolicySpec::read(&policy["spec"]).unwrap() })
    });
    let policies = Vec::from_iter(policies);
    let problem = check_size(policies.iter().map(|(name, spec)| (&**name, spec))).unwrap_err();
    template(&values("default")).fails_with(&problem);
}

#[test]
fn a_thousand_sets_are_installed_with_pod_defaults_and_both_modules_follow_them() {
    let set = |index: usize| {
        let unset = |control: &str, field: &str| json!({"control": control, "fields": [format!("securityContext.{field}")], "values": [null], "appliesTo": ["regular"]});
        let set = json!({
            "namespaces": [if index == 500 { "shop".into() } else { format!("team-{index}") }],
            "images": ["example.com/app"], "containers": ["app"],
            "reason": "The vendor's image runs a setuid helper, and builds in user namespaces. The vendor has \
                       promised an image that needs neither by next summer",
            "owner": "platform-team@example.com", "reviewBy": "2027-06-30",
            "exceptions": [
                unset("allowPrivilegeEscalation", "allowPrivilegeEscalation"),
                unset("seccompProfile", "seccompProfile.type"),
                unset("capabilities", "capabilities.drop"),
                {"control": "hostNamespaces", "fields": ["hostNetwork"]},
                {"control": "hostPathVolumes", "values": [format!("/var/lib/team-{index}")]},
            ],
        });
        (format!("team-{index}-deployment-app"), set)
    };
    let sets = Value::from_iter((0..1000).map(set));
    assert!(sets.to_string().len() > 800_000, "{}", sets.to_string().len());
    let pod_security = json!({"mode": "protect", "settings": {"exceptionSets": sets}});
    let cluster = Cluster::start();
    install_crds(&cluster);
    cluster.create_namespace("shop", &[]);
    let values = json!({"podSecurity": pod_security, "podDefaults": {"enabled": true}});
    deploy(&cluster, &values.to_string()).ok();
    let _webhooks = Webhooks::install(&cluster, &installed(&cluster)).unwrap();

    let mut pod = plain_pod("app");
    pod["spec"]["securityContext"] = json!({"runAsUser": 1000});
    pod["spec"]["hostNetwork"] = true.into();
    let admitted = cluster.dry_run("shop", &pod).ok()["spec"].to_string();
    assert!(admitted.contains("runAsNonRoot") && !admitted.contains("seccompProfile"));
    assert!(cluster.dry_run("default", &pod).message().contains("hostNetwork=true"));
}

#[test]
fn pod_defaults_does_the_same_with_what_it_is_sent_as_with_the_whole_sets() {
    let mut mattered = 0;
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let request = admission::create(&pods::generate(seed)).to_string();
        let request = Request::from_json(&request).unwrap();
        let mut sets = json!({});
        for (index, finding) in PodSecurity::default().explain(request.clone()).1.iter().enumerate()
        {
            let mut entry = json!(finding.suggestion.as_ref().unwrap());
            entry.as_object_mut().unwrap().retain(|key, _| key == "control" || random.bool());
            let set = json!({"deployers": {"users": ["flux"]}, "exceptions": [entry]});
            sets[format!("s{index}")] = random.bool().then_some(set).into();
        }
        let whole = json!({"exceptionSets": sets});
        let values = json!({"podSecurity": {"settings": whole}, "podDefaults": {"enabled": true}});
        let planned = Release::new("picket", values).unwrap().policies;
        let sent = planned.iter().find(|it| it.module == Module::PodDefaults).unwrap();
        let [whole, sent, without] = [&whole, &sent.policy.spec.settings, &json!({})].map(|it| {
            let policy = Module::PodDefaults.configure(&it.to_string()).unwrap();
            policy.review(request.clone()).mutated_object.map(|it| it.to_string())
        });
        assert_eq!(sent, whole, "{sets}");
        mattered += usize::from(whole != without);
    }
    assert!(mattered > 20, "{mattered}");
}
