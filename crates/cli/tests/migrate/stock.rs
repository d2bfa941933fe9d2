//! Kyverno's stock Pod Security policies, beside Kyverno's own command line.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use picket::Module;
use picket::pod_security::WORKLOAD_KINDS;
use picket_testkit::files::third_party;
use picket_testkit::{admission, pods};
use serde_json::{Value, json};

use crate::kyverno::{allows, denied_by_check, explanation, identity, kyverno_failures};
use crate::kyverno_pods::CONTROLS;
use crate::support::*;

const KINDS: [&str; 2] = ["ClusterPolicy", "ValidatingPolicy"];

/// A line of the account, and what an object's JSON must hold (any of) for it to be the cause.
#[rustfmt::skip]
const EXPLANATIONS: [(&str, &str, &[&str]); 11] = [
    ("stricter", "compared exactly", &[r#""all""#, r#""*""#, r#""net_bind_service""#]),
    ("stricter", "runAsNonRoot: false is denied", &[r#""runAsNonRoot":false"#]),
    ("stricter", "Unconfined seccomp profile is denied", &[r#""seccompProfile":{"type":"Unconfined"}"#]),
    ("stricter", "every AppArmor annotation", &[r#"":"unconfined""#]),
    ("looser", "an allowed one twice", &[r#""ALL","ALL""#, r#""NET_BIND_SERVICE","NET_BIND_SERVICE""#, r#""add":[]"#]),
    ("looser", "may lack ALL", &[r#""drop":["#]),
    ("looser", "inherit runAsNonRoot", &[r#""runAsNonRoot":true"#]),
    ("looser", "inherit its seccomp", &["seccompProfile"]),
    ("looser", "annotation may be empty", &[r#"kubernetes.io/app":"""#]),
    ("looser", "a localhost/ profile", &[r#"":"localhost/"#]),
    ("looser", "image volumes", &[r#""image":{"#]),
];

/// Pods at the edges of the stock rules, as edits of a pod and of its first container.
#[rustfmt::skip]
const EDGES: [(&str, &str); 24] = [
    ("{}", "securityContext: {capabilities: {drop: [all]}}"),
    ("{}", "securityContext: {capabilities: {drop: [ALL, ALL], add: []}}"),
    ("{}", "securityContext: {capabilities: {drop: ['*']}}"),
    ("{}", "securityContext: {capabilities: {add: ['*']}}"),
    ("{}", "securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}"),
    ("{}", "securityContext: {capabilities: {add: [net_bind_service]}}"),
    ("{}", "securityContext: {seLinuxOptions: {type: container_engine_t}}"),
    ("{}", "securityContext: {seLinuxOptions: {type: container_t, level: s0}}"),
    ("{}", "ports: [{containerPort: 1, hostPort: 5000}, {containerPort: 2, hostPort: 6000}]"),
    ("{}", "ports: [{containerPort: 1, hostPort: 6001}]"),
    ("{}", "ports: [{containerPort: 1, hostPort: 500}]"),
    ("spec: {os: {name: windows}}", "securityContext: null"),
    ("spec: {hostNetwork: true}", "{}"),
    ("spec: {securityContext: {runAsNonRoot: false}}", "securityContext: {runAsNonRoot: true}"),
    ("spec: {securityContext: {seccompProfile: {type: Unconfined}}}", "securityContext: {seccompProfile: {type: RuntimeDefault}}"),
    ("spec: {securityContext: null}", "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"),
    ("spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_syncookies, value: '1'}]}}", "{}"),
    ("spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_fin_timeout, value: '1'}]}}", "{}"),
    ("spec: {securityContext: {sysctls: [{name: net.ipv4.tcp_rmem, value: '1'}]}}", "{}"),
    ("spec: {volumes: [{name: a, image: {reference: a}}]}", "{}"),
    ("spec: {volumes: [{name: a, emptyDir: {}}, {name: b, csi: {driver: a}}]}", "{}"),
    ("metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/a}}", "{}"),
    ("metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/app: ''}}", "{}"),
    ("spec: {ephemeralContainers: [{name: debug, image: a, securityContext: {privileged: true}}]}", "{}"),
];

fn stock_set(kind: &str) -> Vec<Value> {
    let path = third_party(&format!("stock-policies/kyverno-policies-{kind}.yaml"));
    parse(&std::fs::read_to_string(path).unwrap())
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// The API server leaves null fields out, and Kyverno's rules rely on that.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(list) => list.into_iter().map(without_nulls).collect(),
        Value::Object(map) => {
            let present = map.into_iter().filter(|(_, value)| !value.is_null());
            present.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        scalar => scalar,
    }
}

fn edited(in_pod: &str, in_container: &str) -> Value {
    let mut pod = with(pods::compliant(), in_pod);
    pod["spec"]["containers"][0] = with(pod["spec"]["containers"][0].take(), in_container);
    without_nulls(pod)
}

fn generated_pods() -> Vec<Value> {
    let mut rng = Rng::with_seed(seed());
    let mut all = Vec::from_iter(EDGES.map(|(in_pod, in_container)| edited(in_pod, in_container)));
    for control in &CONTROLS {
        all.extend((0..8).map(|_| without_nulls(control.pod(&mut rng))));
    }
    let named = |(n, pod)| with(pod, &format!("metadata: {{name: pod{n}, namespace: shop}}"));
    all.into_iter().enumerate().map(named).collect()
}

fn fleet() -> Vec<Value> {
    let mut workloads = Vec::new();
    for folder in std::fs::read_dir(third_party("fleet")).unwrap().map(|it| it.unwrap().path()) {
        let place = json!({"metadata": {"namespace": folder.file_name().unwrap().to_str()}});
        for file in std::fs::read_dir(&folder).unwrap() {
            let mut objects = parse(&std::fs::read_to_string(file.unwrap().path()).unwrap());
            objects.retain(|object| WORKLOAD_KINDS.iter().any(|it| object["kind"] == it.kind));
            workloads.extend(
                objects.into_iter().map(|it| without_nulls(admission::with(it, place.clone()))),
            );
        }
    }
    workloads
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn verdicts_differ_only_where_the_account_says() {
    let fleet = fleet();
    assert!(fleet.len() > 50);
    let objects = [generated_pods(), fleet].concat();
    let requests = Vec::from_iter(objects.iter().map(|it| admission::create(it).to_string()));
    let mut tally: BTreeMap<&str, usize> = BTreeMap::new();
    let mut unexplained = Vec::new();
    for policies in KINDS.map(stock_set) {
        let failures = kyverno_failures(&policies, &objects, &json!([]));
        // Each policy alone, so that no other hides a difference, and then the whole set.
        for sources in policies.chunks(1).chain([&policies[..]]) {
            let run = import(sources).exits(0);
            let module =
                Module::PodSecurity.configure(&run.spec()["settings"].to_string()).unwrap();
            let account = Vec::from_iter(run.stderr.lines());
            for (object, request) in objects.iter().zip(&requests) {
                let fails = |it| failures.contains(&(name(it).to_owned(), identity(object)));
                let cause = match (allows(&module, request), !sources.iter().any(fails)) {
                    (true, true) => "both allow",
                    (false, false) => "both deny",
                    (is_allowed, _) => explanation(&EXPLANATIONS, &account, is_allowed, object)
                        .unwrap_or_else(|| {
                            unexplained.push(format!(
                                "{}, allowed: {is_allowed}: {object}",
                                name(&sources[0])
                            ));
                            "unexplained"
                        }),
                };
                *tally.entry(cause).or_default() += 1;
            }
        }
    }
    println!("{tally:#?}");
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    assert!(tally["both deny"] > 500 && tally["both allow"] > 5000, "{tally:#?}");
}

/// One of a set's policies, with an edit of its spec or, in a ClusterPolicy, of its first rule.
fn edit(set: &mut [Value], policy: &str, overlay: &str) {
    let spec = &mut set.iter_mut().find(|it| name(it) == policy).unwrap()["spec"];
    let part = if spec["rules"].is_array() { &mut spec["rules"][0] } else { spec };
    *part = with(part.take(), overlay);
}

/// A stock set with exclusions and exceptions. Only one of them goes by more than namespaces.
fn customized(kind: &str) -> Vec<Value> {
    let is_cel = kind == "ValidatingPolicy";
    let mut set = stock_set(kind);
    let exclusions = [
        ("disallow-host-namespaces", "['lab']"),
        ("disallow-host-path", "['lab', 'logs']"),
        ("restrict-volume-types", "['logs', 'shop']"),
    ];
    for (policy, namespaces) in exclusions {
        let overlay = match is_cel {
            true => format!(
                r#"matchConditions: [{{name: c, expression: "!(request.namespace in {namespaces})"}}]"#
            ),
            false => format!("exclude: {{any: [{{resources: {{namespaces: {namespaces}}}}}]}}"),
        };
        edit(&mut set, policy, &overlay);
    }
    let exceptions = [
        ("ports", "disallow-host-ports", "namespaces: [lo*]", "request.namespace.startsWith('lo')"),
        (
            "tools",
            "require-run-as-non-root-user",
            "names: [tool*]",
            "object.metadata.name.startsWith('tool')",
        ),
    ];
    set.extend(exceptions.map(|(name, policy, resources, expression)| match is_cel {
        true => cel_exception(name, policy, expression),
        false => {
            let scope = format!("match: {{any: [{{resources: {{kinds: [Pod], {resources}}}}}]}}");
            let mut exception = exception(name, policy, &scope);
            exception["spec"]["exceptions"][0]["ruleNames"] = json!(["*"]);
            exception
        }
    }));
    set
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn exclusions_and_exceptions_excuse_what_they_did() {
    let violations = [
        ("spec: {hostPID: true}", "{}"),
        ("spec: {volumes: [{name: a, hostPath: {path: /}}]}", "{}"),
        ("spec: {volumes: [{name: a, nfs: {server: a, path: /}}]}", "{}"),
        ("{}", "ports: [{containerPort: 1, hostPort: 1}]"),
        ("{}", "securityContext: {runAsUser: 0}"),
    ];
    let mut objects = Vec::new();
    for (number, (in_pod, in_container)) in violations.into_iter().enumerate() {
        for (namespace, name) in
            ["lab", "logs", "shop"].iter().flat_map(|it| [(it, "web"), (it, "tool")])
        {
            let place = format!("metadata: {{name: {name}{number}, namespace: {namespace}}}");
            objects.push(with(edited(in_pod, in_container), &place));
        }
    }
    for sources in KINDS.map(customized) {
        let run = import(&sources).exits(0);
        let [most, tools] = &run.policies()[..] else { panic!("{}", run.stderr) };
        let sets = most["spec"]["settings"]["exceptionSets"].as_object().unwrap();
        assert_eq!(sets["kyverno-ports"]["namespaces"], json!(["lo*"]));
        assert!(tools["spec"]["matchConditions"].to_string().contains("tool"));

        let denied = |pairs: BTreeSet<(String, String)>| {
            BTreeSet::from_iter(pairs.into_iter().map(|it| it.1))
        };
        let expected = denied(kyverno_failures(&sources, &objects, &json!([])));
        assert_eq!(expected.len(), 17, "{expected:?}");
        assert_eq!(denied(denied_by_check(&run.stdout, &objects)), expected);
    }
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn a_rule_is_known_by_its_content_and_not_by_its_name() {
    for set in KINDS.map(stock_set) {
        let sysctls = set.iter().find(|it| name(it) == "restrict-sysctls").unwrap();
        let renamed = with(sysctls.clone(), "metadata: {name: ours, annotations: null}");
        let spec = import(&[renamed]).exits(0).spec();
        assert_eq!(spec["settings"]["level"], "baseline");

        let text = stream(&set).replace("net.ipv4.tcp_syncookies", "net.core.somaxconn");
        let run = import_text(&text).exits(1);
        let entry = run.entry(" restrict-sysctls ").join("\n");
        assert!(
            entry.starts_with("not carried over") && entry.ends_with("control is sysctls"),
            "{entry}"
        );
        let unchecked = &run.spec()["settings"]["exceptionSets"]["not-checked"]["exceptions"];
        assert!(unchecked.as_array().unwrap().contains(&json!({"control": "sysctls"})));
    }
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn each_mode_has_one_policy_and_a_rule_that_fails_takes_no_other_with_it() {
    let mut set = stock_set("ClusterPolicy");
    edit(&mut set, "restrict-sysctls", "validate: {failureAction: Audit}");
    edit(&mut set, "disallow-host-ports", "validate: {failureAction: Audit}");
    edit(&mut set, "disallow-proc-mount", "exclude: {resources: {namespaces: [Not-A-Name]}}");
    edit(&mut set, "disallow-host-path", "match: {any: [{resources: {kinds: [Pod, Job]}}]}");
    let run = import(&set).exits(1);
    run.says(&["17 changed, 2 not carried over"]).says(&["because:", "check of Pods to Job"]);
    let summary =
        |it: &Value| json!([name(it), it["spec"]["mode"], it["spec"]["settings"]["level"]]);
    assert_eq!(
        Value::from_iter(run.policies().iter().map(summary)),
        json!([
            ["pod-security-standards", "protect", "restricted"],
            ["pod-security-standards-audit", "monitor", "baseline"],
        ])
    );
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn copies_in_several_namespaces_share_a_policy() {
    let copy = |namespace: &str| -> Vec<Value> {
        let local = format!("{{kind: Policy, metadata: {{namespace: {namespace}}}}}");
        stock_set("ClusterPolicy").into_iter().map(|it| with(it, &local)).collect()
    };
    let mut lab = copy("lab");
    lab.retain(|policy| name(policy) != "restrict-sysctls");
    let spec = import(&[copy("shop"), lab].concat()).exits(0).spec();
    assert_eq!(spec["namespaceSelector"]["matchExpressions"][0]["values"], json!(["shop", "lab"]));
    let set = &spec["settings"]["exceptionSets"]["excluded-lab"];
    assert_eq!(
        [&set["namespaces"], &set["exceptions"]],
        [&json!(["lab"]), &json!([{"control": "sysctls"}])]
    );
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn only_what_every_rule_of_a_policy_excludes_is_reserved() {
    let mut set = stock_set("ClusterPolicy");
    for policy in &mut set {
        let own = if name(policy) == "restrict-sysctls" { "[infra, lab]" } else { "[infra]" };
        for rule in policy["spec"]["rules"].as_array_mut().unwrap() {
            rule["exclude"] = json!({"resources": {"namespaces": yaml(own)}});
            rule["validate"]["failureActionOverrides"] =
                yaml("[{action: Audit, namespaces: [dev]}]");
        }
    }
    let run = import(&set).exits(0);
    let entry = run.entry("merged: pod-security-standards (");
    assert!(entry.iter().any(|line| line.ends_with("of a system namespace: infra")), "{entry:?}");
    let audit = run.entry("merged: pod-security-standards-audit").join("\n");
    assert!(!audit.contains("stricter"), "{audit}");
    let [.., reservation, _] = &parse(&run.stdout)[..] else { panic!("{}", run.stdout) };
    assert_eq!(picket_deploy::reservation::reserved_by(reservation).unwrap()[6..], ["infra"]);
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn hundreds_of_sets_stay_maps_and_come_with_a_warning() {
    let with_exceptions = |count: usize| {
        let exceptions = (0..count).map(|number| {
            let expression = format!("request.namespace == 'team-{number}'");
            cel_exception(&format!("e{number}"), "disallow-host-ports", &expression)
        });
        import(&[stock_set("ValidatingPolicy"), exceptions.collect()].concat()).exits(0)
    };
    assert!(!with_exceptions(50).stderr.contains("warning:"));
    let run = with_exceptions(299);
    run.says(&["warning: pod-security-standards has 300 exception sets", "Helm chart"]);
    assert!(run.spec()["settings"]["exceptionSets"]["kyverno-e298"].is_object());
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn sets_that_no_policy_server_can_hold_are_refused() {
    let with_namespaces = |count: usize| {
        let exceptions = (0..100).map(|team| {
            let names = (0..count).map(|it| format!("'{}-{team}-{it}'", "n".repeat(50)));
            let names = Vec::from_iter(names).join(",");
            let expression = format!("request.namespace in [{names}]");
            cel_exception(&format!("e{team}"), "disallow-host-ports", &expression)
        });
        import(&[stock_set("ValidatingPolicy"), exceptions.collect()].concat())
    };
    let fitting = with_namespaces(150).exits(0);
    assert!(!fitting.stderr.contains("cannot be installed"), "{}", fitting.stderr);
    with_namespaces(200).refuses("would exceed the 1 MiB of the ConfigMap");
}
