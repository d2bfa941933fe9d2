//! A remedy never leads to a pod that the API server refuses as invalid.

use serde_json::{Value, json};

use crate::support::{create, findings, judge, pod, with, yaml};

#[track_caller]
fn remedy(settings: &str, pod: &Value, field: &str) -> &'static str {
    let found = findings(&yaml(settings), &create(pod));
    found.iter().find(|finding| finding.field.ends_with(field)).expect(field).remedy
}

#[test]
fn a_container_that_can_always_escalate_is_not_told_to_turn_that_off() {
    let with_context = |context: &str| {
        let spec = format!(
            "containers: [{{securityContext: {{allowPrivilegeEscalation: null, {context}}}}}]"
        );
        remedy("{}", &pod(&spec), "allowPrivilegeEscalation")
    };
    assert_eq!(with_context("privileged: false"), "set it to false");
    for context in [
        "privileged: true",
        "capabilities: {add: [CAP_SYS_ADMIN]}",
        "capabilities: {add: [SYS_ADMIN]}",
    ] {
        assert!(with_context(context).ends_with("add an exception"), "{context}");
    }
}

#[test]
fn a_windows_pod_is_not_told_to_set_linux_fields() {
    let windows = pod(
        "{os: {name: windows}, securityContext: {seccompProfile: null}, containers: [{securityContext: null}]}",
    );
    for field in ["allowPrivilegeEscalation", "drop", "seccompProfile.type"] {
        assert!(remedy("version: v1.24", &windows, field).starts_with("a Windows pod cannot"));
    }
}

#[test]
fn settings_that_need_each_other_are_named_together() {
    let mounting = |mode: &str| {
        let spec = format!(
            "containers: [{{securityContext: {{privileged: true}}, volumeMounts: [{{mountPropagation: {mode}}}]}}]"
        );
        remedy("{}", &pod(&spec), "privileged")
    };
    assert!(mounting("Bidirectional").starts_with("a Bidirectional mount needs it"));
    assert_eq!(mounting("None"), "remove it, or set it to false");

    let host_process =
        pod("{hostNetwork: true, securityContext: {windowsOptions: {hostProcess: true}}}");
    assert!(remedy("{}", &host_process, "hostNetwork").starts_with("hostProcess needs it"));

    for (key, spec) in [
        (
            "seccomp.security.alpha.kubernetes.io/pod",
            "securityContext: {seccompProfile: {type: Unconfined}}",
        ),
        (
            "container.seccomp.security.alpha.kubernetes.io/app",
            "securityContext: {seccompProfile: null}",
        ),
    ] {
        let annotated = with(pod(spec), json!({"metadata": {"annotations": {key: "unconfined"}}}));
        assert!(remedy("{}", &annotated, "type").ends_with("remove the seccomp annotation"));
        assert!(remedy("{}", &pod(spec), "type").ends_with("(with a localhostProfile)"));
    }
}

#[test]
fn a_drop_list_without_all_is_not_called_unset() {
    let request = create(&pod("containers: [{securityContext: {capabilities: {drop: [all]}}}]"));
    let warnings = judge("{}", &request).denied_for("drop=[\"ALL\"]").warnings;
    assert!(warnings[0].contains("drop lacks ALL: add ALL, in capitals"), "{warnings:?}");
    assert_eq!(findings(&json!({}), &request)[0].lacks, Some("ALL"));
    judge("exceptions: [{control: capabilities, values: [null]}]", &request).allowed();
}
