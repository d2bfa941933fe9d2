//! What a 1.34 server cannot vouch for: later versions, and objects that it would refuse first.

use serde_json::json;

use crate::support::{create, findings, judge, pod, with};

#[test]
fn user_namespaces_relax_three_controls_from_v1_35() {
    let root =
        create(&pod("{hostUsers: false, securityContext: {runAsNonRoot: false, runAsUser: 0}}"));
    judge("version: v1.34", &root).denied_for("runAsNonRoot != true").denied_for("runAsUser=0");
    judge("version: v1.35", &root).allowed();

    let unmasked =
        create(&pod("{hostUsers: false, containers: [{securityContext: {procMount: Unmasked}}]}"));
    judge("{level: baseline, version: v1.34}", &unmasked).denied_for("procMount");
    judge("{level: baseline, version: v1.35}", &unmasked).allowed();
    judge("{level: restricted, version: v1.35}", &unmasked).denied_for("procMount");
}

#[test]
fn proc_mount_moves_behind_the_baseline_checks_at_restricted_from_v1_35() {
    let request = create(&pod(
        "{securityContext: {sysctls: [{name: a.b}]}, containers: [{securityContext: {procMount: ''}}]}",
    ));
    let mount = r#"procMount (container "app" must not set securityContext.procMount to "")"#;
    judge("version: v1.34", &request).violates(&format!("{mount}, forbidden sysctls (a.b)"));
    judge("version: v1.35", &request).violates(&format!("forbidden sysctls (a.b), {mount}"));
}

#[test]
fn newer_versions_have_the_newest_rules_under_their_own_name() {
    let request = create(&pod("securityContext: {sysctls: [{name: net.ipv4.tcp_notsent_lowat}]}"));
    judge("version: v1.36", &request).violates("forbidden sysctls (net.ipv4.tcp_notsent_lowat)");
    for version in ["v1.37", "v1.256", "v1.9223372036854775807", "latest"] {
        let settings = format!("version: {version}");
        judge(&settings, &request).allowed();
        judge(&settings, &create(&pod("hostPID: true")))
            .denied_for(&format!("\"restricted:{version}\""));
    }
}

#[test]
fn privileged_checks_nothing() {
    judge("level: privileged", &create(&pod("hostPID: true"))).allowed();
}

#[test]
fn a_volume_needs_one_allowed_source_and_gets_no_default() {
    let volumes = |list: &str| create(&pod(&format!("volumes: {list}")));
    judge("{}", &volumes("[{name: a}, {name: b, futureDisk: {}}, {name: c, rbd: {}, nfs: {}}]"))
        .violates(r#"restricted volume types (volumes "a", "b", "c" use restricted volume types "nfs", "unknown")"#);
    let both = volumes("[{name: a, hostPath: {path: /}, emptyDir: {}}]");
    judge("level: restricted", &both).allowed();
    judge("level: baseline", &both).violates(r#"hostPath volumes (volume "a")"#);
    judge("{}", &volumes("[{name: a, emptyDir: null, nfs: {}}]")).denied_for("\"nfs\"");
}

#[test]
fn annotation_values_are_quoted_as_in_go() {
    let key = "container.apparmor.security.beta.kubernetes.io/nobody";
    let value = "\"\\\x07\n\x1b\x7f é\u{301}\u{a0}\u{200b}\u{e0001}😀";
    let request = create(&with(pod("{}"), json!({"metadata": {"annotations": {key: value}}})));
    let quoted = "\"\\\"\\\\\\a\\n\\x1b\\x7f é\u{301}\\u00a0\\u200b\\U000e0001😀\"";
    judge("{}", &request).violates(&format!(
        "forbidden AppArmor profile (annotation must not set AppArmor profile type to \"{key}={quoted}\")"
    ));
}

#[test]
fn findings_name_the_control_container_path_and_value() {
    let request = create(&pod("
        hostIPC: true
        volumes: [{name: a, secret: {}}, {name: b, hostPath: {path: /etc}}, {name: c, nfs: {}}]
        securityContext: {sysctls: [{name: kernel.shm_rmid_forced}, {name: a.b}]}
        initContainers: [{name: init, ports: [{hostPort: 0}, {hostPort: 80}]}]
        containers: [{lifecycle: {preStop: {tcpSocket: {host: node}}}}]
        ephemeralContainers: [{name: debug, securityContext: {capabilities: {drop: null, add: [KILL]}}}]
    "));
    let found: Vec<_> = findings(&json!({}), &request)
        .into_iter()
        .map(|it| format!("{} {:?} {} {:?}", it.control, it.container, it.path, it.value))
        .collect();
    assert_eq!(
        found,
        [
            r#"hostNamespaces None spec.hostIPC Some("true")"#,
            r#"hostPorts Some("init") spec.initContainers[0].ports[1].hostPort Some("80")"#,
            r#"hostProbesAndHostLifecycle Some("app") spec.containers[0].lifecycle.preStop.tcpSocket.host Some("node")"#,
            r#"sysctls None spec.securityContext.sysctls[1].name Some("a.b")"#,
            r#"capabilities Some("debug") spec.ephemeralContainers[0].securityContext.capabilities.drop None"#,
            r#"capabilities Some("debug") spec.ephemeralContainers[0].securityContext.capabilities.add[0] Some("KILL")"#,
            r#"hostPathVolumes None spec.volumes[1].hostPath.path Some("/etc")"#,
            r#"restrictedVolumes None spec.volumes[2].nfs Some("nfs")"#,
        ]
    );
}
