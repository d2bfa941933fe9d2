//! The command's verdicts beside those of Kubernetes' own Pod Security Admission, and of the module.

use std::sync::LazyLock;

use picket_testkit::cluster::Cluster;
use picket_testkit::files::repository;
use picket_testkit::pods;
use serde_json::{Value, json};
use xtask::host::Host;

use crate::{check, piped, read_by_kubectl, real_manifests, stream};

const LEVELS: [&str; 2] = ["baseline", "restricted"];

/// Has a namespace for each level, and `open`, where nothing is enforced.
pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.create_namespace("open", &[]);
    for level in LEVELS {
        let enforce = "pod-security.kubernetes.io/enforce";
        cluster
            .create_namespace(level, &[(enforce, level), (&format!("{enforce}-version"), "v1.34")]);
    }
    cluster
});

static MODULE: LazyLock<Host> =
    LazyLock::new(|| Host::load(repository("dist/pod-security.wasm")).unwrap());

/// Every third pod becomes the template of a controller.
pub fn sometimes_in_a_controller(pod: Value) -> Value {
    let name = &pod["metadata"]["name"];
    let number: usize = name.as_str().unwrap().trim_start_matches("pod-").parse().unwrap();
    match number % 12 {
        0 => pods::in_controller("Deployment", &pod),
        3 => pods::in_controller("DaemonSet", &pod),
        6 => pods::in_controller("Job", &pod),
        9 => pods::in_controller("CronJob", &pod),
        _ => pod,
    }
}

/// The server's denial of a Pod or warning about a controller, which the module must also give for
/// the object as the server holds it. Empty if there is none.
fn expected(object: &Value, level: &str) -> String {
    let response = CLUSTER.dry_run(level, object);
    assert!(matches!(response.status, 201 | 403), "{}", response.message());
    let mut texts = response.warnings.iter().map(String::as_str).chain([response.message()]);
    let violation = texts.find_map(|text| Some(text.split_once(" PodSecurity \"")?.1));
    let text = violation.map(|rest| format!("violates PodSecurity \"{rest}")).unwrap_or_default();

    let group =
        object["apiVersion"].as_str().unwrap().split_once('/').map_or("", |(group, _)| group);
    let kind = json!({"group": group, "kind": object["kind"]});
    let request = json!({"kind": kind, "operation": "CREATE", "object": CLUSTER.dry_run("open", object).ok()});
    let answer = MODULE.validate(&request, &json!({"level": level, "version": "v1.34"})).unwrap();
    assert_eq!(answer.message.unwrap_or_default(), text, "{object}");
    text
}

/// Returns how many were denied.
fn compare(objects: &[Value], results: &[Value], level: &str) -> usize {
    assert_eq!(objects.len(), results.len());
    for (object, result) in objects.iter().zip(results) {
        let own = expected(object, level);
        let template =
            ["/spec/template", "/spec/jobTemplate/spec/template"].map(|it| object.pointer(it));
        let of_pod = template.into_iter().flatten().next().map_or_else(|| own.clone(), |template| {
            let metadata = json!({"generateName": "a-", "annotations": template["metadata"]["annotations"]});
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
            expected(&pod, level)
        });
        assert_eq!(result["message"], *if own.is_empty() { &of_pod } else { &own }, "{object}");
        assert_eq!(*result.get("podMessage").unwrap_or(&result["message"]), of_pod, "{object}");
        assert_eq!(result["allowed"], own.is_empty() && of_pod.is_empty(), "{object}");
    }
    results.iter().filter(|result| result["allowed"] == false).count()
}

/// Pods whose verdict depends on what the server adds.
fn defaulted_pods() -> Vec<Value> {
    let annotation = json!({"container.apparmor.security.beta.kubernetes.io/app": "unconfined"});
    let edits: [&dyn Fn(&mut Value); 5] = [
        &|pod| pod["spec"]["volumes"] = json!([{"name": "a"}, {"name": "b", "hostPath": null}]),
        &|pod| pod["metadata"]["annotations"] = annotation.clone(),
        &|pod| {
            pod["metadata"]["annotations"] = annotation.clone();
            pod["spec"]["securityContext"]["appArmorProfile"] = json!({"type": "Unconfined"});
        },
        &|pod| {
            pod["spec"]["hostNetwork"] = true.into();
            pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 0}]);
            pod["spec"]["initContainers"] = json!([pods::compliant_container("init", "a")]);
            pod["spec"]["initContainers"][0]["ports"] = json!([{"containerPort": 81}]);
        },
        &|pod| pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80}]),
    ];
    let both = edits.iter().flat_map(|edit| {
        ["pod-0", "pod-1"].map(|name| {
            let mut pod = pods::compliant();
            pod["metadata"] = json!({"name": name});
            edit(&mut pod);
            pod
        })
    });
    both.collect()
}

#[test]
fn varied_pods_get_the_servers_verdicts() {
    let pods = (0..150).map(pods::generate).chain(defaulted_pods());
    let objects: Vec<_> = pods.map(sometimes_in_a_controller).collect();
    for level in LEVELS {
        let run =
            piped(&format!("--format json --version v1.34 --level {level}"), &stream(&objects));
        let denied = compare(&objects, &run.results(), level);
        assert!((10..objects.len() - 10).contains(&denied), "{denied} were denied at {level}");
    }
}

#[test]
#[ignore = "needs PICKET_DATA"]
fn real_manifests_get_the_servers_verdicts() {
    let folder = real_manifests();
    let mut objects = read_by_kubectl(&folder.path("manifests"));
    objects.retain(|object| object.pointer("/spec/template/spec/containers").is_some());
    for level in LEVELS {
        let run =
            check(&folder, &format!("manifests --format json --version v1.34 -l {level}"), "");
        assert!(compare(&objects, &run.results(), level) >= 2);
    }
}
