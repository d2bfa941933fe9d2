//! A request that cannot be read is refused by its field's name, if it is the module's business.

use picket::Module;
use picket_testkit::files::recorded_request;
use serde_json::{Value, json};

use crate::support::{ask, create, deployment, judge, pod, raw, update, with};

#[test]
fn a_wrong_type_is_named_by_its_path_and_not_its_value() {
    for (spec, expected) in [
        ("hostPID: SECRET", "hostPID: must be true or false"),
        ("containers: {SECRET: 1}", "containers: must be a list"),
        ("securityContext: []", "securityContext: must be a map"),
        ("securityContext: {runAsUser: '0'}", "securityContext.runAsUser: must be a whole number"),
        ("volumes: [{emptyDir: SECRET}]", "volumes[0].emptyDir: must be a map"),
        ("volumes: [null]", "volumes[0]: must be a map"),
        (
            "containers: [{ports: [{hostPort: 4294967296}]}]",
            "containers[0].ports[0].hostPort: must be a 32-bit whole number",
        ),
        (
            "containers: [{securityContext: {capabilities: {add: [1]}}}]",
            "containers[0].securityContext.capabilities.add[0]: must be a string",
        ),
    ] {
        let denial = |object: &Value| judge("{}", &create(object)).denial.unwrap();
        assert_eq!(denial(&pod(spec)), format!("cannot read the request: object.spec.{expected}"));
        assert!(
            denial(&deployment(&pod(spec)))
                .ends_with(&format!("object.spec.template.spec.{expected}"))
        );
    }
}

#[test]
fn a_missing_object_is_refused() {
    for (module, name, key) in [
        (Module::PodSecurity, "pod-create-small", "object"),
        (Module::PodSecurity, "pod-debug-restricted", "oldObject"),
        (Module::PodSecurity, "deployment-create-typical", "object"),
        (Module::PodDefaults, "pod-create-small", "object"),
        (Module::HelmChartBlock, "helmchart-create-coredns", "object"),
        (Module::SingletonName, "singleton-create-cluster", "object"),
        (Module::DeleteGuard, "tier-delete-custom", "oldObject"),
        (Module::CaHint, "namespace-create-plain", "object"),
    ] {
        let replaced = |value: Value| {
            ask(module, &json!({}), &with(recorded_request(name), json!({key: value})))
        };
        replaced(Value::Null).denied_for(&format!("{key}: is missing"));
        replaced(json!([])).denied_for(&format!("{key}: must be a map"));
        if !matches!(module, Module::PodSecurity | Module::PodDefaults) {
            replaced(json!({"metadata": {"name": null}}))
                .denied_for(&format!("{key}.metadata.name: is missing"));
        }
    }
    judge("{}", &create(&with(pod("{}"), json!({"spec": null}))))
        .denied_for("object.spec: is missing");
}

#[test]
fn what_need_not_be_read_may_be_anything() {
    let broken = pod("hostPID: text");
    judge("{}", &with(update(&broken, &broken), json!({"operation": "DELETE"}))).allowed();
    judge("{}", &with(update(&broken, &broken), json!({"subResource": "status"}))).allowed();
    judge("exempt: {namespaces: [shop]}", &create(&broken)).allowed();
    let answer = judge("controllers: warn", &create(&deployment(&broken))).allowed();
    assert!(answer.warnings[0].contains("hostPID: must be true or false"));
    judge("{}", &create(&pod("{nodeName: [1], containers: [{env: 7, Privileged: true}]}")))
        .allowed();
}

#[test]
fn null_is_the_same_as_absent() {
    let mut object = pod("{}");
    for key in ["hostPID", "volumes", "initContainers", "os", "runtimeClassName"] {
        object["spec"][key] = Value::Null;
    }
    judge("{}", &create(&object)).allowed();
    object["spec"]["containers"][0]["securityContext"] = Value::Null;
    judge("{}", &create(&object)).denied_for("allowPrivilegeEscalation != false");
}

#[test]
fn escapes_and_key_order_hide_nothing() {
    let payload = br#"{"settings": {}, "request": {"object": {"spec": {"host\u0050ID": true}},
        "operation": "CRE\u0041TE", "kind": {"kind": "\u0050od"}}}"#;
    raw(Module::PodSecurity, payload).violates("host namespaces (hostPID=true)");
    let payload = br#"{"request": {"operation": "DELETE", "kind": {"group": "projectcalico.org", "kind": "Tier"},
        "oldObject": {"metadata": {"n\u0061me": "d\u0065fault"}}}}"#;
    raw(Module::DeleteGuard, payload).denied_for("Tier \"default\"");
}

#[test]
fn deep_nesting_is_skipped_without_recursion() {
    let nest = format!("{}{}", "[".repeat(500_000), "]".repeat(500_000));
    let request = create(&pod("{hostPID: true, affinity: NEST}"));
    let payload = json!({"request": request}).to_string().replace("\"NEST\"", &nest);
    raw(Module::PodSecurity, payload.as_bytes()).violates("host namespaces (hostPID=true)");
    raw(Module::DeleteGuard, payload.as_bytes()).allowed();
}

#[test]
fn a_payload_that_is_no_request_is_refused() {
    for &module in Module::ALL {
        for (payload, reason) in [
            (&b"SECRET"[..], "not readable as JSON"),
            (b"\xff", "not UTF-8"),
            (b"{}", "request: is missing"),
            (br#"{"request": {"operation": "CREATE"}}"#, "request.kind.kind: is missing"),
            (br#"{"request": {"kind": {"kind": "Pod"}, "operation": "SECRET"}}"#, "request.operation: must be one of"),
            (br#"{"request": {"kind": {"kind": "A"}, "operation": "CREATE"}, "settings": "SECRET"}"#, "settings are not valid"),
        ] {
            assert!(!format!("{:?}", raw(module, payload).denied_for(reason)).contains("SECRET"));
        }
    }
}
