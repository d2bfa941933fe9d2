//! Which findings have a fix, and of which class.

use picket::pod_security::{Finding, Fix, Standing, apply_fixes};
use picket_testkit::pods;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::support::{create, deployment, findings, pod, with, yaml};

/// Each fix of a pod as `class path change`, with the usual start of a container's path left out.
fn described(settings: &str, object: &Value) -> Vec<String> {
    let fixes = findings(&yaml(settings), &create(object)).into_iter().filter_map(|it| it.fix);
    let describe = |fix: Fix| {
        let path = fix.path.to_string().replace("spec.containers[0].securityContext.", "");
        format!("{}: {path} {}", fix.class, json!(fix.change))
    };
    fixes.map(describe).collect()
}

fn bare(of_pod: &str, of_container: &str) -> Value {
    let mut object = pods::compliant();
    object["spec"]["securityContext"] = yaml(of_pod);
    object["spec"]["containers"][0]["securityContext"] = yaml(of_container);
    object
}

const ESCALATION: &str = r#"needs a test: allowPrivilegeEscalation {"set":false}"#;
const SECCOMP: &str =
    r#"needs a test: spec.securityContext.seccompProfile.type {"set":"RuntimeDefault"}"#;
const DROP: &str = r#"needs a test: capabilities.drop {"append":"ALL"}"#;
const NON_ROOT: &str = r#"safe: runAsNonRoot {"set":true}"#;
const UNSEEN_DROP: &str = r#"depends on the image: capabilities.drop {"append":"ALL"}"#;
const UNSEEN_NON_ROOT: &str = r#"depends on the image: runAsNonRoot {"set":true}"#;

#[test]
fn the_class_follows_from_what_the_pod_says() {
    let respelled = r#"safe: capabilities.drop[1] {"set":"ALL"}"#;
    for (of_pod, of_container, expected) in [
        ("", "", &[ESCALATION, UNSEEN_DROP, UNSEEN_NON_ROOT, SECCOMP][..]),
        ("runAsUser: 1000", "", &[ESCALATION, DROP, NON_ROOT, SECCOMP]),
        ("runAsUser: 0", "runAsUser: 1000", &[ESCALATION, DROP, NON_ROOT, SECCOMP]),
        ("runAsUser: 1000", "runAsUser: 0", &[ESCALATION, SECCOMP]),
        ("runAsNonRoot: true", "capabilities: {drop: [NET_RAW]}", &[ESCALATION, DROP, SECCOMP]),
        ("runAsNonRoot: true", "runAsNonRoot: false", &[ESCALATION, SECCOMP]),
        ("runAsUser: 0", "capabilities: {drop: [KILL, all]}", &[ESCALATION, respelled, SECCOMP]),
        ("runAsUser: 1000", "privileged: true", &[NON_ROOT, SECCOMP]),
        ("runAsUser: 1000", "capabilities: {add: [SYS_ADMIN]}", &[NON_ROOT, SECCOMP]),
        ("runAsUser: 1000", "capabilities: {add: [CAP_SYS_ADMIN]}", &[NON_ROOT, SECCOMP]),
        ("runAsUser: 1000", "capabilities: {add: [ALL]}", &[ESCALATION, NON_ROOT, SECCOMP]),
        (
            "{runAsUser: 0, seccompProfile: {type: Unconfined}}",
            "allowPrivilegeEscalation: true",
            &[],
        ),
    ] {
        assert_eq!(
            described("{}", &bare(of_pod, of_container)),
            expected,
            "{of_pod}; {of_container}"
        );
    }
}

#[test]
fn what_the_api_server_would_refuse_is_no_fix() {
    let windows = with(bare("", ""), json!({"spec": {"os": {"name": "windows"}}}));
    assert_eq!(described("version: v1.24", &windows), [UNSEEN_NON_ROOT]);
    let annotated = |value: &str| {
        let annotations = json!({"seccomp.security.alpha.kubernetes.io/pod": value});
        described(
            "{}",
            &with(bare("runAsUser: 0", ""), json!({"metadata": {"annotations": annotations}})),
        )
    };
    assert_eq!(annotated("unconfined"), [ESCALATION]);
    assert_eq!(annotated("runtime/default"), [ESCALATION, SECCOMP]);
}

#[test]
fn an_excused_container_stays_as_it_is() {
    let two =
        pod("{securityContext: {seccompProfile: null}, containers: [{name: app}, {name: agent}]}");
    assert_eq!(described("{}", &two), [SECCOMP, SECCOMP]);
    assert_eq!(
        described("exceptions: [{control: seccompProfile, containers: [agent]}]", &two),
        [r#"needs a test: seccompProfile.type {"set":"RuntimeDefault"}"#]
    );
    // The exception says that it runs as root, and root needs its capabilities.
    assert_eq!(
        described("exceptions: [{control: runAsNonRoot}]", &bare("", "")),
        [ESCALATION, SECCOMP]
    );
    assert_eq!(described("exempt: {namespaces: [shop]}", &bare("", "")), [""; 0]);
}

#[test]
fn fixes_remove_just_their_findings_and_leave_nothing_for_a_second_pass() {
    let mut fixed_findings = 0;
    for seed in 0..1500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let pod = pods::generate(seed);
        let object = if rng.bool() { pod } else { deployment(&pod) };
        let mut settings = json!({"version": format!("v1.{}", rng.u8(8..40))});
        let excused =
            findings(&settings, &create(&object)).into_iter().filter(|_| rng.u8(..4) == 0);
        settings["exceptions"] = excused.map(|it| json!(it.suggestion.unwrap())).collect();
        // As with --inspect-images, some images are known not to run as root.
        let is_chosen = |finding: &Finding| {
            let is_inspected = finding.image.as_ref().is_some_and(|image| image.len() % 2 == 0);
            finding.fix.as_ref().is_some_and(|fix| fix.class.is_default() || is_inspected)
        };
        let (chosen, left): (Vec<_>, Vec<_>) =
            findings(&settings, &create(&object)).into_iter().partition(is_chosen);
        assert!(chosen.iter().all(|it| it.standing == Standing::Denies));
        let fixes: Vec<Fix> = chosen.into_iter().filter_map(|it| it.fix).collect();
        let fixed = apply_fixes(&to_raw_value(&object).unwrap(), &fixes).unwrap();
        let fixed: Value = serde_json::from_str(fixed.get()).unwrap();
        assert_eq!(findings(&settings, &create(&fixed)), left, "seed {seed}");
        for change in json_patch::diff(&object, &fixed).iter().map(|it| json!(it)) {
            assert!(change["op"] == "add" || change["value"] == "ALL", "seed {seed}: {change}");
        }
        fixed_findings += fixes.len();
    }
    assert!(fixed_findings > 500, "{fixed_findings}");
}
