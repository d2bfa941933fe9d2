//! The workloads of real installs, from the third-party data in `PICKET_DATA`.

use std::fs;

use anyhow::Result;
use picket_testkit::files::third_party;
use picket_testkit::pods::CONTROLLERS;
use serde_json::{Value, json};

/// Every Pod and controller. One that names no namespace gets the name of its folder.
pub fn workloads() -> Result<Vec<Value>> {
    let mut workloads = Vec::new();
    for folder in fs::read_dir(third_party("fleet"))? {
        let folder = folder?;
        for file in fs::read_dir(folder.path())? {
            for document in picket_yaml::documents(&fs::read_to_string(file?.path())?) {
                let mut object = document?.value;
                if object["metadata"]["namespace"].is_null() {
                    object["metadata"]["namespace"] = folder.file_name().to_str().into();
                }
                let kind = object["kind"].as_str().unwrap_or_default();
                if kind == "Pod" || CONTROLLERS.contains(&kind) {
                    workloads.push(object);
                }
            }
        }
    }
    Ok(workloads)
}

/// The Pod that a workload runs, under the workload's name.
pub fn pod_of(workload: &Value) -> Value {
    let routes = ["/spec/template", "/spec/jobTemplate/spec/template"];
    let template = routes.iter().find_map(|route| workload.pointer(route)).unwrap_or(workload);
    let mut spec = template["spec"].clone();
    for claim in workload["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
        let name = &claim["metadata"]["name"];
        let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
        let others = spec["volumes"].as_array().into_iter().flatten().cloned();
        spec["volumes"] = others.chain([volume]).collect();
    }
    let metadata = json!({
        "name": workload["metadata"]["name"], "namespace": workload["metadata"]["namespace"],
        "annotations": template["metadata"]["annotations"],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}
