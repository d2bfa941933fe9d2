//! Kyverno's own command line beside the imported policies.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use picket::Module;
use serde_json::{Value, json};

use crate::kyverno::{allows, denied_by_check, explanation, kyverno_failures};
use crate::kyverno_pods::CONTROLS;
use crate::support::*;

/// A line of the account, and what a pod's JSON must hold (any of) for it to be the cause.
#[rustfmt::skip]
const EXPLANATIONS: [(&str, &str, &[&str]); 19] = [
    ("stricter", "Seccomp entry without images", &[r#""seccompProfile":null"#]),
    ("stricter", "Non-root entry without images", &[r#""runAsNonRoot":null"#, r#""runAsNonRoot":false"#]),
    ("stricter", "Seccomp violation no longer hides", &[r#""seccompProfile":null"#]),
    ("stricter", "Non-root violation no longer hides", &[r#""runAsNonRoot":null"#]),
    ("stricter", "overlapping HostPath Volumes", &[r#""name":"b""#]),
    ("stricter", "overlapping Sysctls", &["somaxconn"]),
    ("stricter", "overlapping Host Ports", &["443"]),
    ("stricter", "values lack nil", &[r#""securityContext":null"#]),
    ("stricter", "host path is cleaned", &["/../"]),
    ("stricter", "wildcard in the image redis*", &["redis.example"]),
    ("looser", "host path is cleaned", &["//data"]),
    ("looser", "the image redis", &["redis:7"]),
    ("looser", "Capabilities entries add up", &[r#""NET_ADMIN","NET_RAW""#]),
    ("looser", "whatever else the container drops", &[r#""drop":["KILL"]"#]),
    ("looser", "containers that inherit it", &[r#""runAsNonRoot":false,"seccompProfile""#]),
    ("looser", "user namespace", &["hostUsers"]),
    ("looser", "two sysctls", &["tcp_notsent_lowat"]),
    ("looser", "does not check hosts in probes", &["livenessProbe"]),
    ("looser", "does not check runAsUser", &[r#""runAsUser":0"#]),
];

#[test]
fn pod_verdicts_differ_only_where_the_account_says() {
    let mut rng = Rng::with_seed(seed());
    let mut tally: BTreeMap<&str, usize> = BTreeMap::new();
    let mut unexplained = Vec::new();
    for control in &CONTROLS {
        let pods: Vec<Value> = (0..30)
            .map(|n| {
                with(control.pod(&mut rng), &format!("metadata: {{name: pod{n}, namespace: shop}}"))
            })
            .collect();
        let mut sources = Vec::new();
        for number in 0..16 {
            let name = format!("p{number}");
            let mut exclude: Vec<Value> =
                (0..rng.usize(1..=3)).map(|_| control.entry(&mut rng)).collect();
            let needs_restricted = ["Volume Types", "Privilege Escalation"].contains(&control.name)
                || control.name.starts_with("Running");
            let level = if needs_restricted || rng.bool() { "restricted" } else { "baseline" };
            if control.name == "HostPath Volumes" && level == "restricted" && rng.u8(..4) > 0 {
                exclude.push(json!({"controlName": "Volume Types"}));
            }
            if rng.u8(..4) == 0 {
                let place = rng.choice(["shop", "sh*", "other"]).unwrap();
                let scope =
                    json!({"any": [{"resources": {"kinds": ["Pod"], "namespaces": [place]}}]});
                let spec = json!({"match": scope, "podSecurity": [exclude.pop()]});
                sources.push(exception(&format!("e{number}"), &name, &spec.to_string()));
            }
            let version = rng.choice(["latest", "latest", "v1.32", "v1.22"]).unwrap();
            let wanted = json!({"level": level, "version": version, "exclude": exclude});
            sources.push(pod_rule(&name, &wanted));
        }
        let failures = kyverno_failures(&sources, &pods, &json!([]));
        let requests: Vec<String> = pods.iter().map(creation).collect();
        let run = import(&sources).exits(0);
        for policy in run.policies() {
            let name = policy["metadata"]["name"].as_str().unwrap();
            let account = run.entry(&format!("ClusterPolicy {name} rule"));
            let settings = &policy["spec"]["settings"];
            let [imported, plain] = [settings, &with(settings.clone(), "exceptions: []")]
                .map(|settings| Module::PodSecurity.configure(&settings.to_string()).unwrap());
            for (number, (pod, request)) in pods.iter().zip(&requests).enumerate() {
                let key = (name.to_owned(), format!("Pod shop pod{number}"));
                let cause = match (allows(&imported, request), !failures.contains(&key)) {
                    (true, true) if allows(&plain, request) => "both allow",
                    (true, true) => "both excuse",
                    (false, false) => "both deny",
                    (is_allowed, _) => explanation(&EXPLANATIONS, &account, is_allowed, pod)
                        .unwrap_or_else(|| {
                            let sources = sources
                                .iter()
                                .filter(|it| it.to_string().contains(&format!("\"{name}\"")));
                            let sources = stream(&sources.cloned().collect::<Vec<_>>());
                            unexplained.push(format!(
                                "allowed: {is_allowed}\n{pod}\n{sources}{settings}\n"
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
    assert!(
        tally["both excuse"] > 800 && tally["both deny"] > 2000 && tally.len() > 10,
        "{tally:#?}"
    );
}

fn creation(pod: &Value) -> String {
    json!({"kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": "shop", "object": pod})
        .to_string()
}

/// Rules that differ in whom they apply to. `picket check` honours selectors and match conditions.
#[test]
fn the_same_objects_are_in_scope() {
    let baseline = "validate: {podSecurity: {level: baseline}}";
    let pods = "match: {any: [{resources: {kinds: [Pod]}}]}";
    let prod = "namespaceSelector: {matchLabels: {env: prod}}";
    let rules = [
        format!("{pods}\nexclude: {{any: [{{resources: {{namespaces: [shop-*]}}}}]}}\n{baseline}"),
        format!(
            "{pods}\nexclude: {{any: [{{resources: {{namespaces: [lab], names: [tool*]}}}}]}}\n{baseline}"
        ),
        format!(
            "{pods}\nexclude: {{all: [{{resources: {{{prod}}}}}, {{resources: {{names: [web]}}}}]}}\n{baseline}"
        ),
        format!(
            "{pods}\nexclude: {{resources: {{selector: {{matchLabels: {{tier: tool}}}}}}}}\n{baseline}"
        ),
        format!(
            "match: {{any: [{{resources: {{kinds: [Pod], {prod}}}}}, {{resources: {{kinds: [Pod], namespaces: [lab]}}}}]}}\n{baseline}"
        ),
        format!(
            "match: {{resources: {{kinds: [Deployment], namespaces: [lab, shop-a]}}}}\n{baseline}"
        ),
        format!(
            "{pods}\npreconditions: [{{key: '{{{{request.namespace}}}}', operator: AnyNotIn, value: [lab]}}]\n{baseline}"
        ),
        "match: {resources: {kinds: [ConfigMap]}}\nvalidate: {deny: {conditions: {any: [
            {key: '{{request.object.metadata.name}}', operator: NotEquals, value: web},
            {key: '{{request.object.metadata.namespace}}', operator: NotEquals, value: lab}]}}}"
            .into(),
        format!(
            "match: {{resources: {{kinds: [ConfigMap], {prod}}}}}\nvalidate: {{pattern: {{metadata: {{name: web}}}}}}"
        ),
        format!(
            "match: {{resources: {{kinds: ['*'], {prod}}}}}\nvalidate: {{pattern: {{metadata: {{name: web}}}}}}"
        ),
        "match: {resources: {kinds: ['*']}}\nvalidate: {pattern: {metadata: {name: web}}}
exclude: {resources: {namespaceSelector: {matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}}"
            .into(),
    ];
    let by_label = |key: &str, test: &str| {
        let key = json!(format!("{{{{ request.object.metadata.labels.{key} || '' }}}}"));
        format!(
            "match: {{any: [{{resources: {{kinds: [Pod, Deployment], namespaces: [lab, core]}}}}]}}\n\
             conditions: {{any: [{{key: {key}, {test}}}]}}"
        )
    };
    let exceptions = [
        by_label("tier", "operator: Equals, value: tool"),
        by_label(r#""tier""#, "operator: AllNotIn, value: [tool, other]"),
        by_label(r#""example.com/absent""#, "operator: Equals, value: ''"),
        "match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [lab]}}]}\nconditions: {any: []}".into(),
        "match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [lab], names: [tool*]}}]}".to_owned(),
        "match: {any: [{resources: {kinds: [Pod, Deployment], names: [tool*]}}]}\npodSecurity: [{controlName: Host Namespaces}]".into(),
        "match: {any: [{resources: {names: [tool*]}}]}\npodSecurity: [{controlName: Sysctls}]".into(),
        format!("match: {{any: [{{resources: {{{prod}}}}}]}}\npodSecurity: [{{controlName: Host Namespaces}}]"),
    ];
    // Kyverno takes the kind `*` only without background scans.
    let policy = |(n, rule): (usize, &String)| {
        with(kyverno(&format!("rule{n}x"), rule), "spec: {background: false}")
    };
    let mut sources: Vec<Value> = rules.iter().enumerate().map(policy).collect();
    for (n, spec) in exceptions.iter().enumerate() {
        let name = format!("excepted{n}x");
        sources.extend([
            kyverno(&name, &format!("{pods}\n{baseline}")),
            exception(&name, &name, spec),
        ]);
    }
    sources.push(with(
        kyverno("localx", &format!("{pods}\n{baseline}")),
        "{kind: Policy, metadata: {namespace: lab}}",
    ));

    let namespaces = [("shop-a", "prod"), ("lab", "test"), ("core", "prod")];
    let mut resources = Vec::new();
    for ((namespace, _), name) in
        namespaces.iter().flat_map(|it| ["web", "tool"].map(|name| (it, name)))
    {
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"tier": name}});
        let spec = yaml("{hostPID: true, containers: [{name: a, image: a}]}");
        let template = json!({"selector": {"matchLabels": {"tier": name}}, "template": {"metadata": {"labels": {"tier": name}}, "spec": spec}});
        resources.extend([
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": template}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
        ]);
    }
    let labels = namespaces.map(|(name, env)| json!({"name": name, "labels": {"env": env}}));
    let global = |api_version: &str, kind: &str, metadata: &Value| json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    resources.extend(labels.iter().map(|it| global("v1", "Namespace", it)));
    resources.push(global("rbac.authorization.k8s.io/v1", "ClusterRole", &json!({"name": "tool"})));
    let mut expected = kyverno_failures(&sources, &resources, &json!(labels));

    let denied = denied_by_check(&import(&sources).exits(0).stdout, &resources).into_iter();
    let source =
        |policy: String| policy.split('-').find(|it| it.ends_with('x')).unwrap().to_owned();
    let mut actual: BTreeSet<_> = denied.map(|(policy, object)| (source(policy), object)).collect();
    // `check` also holds a Deployment to the rules for its pods, as a cluster would later.
    let is_by_pods = |(policy, object): &(String, String)| {
        object.starts_with("Deployment")
            && ["rule1x", "rule2x", "rule3x", "rule6x", "rule9x", "rule10x"].contains(&&**policy)
    };
    actual.retain(|pair| !is_by_pods(pair));
    expected.retain(|pair| !is_by_pods(pair));
    assert!(expected.len() > 60);
    assert_eq!(
        Vec::from_iter(actual.symmetric_difference(&expected)),
        Vec::<&(String, String)>::new()
    );
}
