//! What `import` does with whatever it is given.

use picket_testkit::cluster::Scratch;
use serde_json::{Value, json};

use crate::support::*;

fn singleton(name: &str) -> [Value; 2] {
    [vap(name, &["CREATE"], "object.metadata.name == 'one'"), binding(name)]
}

#[test]
fn a_mix_of_kinds_is_accounted_for() {
    let others = [
        object("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "m", json!({})),
        object("templates.gatekeeper.sh/v1", "ConstraintTemplate", "g", json!({})),
        object("example.com/v1", "Policy", "unrelated", json!({})),
    ];
    let run = import(&[&singleton("s")[..], &others].concat()).exits(1);
    run.says(&["not carried over: MutatingAdmissionPolicy m"]).says(&["instead:", "picket apply"]);
    run.says(&["not carried over: ConstraintTemplate g"]).says(&["skipped: Policy unrelated"]);
    run.says(&["1 exact, 2 not carried over"]);
    assert_eq!(run.policies().len(), 1);
}

#[test]
fn unusable_input_prints_no_policy() {
    let good = stream(&singleton("s"));
    let conflict = stream(&[vap("s", &["DELETE"], "true")]);
    let cases = [
        (format!("{good}---\na: ["), "input.yaml:"),
        (format!("{good}{conflict}"), "defined differently"),
        (stream(&[vap("", &["DELETE"], "true")]), "has no metadata.name"),
        ("# nothing\n".into(), "found no policy"),
    ];
    for (text, reason) in cases {
        assert_eq!(import_text(&text).exits(2).says(&[reason]).stdout, "");
    }
    let run = import(&[object("v1", "ConfigMap", "c", json!({}))]).exits(2);
    let labels = Vec::from_iter(run.stderr.lines().map(|line| line.split(':').next().unwrap()));
    assert_eq!(labels, ["skipped", "error"], "{}", run.stderr);
    assert_eq!(import_text(&good.repeat(2)).exits(0).policies().len(), 1);
}

#[test]
fn a_list_that_cannot_be_read_imports_nothing() {
    let rules = singleton("lost");
    let items: String = rules.iter().map(|rule| format!("- {rule}\n")).collect();
    let lists = [
        ("cut-off.yaml", format!("apiVersion: v1\nitems:\n{items}")),
        ("array.json", json!(rules).to_string()),
        ("glued.yaml", "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nspec: {}\n".repeat(2)),
    ];
    for (name, text) in lists {
        let folder = Scratch::create();
        folder.write("good.yaml", stream(&singleton("s")));
        folder.write(name, text);
        let run = import_path(&folder.path(""), &[]).exits(2);
        assert_eq!(run.says(&["error:", name]).says(&["nothing was imported"]).stdout, "");
    }
}

#[test]
fn a_rule_in_disguise_is_not_skipped() {
    let [policy, bound] = singleton("lost");
    let pods = pod_rule("lost", &json!({"level": "baseline"}));
    let wrapped = json!({"policy-templates": [{"objectDefinition": pods}]});
    let cases = [
        (with(policy, "apiVersion: admissionregistration.k8s.io"), "not the apiVersion and kind"),
        (with(bound, "kind: Binding\napiVersion: v1"), "not the apiVersion and kind"),
        (with(pods, "apiVersion: kyverno/v1"), "not the apiVersion and kind"),
        (with(exception("e", "p", "{}"), "apiVersion: v2"), "not the apiVersion and kind"),
        (object("example.com/v1", "Policy", "w", wrapped), "it holds a ClusterPolicy"),
        (with(yaml(ADMISSION_CONFIGURATION), "plugins: {name: PodSecurity}"), "`plugins` is not"),
    ];
    for (source, reason) in cases {
        let run = import(&[&singleton("s")[..], &[source]].concat()).exits(1);
        run.says(&["because:", reason]).says(&["1 exact, 1 not carried over"]);
    }
    let owned = "metadata: {ownerReferences: [{apiVersion: kyverno.io/v1, kind: Policy, name: a}]}";
    let report = with(object("v1", "ConfigMap", "c", json!({})), owned);
    import(&[&singleton("s")[..], &[report]].concat()).exits(0).says(&["skipped: ConfigMap c"]);
}

#[test]
fn flags_are_checked_and_used() {
    let folder = Scratch::create();
    let input = folder.write("a.yaml", stream(&[pod_rule("p", &json!({"level": "baseline"}))]));
    let flags = ["--policy-server", "edge", "--system-namespace", "openshift-*"];
    let spec = import_path(&input, &flags).exits(0).spec();
    assert_eq!(spec["policyServer"], "edge");
    assert!(spec["matchConditions"][0]["expression"].as_str().unwrap().contains("openshift-.*"));
    import_path(&input, &["--system-namespace", "No"]).exits(2).says(&["could never match"]);
    import_path(&input, &["--policy-server", "${SERVER}"])
        .exits(2)
        .says(&["--policy-server", "must be"]);

    let with_registry = |prefix| {
        Run::of(
            std::process::Command::new(PICKET).args(["import", "--registry", prefix]).arg(&input),
        )
    };
    let module = format!("registry://localhost:5000/a/pod-security:v{}", env!("CARGO_PKG_VERSION"));
    assert_eq!(with_registry("registry://localhost:5000/a/").spec()["module"], module);
    for prefix in ["", "https://example.com", "example.com/a:v1", "a b"] {
        with_registry(prefix).exits(2).says(&["must be a host and a path"]);
    }
}

#[test]
fn text_stays_text_in_yaml_and_on_the_terminal() {
    let texts = [
        "yes",
        "0644",
        "1e3",
        "~",
        "1_0",
        "a: b # c\n---\n- d",
        "\"'\\",
        "é\u{2028}\u{1b}[2J\u{feff}.",
    ];
    for text in texts {
        let [mut policy, binding] = singleton("s");
        policy["spec"]["validations"][0]["message"] = text.into();
        let other = object("v1", "ConfigMap", &format!("{text}\u{85}"), json!({}));
        let escaped = stream(&[policy, binding, other])
            .replace('\u{85}', "\\u0085")
            .replace('\u{feff}', "\\ufeff");
        let run = import_text(&escaped).exits(0);
        assert_eq!(run.spec()["settings"]["rules"][0]["message"], text);
        assert!(![&run.stdout, &run.stderr].iter().any(|out| out.contains(['\u{1b}', '\u{85}'])));
    }
}

#[test]
fn a_message_that_would_stop_the_policy_server_is_refused() {
    let message =
        r#"spec: {validations: [{expression: "request.name == 'a'", message: "a\x85b"}]}"#;
    let [policy, binding] = singleton("s");
    import_text(&stream(&[with(policy, message), binding]).replace('\u{85}', "\\u0085"))
        .refuses("U+0085");
}

#[test]
fn names_are_valid_and_distinct() {
    let long = "a".repeat(100);
    let objects =
        [singleton(&format!("{long}1")), singleton(&format!("{long}2")), singleton("Odd_Name.")];
    let policies = import(&objects.concat()).exits(0).policies();
    let names: Vec<_> =
        policies.iter().map(|it| it["metadata"]["name"].as_str().unwrap()).collect();
    assert_eq!(names, [&long[..63], &format!("{}-2", &long[..61]), "odd-name"]);
}

#[test]
fn extreme_expressions_are_refused() {
    let refused = |expression: String, reason| {
        import(&[vap("v", &["CREATE"], &expression), binding("v")]).refuses(reason);
    };
    refused(format!("{}true{}", "(".repeat(5000), ")".repeat(5000)), "nested too deeply");
    refused(format!("object{}", ".a".repeat(40_000)), "`object.a.a");
    refused(format!("'{}' == ''", "a".repeat(100_000)), "bytes long");
    let list = format!("{:?}", vec!["a"; 100]);
    refused(format!("{list}.all(a, {list}.all(b, {list}.all(c, a == c)))"), "too large");

    let mut doubling = vap("v", &["CREATE"], "variables.v60 == ''");
    let step = |n| json!({"name": format!("v{n}"), "expression": format!("variables.v{0} + variables.v{0}", n - 1)});
    let first = json!({"name": "v0", "expression": "'ab'"});
    doubling["spec"]["variables"] = [first].into_iter().chain((1..=60).map(step)).collect();
    import(&[doubling, binding("v")]).refuses("too large");
}

/// Every field of every kind of source, replaced in turn by a value of each other type.
#[test]
fn no_shape_of_a_field_crashes_it() {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        match value {
            Value::Object(map) => {
                map.iter().for_each(|(key, it)| pointers(it, format!("{at}/{key}"), found))
            }
            Value::Array(list) => {
                list.iter().enumerate().for_each(|(i, it)| pointers(it, format!("{at}/{i}"), found))
            }
            _ => {}
        }
        found.push(at);
    }
    let exclude =
        yaml("[{controlName: Host Ports, images: [a], restrictedField: x, values: ['1']}]");
    let deny = "{match: {any: [{resources: {kinds: [Tier], selector: {matchLabels: {a: b}}}}]},
        validate: {deny: {conditions: {all: [{key: '{{request.name}}', operator: Equals, value: a}]}}}}";
    let [policy, bound] = singleton("s");
    let sources = [
        policy,
        bound,
        pod_rule("p", &json!({"level": "baseline", "exclude": exclude})),
        kyverno("k", deny),
        exception("e", "p", "match: {any: [{resources: {kinds: [Pod]}}]}"),
    ];
    let mut objects = sources.to_vec();
    for source in &sources {
        let mut found = Vec::new();
        pointers(&source["spec"], "/spec".into(), &mut found);
        for (pointer, odd) in found.iter().flat_map(|it| (0..6).map(move |odd| (it, odd))) {
            let mut object = source.clone();
            *object.pointer_mut(pointer).unwrap() = json!([null, 7, "", [], {}, [[]]])[odd].clone();
            object["metadata"]["name"] = format!("n{}", objects.len()).into();
            objects.push(object);
        }
    }
    let run = import(&objects).exits(1);
    for (number, object) in objects.iter().enumerate().skip(sources.len()) {
        let is_named =
            [' ', '\n'].iter().any(|end| run.stderr.contains(&format!("n{number}{end}")));
        assert!(is_named, "{object} is not in the account");
    }
}

#[test]
fn a_placeholder_is_not_taken_for_a_name() {
    let pods = |block: &str| {
        let rule = "match: {resources: {kinds: [Pod]}}\nvalidate: {podSecurity: {level: baseline}}";
        kyverno("p", &with(yaml(rule), block).to_string())
    };
    let local = with(pods("{}"), "{kind: Policy, metadata: {namespace: '${TENANT}'}}");
    // Beside a written name, a placeholder must not count as one that differs from it.
    let in_shop = |block| with(pods(block), "{kind: Policy, metadata: {namespace: shop}}");
    let stock =
        "validate: {podSecurity: null, pattern: {spec: {=(volumes): [{X(hostPath): 'null'}]}}}
exclude: {resources: {namespaces: ['${NS}']}}";
    let excepted = exception("e", "p", "match: {any: [{resources: {namespaces: ['${NS}']}}]}");
    let host_path = "validate: {podSecurity: {exclude: [{controlName: HostPath Volumes,
        restrictedField: 'spec.volumes[*].hostPath', values: ['/var/${DIR}']}]}}";
    let sources = [
        (vec![in_shop("match: {resources: {namespaces: ['${NS}']}}")], "${NS}"),
        (vec![in_shop("exclude: {resources: {namespaces: ['${NS}']}}")], "${NS}"),
        (vec![in_shop(stock)], "${NS}"),
        (vec![pods("match: {resources: {namespaces: [shop]}}"), excepted], "${NS}"),
        (vec![pods(host_path)], "${DIR}"),
        (vec![pods("match: {resources: {namespaces: [shop, '${NS}']}}")], "${NS}"),
        (vec![pods("exclude: {subjects: [{kind: Group, name: '{{ .Values.admins }}'}]}")], "{{ ."),
        (vec![local], "${TENANT}"),
        (
            vec![vap("v", &["DELETE"], "oldObject.metadata.name != '${CNI}'"), binding("v")],
            "${CNI}",
        ),
    ];
    for (objects, placeholder) in sources {
        let run = import(&objects);
        run.says(&["because:", placeholder]);
        run.refuses("which is a placeholder");
    }
    let exclude = yaml("[{controlName: Capabilities, images: ['${REGISTRY}/agent*']}]");
    import(&[pod_rule("p", &json!({"level": "baseline", "exclude": exclude}))]).exits(0).says(&[
        "stricter:",
        "${REGISTRY}/agent*",
        "is dropped",
    ]);
}

#[test]
fn a_kustomization_that_patches_the_rules_is_not_skipped() {
    let run = |name: &str, text: &str| {
        let folder = Scratch::create();
        folder.write("rule.yaml", stream(&[pod_rule("p", &json!({"level": "baseline"}))]));
        folder.write(name, text);
        import_path(&folder.path(""), &[])
    };
    let targeting = |target: &str| format!("patches: [{{path: enforce.json, target: {target}}}]");
    let of_rules = targeting("{kind: ClusterPolicy}");
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization";
    for (name, text) in [
        ("kustomization.yaml", of_rules.clone()),
        ("kustomization.yml", targeting("{labelSelector: a=b}")),
        ("kustomization.yaml", targeting("{kind: .*Policy}")),
        ("kustomization.yaml", r#"patches: [{patch: "kind: ClusterPolicy\nspec: {}"}]"#.into()),
        (
            "kustomization.yaml",
            format!("apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n{of_rules}"),
        ),
        ("sync.yaml", format!("{flux}\nmetadata: {{name: k}}\nspec: {{{of_rules}}}")),
    ] {
        let run = run(name, &text).exits(1);
        run.says(&["not carried over:", name]).says(&["because:", "read unpatched"]);
        assert_eq!(run.says(&["instead:", "kustomize build"]).policies().len(), 1);
    }
    for text in ["resources: [rule.yaml]".into(), targeting("{kind: NetworkPolicy}")] {
        run("kustomization.yaml", &text).exits(0).says(&["skipped: Kustomization"]);
    }
    run("values.yaml", &of_rules).exits(0);
}

#[test]
fn output_that_no_policy_server_can_hold_comes_with_a_warning() {
    let wordy = |number: usize| {
        let [mut policy, binding] = singleton(&format!("s{number}"));
        policy["spec"]["validations"][0]["message"] = "a".repeat(900).into();
        [policy, binding]
    };
    let some = |count: usize| import(&Vec::from_iter((0..count).flat_map(wordy))).exits(0);
    assert!(!some(700).stderr.contains("warning:"));
    let run = some(1000);
    run.says(&["warning:", "cannot be installed", "ConfigMap", "another PolicyServer"]);
    assert_eq!(run.policies().len(), 1000);
}
