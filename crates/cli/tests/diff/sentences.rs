//! What each kind of change is called, and which are none.

use picket::Module;
use picket_check::Source;
use picket_check::diff::{Diff, Difference};
use picket_testkit::files::repository;
use serde_json::Value;

use crate::diff;

fn messages(changes: &[Difference]) -> Vec<&str> {
    changes.iter().map(|it| &*it.message).collect()
}

/// `new` allows just these things more. The way back says the same of what is no longer allowed.
#[track_caller]
fn widens(old: &str, new: &str, expected: &[&str]) {
    let (there, back) = (diff(old, new), diff(new, old));
    assert_eq!(messages(&there.widened), expected, "{new}");
    let lost = expected.iter().map(|it| it.replace(" may now ", " may no longer "));
    assert_eq!(messages(&back.narrowed), Vec::from_iter(lost));
    assert_eq!([messages(&there.narrowed), messages(&back.widened)].concat(), [""; 0], "{new}");
}

fn set(keys: &str, entries: &str) -> String {
    format!("exceptionSets: {{a: {{{keys} exceptions: [{entries}]}}}}")
}

#[test]
fn a_set_widens_by_what_no_old_one_covers() {
    let keys = "namespaces: [logs], images: [fluent-bit],";
    let paths = |more: &str| set(keys, &format!("{{control: hostPathVolumes, {more}}}"));
    let logs = paths("values: [/var/log], readOnly: true");
    let who = "Pods of image fluent-bit in logs may now";
    for (new, deed) in [
        ("values: [/var/log/]", "mount /var/log, writable"),
        ("values: [/var/log, /run/a.sock], readOnly: true", "mount /run/a.sock, read-only"),
        ("values: ['/var/*'], readOnly: true", "mount /var/*, read-only"),
        ("readOnly: true", "mount any host path, read-only"),
    ] {
        widens(&logs, &paths(new), &[&format!("{who} {deed}")]);
    }
    let raw = |keys: &str| set(keys, "{control: capabilities, values: [NET_RAW]}");
    for (old, new, who) in [
        ("namespaces: [a],", "namespaces: [a, b, c],", "Pods of any image in b or c"),
        (
            "images: ['x:1'],",
            "images: [docker.io/library/x],",
            "Pods of image docker.io/library/x in any namespace",
        ),
        (
            "containers: [a],",
            "containers: [a, b],",
            "Pods of any image in any namespace, in containers named b,",
        ),
        ("deployers: {users: [a]},", "", "Pods of any image in any namespace"),
        (
            "deployers: {users: [a]},",
            "deployers: {users: [a], groups: [a], administrators: true},",
            "Pods of any image in any namespace, when sent by administrators or the group a,",
        ),
    ] {
        widens(&raw(old), &raw(new), &[&format!("{who} may now add the capability NET_RAW")]);
    }
}

#[test]
fn one_set_for_two_images_lets_them_share_a_pod() {
    let sets = |control: &str| {
        let entry = |images: &str| format!("{{images: [{images}], {control}}}");
        [format!("{}, {}", entry("a"), entry("b")), entry("a, b")].map(|it| set("", &it))
    };
    let [apart, merged] = sets("control: privileged");
    widens(&apart, &merged, &[]);
    let [apart, merged] = sets("control: hostNamespaces, fields: [hostPID]");
    let said = "Pods of image a or b in any namespace may now see the node's processes (hostPID)";
    widens(&apart, &merged, &[said]);
}

#[test]
fn another_way_to_write_the_same_is_no_change() {
    let old = "
        exceptionSets:
          agent:
            namespaces: [a, b]
            images: [nginx]
            owner: ann
            reviewBy: 2027-01-01
            exceptions:
              - {control: hostNamespaces}
              - {control: privileged, reason: why not}
              - {control: hostPorts, values: [80, 443]}";
    let new = "
        level: restricted
        exceptions: [{control: hostPorts, values: ['443'], namespaces: [b, a], images: [nginx]}]
        exceptionSets:
          gone: null
          one:
            namespaces: [a, b, c]
            images: [index.docker.io/library/nginx, redis]
            owner: bob
            exceptions:
              - {control: hostPorts, values: [80], namespaces: [a, b, d], images: [nginx]}
              - {control: privileged, values: [true], namespaces: [a], images: [nginx]}
          two:
            namespaces: [b, a]
            images: ['nginx:*']
            exceptions:
              - {control: privileged, namespaces: [b]}
              - {control: hostNamespaces, fields: [hostPID, hostIPC]}
              - {control: hostNamespaces, fields: [hostNetwork]}";
    widens(old, new, &[]);
    widens("", "# Nothing.", &[]);
    widens("level: baseline", "podSecurity: {settings: {level: baseline}}", &[]);
    widens("version: v1.30", "version: v1.29", &[]);
    widens(
        "podSecurity: {additional: {a: {mode: protect}}}",
        "podSecurity: {additional: {b: {mode: protect}}}",
        &[],
    );
}

#[test]
fn sets_that_come_with_a_stricter_rule_widen_nothing() {
    let root = set(
        "namespaces: [a],",
        "{control: runAsUser}, {control: capabilities, values: [CHOWN, null]}",
    );
    for old in ["level: baseline", "exempt: {namespaces: [a]}", "warnNamespaces: ['a*']"] {
        let found = diff(old, &root);
        assert_eq!((found.widened.len(), found.narrowed.len()), (0, 1), "{found:#?}");
    }
    // This set would come into force unseen, once the namespace no longer only warns.
    let warns = "warnNamespaces: [a]";
    assert!(!diff(warns, &format!("{warns}\n{root}")).widened.is_empty());
}

#[test]
fn each_other_setting_has_its_sentence() {
    let rollouts = "workloads: [{group: argoproj.io, kind: Rollout, templates: [spec.template]}]";
    for (old, new, said) in [
        (
            "",
            "level: baseline",
            "Pods in any namespace may now do what baseline allows and restricted does not",
        ),
        ("", "exempt: {namespaces: [a]}", "Pods in a may now do anything, unjudged"),
        (
            "warnNamespaces: [a]",
            "exempt: {namespaces: [a]}",
            "Pods in a may now do anything, unjudged",
        ),
        ("", "exempt: {groups: [sre]}", "Pods sent by the group sre may now do anything, unjudged"),
        (
            "exempt: {users: ['a?']}",
            "exempt: {users: ['a*']}",
            "Pods sent by the user a* may now do anything, unjudged",
        ),
        (
            "",
            "exempt: {runtimeClasses: [kata]}",
            "Pods of the runtime class kata may now do anything, unjudged",
        ),
        ("", "warnNamespaces: [a]", "Pods in a may now do anything, with only a warning"),
        (
            "",
            "controllers: warn",
            "Controllers may now be stored with a warning although their pods are denied",
        ),
        (
            "",
            "podDefaults: true",
            "Controllers may now leave fields unset, for pod-defaults to fill in",
        ),
        (
            "",
            "registryMirrors: {m.corp/hub: docker.io}",
            "Images under m.corp/hub may now use the exceptions for those under docker.io",
        ),
        (
            rollouts,
            "",
            "Objects of the kind Rollout.argoproj.io may now hold any pod template at spec.template",
        ),
        (
            "version: v1.34",
            "version: v1.33",
            "Pods in any namespace, as under v1.33, may now skip the control hostProbesAndHostLifecycle",
        ),
        (
            "version: v1.26",
            "version: v1.27",
            "Pods in any namespace, as under v1.27, may now set the sysctl net.ipv4.ip_local_reserved_ports",
        ),
        ("names: [a, b]", "names: [a]", "RKE2 may now create or uninstall the HelmChart b"),
        ("", "blockUninstallJobs: false", "RKE2 may now uninstall the blocked charts"),
        (
            "rules: [{group: a.b, kind: C, name: d, namespace: e}]",
            "rules: [{group: a.b, kind: C, name: d}]",
            "Objects of the kind C.a.b may now be outside the namespace e",
        ),
    ] {
        widens(old, new, &[said]);
    }
}

#[test]
fn a_delete_guard_widens_by_each_way_past_it() {
    let guard = |keys: &str| {
        let rule = format!("{{group: '', kind: Secret, resource: secrets, {keys}}}");
        format!("deleteGuard: {{enabled: true, settings: {{rules: [{rule}]}}}}")
    };
    for (new, said) in [
        ("names: [a]", "b may now be deleted"),
        ("names: [a, b], allowUsers: [ops]", "a may now be deleted by the user ops"),
        (
            "names: [a, b], unlockAnnotation: go",
            "a may now be deleted once they are annotated go=true",
        ),
        (
            "names: [a, b], selector: {matchLabels: {k: v}}",
            "a may now be deleted unless their labels meet k in (v)",
        ),
        ("names: [a, b], namespaces: [x]", "a may now be deleted"),
    ] {
        let (old, new) = (guard("names: [a, b]"), guard(new));
        assert_eq!(
            diff(&old, &new).widened[0].message,
            format!("Objects of the kind Secret named {said}")
        );
        assert!(diff(&new, &old).widened.is_empty(), "{new}");
    }
}

#[test]
fn each_of_the_charts_values_has_its_sentence() {
    let pods = |keys: &str| format!("podSecurity: {{mode: protect, {keys}}}");
    let selector = |values: &str| {
        pods(&format!(
            "namespaceSelector: {{matchExpressions: [{{key: k, operator: In, values: [{values}]}}]}}"
        ))
    };
    let outage = "Requests may now go ahead unjudged while pod-security is down";
    let warns = "Requests that pod-security objects to may now go ahead with a warning";
    widens(&pods(""), "podSecurity: {}", &[warns, outage]);
    widens(&pods(""), &pods("failurePolicy: Ignore"), &[outage]);
    widens(
        &pods("additional: {a: {}}"),
        &pods(""),
        &["Requests may now go unjudged by pod-security"],
    );
    widens(
        "singletonName: {enabled: true}",
        "tag: ''",
        &["Requests may now go unjudged by singleton-name"],
    );
    widens(
        &selector("a, b"),
        &selector("a"),
        &["Pods in namespaces whose labels do not meet k in (a) may now go unjudged"],
    );
    widens(
        &pods(""),
        &pods("extraSystemNamespaces: [a]"),
        &[
            "Pods in a may now do anything, as in a system namespace",
            "Service accounts of a may now create reserved namespaces",
        ],
    );
    let exempt = "settings: {exempt: {namespaces: [a]}}";
    widens(&pods(""), &pods(exempt), &["Pods in a may now do anything, unjudged"]);
    widens(
        &pods(exempt),
        &pods(&format!("{exempt}, reserveExemptNamespaces: false, reserveAksLabels: false")),
        &[
            "Anybody who may create namespaces may now create the namespace a, where nothing is judged",
            "Anybody who may write namespaces may now add the labels that keep every webhook out of one on AKS",
        ],
    );
    widens(
        "tag: ''",
        "podDefaults: {enabled: true}",
        &[
            "Controllers may now leave fields unset, for pod-defaults to fill in",
            "Pods may now leave fields unset, for pod-defaults to fill in",
        ],
    );
}

#[test]
fn a_key_without_a_rule_counts_as_wider_both_ways() {
    let release = |version: &str| {
        format!(
            "{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: p}}, \
             spec: {{chart: {{spec: {{chart: picket, version: {version}}}}}}}}}"
        )
    };
    for (one, other, setting) in [
        ("tag: a", "tag: b", "tag"),
        ("tag: ''", "registry: a.example.com/b", "registry"),
        ("tag: ''", "podSecurity: {policyServer: other}", "podSecurity.policyServer"),
        ("tag: ''", "caHint: {settings: {configMap: a}}", "caHint.settings.configMap"),
        ("configMap: a", "configMap: b", "configMap"),
        (&release("a"), &release("b"), "spec.chart.spec.version"),
    ] {
        for found in [diff(one, other), diff(other, one)] {
            assert_eq!(
                Vec::from_iter(found.widened.iter().map(|it| it.setting.to_string())),
                [setting]
            );
        }
    }
}

#[test]
fn a_patch_does_not_hide_a_change_of_its_helm_release() {
    let release = |spec: String| {
        let head = "apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: p}";
        Source { name: "file".into(), text: format!("{{{head}, spec: {{{spec}}}}}") }
    };
    let files = |version: &str| {
        let base = format!("chart: {{spec: {{chart: picket, version: {version}}}}}");
        [base, "values: {podSecurity: {mode: protect}}".into()].map(release)
    };
    let widened = Diff::new(&files("a"), &files("b")).unwrap().widened;
    let settings = Vec::from_iter(widened.iter().map(|it| it.setting.to_string()));
    assert_eq!(settings, ["spec.chart.spec.version"]);
}

/// The compiler cannot ask for a rule for a new key of these, so this does.
#[test]
fn every_key_of_a_set_and_of_a_rule_is_known() {
    let keys = |module: Module, pointer: &str| {
        let file = repository(&format!("policies/{module}/settings.schema.json"));
        let schema: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let keys =
            schema["properties"].pointer(pointer).unwrap()["properties"].as_object().unwrap();
        std::collections::BTreeSet::from_iter(keys.keys().cloned())
            .into_iter()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        keys(Module::PodSecurity, "/exceptionSets/additionalProperties"),
        "containers deployers exceptions images namespaces owner reason reviewBy"
    );
    assert_eq!(keys(Module::PodSecurity, "/workloads/items"), "group kind resource templates");
    assert_eq!(
        keys(Module::SingletonName, "/rules/items"),
        "group kind message name namespace resource"
    );
}
