//! A suggested exception names everything that narrows it, or there is none.

use picket::pod_security::{Suggestion, Unnameable};
use serde_json::json;

use crate::support::{create, findings, judge, pod, with};

fn suggested(namespace: &str, spec: &str) -> Result<Suggestion, Unnameable> {
    let request = with(create(&pod(spec)), json!({"namespace": namespace}));
    let suggestion = findings(&json!({"level": "baseline"}), &request).remove(0).suggestion?;
    judge(&json!({"level": "baseline", "exceptions": [suggestion]}).to_string(), &request)
        .allowed();
    Ok(suggestion)
}

fn privileged(image: &str) -> String {
    format!("containers: [{{image: '{image}', securityContext: {{privileged: true}}}}]")
}

#[test]
fn an_image_is_named_by_its_repository_whatever_follows_it() {
    for rest in [
        "",
        ":1.2",
        ":1.2@sha256:ab",
        ":${TAG}",
        ":${TAG:=1.2}",
        ":v$(VERSION)",
        ":{{ .tag }}",
        "@${DIGEST}",
        ":*",
    ] {
        let suggestion = suggested("shop", &privileged(&format!("localhost:5000/team/app{rest}")));
        assert_eq!(suggestion.unwrap().images, ["localhost:5000/team/app"], "{rest}");
    }
}

#[test]
fn what_cannot_be_named_exactly_gives_no_suggestion() {
    for image in [
        "${IMAGE}",
        "ko://example.com/app",
        "${REGISTRY}/app:1",
        "host:${PORT}/app",
        "APP",
        "a*",
        "",
    ] {
        let error = suggested("shop", &privileged(image)).unwrap_err();
        assert_eq!((error.part, &*error.text), ("image", image));
    }
    for (namespace, spec, part) in [
        ("${NS}", "hostPID: true", "namespace"),
        ("sh?p", "hostPID: true", "namespace"),
        ("", "hostPID: true", "namespace"),
        ("shop", "{hostPID: true, containers: []}", "image"),
        ("shop", "{hostPID: true, containers: [{name: a}, {name: b, image: '$IMAGE'}]}", "image"),
        ("shop", "{hostPID: true, containers: [{name: '${NAME}'}]}", "container name"),
        ("shop", "volumes: [{name: a, hostPath: {path: '${DIR}'}}]", "value"),
        ("shop", "volumes: [{name: a, hostPath: {path: '/var/*'}}]", "value"),
        ("shop", "securityContext: {seccompProfile: {type: PROFILE}}", "value"),
    ] {
        let error = suggested(namespace, spec).unwrap_err();
        assert_eq!(error.part, part, "{spec}");
        assert!(error.to_string().ends_with(&format!("would excuse every {part}")));
    }
}
