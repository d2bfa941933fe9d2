//! No control can be added or tightened without the condition following it.
//!
//! These tests change one field of a compliant pod at a time. The fields come from the controls
//! themselves, so a new one is tried without anybody listing it here.

use std::collections::{BTreeMap, BTreeSet};

use cel::{Context, Env, Program};
use picket::pod_security::{Control, Field, Level, Owner, Profile, Values, Version, allowed};
use picket_deploy::compliant::{condition, is_too_lax};
use picket_testkit::files::recorded_request;
use picket_testkit::pods;
use serde_json::{Value, json};

use crate::{findings, kind_of, module, profile};

const LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

fn profiles() -> impl Iterator<Item = Profile> {
    let at = |level| (0..=Version::NEWEST_MINOR).map(move |minor| profile(level, minor));
    [Level::Baseline, Level::Restricted].into_iter().flat_map(at)
}

/// Whether the condition holds. The real API server takes only valid pods, and only known fields.
fn is_sent_on(program: &Program, object: &Value) -> bool {
    let mut context = Context::default();
    context.add_variable("object", object).unwrap();
    context
        .add_variable("request", json!({"operation": "CREATE", "kind": kind_of(object)}))
        .unwrap();
    match program.execute(&context) {
        Ok(cel::Value::Bool(holds)) => holds,
        other => panic!("{other:?} for {object}"),
    }
}

/// Sets the field at `keys`, or removes it if the value is null.
fn set(mut at: &mut Value, keys: &[&str], value: &Value) {
    let Some((last, parents)) = keys.split_last() else { return };
    for &key in parents {
        let is_list = matches!(key, "ports" | "volumes" | "sysctls") || LISTS.contains(&key);
        if at[key].is_null() {
            at[key] = if is_list { json!([{"name": "app"}]) } else { json!({}) };
        }
        at = if is_list { &mut at[key][0] } else { &mut at[key] };
    }
    at[last] = value.clone();
    at.as_object_mut().unwrap().retain(|_, value| !value.is_null());
}

/// Values that may break a field's control: those that the field names, and those that some profile
/// allows, since another may not.
fn values_for(field: &Field) -> Vec<Value> {
    let mut texts = vec!["odd"];
    if let Values::OneOf(words) = field.values {
        texts.extend(words);
    }
    texts.extend(match field.control {
        Control::Capabilities => allowed::BASELINE_CAPABILITIES.to_vec(),
        Control::Sysctls => allowed::SYSCTLS.iter().map(|row| row.0).collect(),
        Control::SeLinuxOptions => allowed::SELINUX_TYPES.iter().map(|row| row.0).collect(),
        _ => vec!["RuntimeDefault", "Localhost", "Default", "runtime/default", "localhost/own"],
    });
    let texts = texts.into_iter().flat_map(|text| [json!(text), json!([text])]);
    let others = [json!(null), json!(true), json!(false), json!(0), json!(1), json!({})];
    texts.chain(others).collect()
}

/// Pods with one change to this field, in each place where it can stand.
fn changed_pods(field: &Field) -> Vec<Value> {
    let keys: Vec<&str> = field.name.split('.').collect();
    let mut paths = Vec::new();
    if keys[0] == "metadata" {
        let legacy = [
            "container.apparmor.security.beta.kubernetes.io/app",
            "container.seccomp.security.alpha.kubernetes.io/app",
            "seccomp.security.alpha.kubernetes.io/pod",
        ];
        paths.extend(legacy.map(|key| [&keys[..], &[key]].concat()));
    } else if keys == ["volumes"] {
        paths.push(vec!["spec", "volumes", "aFutureSource"]);
    } else {
        if field.owner != Owner::Container {
            paths.push([&["spec"], &keys[..]].concat());
        }
        if field.owner != Owner::Pod {
            paths.extend(LISTS.map(|list| [&["spec", list], &keys[..]].concat()));
        }
    }
    let mut changed = Vec::new();
    for (path, value) in
        paths.iter().flat_map(|it| values_for(field).into_iter().map(move |value| (it, value)))
    {
        let mut pod = pods::compliant();
        if LISTS.contains(&path[1]) {
            pod["spec"][path[1]] = pod["spec"]["containers"].clone();
        }
        set(&mut pod, path, &value);
        changed.push(pod);
    }
    // Windows pods and those in a user namespace are spared some controls, from some version on.
    if field.can_be_unset {
        for (key, value) in [("os", json!({"name": "windows"})), ("hostUsers", json!(false))] {
            let lacking = changed_by_removal(&keys).into_iter().map(|mut pod| {
                pod["spec"][key] = value.clone();
                pod
            });
            changed.extend(lacking);
        }
        changed.extend(changed_by_removal(&keys));
    }
    changed
}

/// Pods that lack the field, or something around it, in both the pod and its container.
fn changed_by_removal(keys: &[&str]) -> Vec<Value> {
    let without = |length: usize| {
        let mut pod = pods::compliant();
        for start in [&["spec"][..], &["spec", "containers"]] {
            let path = [start, &keys[..length]].concat();
            let pointer = format!("/{}", path.join("/")).replace("containers", "containers/0");
            if pod.pointer(&pointer).is_some() {
                set(&mut pod, &path, &Value::Null);
            }
        }
        pod
    };
    (1..=keys.len()).map(without).collect()
}

/// Whether the API server could have decoded it: these fields are never left out of their objects,
/// and a volume always gets a source.
fn is_as_decoded(value: &Value) -> bool {
    let is_whole = |(key, value): (&String, &Value)| match key.as_str() {
        "seccompProfile" | "appArmorProfile" => value.get("type").is_some(),
        "sysctls" => value[0].get("name").is_some(),
        "volumes" => value[0].as_object().is_some_and(|volume| volume.len() > 1),
        _ => is_as_decoded(value),
    };
    match value {
        Value::Object(fields) => fields.iter().all(is_whole),
        Value::Array(items) => items.iter().all(is_as_decoded),
        _ => true,
    }
}

#[test]
fn every_field_of_every_control_is_sent_on_when_it_is_at_fault() {
    let (mut changes, mut faulty) = (BTreeMap::new(), BTreeMap::<String, BTreeSet<usize>>::new());
    let mut all_pods = Vec::new();
    for profile in profiles() {
        let (module, faulty) = (module(profile), faulty.entry(condition(profile)).or_default());
        for field in Control::ALL.iter().flat_map(|control| control.fields(profile)) {
            let key = (field.control.name(), field.name, field.can_be_unset);
            let range = changes.entry(key).or_insert_with(|| {
                let start = all_pods.len();
                let is_readable =
                    |pod: &Value| is_as_decoded(pod) && findings(&module, pod).is_some();
                all_pods.extend(changed_pods(field).into_iter().filter(is_readable));
                start..all_pods.len()
            });
            let mut is_shown = false;
            for index in range.clone() {
                let found = findings(&module, &all_pods[index]).unwrap();
                is_shown |= matches!(&found[..], [it] if (it.control, it.field) == (field.control, field.name));
                faulty.extend((!found.is_empty()).then_some(index));
            }
            assert!(
                is_shown,
                "at {profile}, no pod here breaks just {key:?}: add one to this test"
            );
        }
    }
    for (condition, indexes) in faulty {
        let program = Env::stdlib().compile(&condition).unwrap();
        assert!(!is_sent_on(&program, &pods::compliant()));
        for pod in indexes.into_iter().map(|index| &all_pods[index]) {
            assert!(is_sent_on(&program, pod), "{pod} is let through by {condition}");
        }
    }
}

#[test]
fn an_unknown_field_or_kind_is_sent_on() {
    let pod = recorded_request("pod-create-typical")["object"].take();
    for level in [Level::Baseline, Level::Restricted] {
        let program =
            Env::stdlib().compile(&condition(profile(level, Version::NEWEST_MINOR))).unwrap();
        assert!(!is_sent_on(&program, &pod));
        for place in [
            "",
            "/securityContext",
            "/securityContext/seccompProfile",
            "/volumes/1",
            "/containers/1",
            "/containers/0/securityContext",
            "/containers/0/securityContext/capabilities",
        ] {
            let mut future = pod.clone();
            future.pointer_mut(&format!("/spec{place}")).expect(place)["future"] = true.into();
            assert!(is_sent_on(&program, &future), "{place}");
        }
        for (list, place) in [("initContainers", ""), ("ephemeralContainers", "/securityContext")] {
            let mut future = pod.clone();
            future["spec"][list] = pod["spec"]["containers"].clone();
            assert!(!is_sent_on(&program, &future));
            future.pointer_mut(&format!("/spec/{list}/1{place}")).unwrap()["future"] = true.into();
            assert!(is_sent_on(&program, &future), "{list}");
        }
        let mut newer = pod.clone();
        newer["spec"]["evictionResponders"] = json!([{"name": "example.com/drain", "priority": 1}]);
        newer["spec"]["securityContext"]["seccompProfile"] =
            json!({"type": "Localhost", "localhostProfile": "own"});
        assert!(!is_sent_on(&program, &newer));
        newer["spec"]["containers"][0]["securityContext"]["capabilities"]["ambient"] =
            json!(["NET_BIND_SERVICE"]);
        assert!(is_sent_on(&program, &newer));

        let mut custom = pods::in_controller("Deployment", &pod);
        assert!(!is_sent_on(&program, &custom));
        custom["apiVersion"] = "example.com/v1".into();
        assert!(is_sent_on(&program, &custom));
    }
}

#[test]
fn a_condition_left_over_from_another_profile_is_recognised() {
    let [baseline, restricted] = [Level::Baseline, Level::Restricted].map(|it| profile(it, 34));
    assert!(is_too_lax(&condition(baseline), restricted));
    assert!(is_too_lax(&condition(profile(Level::Restricted, 18)), restricted));
    assert!(is_too_lax(&condition(profile(Level::Restricted, 37)), restricted));
    assert!(!is_too_lax(&condition(restricted), restricted));
    assert!(!is_too_lax(&condition(restricted), baseline));
    assert!(!is_too_lax(&condition(baseline), profile(Level::Privileged, 34)));
    assert!(!is_too_lax("request.namespace != 'shop'", restricted));
}
