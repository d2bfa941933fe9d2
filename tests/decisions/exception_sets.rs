//! A set is short for entries that share their scope.

use picket::Module;
use serde_json::json;

use crate::support::{create, judge, pod, raw, with};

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
