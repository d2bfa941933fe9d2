//! What is measured.

use std::io::Read;

use anyhow::Result;
use picket::Module;
use picket_testkit::files::{recorded_request, third_party};
use serde_json::{Value, json};

/// policy-server's limit, less the envelope.
const LARGEST_REQUEST: usize = 2 * 1024 * 1024 - 4096;

pub struct Case {
    pub module: Module,
    pub name: String,
    pub settings: Value,
    pub request: Value,
}

pub fn all() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut add = |module: Module, name: &str, settings: Value, request: Value| {
        cases.push(Case { module, name: name.to_owned(), settings, request });
    };
    for example in xtask::examples::all()? {
        add(example.module, &example.name, json!({}), example.request);
    }
    let named = json!({"helmReleases": ["sylva-units"]});
    add(Module::CaHint, "helmrelease-create, named", named, recorded_request("helmrelease-create"));
    for name in ["pod-create-typical", "pod-create-unhardened", "pod-create-large"] {
        for count in [10, 100] {
            let label = format!("{name}, {count} exceptions");
            add(Module::PodSecurity, &label, exceptions(count, ""), recorded_request(name));
        }
    }
    for (name, request) in real_pods()? {
        add(Module::PodSecurity, &name, json!({}), request);
    }
    add(Module::PodSecurity, "pod-create-large, ten times over", json!({}), tenfold());
    let mut annotated = recorded_request("pod-create-small");
    annotated["object"]["metadata"]["annotations"] = json!({"note": "a line\n".repeat(1 << 17)});
    add(Module::PodSecurity, "a Pod with 1 MiB of text", json!({}), annotated);
    add(Module::DeleteGuard, "a CRD of 1 MiB", json!({}), large_definition());
    for (label, start) in [("", ""), (" that start with *", "*")] {
        let label = format!("2 MiB of violating containers, 1000 exceptions{label}");
        add(Module::PodSecurity, &label, exceptions(1000, start), crowded());
    }
    let mut long_image = recorded_request("pod-create-unhardened");
    long_image["object"]["spec"]["containers"] = json!([{
        "name": "app", "image": "x".repeat(1 << 20),
        "securityContext": {"capabilities": {"add": vec!["KILL"; 100_000]}},
    }]);
    add(
        Module::PodSecurity,
        "100,000 findings on one image of 1 MiB, 10 exceptions",
        exceptions(10, ""),
        long_image,
    );
    cases.sort_by_key(|case| case.module);
    Ok(cases)
}

/// Exceptions that stay in play for as long as possible: for the controls that the pods violate,
/// in their namespace, and with images that differ late.
fn exceptions(count: usize, start: &str) -> Value {
    let controls = ["capabilities", "runAsNonRoot", "allowPrivilegeEscalation", "seccompProfile"];
    let exception = |index: usize| {
        json!({
            "control": controls[index % controls.len()],
            "namespaces": ["sh*"],
            "images": [format!("registry.example.com/{start}team/tool-{index}-*")],
            "reason": "agreed with the platform team",
        })
    };
    json!({"exceptions": (0..count).map(exception).collect::<Value>()})
}

fn tenfold() -> Value {
    let mut request = recorded_request("pod-create-large");
    for list in ["/object/spec/containers", "/object/metadata/managedFields"] {
        if let Some(Value::Array(items)) = request.pointer_mut(list) {
            *items = items.iter().cycle().take(items.len() * 10).cloned().collect();
        }
    }
    request
}

fn large_definition() -> Value {
    let mut request = recorded_request("crd-delete-tiers");
    let property = json!({"type": "string", "description": "What this field is for. ".repeat(7)});
    let properties: Value =
        (0..4800).map(|index| (format!("field{index}"), property.clone())).collect();
    request["oldObject"]["spec"]["versions"][0]["schema"] = json!({"properties": properties});
    request
}

fn crowded() -> Value {
    let container = |index: usize| json!({"name": format!("c{index:05}"), "image": format!("registry.example.com/team/tool-{index:05}")});
    let count = LARGEST_REQUEST / (container(0).to_string().len() + 1);
    let mut request = recorded_request("pod-create-unhardened");
    request["object"]["spec"]["containers"] = (0..count).map(container).collect();
    request
}

/// The Pods of MetalLB's and kube-prometheus' workloads, if `PICKET_DATA` has those manifests.
fn real_pods() -> Result<Vec<(String, Value)>> {
    if std::env::var_os("PICKET_DATA").is_none() {
        eprintln!("PICKET_DATA is not set, so pods from real manifests are left out.");
        return Ok(Vec::new());
    }
    let mut texts = vec![std::fs::read_to_string(third_party("manifests/metallb-native.yaml"))?];
    let archive = std::fs::File::open(third_party("manifests/kube-prometheus.tar.gz"))?;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        entry?.read_to_string(texts.push_mut(String::new()))?;
    }
    let mut pods = Vec::new();
    for document in texts.iter().flat_map(|text| picket_yaml::documents(text)) {
        let workload = document?.value;
        if let Some(template) = workload.pointer("/spec/template") {
            let mut request = recorded_request("pod-create-small");
            request["object"]["spec"] = template["spec"].clone();
            let name = workload["metadata"]["name"].as_str().unwrap_or_default();
            pods.push((format!("real manifest: {name}"), request));
        }
    }
    Ok(pods)
}
