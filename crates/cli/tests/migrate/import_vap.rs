//! What ValidatingAdmissionPolicies become.

use serde_json::{Value, json};

use crate::support::*;

fn bound(operations: &[&str], expression: &str) -> Run {
    import(&[vap("v", operations, expression), binding("v")])
}

fn guard() -> Value {
    vap("v", &["DELETE"], "oldObject.metadata.name != 'a'")
}

#[test]
fn spelling_does_not_matter() {
    let singletons = [
        "object.metadata.name=='cluster'",
        "\"cluster\" ==\n  object . metadata . name // the only one",
        "!(object.metadata.name != 'cluster')",
        "object.metadata['name'] in ['cluster']",
        "has(object.metadata.name) && request.name == 'clus' + 'ter'",
        "(object.metadata.name == 'cluster') == true",
        "object.metadata.name == 'cluster' ? true : false",
    ];
    let guards = [
        "!(oldObject.metadata.name in ['a', 'b'])",
        "'a' != oldObject.metadata.name && oldObject.metadata.name != 'b'",
        "!(oldObject.metadata.name == 'a' || 'b' == oldObject.metadata.name)",
        "['a', 'b'].all(name, name != oldObject.metadata.name)",
        "!['a', 'b'].exists(name, name == oldObject.metadata.name)",
        "request.operation != 'DELETE' || !(oldObject.metadata.name in ['a', 'b', 'a'])",
        "!((object == null ? oldObject : object).metadata.name in ['a', 'b'])",
    ];
    let cases = [
        ("CREATE", singletons, json!({"group": "example.com", "kind": "*", "name": "cluster"})),
        ("DELETE", guards, json!({"group": "example.com", "kind": "*", "names": ["a", "b"]})),
    ];
    for (operation, expressions, rule) in cases {
        let first = bound(&[operation], expressions[0]).spec();
        assert_eq!(first["settings"], json!({"rules": [rule]}));
        for expression in expressions {
            assert_eq!(
                bound(&[operation], expression).exits(0).says(&["1 exact"]).spec(),
                first,
                "{expression}"
            );
        }
    }
}

#[test]
fn one_thing_that_is_not_understood_loses_the_rule() {
    let expressions = [
        ("CREATE", "object.metadata.name == 'a' && object.spec.size > 1", "is more than a test"),
        ("CREATE", "object.metadata.name == 'a' || object.spec.free", "is more than a test"),
        ("CREATE", "object.spec.name == 'a'", "is more than a test"),
        ("CREATE", "object.metadata.name.matches('^a$')", "is more than a test"),
        ("CREATE", "object.metadata.name ==", "not valid CEL"),
        ("CREATE", "object.metadata.name != 'a'", "no module denies this CREATE of widgets"),
        ("CREATE", "object.metadata.name in ['a', 'b']", "can only require one name"),
        ("CREATE", "oldObject.metadata.name == 'a'", "the old object on CREATE"),
        ("DELETE", "object.metadata.name != 'a'", "the new object on DELETE"),
        ("DELETE", "oldObject.metadata.name == 'a'", "cannot guard all but some"),
        ("DELETE", "oldObject.metadata.name != 'a*'", "is literal"),
        ("DELETE", "oldObject.metadata.name != 'a/b'", "would refuse the settings"),
        ("DELETE", "request.userInfo.groups.all(g, g == 'a')", "is more than a test"),
        ("*", "request.name != 'a'", "no module denies this CREATE"),
    ];
    for (operation, expression, reason) in expressions {
        bound(&[operation], expression).refuses(reason);
    }
    let specs = [
        (
            "matchConditions: [{name: c, expression: oldObject.spec.locked}]",
            "oldObject.spec.locked",
        ),
        (
            "validations: [{expression: \"request.name != 'a'\"}, {expression: oldObject.spec.x}]",
            "spec.x",
        ),
        ("paramKind: {apiVersion: v1, kind: ConfigMap}", "paramKind"),
        ("matchConstraints: {futureSelector: {}}", "matchConstraints.futureSelector"),
    ];
    for (spec, reason) in specs {
        import(&[with(guard(), &format!("spec: {{{spec}}}")), binding("v")]).refuses(reason);
    }
}

#[test]
fn only_a_binding_that_denies_protects() {
    let actions = |list: &str| with(binding("v"), &format!("spec: {{validationActions: {list}}}"));
    let cases = [
        (vec![actions("[Deny, Audit]")], "protect", "Fail"),
        (vec![actions("[Warn, Audit]")], "monitor", "Ignore"),
        (vec![], "monitor", "Ignore"),
        (vec![binding("another")], "monitor", "Ignore"),
    ];
    for (bindings, mode, failure) in cases {
        let spec = import(&[bindings, vec![guard()]].concat()).spec();
        assert_eq!([&spec["mode"], &spec["failurePolicy"]], [mode, failure]);
    }
    import(&[guard()]).exits(0).says(&["has no binding"]);
    import(&[binding("v")]).refuses("is not in the input");
    import(&[guard(), actions("[]")]).refuses("no validationActions");
    let lenient = with(guard(), "spec: {failurePolicy: Ignore}");
    assert_eq!(import(&[lenient, binding("v")]).spec()["failurePolicy"], "Ignore");
}

#[test]
fn each_binding_gets_a_policy_whose_selector_kubewarden_keeps() {
    let folder = picket_testkit::cluster::Scratch::create();
    let narrow = "{metadata: {name: prod}, spec: {matchResources: {namespaceSelector: {matchLabels: {env: prod}}}}}";
    folder.write("a.yaml", stream(&[with(binding("v"), narrow)]));
    folder.write(
        "b.yaml",
        stream(&[guard(), with(binding("v"), "spec: {validationActions: [Warn]}")]),
    );

    let [prod, all] = &import_path(&folder.path(""), &[]).exits(0).policies()[..] else { panic!() };
    assert_eq!([&prod["metadata"]["name"], &prod["spec"]["mode"]], ["prod", "protect"]);
    let selector = yaml("matchExpressions: [{key: env, operator: In, values: [prod]}]");
    assert_eq!(prod["spec"]["namespaceSelector"], selector);
    assert_eq!([&all["metadata"]["name"], &all["spec"]["mode"]], ["v", "monitor"]);
    assert!(all["spec"]["namespaceSelector"].is_null());
}

#[test]
fn messages_are_kept() {
    let message = |computed: &str| {
        let mut policy = guard();
        policy["spec"]["validations"][0]["message"] = "plain".into();
        policy["spec"]["validations"][0]["messageExpression"] = computed.into();
        import(&[policy, binding("v")]).exits(0)
    };
    let text = |run: &Run| run.spec()["settings"]["rules"][0]["message"].clone();
    assert_eq!(text(&message("'Keep ' + string(oldObject.metadata.name) + '.'")), "Keep {name}.");
    assert_eq!(
        text(message("'Ask ' + oldObject.spec.owner").says(&["note:", "messageExpression"])),
        "plain"
    );
}

/// A bound policy on the DELETE of one resource.
fn guarding(group: &str, resource: &str, expression: &str) -> Run {
    let mut policy = vap("v", &["DELETE"], expression);
    let rule = &mut policy["spec"]["matchConstraints"]["resourceRules"][0];
    (rule["apiGroups"], rule["resources"]) = (json!([group]), json!([resource]));
    import(&[policy, binding("v")])
}

#[test]
fn what_no_webhook_is_called_for_is_not_promised() {
    const GROUP: &str = "admissionregistration.k8s.io";
    let named = |name: &str| format!("oldObject.metadata.name != '{name}'");
    for (group, resource) in [
        (GROUP, "validatingwebhookconfigurations"),
        ("*", "mutatingwebhookconfigurations"),
        (GROUP, "*"),
    ] {
        guarding(group, resource, &named("a")).refuses("calls no webhook");
    }
    guarding("", "pods/*", "request.operation != 'CONNECT'").refuses("a subresource");
    guarding("*", "*", &named("a")).exits(0).says(&["looser:", "webhook configurations"]);
    guarding("", "namespaces", &named("a")).says(&["1 exact"]);
    guarding("", "namespaces", &named("kubewarden")).says(&["looser:", "namespace kubewarden"]);
    guarding("", "secrets", "request.namespace != 'kubewarden'")
        .says(&["looser:", "namespace kubewarden"]);
}

#[test]
fn a_field_that_some_requests_lack_is_not_exact() {
    let expression = "oldObject.metadata.namespace != 'prod'";
    for resource in ["*", "nodes"] {
        guarding("", resource, expression).says(&["looser:", "cluster-scoped"]);
    }
    guarding("", "secrets", expression).says(&["1 exact"]);
    guarding("", "secrets", "has(request.name)").says(&["looser:", "collection delete"]);

    // Every DELETE fails on the match condition, although it would pass the validation.
    let policy = vap("v", &["*"], "request.operation == 'DELETE' || request.name == 'a'");
    let condition =
        "spec: {matchConditions: [{name: c, expression: \"object.metadata.namespace == 'a'\"}]}";
    import(&[with(policy, condition), binding("v")]).refuses("the new object on DELETE");
}

#[test]
fn versions_that_may_stand_for_each_other_are_not_told_apart() {
    let narrowed = |key: &str, version: &str, match_policy: &str| {
        let resources = format!(
            "spec: {{matchResources: {{matchPolicy: {match_policy}, {key}: [{{apiGroups: [example.com],
             apiVersions: ['{version}'], resources: [widgets], operations: [DELETE]}}]}}}}"
        );
        import(&[guard(), with(binding("v"), &resources)])
    };
    for key in ["resourceRules", "excludeResourceRules"] {
        narrowed(key, "v2", "Equivalent").refuses("different versions of widgets");
    }
    assert_eq!(narrowed("resourceRules", "v1", "Exact").spec()["matchPolicy"], "Exact");
    assert_eq!(narrowed("resourceRules", "*", "Exact").spec()["matchPolicy"], Value::Null);
}

#[test]
fn the_namespace_object_is_named_as_the_obstacle() {
    let policy = vap("v", &["DELETE"], "namespaceObject.metadata.name != 'prod'");
    import(&[policy, binding("v")]).refuses("it reads namespaceObject");
}
