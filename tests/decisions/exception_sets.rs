//! A set is short for entries that share their scope.

use picket::{Module, PodSecurity, Policy, Request};
use serde_json::json;

use crate::support::{ask, create, judge, pod, raw, refusal, with, yaml};

const SPEAKER: &str = "
exceptionSets:
  metallb-speaker:
    namespaces: [shop]
    images: [quay.io/metallb/speaker]
    reason: announces addresses over ARP
    owner: network
    reviewBy: 2001-06-30
    exceptions:
      - {control: hostNamespaces, fields: [hostNetwork]}
      - {control: capabilities, values: [NET_RAW]}
";

fn speaker(image: &str, capability: &str) -> serde_json::Value {
    let context = format!("securityContext: {{capabilities: {{add: [{capability}]}}}}");
    create(&pod(&format!("{{hostNetwork: true, containers: [{{image: '{image}', {context}}}]}}")))
}

#[test]
fn a_set_excuses_its_workload_even_past_its_review_date_and_is_named_in_the_audit_log() {
    let answer = judge(SPEAKER, &speaker("quay.io/metallb/speaker:v9", "NET_RAW")).allowed();
    assert_eq!(
        answer.audit["excused"],
        "set metallb-speaker; hostNamespaces: spec.hostNetwork is true; \
         capabilities: spec.containers[0].securityContext.capabilities.add[0] is \"NET_RAW\""
    );
}

#[test]
fn a_set_excuses_nothing_outside_its_scope() {
    judge(SPEAKER, &speaker("quay.io/metallb/speaker", "NET_ADMIN")).denied_for("NET_ADMIN");
    judge(SPEAKER, &speaker("metallb/speaker", "NET_RAW"))
        .denied_for("hostNetwork")
        .denied_for("NET_RAW");
    let elsewhere =
        with(speaker("quay.io/metallb/speaker", "NET_RAW"), json!({"namespace": "other"}));
    judge(SPEAKER, &elsewhere).denied_for("hostNetwork").denied_for("NET_RAW");
}

#[test]
fn an_entry_can_only_narrow_its_set() {
    let request = create(&pod("{hostPID: true, containers: [{name: app, image: agent}]}"));
    for (key, matching) in [("namespaces", "shop"), ("images", "agent"), ("containers", "app")] {
        for (of_set, of_entry) in [(matching, matching), (matching, "other"), ("other", matching)] {
            let entry = json!({"control": "hostNamespaces", key: [of_entry, "third"]});
            let settings = json!({"exceptionSets": {"a": {key: [of_set], "exceptions": [entry]}}});
            let denial = judge(&settings.to_string(), &request).denial;
            assert_eq!(
                denial.is_some_and(|it| it.contains("hostPID")),
                of_set != of_entry,
                "{settings}"
            );
        }
    }
}

#[test]
fn sets_and_the_list_add_up() {
    let settings = "
        exceptions: [{control: hostNamespaces, fields: [hostIPC]}]
        exceptionSets:
          b: {exceptions: [{control: hostNamespaces, fields: [hostPID]}]}
          a: {exceptions: [{control: hostNamespaces, fields: [hostNetwork]}]}
          unused: {exceptions: [{control: sysctls}]}
          removed: null";
    let answer =
        judge(settings, &create(&pod("{hostIPC: true, hostPID: true, hostNetwork: true}")));
    assert!(answer.allowed().audit["excused"].starts_with("set a; set b; hostNamespaces: "));
}

#[test]
fn the_entries_of_a_set_for_other_namespaces_are_not_read() {
    let sets = json!({
        "elsewhere": {"namespaces": ["other"], "exceptions": "unreadable"},
        "here": {"namespaces": ["shop"], "exceptions": [{"control": "hostNamespaces"}]},
    });
    let payload =
        json!({"request": create(&pod("hostPID: true")), "settings": {"exceptionSets": sets}});
    raw(Module::PodSecurity, payload.to_string().as_bytes()).allowed();
}

fn packed(entry: &str, set: &str) -> serde_json::Value {
    json!({"exceptionSets": format!("exceptions:\n- &hostNamespaces-1 {entry}\nsets:\n  'a': {set}")})
}

#[test]
fn a_packed_set_means_what_its_map_does_however_it_is_spelled() {
    let request = create(&pod("hostPID: true"));
    for (keys, is_excused) in [
        (r#""namespaces":["shop"],"#, true),
        (r#""namespaces":["a","sh*"],"#, true),
        (r#""namespaces":["a", "shop"],"#, true),
        (r#""namespaces":["sh\u006fp"],"#, true),
        (r#""namespaces":["a","shop-*","sho"],"#, false),
        (r#""namespaces": ["a"],"#, false),
        (r#""reason":"it's {'namespaces':['a']}\nsets:\n\\n","#, true),
        ("", true),
    ] {
        let json = format!(r#"{{{keys}"exceptions":[*hostNamespaces-1]}}"#);
        let requoted = (!json.contains('\\')).then(|| json.replace('"', "'"));
        for set in [json].into_iter().chain(requoted) {
            let settings = packed("{'control':'hostNamespaces'}", &set);
            let as_yaml = yaml(settings["exceptionSets"].as_str().unwrap())["sets"].take();
            for settings in [settings, json!({"exceptionSets": as_yaml})] {
                let denial = ask(Module::PodSecurity, &settings, &request).denial;
                assert_eq!(denial.is_some_and(|it| it.contains("hostPID")), !is_excused, "{set}");
            }
        }
    }
}

#[test]
fn a_packed_set_for_other_namespaces_is_not_read() {
    let mut settings = packed("{'control':'hostNamespaces'}", "{'exceptions':[*hostNamespaces-1]}");
    let text = settings["exceptionSets"].as_str().unwrap().to_owned();
    settings["exceptionSets"] = (text + "\n  'b': {'namespaces':['other'], unreadable").into();
    let payload = json!({"request": create(&pod("hostPID: true")), "settings": settings});
    raw(Module::PodSecurity, payload.to_string().as_bytes()).allowed();
}

#[test]
fn a_fault_in_packed_sets_is_named() {
    let (entry, set) = ("{'control':'hostNamespaces'}", "{'exceptions':[*hostNamespaces-1]}");
    for (settings, problem) in [
        (json!({"exceptionSets": ""}), "exceptionSets: must be a map"),
        (json!({"exceptionSets": "exceptions:\n  'a': {}"}), "exceptionSets: must be a map"),
        (packed(entry, "{}"), "exceptionSets: must be a map"),
        (packed(entry, "{'exceptions':[*hostPorts-1]}"), "exceptionSets.a.exceptions[0]: must be"),
        (
            packed(entry, "{'exceptions':[*hostNamespaces-2]}"),
            "exceptionSets.a.exceptions[0]: must",
        ),
        (packed(entry, "{'images':[*hostNamespaces-1]}"), "exceptionSets.a.images: is empty"),
        (
            packed(entry, "{'namespaces':null,'exceptions':[]}"),
            "exceptionSets.a.namespaces: must be",
        ),
        (packed("{", set), "exceptionSets.a.exceptions[0]: not readable as JSON"),
        (packed("{}", set), "exceptionSets.a.exceptions[0].control: is missing"),
    ] {
        let refusal = refusal(Module::PodSecurity, &settings).unwrap();
        assert!(refusal.contains(problem), "{refusal}");
    }
}

#[test]
fn the_index_finds_a_set_by_any_pattern_for_its_image() {
    let request = speaker("quay.io/metallb/speaker-7:v9", "NET_BIND_SERVICE").to_string();
    for pattern in ["*", "*/metallb/speaker-#", "*.io/*-#:v9", "quay.io/*/s?eaker-#*:v*", "*/*/*#"]
    {
        let set = |index: usize| {
            let images = [pattern.replace('#', &index.to_string())];
            (
                format!("s{index}"),
                json!({"images": images, "exceptions": [{"control": "hostNamespaces"}]}),
            )
        };
        let settings = json!({"exceptionSets": serde_json::Value::from_iter((0..200).map(set))});
        let policy = PodSecurity::from_json(&settings.to_string()).unwrap();
        let (verdict, findings) = policy.explain(Request::from_json(&request).unwrap());
        assert!(verdict.denial.is_none() && findings.len() == 1, "{pattern}");
    }
}

#[test]
fn an_explanation_is_abridged_only_if_that_cannot_change_the_verdict() {
    let set = |index: usize| {
        let field = if index == 199 { "hostIPC" } else { "hostPID" };
        let set = json!({"exceptions": [{"control": "hostNamespaces", "fields": [field]}]});
        (format!("s{index:03}"), set)
    };
    let settings = json!({"exceptionSets": serde_json::Value::from_iter((0..200).map(set))});
    let policy = PodSecurity::from_json(&settings.to_string()).unwrap();
    let explain = |spec: &str, may_abridge: bool| {
        let request = create(&pod(spec)).to_string();
        let it = policy.explain_with(Request::from_json(&request).unwrap(), true, may_abridge);
        assert_eq!(it.verdict.denial, None);
        (it.findings[0].excusing.len(), it.is_abridged)
    };
    assert_eq!(explain("hostPID: true", false), (199, false));
    assert_eq!(explain("hostPID: true", true), (64, true));
    assert_eq!(explain("hostIPC: true", true), (1, false));
}
