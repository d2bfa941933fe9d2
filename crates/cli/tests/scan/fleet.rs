//! Real installs, with the Pods that Kubernetes' controllers make of them.

use std::collections::BTreeMap;

use picket_testkit::cluster::poll_until;
use picket_testkit::files::third_party;
use serde_json::Value;

use crate::fixture::*;

const CONTROLLERS: [&str; 5] = [
    "apps/v1/deployments",
    "apps/v1/daemonsets",
    "apps/v1/statefulsets",
    "batch/v1/jobs",
    "batch/v1/cronjobs",
];

#[test]
#[ignore = "needs PICKET_DATA"]
fn each_workload_of_a_fleet_is_reported_once_with_the_api_servers_verdict() {
    let cluster = Running::start();
    cluster.create_namespace("oracle", &[(ENFORCE, "restricted")]);
    let mut titles = Vec::new();
    for folder in std::fs::read_dir(third_party("fleet")).unwrap().map(Result::unwrap) {
        let namespace = folder.file_name().into_string().unwrap();
        cluster.create_namespace(&namespace, &[]);
        for file in std::fs::read_dir(folder.path()).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            for mut object in picket_yaml::documents(&text).map(|document| document.unwrap().value)
            {
                let plural =
                    format!("/{}s", object["kind"].as_str().unwrap_or_default().to_lowercase());
                if object["kind"] == "PriorityClass" {
                    cluster.post("/apis/scheduling.k8s.io/v1/priorityclasses", &object).ok();
                } else if CONTROLLERS.iter().any(|path| path.ends_with(&plural)) {
                    object["metadata"]["namespace"] = namespace.as_str().into();
                    let stored = create(&cluster, &namespace, &object);
                    titles.push((
                        stored["kind"] == "CronJob",
                        title_of(&stored["kind"], &stored["metadata"], &stored),
                    ));
                }
            }
        }
    }
    let pods = poll_until("a Pod of each workload", || {
        let pods = items(&cluster, "/api/v1/pods");
        let sets = items(&cluster, "/apis/apps/v1/replicasets");
        let owner_of = |object: &Value| object["metadata"]["ownerReferences"][0].clone();
        let mut by_owner = BTreeMap::<String, Vec<Value>>::new();
        for pod in pods {
            let set = sets.iter().find(|set| set["metadata"]["uid"] == owner_of(&pod)["uid"]);
            let top = owner_of(set.unwrap_or(&pod));
            by_owner.entry(title_of(&top["kind"], &top, &pod)).or_default().push(pod);
        }
        titles
            .iter()
            .all(|(is_idle, title)| *is_idle || by_owner.contains_key(title))
            .then_some(by_owner)
    });

    let document = scan_json(cluster.kubeconfig(), &[], 1);

    let mut expected: Vec<_> = titles.into_iter().map(|(_, title)| title).collect();
    expected.sort();
    let mut reported: Vec<_> = list(&document, "results").iter().map(title).collect();
    reported.sort();
    assert_eq!(reported, expected);
    assert!(expected.len() >= 50);
    for result in list(&document, "results") {
        for pod in pods.get(&title(result)).into_iter().flatten() {
            assert_eq!(result["allowed"], api_server_admits(&cluster, pod), "{}", title(result));
        }
    }
}

/// The title of what `named` names, in the namespace of `object`.
fn title_of(kind: &Value, named: &Value, object: &Value) -> String {
    [&object["metadata"]["namespace"], kind, &named["name"]]
        .map(|it| it.as_str().unwrap())
        .join("/")
}
