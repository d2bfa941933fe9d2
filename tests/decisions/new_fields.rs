//! Fields of a security context that Kubernetes' rules do not know.

use picket::{PodSecurity, Request};
use serde_json::{Value, json};

use crate::support::{create, deployment, findings, judge, pod, yaml};

fn with_context(context: &str) -> Value {
    pod(&format!("containers: [{{securityContext: {context}}}]"))
}

#[test]
fn ambient_capabilities_are_judged_as_added_ones() {
    let ambient =
        |list: &str| create(&with_context(&format!("{{capabilities: {{ambient: {list}}}}}")));
    assert_eq!(judge("{}", &ambient("[NET_BIND_SERVICE]")).allowed().warnings, [""; 0]);
    judge("level: baseline", &ambient("[CHOWN]")).allowed();
    judge("level: baseline", &ambient("[SYS_ADMIN]")).denied_for("non-default capabilities");

    let request = ambient("[NET_BIND_SERVICE, CHOWN]");
    judge("{}", &request).violates(
        r#"unrestricted capabilities (container "app" must not include "CHOWN" in securityContext.capabilities.ambient)"#,
    );
    let finding = findings(&json!({}), &request).remove(0);
    assert_eq!(
        finding.path.to_string(),
        "spec.containers[0].securityContext.capabilities.ambient[1]"
    );
    judge(&json!({"exceptions": [finding.suggestion.unwrap()]}).to_string(), &request).allowed();
    judge(
        "exceptions: [{control: capabilities, fields: [securityContext.capabilities.add]}]",
        &request,
    )
    .denied_for("capabilities.ambient");
}

#[test]
fn an_unknown_field_is_warned_about_without_its_value() {
    for (context, field) in [
        ("{future: secret}", "future"),
        ("{capabilities: {future: [secret]}}", "capabilities.future"),
        ("{seLinuxOptions: {future: secret}}", "seLinuxOptions.future"),
        ("{windowsOptions: {future: {secret: 1}}}", "windowsOptions.future"),
        ("{seccompProfile: {type: RuntimeDefault, future: secret}}", "seccompProfile.future"),
        ("{appArmorProfile: {type: RuntimeDefault, future: secret}}", "appArmorProfile.future"),
    ] {
        let warning = format!(
            "spec.containers[0].securityContext.{field} is unknown to Picket, and was not judged"
        );
        assert_eq!(judge("{}", &create(&with_context(context))).allowed().warnings, [warning]);
    }
    let denied = deployment(&pod("{hostPID: true, securityContext: {future: 1}}"));
    let warnings = judge("{}", &create(&denied)).denied_for("hostPID").warnings;
    assert!(warnings[1].starts_with("spec.template.spec.securityContext.future is unknown"));
}

#[test]
fn a_field_in_the_wrong_place_is_warned_about() {
    let object = pod(
        "{securityContext: {readOnlyRootFilesystem: true}, containers: [{securityContext: {fsGroup: 1}}]}",
    );
    assert_eq!(
        judge("{}", &create(&object)).allowed().warnings,
        [
            "spec.securityContext.readOnlyRootFilesystem is misplaced, and has no effect: it belongs on a container",
            "spec.containers[0].securityContext.fsGroup is misplaced, and has no effect: it belongs on the pod",
        ]
    );
}

#[test]
fn known_null_and_exempt_fields_get_no_warning() {
    let mut known = pod("
        securityContext:
          {fsGroup: 1, fsGroupChangePolicy: Always, runAsGroup: 1, runAsUser: 1, seLinuxChangePolicy: Recursive,
           supplementalGroups: [1], supplementalGroupsPolicy: Strict, seLinuxOptions: {level: s0}, sysctls: []}
        containers:
        - securityContext:
            {readOnlyRootFilesystem: true, runAsGroup: 1, privileged: false, procMount: Default,
             appArmorProfile: {type: Localhost, localhostProfile: a},
             windowsOptions: {gmsaCredentialSpec: a, gmsaCredentialSpecName: a, runAsUserName: a}}
    ");
    known["spec"]["securityContext"]["future"] = yaml("null");
    let unknown = pod("{runtimeClassName: kata, securityContext: {future: 1}}");
    for (settings, object) in [
        ("{}", &known),
        ("exempt: {namespaces: [shop]}", &unknown),
        ("exempt: {runtimeClasses: [kata]}", &unknown),
    ] {
        assert_eq!(judge(settings, &create(object)).allowed().warnings, [""; 0], "{settings}");
    }
}

#[test]
fn many_long_unknown_keys_give_a_few_short_warnings() {
    let mut object = pod("{}");
    for index in 0..1000 {
        object["spec"]["securityContext"][format!("{index}{}", "\x1b".repeat(300))] = true.into();
    }
    let warnings = judge("{}", &create(&object)).allowed().warnings;
    assert_eq!(warnings[4..], ["unknown or misplaced fields left out: 996"]);
    assert!(warnings.iter().all(|it| it.len() <= 256 && !it.contains('\x1b')), "{warnings:?}");
}

#[test]
fn tools_are_told_which_fields_are_misplaced_beside_any_finding() {
    let object = pod("{hostPID: true, securityContext: {privileged: true, misplaced: 1}}");
    let request = create(&object).to_string();
    let request = Request::from_json(&request).unwrap();
    let fields = PodSecurity::default().explain_with(request, true, false).ignored_fields;
    assert_eq!(
        Vec::from_iter(fields.iter().map(|it| (it.path.to_string(), it.is_misplaced()))),
        [
            ("spec.securityContext.privileged".to_owned(), true),
            ("spec.securityContext.misplaced".to_owned(), false)
        ]
    );
}
