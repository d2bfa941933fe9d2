//! Times `picket scan` on a real API server, beside `kyverno apply --cluster` and beside only
//! downloading the same pages with curl. It prints a Markdown table.

mod timing;

use std::path::{Path, PathBuf};

use anyhow::Result;
use picket::pod_security::WORKLOAD_KINDS;
use picket_testkit::cluster::Cluster;
use picket_testkit::files::recorded_request;
use serde_json::{Value, json};

use timing::{KYVERNO_POLICY, median, run};

const REPLICAS: usize = 5;
const DEPLOYMENTS_PER_NAMESPACE: usize = 15;
/// One Deployment in so many is denied.
const DENIED_EVERY: usize = 2;
const ROUNDS: usize = 5;
const LOADERS: usize = 6;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [picket, pods] = &arguments[..] else { anyhow::bail!("usage: bench_scan PICKET PODS") };
    let (picket, pods) = (PathBuf::from(picket), pods.parse::<usize>()?);
    let (deployments, cluster) = (pods / REPLICAS, Cluster::start());
    load(&cluster, deployments);
    let (scratch, denied) = (cluster.scratch(), deployments.div_ceil(DENIED_EVERY));
    let log = scratch.path("log");

    let mut scan = cluster.command(picket);
    scan.arg("scan");
    let mut curl = cluster.command("curl");
    curl.args(["--silent", "--fail", "--http1.1", "--cacert"]);
    curl.arg(scratch.write("ca.pem", cluster.ca_pem())).args(page_urls(&cluster));
    curl.args(["--header", &format!("Authorization: Bearer {}", cluster.token())]);
    let (mut scans, mut downloads) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        scans.push(run(&mut scan, &log, &format!("{denied} of {deployments} workloads"))?);
        downloads.push(run(&mut curl, Path::new("/dev/null"), "")?);
    }
    let mut kyverno = cluster.command("kyverno");
    kyverno.args(["apply", "--cluster"]).arg(scratch.write("policy.yaml", KYVERNO_POLICY));
    let theirs = run(&mut kyverno, &log, &format!("fail: {},", denied * REPLICAS))?;

    let (ours, download) = (median(scans), median(downloads));
    println!("| Pods | Workloads | `picket scan` | Download | Ratio | `kyverno apply` | Speed |");
    println!("|---:|---:|---:|---:|---:|---:|---:|");
    println!(
        "| {pods} | {deployments} | {ours} | {:.1} ms | {:.2} | {theirs} | {:.0}x |",
        download.seconds * 1e3,
        ours.seconds / download.seconds,
        theirs.seconds / ours.seconds,
    );
    Ok(())
}

/// Deployments, each with a ReplicaSet and its Pods, as the controllers would leave them.
fn load(cluster: &Cluster, deployments: usize) {
    let mut hardened = recorded_request("pod-create-typical")["object"]["spec"].take();
    hardened["containers"] = json!([hardened["containers"][0]]);
    let mut plain = hardened.clone();
    plain["securityContext"] = json!({});
    plain["containers"][0]["securityContext"] = json!({});
    for index in 0..deployments.div_ceil(DEPLOYMENTS_PER_NAMESPACE) {
        cluster.create_namespace(&format!("team-{index}"), &[]);
    }
    let add = |index: usize| {
        let namespace = format!("namespaces/team-{}", index / DEPLOYMENTS_PER_NAMESPACE);
        let labels = json!({"app": format!("app-{index}")});
        let spec = if index.is_multiple_of(DENIED_EVERY) { &plain } else { &hardened };
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let controller = json!({"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template});
        let create = |path: String, spec: &Value, owners: Value| {
            let metadata =
                json!({"generateName": "app-", "labels": labels, "ownerReferences": owners});
            let made = cluster.post(&path, &json!({"metadata": metadata, "spec": spec})).ok();
            let (name, uid) = (&made["metadata"]["name"], &made["metadata"]["uid"]);
            json!([{"apiVersion": "apps/v1", "kind": made["kind"], "name": name, "uid": uid, "controller": true}])
        };
        let owner =
            create(format!("/apis/apps/v1/{namespace}/deployments"), &controller, json!([]));
        let owner = create(format!("/apis/apps/v1/{namespace}/replicasets"), &controller, owner);
        for _ in 0..REPLICAS {
            create(format!("/api/v1/{namespace}/pods"), spec, owner.clone());
        }
    };
    std::thread::scope(|scope| {
        for first in 0..LOADERS {
            scope.spawn(move || (first..deployments).step_by(LOADERS).for_each(add));
        }
    });
}

/// The pages that a scan reads, with their tokens, which stay valid for some minutes.
fn page_urls(cluster: &Cluster) -> Vec<String> {
    let kinds = WORKLOAD_KINDS.iter().filter(|it| it.kind != "PodTemplate");
    let lists = kinds.map(|it| match (it.group, it.kind) {
        ("", "Pod") => {
            "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed&".into()
        }
        ("", _) => format!("/api/v1/{}?", it.resource),
        (group, _) => format!("/apis/{group}/v1/{}?", it.resource),
    });
    let brief = [("accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")];
    let pages = lists.chain(["/api/v1/namespaces?".into()]).flat_map(|list| {
        std::iter::successors(Some(format!("{list}limit=500")), move |page| {
            let answer = cluster.request("GET", page, &brief, None).ok();
            Some(format!("{list}limit=500&continue={}", answer["metadata"]["continue"].as_str()?))
        })
    });
    pages.map(|page| format!("{}{page}", cluster.url())).collect()
}
