//! Bad settings stop a whole policy-server, so the message must lead straight to the key.

use picket::{Module, PodSecurity, Policy};
use serde_json::Value;

use crate::support::{call, refusal, yaml};

#[track_caller]
fn assert_refused(module: Module, cases: &str) {
    assert_problems(cases, |settings| refusal(module, settings));
}

/// Each case is settings, then the start of the message, then `...` and any later part of it.
#[track_caller]
fn assert_problems(cases: &str, problem: impl Fn(&Value) -> Option<String>) {
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let (settings, expected) = case.split_once(" => ").unwrap();
        let (start, later) = expected.split_once(" ... ").unwrap_or((expected, ""));
        let message = problem(&yaml(settings)).expect(case);
        assert!(message.starts_with(start) && message.contains(later), "{case}\n{message}");
        assert!(!message.contains("SECRET"), "{message}");
    }
}

#[test]
fn pod_security() {
    assert_refused(
        Module::PodSecurity,
        r#"
        levle: baseline => levle: unknown key ... did you mean "level"?
        level: Baseline => level: must be one of privileged, baseline, restricted; did you mean "baseline"?
        level: SECRET => level: must be one of
        level: {SECRET: 1} => level: must be a string
        level: null => level: must be a string
        controllers: audit => controllers: must be one of deny, warn, ignore
        version: 1.30 => version: must be a string
        version: '1.30' => version: must be "latest" or "v1.x"
        version: v1.01 => version: must be "latest"
        version: v1.+1 => version: must be "latest"
        version: v1.30.0 => version: must be "latest"
        version: v1.9223372036854775808 => version: must be "latest"
        exempt: [] => exempt: must be a map
        exempt: {user: [a]} => exempt.user: unknown key ... "users"?
        exempt: {users: SECRET} => exempt.users: must be a list
        exempt: {users: ['']} => exempt.users[0]: could never match
        exempt: {namespaces: [ok, Kube_System]} => exempt.namespaces[1]: could never match
        workloads: [{group: a.io, kind: A}] => workloads[0].templates: is missing
        workloads: [{group: a.io/v1, kind: A, templates: [a]}] => workloads[0].group: must be an API group
        workloads: [{group: a.io, kind: rollouts, templates: [a]}] => workloads[0].kind: must be a kind
        workloads: [{group: a.io, kind: '*', templates: [a]}] => workloads[0].kind: is taken literally
        workloads: [{group: apps, kind: Deployment, templates: [a]}] => workloads[0].kind: is built in
        workloads: [{group: a.io, kind: A, templates: ['spec.jobs[*].template']}] => workloads[0].templates[0]: must be
        workloads: [{group: a.io, kind: A, templates: [.spec]}] => workloads[0].templates[0]: must be
        exceptions: [[privileged]] => exceptions[0]: must be a map
        exceptions: [{images: [a]}] => exceptions[0].control: is missing
        exceptions: [{control: hostPath}] => exceptions[0].control: must be one of ... "hostPathVolumes"?
        exceptions: [{control: privileged}, {control: privileged, image: [a]}] => exceptions[1].image: unknown key ... "images"?
        exceptions: [{control: privileged, images: null}] => exceptions[0].images: must be a list
        exceptions: [{control: privileged, images: []}] => exceptions[0].images: is empty
        exceptions: [{control: privileged, images: ['https://a.io/b']}] => exceptions[0].images[0]: could never match
        exceptions: [{control: privileged, images: [Nginx]}] => exceptions[0].images[0]: could never match
        exceptions: [{control: privileged, containers: [7]}] => exceptions[0].containers[0]: must be a string
        exceptions: [{control: privileged, appliesTo: [sidecar]}] => exceptions[0].appliesTo[0]: must be one of
        exceptions: [{control: privileged, values: [[SECRET]]}] => exceptions[0].values[0]: must be a string, a number
        exceptions: [{control: hostNamespaces, fields: [spec.hostPID]}] => exceptions[0].fields[0]: must be ... "hostPID"?
        exceptions: [{control: capabilities, fields: [hostPID]}] => exceptions[0].fields[0]: must be
        {level: baseline, exceptions: [{control: runAsUser, fields: [typo]}]} => exceptions[0].fields[0]: must be
        exceptionSets: [] => exceptionSets: must be a map
        exceptionSets: {a: []} => exceptionSets.a: must be a map
        exceptionSets: {a b: {}} => exceptionSets.a b: must be named with
        exceptionSets: {a: {namespace: [a]}} => exceptionSets.a.namespace: unknown key ... "namespaces"?
        exceptionSets: {a: {name: b}} => exceptionSets.a.name: unknown key
        exceptionSets: {a: {images: null}} => exceptionSets.a.images: must be a list
        exceptionSets: {a: {containers: []}} => exceptionSets.a.containers: is empty
        exceptionSets: {a: {namespaces: [Shop]}} => exceptionSets.a.namespaces[0]: could never match
        exceptionSets: {a: {reviewBy: 2027-02-29}} => exceptionSets.a.reviewBy: must be a date
        exceptionSets: {a: {reviewBy: 30.06.2027}} => exceptionSets.a.reviewBy: must be a date
        exceptionSets: {a: {exceptions: [{control: typo}]}} => exceptionSets.a.exceptions[0].control: must be one of
        exceptionSets: {a: {exceptions: [{control: sysctls, owner: b}]}} => exceptionSets.a.exceptions[0].owner: unknown key
        exceptionSets: {a: {exceptions: [{control: sysctls, fields: [b]}]}} => exceptionSets.a.exceptions[0].fields[0]: must be
    "#,
    );
}

#[test]
fn an_exception_that_can_excuse_nothing_is_valid_and_pointed_out() {
    let cases = r#"
        exceptions: [{control: privileged, appliesTo: [pod]}] => exceptions[0].appliesTo: could never match ... containers
        exceptions: [{control: sysctls, appliesTo: [init]}] => exceptions[0].appliesTo: could never match ... the pod
        exceptions: [{control: privileged, values: [false]}] => exceptions[0].values: could never match ... true
        exceptions: [{control: privileged, values: [null]}] => exceptions[0].values: could never match
        exceptions: [{control: hostPorts, values: [http]}] => exceptions[0].values: could never match
        exceptions: [{control: restrictedVolumes, values: [hostPath]}] => exceptions[0].values: could never match
        exceptions: [{control: capabilities, fields: [securityContext.capabilities.drop], values: [KILL]}] => exceptions[0].values: could never match ... null
        {level: baseline, exceptions: [{control: runAsUser}]} => exceptions[0].control: could never match ... baseline:latest
        {version: v1.33, exceptions: [{control: hostProbesAndHostLifecycle}]} => exceptions[0].control: could never match
        {level: baseline, exceptions: [{control: capabilities, fields: [securityContext.capabilities.drop]}]} => exceptions[0].fields: could never match
        {level: privileged, exceptionSets: {a.b: {exceptions: [{control: sysctls}]}}} => exceptionSets.a.b.exceptions[0].control: could never match
        exceptionSets: {a: {owner: network}, removed: null} => exceptionSets.a: could never match
    "#;
    assert_problems(cases, |settings| {
        assert_eq!(refusal(Module::PodSecurity, settings), None);
        let notes = PodSecurity::from_json(&settings.to_string()).unwrap().never_matching();
        assert!(notes.len() < 2, "{notes:?}");
        notes.first().map(ToString::to_string)
    });
    let useful = PodSecurity::from_json(r#"{"exceptions": [{"control": "runAsUser"}]}"#).unwrap();
    assert_eq!(useful.never_matching(), []);
}

#[test]
fn guards() {
    assert_refused(
        Module::HelmChartBlock,
        r#"
        name: [a] => name: unknown key ... "names"?
        names: [] => names: is empty
        names: [a, Calico] => names[1]: could never match
        blockUninstallJobs: SECRET => blockUninstallJobs: must be true or false
        message: ' ' => message: is empty
    "#,
    );
    assert_refused(
        Module::SingletonName,
        r#"
        rules: [] => rules: is empty
        rules: [{kind: A, name: a}] => rules[0].group: is missing
        rules: [{group: a.io, kind: A, names: [a]}] => rules[0].names: unknown key ... "name"?
        rules: [{group: a.io, kind: A, name: 'a*'}] => rules[0].name: is taken literally
        rules: [{group: a.io, kind: A, name: a, namespace: ''}] => rules[0].namespace: must be
        rules: [{group: a.io, kind: A, name: a, resource: As}] => rules[0].resource: must be a plural
        rules: [{group: a.io, kind: A, name: a}, {group: a.io, kind: A, name: b}] => rules[0]: another rule
    "#,
    );
    assert_refused(
        Module::DeleteGuard,
        r#"
        rules: null => rules: must be a list
        rules: [{group: a.io, kind: A}] => rules[0].names: is missing
        rules: [{group: a.io/v1, kind: A, names: [a]}] => rules[0].group: could never match
        rules: [{group: a.io, kind: '', names: [a]}] => rules[0].kind: could never match
        rules: [{group: a.io, kind: A, names: [ns/a]}] => rules[0].names[0]: could never match
        rules: [{group: a.io, kind: A, names: [a], unlockAnnotation: 'a b'}] => rules[0].unlockAnnotation: must be
        rules: [{group: a.io, kind: A, selector: {tier: gold}}] => rules[0].selector.tier: unknown key
        rules: [{group: a.io, kind: A, selector: {matchLabels: {a: true}}}] => rules[0].selector.matchLabels.a: must be a string
    "#,
    );
}

#[test]
fn ca_hint() {
    assert_refused(
        Module::CaHint,
        r#"
        configmap: a => configmap: unknown key ... "configMap"?
        configMap: SECRET => configMap: must be lower-case
        configMap: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa => configMap: must be a label value
        valuesKey: a/b => valuesKey: must be a ConfigMap key
        valuesPath: a..b => valuesPath: must be
        namespaceSelector: null => namespaceSelector: must be a map
        namespaceSelector: {matchLabels: {picket/ca-hint: a}} => namespaceSelector: cannot depend on
        namespaceSelector: {matchExpressions: [{key: a, operator: exists}]} => namespaceSelector.matchExpressions[0].operator: must be ... "Exists"?
        namespaceSelector: {matchExpressions: [{key: a, operator: In}]} => namespaceSelector.matchExpressions[0].values: must be given
        namespaceSelector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: DoesNotExist}]} => namespaceSelector: could never match
    "#,
    );
}

#[test]
fn settings_that_are_no_map_are_refused_without_being_repeated() {
    for &module in Module::ALL {
        for payload in ["[\"SECRET\"]", "\"SECRET\"", "{\"SECRET", "[]", ""] {
            let answer = call(module, "validate_settings", payload.as_bytes());
            assert!(answer.contains("\"valid\":false") && !answer.contains("SECRET"), "{answer}");
        }
    }
}

#[test]
fn a_key_with_nothing_under_it_is_an_empty_list_where_that_is_the_default() {
    assert_eq!(
        refusal(Module::PodSecurity, &yaml("exceptions:\nworkloads:\nexempt:\nexceptionSets:\n")),
        None
    );
}
