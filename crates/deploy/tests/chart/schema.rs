//! The values schema: made from the modules' own, and as strict as they are.

use std::collections::BTreeSet;

use picket::Module;
use picket::pod_security::{Control, Level, Place, Profile, Version};
use picket_testkit::files::{assert_generated, repository};
use serde_json::{Value, json};

use crate::fixture::template;

#[test]
fn generated_values_schema() {
    let mut source: Value = serde_saphyr::from_str(include_str!("values.schema.yaml")).unwrap();
    let mut schema = source["schema"].take();
    for module in Module::ALL {
        let mut settings = module.settings_schema().to_value();
        settings.as_object_mut().unwrap().remove("$schema");
        refine(&mut settings, source["refinements"][module.name()].take());
        schema["definitions"][module.name()] = settings;
    }
    refine(&mut schema["definitions"][Module::PodSecurity.name()], exception_rules());
    schema.sort_all_objects();
    assert_generated("charts/picket/values.schema.json", &format!("{schema:#}\n"));
}

/// Which controls each level has, and which fields and places each control has, in any version.
fn exception_rules() -> Value {
    let fields = |control: Control, level: Level| {
        let versions =
            (0..=Version::NEWEST_MINOR).map(|minor| format!("v1.{minor}").parse().unwrap());
        versions.flat_map(move |version| control.fields(Profile { level, version }))
    };
    let each_exception = |rule: Value| json!({"properties": {"exceptions": {"items": rule}}});
    let when = |key: &str, word: &str, then: Value| json!({"if": {"required": [key], "properties": {key: {"const": word}}}, "then": then});
    let by_control = Control::ALL.iter().map(|&control| {
        let names =
            Level::ALL.iter().flat_map(|&level| fields(control, level)).map(|field| field.name);
        // An exception may also name what a field lies inside.
        let outer =
            |name: &'static str| name.match_indices('.').map(|(end, _)| &name[..end]).chain([name]);
        let names: BTreeSet<&str> = names.flat_map(outer).collect();
        let mut places = Place::ALL.to_vec();
        places.retain(|place| {
            let settings = json!({"exceptions": [{"control": control, "appliesTo": [place]}]});
            Module::PodSecurity.configure(&settings.to_string()).is_ok()
        });
        let keys = json!({"fields": {"items": {"enum": names}}, "appliesTo": {"contains": {"enum": places}}});
        when("control", control.name(), json!({"properties": keys}))
    });
    let mut controls = Control::ALL.to_vec();
    controls.retain(|&control| fields(control, Level::Baseline).next().is_some());
    let mut rules = each_exception(json!({"allOf": by_control.collect::<Vec<_>>()}));
    rules["allOf"] = json!([
        when(
            "level",
            "baseline",
            each_exception(json!({"properties": {"control": {"enum": controls}}}))
        ),
        when("level", "privileged", json!({"properties": {"exceptions": {"maxItems": 0}}})),
    ]);
    rules
}

/// Merges maps and joins lists.
fn refine(schema: &mut Value, refinement: Value) {
    match (schema, refinement) {
        (Value::Object(schema), Value::Object(refinement)) => {
            for (key, value) in refinement {
                refine(schema.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(schema), Value::Array(refinement)) => schema.extend(refinement),
        (schema, refinement) => *schema = refinement,
    }
}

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
fn pointers(value: &Value, at: &str) -> Vec<String> {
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
