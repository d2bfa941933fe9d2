//! What Kyverno's ValidatingPolicies and their PolicyExceptions become.

use serde_json::{Value, json};

use crate::kyverno::{denied_by_check, kyverno_failures};
use crate::support::*;

const KEEP_A: &str = "oldObject.metadata.name != 'a'";

fn policy(name: &str, resource: &str, operation: &str, expression: &str) -> Value {
    let mut policy = with(
        vap(name, &[operation], expression),
        "apiVersion: policies.kyverno.io/v1\nkind: ValidatingPolicy",
    );
    let rule = &mut policy["spec"]["matchConstraints"]["resourceRules"][0];
    (rule["apiGroups"], rule["resources"]) = (json!([""]), json!([resource]));
    policy
}

fn guard(overlay: &str) -> Value {
    with(policy("v", "secrets", "DELETE", KEEP_A), overlay)
}

#[test]
fn it_becomes_what_the_same_admission_policy_does() {
    let native =
        guard("apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy");
    let expected = import(&[native, binding("v")]).exits(0).spec();
    assert_eq!(expected["settings"]["rules"][0]["names"], json!(["a"]));
    let exported =
        "{status: {generated: false}, spec: {validationActions: [Deny], failurePolicy: Fail,
        evaluation: {mode: Kubernetes, admission: {enabled: true}, background: {enabled: true}},
        autogen: {validatingAdmissionPolicy: {enabled: true}},
        matchConstraints: {matchPolicy: Equivalent, namespaceSelector: {}, objectSelector: {}}}}";
    for overlay in ["{}", exported, "apiVersion: policies.kyverno.io/v1alpha1"] {
        assert_eq!(import(&[guard(overlay)]).exits(0).says(&["1 exact"]).spec(), expected);
    }
}

#[test]
fn the_admission_policy_that_kyverno_made_from_it_is_not_imported_too() {
    let owned = "metadata: {ownerReferences: [{kind: ValidatingPolicy, name: v}]}";
    let generated = [with(vap("vpol-v", &["DELETE"], KEEP_A), owned), binding("vpol-v")];
    let run = import(&[&generated[..], &[guard("{}")]].concat()).exits(0);
    assert_eq!(run.says(&["skipped:", "Kyverno made it"]).spec(), import(&[guard("{}")]).spec());
    import(&generated).exits(0).says(&["becomes: vpol-v"]);
}

#[test]
fn its_own_fields_are_kept() {
    let spec = |overlay: &str| import(&[guard(&format!("spec: {{{overlay}}}"))]).exits(0).spec();
    for audit in ["validationActions: [Audit, Warn]", "evaluation: {admission: {enabled: false}}"] {
        assert_eq!(spec(audit)["mode"], "monitor");
    }
    let kept = spec(
        "failurePolicy: Ignore, webhookConfiguration: {timeoutSeconds: 1}, evaluation: {background: {enabled: false}}",
    );
    let options =
        ["mode", "failurePolicy", "timeoutSeconds", "backgroundAudit"].map(|key| &kept[key]);
    assert_eq!(json!(options), json!(["protect", "Ignore", 2, false]));

    import(&[guard("spec: {evaluation: {mode: JSON}}")]).refuses("evaluation mode is JSON");
    import(&[guard("spec: {evaluation: {future: 1}}")]).refuses("evaluation.future");
    import(&[guard("spec: {future: 1}")]).refuses("the field future");
    import(&[guard("kind: NamespacedValidatingPolicy")]).refuses("names none");
}

#[test]
fn a_guard_on_pods_is_treated_as_kyverno_treats_it() {
    let run = import(&[policy("v", "pods", "DELETE", KEEP_A)]).exits(0);
    run.says(&["looser:", "generates for pod controllers"]);
    assert_eq!(run.spec()["settings"]["rules"][0]["allowGroups"], json!(["system:nodes"]));
    let alone = "spec: {autogen: {podControllers: {controllers: []}}}";
    import(&[with(policy("v", "pods", "DELETE", KEEP_A), alone)]).says(&["1 exact"]);
}

#[test]
fn an_exception_counts_only_where_kyverno_would_skip_the_policy() {
    let run = |overlay: &str| {
        let exception = cel_exception("e", "v", "request.namespace == 'dev'");
        import(&[guard("{}"), with(exception, overlay)])
    };
    let excepted =
        |run: &Run| run.spec()["namespaceSelector"]["matchExpressions"][0]["values"].clone();
    assert_eq!(excepted(run("{}").exits(0).says(&["2 exact"])), json!(["dev"]));
    let expiring = run("spec: {expiresAt: '2999-01-01T00:00:00Z'}").exits(0);
    assert_eq!(excepted(expiring.says(&["looser:", "no longer expires"])), json!(["dev"]));
    let idle = [
        ("spec: {expiresAt: '2001-01-01T01:00:00+01:00'}", "expired at 2001-01-01T00:00:00Z"),
        ("spec: {images: [a]}", "has no effect"),
        ("spec: {policyRefs: [{name: v, kind: MutatingPolicy}]}", "names no rule"),
    ];
    for (overlay, reason) in idle {
        assert_eq!(excepted(run(overlay).says(&[reason])), Value::Null);
    }
    for overlay in [
        "expiresAt: soon",
        "future: 1",
        "matchConditions: [{name: c, expression: oldObject.spec.x}]",
    ] {
        run(&format!("spec: {{{overlay}}}")).refuses("it depends on PolicyException kyverno/e");
    }
}

#[test]
fn a_service_account_is_a_user() {
    let condition = "parseServiceAccount(request.userInfo.username).Namespace == 'ops'";
    let spec = import(&[guard("{}"), cel_exception("e", "v", condition)]).exits(0).spec();
    assert_eq!(spec["settings"]["rules"][0]["allowUsers"], json!(["system:serviceaccount:ops:*"]));
}

#[test]
fn kyverno_denies_the_same_objects() {
    let named = |name: &str| policy(name, "configmaps", "CREATE", "object.metadata.name == 'web'");
    let sources = [
        with(
            named("conditional"),
            r#"spec: {matchConditions: [{name: c, expression: "request.namespace != 'lab'"}]}"#,
        ),
        named("excepted"),
        cel_exception(
            "by-name",
            "excepted",
            "object.kind == 'ConfigMap' && object.metadata.name == 'tool'",
        ),
        cel_exception("by-namespace", "excepted", "object.metadata.namespace == 'lab'"),
        with(cel_exception("by-image", "conditional", "true"), "spec: {images: [a]}"),
    ];
    let places =
        ["lab", "shop"].iter().flat_map(|it| ["web", "tool", "other"].map(|name| (it, name)));
    let objects = Vec::from_iter(places.map(|(namespace, name)| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}})
    }));
    let expected = kyverno_failures(&sources, &objects, &json!([]));
    assert_eq!(expected.len(), 3, "{expected:?}");
    assert_eq!(denied_by_check(&import(&sources).exits(0).stdout, &objects), expected);
}

#[test]
fn a_namespaced_policy_stays_in_its_namespace() {
    let local = guard("{kind: NamespacedValidatingPolicy, metadata: {namespace: lab}}");
    let policy = import(&[local]).exits(0).policies().remove(0);
    assert_eq!(policy["metadata"]["name"], "lab-v");
    assert_eq!(policy["spec"]["settings"]["rules"][0]["namespaces"], json!(["lab"]));
    assert_eq!(
        policy["spec"]["namespaceSelector"]["matchExpressions"][0]["values"],
        json!(["lab"])
    );
}

#[test]
fn kyverno_excuses_the_same_labels() {
    let expressions = [
        "object.metadata.?labels.?tier.orValue('') == 'tool'",
        "object.metadata.?labels[?'tier'].orValue('tool') in ['tool', 'x']",
        "object.metadata.?labels.?tier.hasValue()",
        "has(object.metadata.labels) && has(object.metadata.labels.tier) && object.metadata.labels.tier != 'tool'",
        "!has(object.metadata.labels) || !('tier' in object.metadata.labels) || object.metadata.labels['tier'] == 'web'",
    ];
    let mut sources = Vec::new();
    for (number, expression) in expressions.into_iter().enumerate() {
        let name = format!("p{number}");
        let policy = policy(&name, "configmaps", "CREATE", "object.metadata.name == 'one'");
        sources.extend([policy, cel_exception(&name, &name, expression)]);
    }
    let labels = ["", ", labels: {a: b}", ", labels: {tier: tool}", ", labels: {tier: web}"];
    let objects = Vec::from_iter(labels.iter().enumerate().map(|(number, labels)| {
        yaml(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{number}, namespace: lab{labels}}}}}"))
    }));
    let expected = kyverno_failures(&sources, &objects, &json!([]));
    assert_eq!(expected.len(), 10, "{expected:?}");
    let run = import(&sources).exits(0);
    assert_eq!(denied_by_check(&run.says(&["10 exact"]).stdout, &objects), expected);

    let unguarded = cel_exception("e", "v", "oldObject.metadata.labels.tier == 'tool'");
    import(&[guard("{}"), unguarded]).exits(0).says(&["looser:", "lacks a label"]);
}
