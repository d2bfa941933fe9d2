//! The values schema: made from the modules' own, and as strict as they are.

use fastrand::Rng;
use picket::Module;
use picket_deploy::Mode;
use picket_deploy::values::Release;
use picket_testkit::files::repository;
use serde_json::{Value, json};

use crate::batch::{fit_schema, problems};
use crate::fixture::{REGISTRY, template};
use crate::generate::pick;

/// Settings that give every key, with the place in the values where they go.
fn complete_settings() -> [(Module, &'static str, Value); 5] {
    let selector = json!({
        "matchLabels": {"team": "a"},
        "matchExpressions": [{"key": "stage", "operator": "In", "values": ["live"]}],
    });
    let pod_security = json!({
        "level": "restricted", "version": "v1.34", "controllers": "warn",
        "exempt": {"namespaces": ["a"], "users": ["a"], "groups": ["a"], "runtimeClasses": ["a"]},
        "workloads": [{"group": "a.io", "kind": "A", "resource": "as", "templates": ["spec.template"]}],
        "exceptions": [{
            "control": "capabilities", "namespaces": ["a"], "containers": ["a"], "images": ["a"],
            "appliesTo": ["init"],
            "fields": ["securityContext.capabilities.add"], "values": ["NET_ADMIN"], "reason": "a",
        }],
        "exceptionSets": {"a": {
            "namespaces": ["a"], "containers": ["a"], "images": ["a"], "reason": "a", "owner": "a",
            "reviewBy": "2027-06-30", "exceptions": [{"control": "hostNamespaces", "fields": ["hostPID"]}],
        }},
        "podDefaults": true,
    });
    let singleton = json!({
        "group": "a.io", "kind": "A", "resource": "as", "name": "a", "namespace": "a", "message": "a",
    });
    let guarded = json!({
        "group": "a.io", "kind": "A", "resource": "as", "names": ["a"], "namespaces": ["a"],
        "selector": selector, "unlockAnnotation": "a", "allowUsers": ["a"], "allowGroups": ["a"],
        "message": "a",
    });
    let ca_hint = json!({
        "namespaceSelector": selector, "configMap": "a", "valuesKey": "a", "valuesPath": "a",
        "helmReleases": ["a"],
    });
    [
        (Module::PodSecurity, "podSecurity", pod_security),
        (Module::HelmChartBlock, "helmchartBlock", json!({"names": ["a"], "message": "a"})),
        (Module::SingletonName, "singletonName", json!({"rules": [singleton]})),
        (Module::DeleteGuard, "deleteGuard", json!({"rules": [guarded]})),
        (Module::CaHint, "caHint", ca_hint),
    ]
}

/// The JSON pointers of everything inside a value.
pub fn pointers(value: &Value, at: &str) -> Vec<String> {
    let below = |key: &dyn std::fmt::Display, value| {
        let at = format!("{at}/{key}");
        pointers(value, &at).into_iter().chain([at])
    };
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, it)| below(key, it)).collect(),
        Value::Array(list) => {
            list.iter().enumerate().flat_map(|(key, it)| below(&key, it)).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn helm_and_the_modules_refuse_the_same_spellings() {
    let text = std::fs::read_to_string(repository("charts/picket/values.schema.json"));
    let schema: Value = serde_json::from_str(&text.unwrap()).unwrap();
    let long = "a".repeat(64);
    let spellings = [
        "",
        " ",
        "a",
        "A",
        "a b",
        "a*",
        "A?",
        "*",
        "-a",
        "a-",
        "a_b",
        "a.b",
        "a..b",
        ".",
        "..",
        ".a",
        "a/b",
        "A/b",
        "a/b/c",
        "apps/v1",
        "a%",
        "a.*.b",
        "a[0]",
        "é",
        "a\n",
        "Exists",
        "baseline",
        "privileged",
        "securityContext",
        "securityContext.capabilites.add",
        "hostPorts",
        "pod",
        "picket/ca-hint",
        "v1.",
        &long,
    ];
    let images = "a/B a:B a: :a /a a/ a//b a@ a@sha256:0 a:1@b:2 a:1:2 a:1/b a.b:1/c:2 [::1]:1/a \
                  a_b/c a_b.c/d a.b/c_d https://a.b/c */a/b *.a/* A.b/c/D a+b a:1+b a@b@c";
    let spellings = Vec::from_iter(spellings.into_iter().chain(images.split(' ')));
    let mut disagreements = Vec::new();
    for (module, key, settings) in complete_settings() {
        template(&json!({key: {"enabled": true, "settings": settings}}).to_string()).ok();
        let validator = jsonschema::draft7::new(&schema["definitions"][module.name()]).unwrap();
        for pointer in pointers(&settings, "") {
            let texts = spellings.iter().map(|&text| json!(text));
            let is_text = settings.pointer(&pointer).unwrap().is_string();
            let others = [json!(null), json!(1), json!(true), json!([]), json!({})];
            for spelling in texts.filter(|_| is_text).chain(others) {
                let mut changed = settings.clone();
                *changed.pointer_mut(&pointer).unwrap() = spelling.clone();
                // The chart needs the plural, and the module does not.
                if pointer.ends_with("/resource") && spelling.is_null() {
                    continue;
                }
                let is_valid = module.configure(&changed.to_string()).is_ok();
                // Helm itself is slow, so it is asked only about what the schema lets through.
                let values = json!({key: {"settings": changed}}).to_string();
                let passes =
                    validator.is_valid(&changed) && (is_valid || template(&values).succeeded);
                if passes != is_valid {
                    disagreements.push(format!("{key}{pointer}: {spelling} is valid: {is_valid}"));
                }
            }
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}

/// Text at the edges of some rule: a length, a blank, a separator in the wrong place.
fn borderline(random: &mut Rng, valid: &str) -> String {
    const PIECES: [&str; 20] = [
        "a", "A", "0", ".", "-", "_", "/", ":", "@", "*", "?", "%", "é", " ", "\n", "\u{a0}",
        "\u{2003}", "\u{feff}", "\u{92}", "v1.",
    ];
    let piece = |random: &mut Rng| match random.u8(..6) {
        0 => valid.to_owned(),
        1 | 2 => {
            let length =
                random.choice([19, 32, 63, 128, 253, 304]).unwrap() + random.usize(..3) - 1;
            let unit = random.choice(["a", "a", "1", "A", "*", "a.", "é"]).unwrap();
            unit.repeat(length - 1) + "1"
        }
        _ => random.choice(PIECES).unwrap().to_owned(),
    };
    (0..random.usize(1..=3)).map(|_| piece(random)).collect()
}

#[test]
fn helm_and_the_modules_refuse_the_same_borderline_settings() {
    let numbers = json!([-1, 0, 1.5, 65_536, 4e9, 1e19, 1e30]);
    let mut disagreements = Vec::new();
    for (module, key, settings) in complete_settings() {
        let (mut random, pointers) = (Rng::with_seed(1), pointers(&settings, ""));
        let changes = Vec::from_iter((0..pointers.len() * 60).map(|_| {
            let pointer = random.choice(&pointers).unwrap();
            match settings.pointer(pointer).unwrap() {
                Value::String(valid) if random.u8(..20) > 0 => {
                    (pointer, json!(borderline(&mut random, valid)))
                }
                Value::Object(map) => {
                    let mut map = map.clone();
                    let removed = random.choice(Vec::from_iter(map.keys().cloned())).unwrap();
                    let value = map.remove(&removed).unwrap();
                    if random.bool() {
                        // YAML has no room for a longer key.
                        let key = borderline(&mut random, &removed).replace('é', "e");
                        map.insert(key.chars().take(500).collect(), value);
                    }
                    (pointer, map.into())
                }
                _ => (pointer, pick(&mut random, numbers.clone())),
            }
        }));
        let cases = Vec::from_iter(changes.iter().map(|(pointer, value)| {
            let mut changed = settings.clone();
            *changed.pointer_mut(pointer).unwrap() = value.clone();
            changed
        }));
        // The templates only ever see what the schema has let through.
        let fit = fit_schema(module, &cases);
        let values = cases.iter().zip(&fit).map(|(case, &fits)| {
            let mut values = json!({"podSecurity": {}});
            values[key] = json!({"enabled": true, "settings": if fits { case } else { &settings }});
            values
        });
        let problems = problems(&Vec::from_iter(values));
        let mut accepted = 0;
        for (index, (pointer, value)) in changes.iter().enumerate() {
            let passes = fit[index] && problems[index].is_empty();
            let refusal =
                Release::of_settings(&[module], &cases[index], Mode::Protect, REGISTRY).err();
            accepted += usize::from(passes);
            if passes != refusal.is_none() {
                disagreements.push(format!("{key}{pointer}: {value}: {refusal:?}"));
            }
        }
        assert!((20..cases.len() * 3 / 4).contains(&accepted), "{key}: {accepted} accepted");
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}

#[test]
fn a_long_group_and_a_blank_message_are_refused() {
    let group = format!("{}.com", "a".repeat(300));
    let rule = json!({"group": group, "kind": "A", "resource": "as", "names": ["a"]});
    template(&json!({"deleteGuard": {"settings": {"rules": [rule]}}}).to_string())
        .fails_with("/deleteGuard/settings/rules/0/group");
    template(r#"helmchartBlock: {settings: {message: "\u00a0"}}"#)
        .fails_with("/helmchartBlock/settings/message");
}
