//! Controllers, custom kinds, and updates.

use serde_json::{Value, json};

use crate::support::{create, deployment, judge, pod, template, update, with};

const CUSTOM: &str = include_str!("../../policies/pod-security/examples/custom-workloads.yaml");

fn custom(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "test"}, "spec": spec})
}

fn paths(warnings: &[String]) -> Vec<&str> {
    warnings.iter().map(|warning| warning.split_once(" is ").unwrap().0).collect()
}

#[test]
fn a_rollout_is_checked_once_configured() {
    let rollout = |spec: Value| create(&custom("argoproj.io/v1alpha1", "Rollout", spec));
    let request = rollout(json!({"template": template(&pod("hostPID: true"))}));
    judge("{}", &request).allowed();
    let answer = judge(CUSTOM, &request).violates("host namespaces (hostPID=true)");
    assert_eq!(paths(&answer.warnings), ["spec.template.spec.hostPID"]);
    judge(CUSTOM, &rollout(json!([{}]))).denied_for("object.spec: must be a map");
    judge(CUSTOM, &rollout(json!({"workloadRef": {"name": "elsewhere"}}))).allowed();
    judge(CUSTOM, &rollout(json!({"template": "text"})))
        .denied_for("object.spec.template: must be a map");
}

#[test]
fn a_star_steps_through_lists_and_maps() {
    let (good, bad) = (template(&pod("{}")), template(&pod("hostIPC: true")));
    let job = |pod: &Value| json!({"template": {"spec": {"template": pod}}});
    let spec = json!({"replicatedJobs": [job(&good), job(&bad), null, job(&bad)]});
    let answer = judge(CUSTOM, &create(&custom("jobset.x-k8s.io/v1alpha2", "JobSet", spec)));
    assert_eq!(
        paths(&answer.violates("host namespaces (hostIPC=true)").warnings),
        [
            "spec.replicatedJobs[1].template.spec.template.spec.hostIPC",
            "spec.replicatedJobs[3].template.spec.template.spec.hostIPC",
        ]
    );

    let replicas = json!({"Master": {"template": good}, "Worker": {"template": bad}, "a.b": {"template": bad}});
    let object = custom("kubeflow.org/v1", "PyTorchJob", json!({"pytorchReplicaSpecs": replicas}));
    assert_eq!(
        paths(&judge(CUSTOM, &create(&object)).denied_for("hostIPC").warnings),
        [
            "spec.pytorchReplicaSpecs.Worker.template.spec.hostIPC",
            "spec.pytorchReplicaSpecs[\"a.b\"].template.spec.hostIPC",
        ]
    );
}

#[test]
fn a_job_in_another_group_is_left_alone() {
    let spec = json!({"template": template(&pod("hostPID: true"))});
    judge(CUSTOM, &create(&custom("batch.volcano.sh/v1alpha1", "Job", spec.clone()))).allowed();
    judge(CUSTOM, &create(&custom("batch/v1", "Job", spec))).denied_for("hostPID");
}

#[test]
fn controllers_can_be_let_through_while_pods_are_enforced() {
    let bare = pod("securityContext: null");
    let answer = judge("controllers: warn", &create(&deployment(&bare))).allowed();
    assert_eq!(
        paths(&answer.warnings),
        [
            "spec.template.spec.containers[0].securityContext.runAsNonRoot",
            "spec.template.spec.containers[0].securityContext.seccompProfile.type",
        ]
    );
    assert!(answer.audit.is_empty());
    assert!(
        judge("controllers: ignore", &create(&deployment(&bare))).allowed().warnings.is_empty()
    );
    for settings in ["controllers: warn", "controllers: ignore"] {
        judge(settings, &create(&bare)).denied_for("runAsNonRoot != true");
    }
}

#[test]
fn a_controllers_update_is_judged_as_a_whole_if_it_changes_the_template() {
    let adds = |list: &str| {
        deployment(&pod(&format!(
            "containers: [{{securityContext: {{capabilities: {{add: [{list}]}}}}}}]"
        )))
    };
    let old = adds("KILL");
    let patched = |patch: Value| update(&old, &with(old.clone(), patch));

    let scaled = patched(json!({"metadata": {"labels": {"a": "b"}}, "spec": {"replicas": 0}}));
    assert!(judge("{}", &scaled).allowed().warnings.is_empty());
    assert_eq!(judge("controllers: warn", &scaled).allowed().warnings.len(), 1);

    // No control reads these fields, but each starts a rollout.
    let restart =
        json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}});
    for template in [restart, json!({"spec": {"nodeName": "other"}})] {
        let request = patched(json!({"spec": {"template": template}}));
        judge("{}", &request).denied_for("must not include \"KILL\" in");
        judge("controllers: warn", &request).allowed();
        judge("exceptions: [{control: capabilities}]", &request).allowed();
    }
    let worse = judge("{}", &update(&old, &adds("KILL, SYS_ADMIN")));
    assert_eq!(worse.denied_for("must not include \"KILL\", \"SYS_ADMIN\" in").warnings.len(), 2);
    judge("{}", &update(&old, &adds(""))).allowed();
}

#[test]
fn a_custom_workload_is_judged_as_a_whole_if_any_template_changes() {
    let job = |replicas: u8, master: &str| {
        let specs = json!({
            "Master": {"template": template(&pod(master))},
            "Worker": {"replicas": replicas, "template": template(&pod("hostIPC: true"))},
        });
        custom("kubeflow.org/v1", "PyTorchJob", json!({"pytorchReplicaSpecs": specs}))
    };
    judge(CUSTOM, &update(&job(1, "{}"), &job(0, "{}"))).allowed();
    judge(CUSTOM, &update(&job(1, "{}"), &job(1, "nodeName: a"))).denied_for("hostIPC");
}

#[test]
fn an_update_inherits_neither_exceptions_nor_exemptions() {
    let privileged = |image: &str| {
        deployment(&pod(&format!(
            "containers: [{{image: {image}, securityContext: {{privileged: true}}}}]"
        )))
    };
    let settings = "exceptions: [{control: privileged, images: [agent]}]";
    judge(settings, &update(&privileged("agent"), &privileged("other"))).denied_for("privileged");

    let sandboxed = deployment(&pod("{hostPID: true, runtimeClassName: kata}"));
    let request = update(&sandboxed, &deployment(&pod("hostPID: true")));
    judge("exempt: {runtimeClasses: [kata]}", &request).denied_for("hostPID");
}

#[test]
fn only_a_new_image_makes_a_pods_update_count() {
    let old =
        pod("{hostPID: true, ephemeralContainers: [{name: a, image: one}, {name: b, image: two}]}");
    let with_ephemeral = |list: &str| {
        judge(
            "{}",
            &update(&old, &pod(&format!("{{hostPID: true, ephemeralContainers: [{list}]}}"))),
        )
    };
    with_ephemeral("{name: b, image: two}").allowed();
    with_ephemeral("{name: b, image: one}").denied_for("hostPID");
    with_ephemeral("{name: c, image: two}").denied_for("hostPID");
}

#[test]
fn subresources_follow_kubernetes() {
    let (old, new) = (pod("{}"), pod("{hostPID: true, containers: [{image: other}]}"));
    let on = |request: Value, name: &str| judge("{}", &with(request, json!({"subResource": name})));
    on(update(&old, &new), "status").allowed();
    on(update(&old, &new), "resize").denied_for("hostPID");
    on(update(&old, &new), "unheard-of").denied_for("hostPID");
    on(update(&deployment(&old), &deployment(&new)), "status").allowed();
}

#[test]
fn a_route_that_misses_the_template_is_no_silent_yes() {
    let request =
        create(&custom("example.com/v1", "Run", json!({"one": template(&pod("hostPID: true"))})));
    let routes =
        |list: &str| format!("workloads: [{{group: example.com, kind: Run, templates: {list}}}]");
    judge(&routes("[spec.one.spec]"), &request).denied_for("object.spec.one.spec: is a pod spec");
    let overlapping = judge(&routes("[spec.one, 'spec.*']"), &request).denied_for("hostPID");
    assert_eq!(paths(&overlapping.warnings), ["spec.one.spec.hostPID"]);
    let long_key = create(&custom("example.com/v1", "Run", json!({"k".repeat(254): {}})));
    judge(&routes("['spec.*']"), &long_key).denied_for("object.spec: has a key of more than 253");
}
