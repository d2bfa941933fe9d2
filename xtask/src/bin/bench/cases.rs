//! What is measured.

use std::io::Read;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use picket::Module;
use picket_testkit::cluster::Scratch;
use picket_testkit::files::{recorded_request, third_party};
use serde_json::{Value, json};
use xtask::fleet;

/// policy-server's limit, less the envelope.
const LARGEST_REQUEST: usize = 2 * 1024 * 1024 - 4096;

pub struct Case {
    pub module: Module,
    pub name: String,
    pub settings: Value,
    pub request: Value,
    /// What the module that does nothing is given. The host's time for them then counts on both sides.
    pub limit_settings: Value,
}

/// `picket` is the command, which writes the exception sets of a real fleet.
pub fn all(picket: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut add = |module: Module, name: &str, settings: Value, request: Value| {
        cases.push(Case {
            module,
            name: name.to_owned(),
            settings,
            request,
            limit_settings: json!({}),
        });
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
    let has_data = std::env::var_os("PICKET_DATA").is_some();
    if !has_data {
        eprintln!("PICKET_DATA is not set, so pods from real manifests are left out.");
    }
    for (name, request) in if has_data { real_pods()? } else { Vec::new() } {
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
    if has_data {
        cases.extend(excused_pods(picket)?);
    }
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

/// The Pods of MetalLB's and kube-prometheus' workloads.
fn real_pods() -> Result<Vec<(String, Value)>> {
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

/// Pods of the fleet, under the exception sets that `picket check` suggests for all of it.
fn excused_pods(picket: &Path) -> Result<Vec<Case>> {
    let (workloads, scratch) = (fleet::workloads()?, Scratch::create());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": workloads});
    let mut check = Command::new(picket);
    check
        .args(["check", "--suggest-exceptions"])
        .arg(scratch.write("fleet.json", list.to_string()));
    let output = check.output().with_context(|| format!("cannot run {}", picket.display()))?;
    let settings = picket_yaml::single(std::str::from_utf8(&output.stdout)?)?.value;
    let sets = settings["exceptionSets"].as_object().map_or(0, |sets| sets.len());
    ensure!(sets > 0, "no sets were suggested: {}", String::from_utf8_lossy(&output.stderr));
    // Alone in its namespace, among a few, and in the most crowded one.
    let excused = |name: &str| {
        let workload =
            workloads.iter().find(|it| it["metadata"]["name"] == name).context(name.to_owned())?;
        let (pod, mut request) = (fleet::pod_of(workload), recorded_request("pod-create-small"));
        request["namespace"] = pod["metadata"]["namespace"].clone();
        request["object"]["spec"] = pod["spec"].clone();
        Ok(Case {
            module: Module::PodSecurity,
            name: format!("excused: {name}, the fleet's {sets} sets on both sides"),
            settings: settings.clone(),
            request,
            limit_settings: settings.clone(),
        })
    };
    ["fluent-bit", "speaker", "checkoutservice"].into_iter().map(excused).collect()
}
