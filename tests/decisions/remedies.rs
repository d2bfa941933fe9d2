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
    assert!(with_context("privileged: false").starts_with("set it to false; test setuid"));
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
        assert!(!remedy("{}", &pod(spec), "type").contains("annotation"));
        assert!(remedy("{}", &pod(spec), "type").starts_with("set it to RuntimeDefault"));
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

#[test]
fn the_remedy_for_drop_keeps_net_bind_service_when_the_fix_does() {
    for (capabilities, keeps) in [
        ("null", true),
        ("{drop: [KILL]}", true),
        ("{drop: [all]}", false),
        ("{drop: [NET_BIND_SERVICE]}", false),
        ("{drop: null, add: [NET_BIND_SERVICE]}", false),
    ] {
        let object =
            pod(&format!("containers: [{{securityContext: {{capabilities: {capabilities}}}}}]"));
        assert_eq!(
            remedy("{}", &object, "drop").contains("NET_BIND_SERVICE"),
            keeps,
            "{capabilities}"
        );
    }
}

#[test]
fn root_is_pointed_to_a_user_namespace_where_that_would_pass() {
    for (settings, other, is_mentioned) in [
        ("version: v1.35", "hostUsers: null", true),
        ("version: v1.34", "hostUsers: null", false),
        ("{}", "hostNetwork: true", false),
        ("{}", "os: {name: windows}", false),
    ] {
        let root =
            pod(&format!("{{securityContext: {{runAsUser: 0, runAsNonRoot: false}}, {other}}}"));
        for field in ["runAsUser", "runAsNonRoot"] {
            let remedy = remedy(settings, &root, field);
            assert_eq!(remedy.contains("hostUsers: false"), is_mentioned, "{settings} {other}");
        }
    }
}

#[test]
fn a_containers_field_on_the_pod_is_called_misplaced() {
    let object = pod(
        "{securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, containers: [{securityContext: null}]}",
    );
    for field in ["allowPrivilegeEscalation", "drop"] {
        assert!(remedy("{}", &object, field).starts_with("it is misplaced on the pod"), "{field}");
    }
}

#[test]
fn an_explicit_escalation_is_not_blamed_on_the_capability_that_a_fix_adds() {
    let adding = |added: &str| {
        let context = format!("{{allowPrivilegeEscalation: true, capabilities: {{add: {added}}}}}");
        remedy("{}", &pod(&format!("containers: [{{securityContext: {context}}}]")), "Escalation")
    };
    assert_eq!(adding("[NET_BIND_SERVICE]"), adding("[]"));
    assert!(adding("[NET_BIND_SERVICE, NET_RAW]").starts_with("false can void the capability"));
}
