//! What Kyverno's rules about names become.

use serde_json::{Value, json};

use crate::support::*;

fn deny(kind: &str, operations: &str, condition: &str) -> Value {
    let rule = format!(
        "{{match: {{any: [{{resources: {{kinds: ['{kind}'], operations: [{operations}]}}}}]}},
          validate: {{deny: {{conditions: {{all: [{condition}]}}}}}}}}"
    );
    kyverno("k", &rule)
}

const NAMED_A: &str = "{key: '{{ request.object.metadata.name }}', operator: Equals, value: a}";
const NOT_A: &str = "{key: '{{ request.object.metadata.name }}', operator: NotEquals, value: a}";

#[test]
fn a_name_is_found_wherever_it_is_tested() {
    let rules = [
        "match: {resources: {kinds: [HelmChart], operations: [CREATE], names: [a, b]}}",
        "match: {all: [{resources: {kinds: [HelmChart]}}, {resources: {operations: [CREATE], names: [a, b, c]}}]}
exclude: {any: [{resources: {name: c}}]}",
        "match: {resources: {kinds: [helm.cattle.io/*/HelmChart]}}
preconditions:
  all: [{key: \"{{ request.operation || 'BACKGROUND' }}\", operator: Equals, value: CREATE}]
  any: [{key: a, operator: Equals, value: '{{request.name}}'}, {key: '{{request.name}}', operator: AnyIn, value: [b]}]",
    ];
    for rule in rules {
        let policy = kyverno(
            "k",
            &format!("{rule}\nvalidate: {{message: 'No {{{{ request.name }}}}', deny: {{}}}}"),
        );
        let spec = import(&[policy]).exits(0).spec();
        assert_eq!(
            spec["settings"],
            yaml("{names: [a, b], blockUninstallJobs: false, message: 'No {name}'}")
        );
        let rules = "[{apiGroups: [helm.cattle.io], apiVersions: ['*'], resources: [helmcharts], operations: [CREATE]}]";
        assert_eq!(spec["rules"], yaml(rules));
    }
}

#[test]
fn a_singleton_states_what_it_treats_differently() {
    let run = import(&[deny("MachineConfiguration", "", NOT_A)]).exits(0);
    run.says(&["looser:", "may be deleted"]).says(&["stricter:", "existing violations"]);
    let rule = yaml("{group: operator.openshift.io, kind: MachineConfiguration, name: a}");
    assert_eq!(run.spec()["settings"]["rules"], json!([rule]));
    assert_eq!(run.spec()["rules"][0]["operations"], json!(["CREATE", "UPDATE"]));

    for validate in [
        "pattern: {metadata: {name: a}}",
        "cel: {expressions: [{expression: \"request.name == 'a'\"}]}",
    ] {
        let written = format!(
            "{{match: {{resources: {{kinds: [MachineConfiguration]}}}}, validate: {{{validate}}}}}"
        );
        assert_eq!(import(&[kyverno("k", &written)]).spec()["settings"]["rules"][0], rule);
    }
}

#[test]
fn an_uninstall_job_is_blocked_by_the_name_of_its_chart() {
    let mut policy = deny("Job", "CREATE", &NAMED_A.replace("value: a", "value: helm-delete-a"));
    policy["spec"]["rules"][0]["validate"]["message"] = "No {{request.name}}".into();
    let spec = import(&[policy]).spec();
    let settings = "{names: [a], blockUninstallJobs: true, message: 'No helm-delete-{name}'}";
    assert_eq!(spec["settings"], yaml(settings));
    assert_eq!(spec["rules"][0]["resources"], json!(["jobs"]));
}

#[test]
fn a_plural_is_read_from_a_crd_and_never_guessed() {
    let policy = deny("example.com/v1/Mouse", "DELETE", NAMED_A);
    let unknown =
        import(std::slice::from_ref(&policy)).exits(0).says(&["plural of Mouse is unknown"]).spec();
    assert_eq!(unknown["rules"][0]["resources"], json!(["*"]));
    assert_eq!(unknown["matchConditions"][0]["expression"], r#"request.kind.kind in ["Mouse"]"#);

    let spec = yaml("{group: example.com, scope: Cluster, names: {kind: Mouse, plural: mice}}");
    let crd =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "mice.example.com", spec);
    assert_eq!(import(&[policy, crd]).spec()["rules"][0]["resources"], json!(["mice"]));
}

#[test]
fn exclusions_and_exceptions_reach_both_the_module_and_the_api_server() {
    let rule = "match: {resources: {kinds: [ConfigMap], operations: [DELETE], names: [keep-*], selector: {matchLabels: {a: b}}}}
exclude: {any: [{subjects: [{kind: Group, name: admins}, {kind: ServiceAccount, namespace: ops, name: bot}]}]}
validate: {deny: {}}";
    let excepted = exception("e", "k", "match: {any: [{resources: {namespaces: [dev]}}]}");
    let spec = import(&[kyverno("k", rule), excepted]).exits(0).spec();
    let labels = yaml("matchExpressions: [{key: a, operator: In, values: [b]}]");
    let guarded = json!({
        "group": "", "kind": "ConfigMap", "names": ["keep-*"], "selector": labels,
        "allowGroups": ["admins"], "allowUsers": ["system:serviceaccount:ops:bot"],
    });
    assert_eq!(spec["settings"]["rules"], json!([guarded]));
    assert_eq!(spec["objectSelector"], labels);
    assert_eq!(spec["namespaceSelector"]["matchExpressions"][0]["values"], json!(["dev"]));
    assert_eq!(spec["matchConditions"].as_array().unwrap().len(), 3);
}

#[test]
fn actions_and_webhook_options_are_kept() {
    let spec =
        |overlay: &str| import(&[with(deny("Tier", "DELETE", NAMED_A), overlay)]).exits(0).spec();
    for audit in
        ["validationFailureAction: Audit", "validationFailureAction: null", "admission: false"]
    {
        let spec = spec(&format!("spec: {{{audit}}}"));
        assert_eq!([&spec["mode"], &spec["failurePolicy"]], ["monitor", "Ignore"]);
    }
    let kept = spec(
        "spec: {background: false, webhookConfiguration: {failurePolicy: Ignore, timeoutSeconds: 5}}",
    );
    let options =
        ["mode", "failurePolicy", "timeoutSeconds", "backgroundAudit"].map(|key| &kept[key]);
    assert_eq!(json!(options), json!(["protect", "Ignore", 5, false]));

    let mut audited = deny("Tier", "DELETE", NAMED_A);
    audited["spec"]["rules"][0]["validate"]["failureAction"] = "Audit".into();
    audited["metadata"]["annotations"] = json!({"policies.kyverno.io/severity": "high"});
    let policy = import(&[audited]).policies().remove(0);
    assert_eq!(policy["spec"]["mode"], "monitor");
    assert_eq!(policy["metadata"]["annotations"], json!({"io.kubewarden.policy.severity": "high"}));
}

#[test]
fn one_thing_that_is_not_understood_loses_the_rule() {
    let other = "{key: '{{ request.object.spec.size }}', operator: Equals, value: big}";
    import(&[deny("Tier", "DELETE", &format!("{NAMED_A}, {other}"))]).refuses("spec.size");
    import(&[deny("Tier", "DELETE", &NAMED_A.replace("Equals", "GreaterThan"))])
        .refuses("GreaterThan");
    import(&[deny("Tier", "DELETE", &NAMED_A.replace("value: a", "value: '{{ x }}'"))])
        .refuses("{{ x }}");
    import(&[deny("Tier", "", NAMED_A)]).refuses("no module denies this CREATE of tiers");
    import(&[deny("Tier/status", "DELETE", NAMED_A)]).refuses("subresource");
    import(&[deny("PodExecOptions", "CONNECT", NAMED_A)]).refuses("subresource");
    import(&[deny("ValidatingWebhookConfiguration", "DELETE", NAMED_A)]).refuses("no webhook");
    let rules = [
        ("exclude: {clusterRoles: [cluster-admin]}", "exclude.clusterRoles"),
        ("exclude: {resources: {annotations: {a: b}}}", "exclude.resources.annotations"),
        ("exclude: {resources: {selector: {matchLabels: {a: 'b*'}}}}", "label selector"),
        ("context: [{name: a, configMap: {name: b}}]", "`context`"),
        ("mutate: {patchesJson6902: x}", "`mutate`"),
        ("validate: {foreach: []}", "validate.foreach"),
        ("validate: {deny: null, pattern: {metadata: {labels: {a: b}}}}", "its pattern"),
    ];
    for (overlay, reason) in rules {
        let mut policy = deny("Tier", "DELETE", NAMED_A);
        policy["spec"]["rules"][0] = with(policy["spec"]["rules"][0].take(), overlay);
        import(&[policy]).refuses(reason);
    }
    let called = "spec: {webhookConfiguration: {matchConditions: [{name: c, expression: oldObject.spec.x}]}}";
    import(&[with(deny("Tier", "DELETE", NAMED_A), called)]).refuses("oldObject.spec.x");
    import(&[with(deny("Tier", "DELETE", NAMED_A), "kind: Policy")]).refuses("names none");
}

#[test]
fn what_a_cluster_adds_to_an_export_changes_nothing() {
    let written = pod_rule("p", &json!({"level": "baseline"}));
    let mut exported = with(
        written.clone(),
        "{spec: {admission: true, background: true, emitWarning: false}, status: {ready: true}}",
    );
    let added = "{skipBackgroundRequests: true, match: {resources: {}}, exclude: {resources: {}}, mutate: {},
        generate: {clone: {}}, validate: {allowExistingViolations: true}}";
    exported["spec"]["rules"][0] = with(written["spec"]["rules"][0].clone(), added);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [exported]});
    assert_eq!(import(&[list]).exits(0).spec(), import(&[written]).spec());
}

#[test]
fn each_rule_of_a_policy_has_its_own_fate() {
    let mut policy = deny("projectcalico.org/v3/Tier", "DELETE", NAMED_A);
    policy["spec"]["rules"]
        .as_array_mut()
        .unwrap()
        .push(yaml("{name: copy, generate: {kind: Secret}}"));
    let run = import(&[policy]).exits(1);
    run.says(&["exact: ClusterPolicy k rule main"])
        .says(&["not carried over: ClusterPolicy k rule copy"]);
    assert_eq!(run.policies()[0]["metadata"]["name"], "k-main");
}

#[test]
fn a_kind_without_its_group_is_not_exact() {
    let run = import(&[deny("HelmChart", "CREATE", NAMED_A)]).exits(0);
    run.says(&["looser:", "taken from helm.cattle.io"]);
    import(&[deny("helm.cattle.io/*/HelmChart", "CREATE", NAMED_A)]).says(&["1 exact"]);
}

#[test]
fn kubelets_can_still_finish_the_deletion_of_a_pod() {
    for (kind, allowed) in [("Pod", "[system:nodes]"), ("*", "[system:nodes]"), ("Secret", "null")]
    {
        let spec = import(&[deny(kind, "DELETE", NAMED_A)]).exits(0).spec();
        assert_eq!(spec["settings"]["rules"][0]["allowGroups"], yaml(allowed), "{kind}");
    }
}

#[test]
fn a_spelled_out_control_points_to_pod_security() {
    let rule =
        "{match: {resources: {kinds: [Pod]}}, validate: {pattern: {spec: {=(hostPID): 'false'}}}}";
    let category = "metadata: {annotations: {policies.kyverno.io/category: Pod Security Standards (Baseline)}}";
    import(&[with(kyverno("k", rule), category)]).exits(1).says(&["instead:", "podSecurity"]);
}

#[test]
fn a_null_in_a_pattern_is_a_check() {
    let rule = |pattern: &str| {
        let rule =
            format!("match: {{resources: {{kinds: [Pod]}}}}\nvalidate: {{pattern: {pattern}}}");
        import(&[kyverno("k", &rule)])
    };
    rule("{spec: {=(volumes): [{X(hostPath): 'null'}]}}").says(&["pod-security-standards"]);
    rule("{spec: {=(volumes): [{X(hostPath): 'null', X(nfs): null}]}}").refuses("its pattern");
    rule("{metadata: {name: a}}").says(&["singleton-name"]);
    rule("{metadata: {name: a, X(labels): null}}").refuses("its pattern");
}

#[test]
fn an_empty_name_in_a_list_does_not_stand_for_all() {
    for list in ["names", "namespaces"] {
        let rule = format!(
            "match: {{resources: {{kinds: [Secret], operations: [DELETE], names: [a]}}}}
exclude: {{resources: {{kinds: [Secret], {list}: ['']}}}}\nvalidate: {{deny: {{}}}}"
        );
        let spec = import(&[kyverno("k", &rule)]).exits(0).spec();
        assert_eq!(spec["settings"]["rules"][0]["names"], json!(["a"]));
    }
}

#[test]
fn not_in_is_understood_only_with_a_list() {
    let not_in = |value: &str| {
        let condition =
            format!("{{key: '{{{{request.namespace}}}}', operator: NotIn, value: {value}}}");
        import(&[deny("Secret", "DELETE", &condition)])
    };
    assert_eq!(
        not_in("[lab]").spec()["namespaceSelector"]["matchExpressions"][0]["values"][0],
        "lab"
    );
    not_in("lab").refuses(r#"NotIn "lab" is more than a test"#);
}

#[test]
fn an_exception_in_the_old_form_of_match_excuses_nothing() {
    let old_form = exception("e", "k", "match: {resources: {namespaces: [lab]}}");
    import(&[deny("Secret", "DELETE", NAMED_A), old_form]).refuses("neither `any` nor `all`");
}

#[test]
fn the_namespace_selector_of_an_exception_takes_every_namespace() {
    let scope = "match: {any: [{resources: {namespaceSelector: {matchLabels: {env: lab}}}}]}";
    let excepted = |kind| import(&[deny(kind, "DELETE", NAMED_A), exception("e", "k", scope)]);
    excepted("Namespace").exits(0).says(&["no policy, since it denies nothing"]);
    let policies = excepted("*").exits(0).policies();
    let spares_namespaces = |policy: &Value| {
        policy["spec"]["matchConditions"][0]["expression"]
            == r#"!(request.kind.kind in ["Namespace"])"#
    };
    assert!(!policies.is_empty() && policies.iter().all(spares_namespaces), "{policies:?}");
}

#[test]
fn an_override_that_kyverno_reads_in_two_ways_is_not_passed_over() {
    let overridden = |own: &str, entry: &str| {
        let overrides = format!("spec: {{validationFailureActionOverrides: [{entry}]}}");
        let mut policy = with(deny("/v1/Secret", "DELETE", NAMED_A), &overrides);
        policy["spec"]["rules"][0] = with(policy["spec"]["rules"][0].take(), own);
        import(&[policy])
    };
    overridden("{}", "{action: Audit, namespaces: null}").refuses("neither namespaces nor");
    let in_lab = "{action: Audit, namespaces: [lab]}";
    overridden("{}", in_lab).says(&["1 exact"]);
    overridden("validate: {failureAction: Enforce}", in_lab)
        .says(&["stricter:", "outranks validationFailureActionOverrides"]);
}
