//! What every tool asks of a policy object.

use picket::{Module, path};
use picket_deploy::reservation::reserved_by;
use picket_deploy::values::Release;
use picket_deploy::{CONFIG_MAP_LIMIT, Mode, PolicySpec, SYSTEM_NAMESPACES, check_size, validate};
use serde_json::{Value, json};

fn planned(module: Module, settings: Value) -> Value {
    let release = Release::of_settings(&[module], &settings, Mode::Protect, "example.com");
    json!(release.unwrap().policies[0].policy)
}

#[test]
fn an_error_names_its_field_from_the_root() {
    let valid = planned(Module::PodSecurity, json!({"level": "baseline"}));
    assert_eq!(validate(&valid).unwrap().module.unwrap().0, Module::PodSecurity);
    for (pointer, value, said) in [
        ("/spec/mode", json!("audit"), "spec.mode: unknown variant"),
        ("/spec/module", json!("oci://example.com/other"), "spec.module: it must start with"),
        ("/spec/settings/level", json!("strict"), "spec.settings.level: "),
        (
            "/spec/settings/exempt",
            json!({"users": ["a\u{85}"]}),
            "spec.settings.exempt.users[0]: holds U+0085",
        ),
        ("/spec", json!(null), "spec: invalid type"),
    ] {
        let mut policy = valid.clone();
        *policy.pointer_mut(pointer).unwrap() = value;
        let error = validate(&policy).unwrap_err().to_string();
        assert!(error.starts_with(said), "{error}");
    }
}

#[test]
fn the_members_of_a_group_are_validated() {
    let group = |level: &str| {
        let member = json!({"module": "example.com/pod-security:v1", "settings": {"level": level}});
        let spec = json!({"rules": [], "expression": "a()", "policies": {"a": member}});
        validate(&json!({"kind": "ClusterAdmissionPolicyGroup", "spec": spec}))
    };
    assert!(group("baseline").unwrap().module.is_none());
    assert_eq!(
        group("strict").unwrap_err().path,
        path!["spec", "policies", "a", "settings", "level"]
    );
}

#[test]
fn a_condition_for_a_laxer_level_is_refused() {
    let levels = ["privileged", "baseline", "restricted"];
    for module in [Module::PodSecurity, Module::PodDefaults] {
        for (written_rank, written) in levels.into_iter().enumerate() {
            for (rank, level) in levels.into_iter().enumerate() {
                let mut policy = planned(module, json!({"level": written}));
                policy["spec"]["settings"]["level"] = level.into();
                let stale = (written_rank < rank).then(|| path!["spec", "matchConditions", 0]);
                assert_eq!(validate(&policy).err().map(|it| it.path), stale, "{written} {level}");
            }
        }
    }
}

#[test]
fn what_the_chart_of_0_2_0_rendered_is_still_recognised() {
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(include_str!("chart-0.2.0.yaml")).unwrap();
    assert_eq!(reserved_by(&objects[1]).unwrap(), SYSTEM_NAMESPACES);

    let mut policy = objects[0].clone();
    let present = planned(Module::PodSecurity, json!({"level": "baseline"}));
    let conditions = validate(&policy).unwrap().spec.match_conditions;
    let shortcut = &present["spec"]["matchConditions"][0];
    assert_eq!(json!(conditions), json!([shortcut, shortcut]));
    policy["spec"]["settings"]["level"] = "restricted".into();
    assert_eq!(validate(&policy).unwrap_err().path, path!["spec", "matchConditions", 0]);
}

#[test]
fn each_server_has_one_config_map() {
    // What Kubewarden's controller writes for such a policy, beside `{}` for the server's sources.
    let written = r#"{"clusterwide-a":{"namespacedName":{"Namespace":"","Name":"a"},"module":"m","policyMode":"protect","allowedToMutate":false,"settings":"\u003cé","hostCapabilities":["*"]}}"#;
    let spec = |server: &str, padding: usize| PolicySpec {
        module: "m".into(),
        policy_server: Some(server.into()),
        settings: format!("<é{}", "x".repeat(padding)).into(),
        ..PolicySpec::default()
    };
    let room = CONFIG_MAP_LIMIT - written.len() - 2;
    assert_eq!(check_size([("a", &spec("one", room)), ("b", &spec("two", room))]), Ok(()));
    let error = check_size([("a", &spec("one", room + 1))]).unwrap_err();
    assert!(error.contains("PolicyServer one take 1048577 bytes"), "{error}");
    let half = spec("one", CONFIG_MAP_LIMIT / 2);
    assert!(check_size([("a", &half), ("shop/a", &half)]).unwrap_err().contains("one ConfigMap"));
}
