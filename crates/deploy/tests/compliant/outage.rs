//! A real API server with the policy server down: what is sent on is refused, and the rest starts.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use picket::Step;
use picket::pod_security::{Control, Level, Profile};
use picket_deploy::compliant;
use picket_testkit::cluster::{Cluster, Response};
use picket_testkit::files::recorded_request;
use picket_testkit::pods;
use serde_json::{Value, json};
use xtask::fleet;
use xtask::webhooks::Webhooks;

use crate::{findings, module, profile, settings};

/// Where no webhook acts.
const OPEN: &str = "default";

/// Both levels, on either side of the versions at which most changes.
fn profiles() -> Vec<Profile> {
    let baseline = [0, 19, 31, 37].map(|minor| profile(Level::Baseline, minor));
    let restricted = [0, 8, 19, 22, 25, 34, 35, 37].map(|it| profile(Level::Restricted, it));
    [&baseline[..], &restricted].concat()
}

fn newest() -> [Profile; 2] {
    [Level::Baseline, Level::Restricted].map(|level| profile(level, 37))
}

fn namespace(profile: Profile) -> String {
    format!("{}-{}", profile.level, profile.version.minor())
}

/// Each profile guards a namespace of its own. The namespace `mutated` has a mutating webhook.
static OUTAGE: LazyLock<(Cluster, Webhooks)> = LazyLock::new(|| {
    let cluster = Cluster::start();
    let policy = |name: String, profile: Profile| {
        cluster.create_namespace(&name, &[]);
        let rule = json!({
            "apiGroups": ["", "apps", "batch"], "apiVersions": ["v1"], "resources": ["*/*"],
            "operations": ["*"], "scope": "Namespaced",
        });
        let own = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [name]});
        let spec = json!({
            "module": "pod-security", "settings": settings(profile), "mutating": name == "mutated",
            "rules": [rule], "namespaceSelector": {"matchExpressions": [own]},
            "matchConditions": [{"name": compliant::NAME, "expression": compliant::condition(profile)}],
        });
        json!({"metadata": {"name": name}, "spec": spec})
    };
    let mut policies = Vec::from_iter(profiles().into_iter().map(|it| policy(namespace(it), it)));
    policies.push(policy("mutated".into(), newest()[1]));
    let webhooks = Webhooks::install_unserved(&cluster, &policies).unwrap();
    (cluster, webhooks)
});

/// A condition that ends in an error refuses the request too, but in other words.
#[track_caller]
fn was_admitted(response: &Response) -> bool {
    let message = response.message();
    assert!(response.is_success() || message.contains("failed calling webhook"), "{message:.600}");
    response.is_success()
}

#[track_caller]
fn starts(profile: Profile, object: &Value) -> bool {
    was_admitted(&OUTAGE.0.dry_run(&namespace(profile), object))
}

#[test]
fn nothing_with_a_finding_starts_and_most_compliant_pods_do() {
    let profiles = Vec::from_iter(profiles().into_iter().map(|it| (it, module(it))));
    let mut counts = vec![(0, 0); profiles.len()];
    let mut kinds = BTreeSet::new();
    for seed in 0..2028 {
        let pod = pods::generate(seed as u64);
        // Kinds and profiles are taken in cycles of 13 and 12, so that each meets each.
        let object = pods::CONTROLLERS
            .get(seed % 13)
            .map_or(pod.clone(), |it| pods::in_controller(it, &pod));
        let (profile, module) = &profiles[seed % profiles.len()];
        let response = OUTAGE.0.dry_run(&namespace(*profile), &object);
        let is_admitted = was_admitted(&response);
        // The module judges the object as the server would store it. Of the server's defaults, only
        // the source that it gives to a volume can take a finding away.
        let mut found = findings(module, &object).unwrap();
        if is_admitted || found.iter().all(|finding| finding.field == "volumes") {
            let stored = if is_admitted { response } else { OUTAGE.0.dry_run(OPEN, &object) };
            found = findings(module, &stored.ok()).unwrap();
        }
        assert!(!is_admitted || found.is_empty(), "seed {seed} at {profile}: {found:?}");
        let (compliant, admitted) = &mut counts[seed % profiles.len()];
        *compliant += usize::from(found.is_empty());
        *admitted += usize::from(is_admitted);
        kinds.insert((object["kind"].to_string(), is_admitted));
    }
    assert_eq!(kinds.len(), 2 * (pods::CONTROLLERS.len() + 1));
    for ((profile, _), (compliant, admitted)) in profiles.iter().zip(counts) {
        println!("{profile}: {admitted} of {compliant} compliant objects started");
        assert!(compliant >= 40 && admitted * 4 >= compliant * 3, "{profile}");
    }
}

#[test]
fn the_recorded_compliant_pods_start() {
    for size in ["small", "typical", "large"] {
        let mut pod = recorded_request(&format!("pod-create-{size}"))["object"].take();
        pod["metadata"] = json!({"name": size, "labels": pod["metadata"]["labels"]});
        for profile in profiles() {
            assert!(starts(profile, &pod), "{size} at {profile}");
        }
    }
}

#[test]
fn updates_and_other_requests_end_in_no_error() {
    let cluster = &OUTAGE.0;
    let namespace = namespace(newest()[1]);
    let pod = format!("/api/v1/namespaces/{namespace}/pods/test");
    cluster.post(&format!("/api/v1/namespaces/{namespace}/pods"), &pods::compliant()).ok();
    let debug = |container: Value| {
        let patch = json!({"spec": {"ephemeralContainers": [container]}});
        was_admitted(&cluster.patch(&format!("{pod}/ephemeralcontainers?dryRun=All"), &patch))
    };
    assert!(debug(pods::compliant_container("debugger", "busybox")));
    assert!(!debug(json!({"name": "debugger", "image": "busybox"})));
    assert!(!was_admitted(&cluster.delete(&pod)));

    let deployments = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
    cluster.post(&deployments, &pods::in_controller("Deployment", &pods::compliant())).ok();
    let edit = |tail: &str, spec: Value| {
        was_admitted(&cluster.patch(&format!("{deployments}/test{tail}"), &json!({"spec": spec})))
    };
    assert!(edit("", json!({"template": {"spec": {"hostname": "other"}}})));
    assert!(!edit("", json!({"template": {"spec": {"hostPID": true}}})));
    assert!(!edit("/scale", json!({"replicas": 2})));

    // A mutating webhook is asked before the pod is validated.
    assert!(was_admitted(&cluster.dry_run("mutated", &pods::compliant())));
    let odd_container =
        json!({"securityContext": {"seccompProfile": {}, "capabilities": {}}, "ports": [{}]});
    for spec in [json!({}), json!({"containers": [{}, odd_container], "os": {}, "volumes": [{}]})] {
        let invalid =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
        assert!(!was_admitted(&cluster.dry_run("mutated", &invalid)));
    }
}

/// The lengths of a compliant pod's lists.
#[derive(Clone, Copy, Debug)]
struct Lengths {
    containers: usize,
    ports: usize,
    capabilities: usize,
    volumes: usize,
    annotations: usize,
}

/// A compliant pod that sets all that the condition looks at.
fn pod_of(lengths: Lengths) -> Value {
    let shared = json!({
        "runAsNonRoot": true, "runAsUser": 1, "runAsGroup": 1, "windowsOptions": {"hostProcess": false},
        "seccompProfile": {"type": "Localhost", "localhostProfile": "own"},
        "appArmorProfile": {"type": "Localhost", "localhostProfile": "own"},
        "seLinuxOptions": {"type": "container_t", "level": "s0"},
    });
    let handler = json!({"httpGet": {"port": 80}});
    let container = |name: String| {
        let mut context = shared.clone();
        context["allowPrivilegeEscalation"] = false.into();
        context["privileged"] = false.into();
        let [add, drop] = ["NET_BIND_SERVICE", "ALL"].map(|it| vec![it; lengths.capabilities]);
        context["capabilities"] = json!({"add": add, "drop": drop});
        let ports = (1..=lengths.ports).map(
            |it| json!({"containerPort": it, "name": format!("p{it}"), "hostIP": "127.0.0.1"}),
        );
        json!({
            "name": name, "image": "app", "securityContext": context, "ports": Value::from_iter(ports),
            "livenessProbe": handler, "readinessProbe": handler, "startupProbe": handler,
            "lifecycle": {"postStart": handler, "preStop": handler},
        })
    };
    let mut pod = pods::compliant();
    pod["spec"]["securityContext"] = shared.clone();
    for (list, letter) in [("containers", 'c'), ("initContainers", 'i')] {
        pod["spec"][list] =
            (0..lengths.containers).map(|it| container(format!("{letter}{it}"))).collect();
    }
    for sidecar in pod["spec"]["initContainers"].as_array_mut().unwrap() {
        sidecar["restartPolicy"] = "Always".into();
    }
    pod["spec"]["volumes"] =
        (0..lengths.volumes).map(|it| json!({"name": format!("v{it}")})).collect();
    pod["metadata"]["annotations"] =
        (0..lengths.annotations).map(|it| (format!("a{it}"), "")).collect();
    pod
}

#[test]
fn the_largest_pods_reach_no_cost_limit() {
    let one = Lengths { containers: 1, ports: 1, capabilities: 1, volumes: 1, annotations: 1 };
    let restricted = newest()[1];
    for lengths in [
        Lengths { ports: 20_000, ..one },
        Lengths { capabilities: 55_000, ..one },
        Lengths { volumes: 20_000, ..one },
        Lengths { annotations: 35_000, ..one },
    ] {
        assert!(!starts(restricted, &pod_of(lengths)), "{lengths:?}");
    }

    // The server would take many seconds to validate this one, so it meets the mutating webhook.
    let crowded = pod_of(Lengths { containers: 2000, ..one });
    assert!(!was_admitted(&OUTAGE.0.dry_run("mutated", &crowded)));

    // Kubernetes 1.30 adds an annotation for each container's AppArmor profile, which makes 256.
    let most =
        Lengths { containers: 64, ports: 64, capabilities: 64, volumes: 256, annotations: 128 };
    assert!(starts(restricted, &pod_of(most)));

    // The costliest pod is the largest that is still looked at. Before validation it can have
    // ephemeral containers and a huge annotation too, and it must get as far as being refused for them.
    let mut costliest = pod_of(Lengths { annotations: 255, ..most });
    costliest["spec"]["ephemeralContainers"] = costliest["spec"]["containers"].clone();
    let key = "container.apparmor.security.beta.kubernetes.io/c0";
    costliest["metadata"]["annotations"][key] =
        format!("localhost/{}", "x".repeat(1_500_000)).into();
    let response = OUTAGE.0.dry_run("mutated", &costliest);
    assert_eq!(response.status, 422, "{:.600}", response.message());
}

/// Removes or sets each field that the module objects to, as the workload's owner would.
fn comply(profile: Profile, object: &mut Value) {
    while let Some(finding) = findings(&module(profile), object).unwrap().pop() {
        let ends_path =
            |step: &Step| ["hostPath", "add", "appArmorProfile"].map(Step::from).contains(step);
        let end = finding.path.iter().position(ends_path).map_or(finding.path.len(), |it| it + 1);
        let steps = &finding.path[..end];
        let value = match (finding.control, finding.field) {
            (_, "metadata.annotations") => json!("runtime/default"),
            (Control::AllowPrivilegeEscalation, _) => json!(false),
            (Control::RunAsNonRoot, _) => json!(true),
            (Control::SeccompProfile, _) => json!("RuntimeDefault"),
            (_, "securityContext.capabilities.drop") => json!(["ALL"]),
            _ => Value::Null,
        };
        let mut at = &mut *object;
        for step in steps {
            at = match step {
                Step::Key(key) => &mut at[key.as_str()],
                Step::Index(index) => &mut at[*index],
            };
        }
        match finding.field {
            // The volume has just lost its host path.
            "volumes" => at["emptyDir"] = json!({}),
            _ => *at = value,
        }
    }
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn every_workload_of_a_real_fleet_starts_once_it_complies() {
    let workloads = fleet::workloads().unwrap();
    assert_eq!(workloads.len(), 54);
    for workload in workloads {
        // Only a privileged container may mount in both directions.
        let text = workload.to_string().replace("Bidirectional", "HostToContainer");
        for profile in newest() {
            let mut workload = serde_json::from_str(&text).unwrap();
            comply(profile, &mut workload);
            let mut pod = fleet::pod_of(&workload);
            pod["spec"]["priorityClassName"].take();
            let name = &workload["metadata"]["name"];
            assert!(starts(profile, &workload) && starts(profile, &pod), "{name} at {profile}");
        }
    }
}
