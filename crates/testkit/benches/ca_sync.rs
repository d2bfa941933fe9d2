//! Times `dist/picket-ca-sync` against a real API server, and prints a Markdown table.
//!
//! It is here, and not beside the controller, so that it builds without the wasm host.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use picket_testkit::authority::Authority;
use picket_testkit::cluster::{Cluster, Process, free_port, metric, stdout_of, wait_for};
use picket_testkit::files::repository;
use picket_testkit::relay::{Relay, throttle_every};
use serde_json::json;

const CONCURRENCY: usize = 16;
const ROUNDS: usize = 3;
const NEW_NAMESPACES: usize = 20;
const SERVED: [(&str, &str); 1] = [("sylva-project.org/workload-cluster", "")];
const UP_TO_DATE: &str = r#"picket_ca_sync_namespaces{state="up_to_date"}"#;
const UPDATES: &str = r#"picket_ca_sync_writes_total{action="update",result="ok"}"#;

fn main() {
    let cluster = Cluster::start();
    cluster.create_namespace("cert-manager", &[]);
    rotate(&cluster);
    println!("| Measure | Result |\n|---|---|");
    if std::env::args().any(|argument| argument == "throttled") {
        return throttled(&cluster);
    }
    let controller = Controller::start(&cluster);
    println!("| Peak memory, no namespaces | {} |", controller.peak_memory());

    add_namespaces(&cluster, 0..1_000);
    controller.wait_until(UP_TO_DATE, 1_000);
    // The first round creates; those that are timed update, as a rotation does.
    bare_applies(&cluster, 0..1_000);
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        bare.push(timed(|| bare_applies(&cluster, 0..1_000)));
        let mut published = String::new();
        ours.push(timed(|| {
            published = rotate(&cluster);
            controller.wait_until(UPDATES, round * 1_000);
        }));
        assert_eq!(copies_holding(&cluster, &published), 1_000);
    }
    let (bare, ours) = (median(&mut bare), median(&mut ours));
    println!("| 1,000 bare applies, {CONCURRENCY} at a time (median of {ROUNDS}) | {bare:.2?} |");
    let ratio = ours.div_duration_f64(bare);
    println!("| Rotation to 1,000 namespaces | {ours:.2?} ({ratio:.2} times the bare applies) |");
    println!("| Peak memory, 1,000 namespaces | {} |", controller.peak_memory());
    println!("| New namespace to its copy | {} |", latencies(&cluster, "idle"));

    add_namespaces(&cluster, 1_000 + NEW_NAMESPACES..5_000);
    controller.wait_until(UP_TO_DATE, 5_000);
    println!("| Peak memory, 5,000 namespaces | {} |", controller.peak_memory());
    add_namespaces(&cluster, 5_000..10_000);
    controller.wait_until(UP_TO_DATE, 10_000);
    let rotation = timed(|| {
        rotate(&cluster);
        println!("| New namespace during a rotation to 10,000 | {} |", latencies(&cluster, "busy"));
        controller.wait_until(UPDATES, ROUNDS * 1_000 + 10_000);
    });
    println!("| Rotation to 10,000 namespaces | {rotation:.2?} |");
    println!("| Peak memory, 10,000 namespaces | {} |", controller.peak_memory());

    drop(controller);
    let start = Instant::now();
    let controller = Controller::start(&cluster);
    let (elapsed, memory) = (start.elapsed(), controller.peak_memory());
    println!(
        "| Restart at 10,000 namespaces: time to ready, peak memory | {elapsed:.2?}, {memory} |"
    );
}

/// 100 copies among 2,000 namespaces, behind a gateway that answers every tenth request with 429.
fn throttled(cluster: &Cluster) {
    add_namespaces(cluster, 0..100);
    concurrently(100..2_000, |n| drop(cluster.create_namespace(&format!("other-{n}"), &[])));
    let gateway = Relay::gateway(cluster, cluster.kubeconfig(), throttle_every(10));
    let config = gateway.kubeconfig(cluster, "default");
    let run = |program: &std::path::Path, arguments: &[&str]| {
        stdout_of(cluster.command(program).env("KUBECONFIG", &config).args(arguments));
    };
    let copies = (0..100).map(|n| {
        let metadata = json!({"name": "bare", "namespace": format!("cluster-{n}")});
        let data = json!({"values": values(&Authority::generate())});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
            .to_string()
    });
    let copies = cluster.scratch().write("copies.json", copies.collect::<String>());
    let kubectl = |arguments: &[&str]| run("kubectl".as_ref(), arguments);
    // This fills kubectl's discovery cache, which is not part of the comparison.
    kubectl(&["api-resources"]);
    let theirs = timed(|| {
        kubectl(&["get", "secret", "ca-key-pair", "--namespace=cert-manager"]);
        kubectl(&["get", "namespaces"]);
        kubectl(&["get", "configmaps", "-A", "--field-selector=metadata.name=bare"]);
        let file = format!("--filename={}", copies.display());
        kubectl(&["apply", "--server-side", "--validate=false", &file]);
    });
    let published = rotate(cluster);
    let ours = timed(|| run(&repository("dist/picket-ca-sync"), &["--once"]));
    assert_eq!(copies_holding(cluster, &published), 100);
    println!("| kubectl, throttled: 2,000 namespaces and 100 writes | {theirs:.2?} |");
    let ratio = ours.div_duration_f64(theirs);
    println!("| `--once`, throttled in the same way | {ours:.2?} ({ratio:.2} times kubectl) |");
}

struct Controller {
    process: Process,
    port: u16,
}

impl Controller {
    fn start(cluster: &Cluster) -> Self {
        let port = free_port();
        let mut command = cluster.command(repository("dist/picket-ca-sync"));
        command.args([format!("--port={port}"), format!("--concurrency={CONCURRENCY}")]);
        let process = Process::spawn_logged(&mut command, &cluster.scratch().path("ca-sync.log"));
        let controller = Self { process, port };
        controller.wait_until("picket_ca_sync_ready", 1);
        controller
    }

    /// Polls evenly, since the growing pauses of `wait_for` would blur the timings.
    fn wait_until(&self, series: &str, at_least: usize) {
        let start = Instant::now();
        while metric(self.port, series).unwrap_or(0) < at_least {
            assert!(start.elapsed().as_secs() < 900, "{series} never reached {at_least}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn peak_memory(&self) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()));
        let kib = status.ok().and_then(|status| {
            let value = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            value.trim().strip_suffix(" kB")?.parse::<f64>().ok()
        });
        kib.map_or("measured on Linux only".into(), |kib| format!("{:.1} MB", kib * 1024.0 / 1e6))
    }
}

fn values(authority: &Authority) -> String {
    format!("additional_ca_delayed_update: {}\n", BASE64_STANDARD.encode(&authority.certificate))
}

/// Returns what the copies must then hold.
fn rotate(cluster: &Cluster) -> String {
    let authority = Authority::generate();
    let secret = authority.secret("ca-key-pair", &authority.certificate);
    cluster.apply("/api/v1/namespaces/cert-manager/secrets/ca-key-pair", &secret).ok();
    values(&authority)
}

fn copies_holding(cluster: &Cluster, values: &str) -> usize {
    let list = cluster.get("/api/v1/configmaps?fieldSelector=metadata.name=add-mgmt-ca-cm").ok();
    let copies = list["items"].as_array().expect("a list");
    copies.iter().filter(|copy| copy["data"]["values"] == values).count()
}

fn add_namespaces(cluster: &Cluster, numbers: Range<usize>) {
    concurrently(numbers, |n| drop(cluster.create_namespace(&format!("cluster-{n}"), &SERVED)));
}

/// The same write as the controller's, under a name that it does not watch.
fn bare_applies(cluster: &Cluster, numbers: Range<usize>) {
    let object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "bare", "labels": {"app.kubernetes.io/managed-by": "bench"}},
        "data": {"values": values(&Authority::generate())},
    });
    concurrently(numbers, |n| {
        cluster.apply(&format!("/api/v1/namespaces/cluster-{n}/configmaps/bare"), &object).ok();
    });
}

fn latencies(cluster: &Cluster, prefix: &str) -> String {
    let one = |n: usize| {
        let path = format!("/api/v1/namespaces/{prefix}-{n}/configmaps/add-mgmt-ca-cm");
        timed(|| {
            cluster.create_namespace(&format!("{prefix}-{n}"), &SERVED);
            wait_for("the copy", || cluster.get(&path).is_success());
        })
    };
    let mut times: Vec<Duration> = (0..NEW_NAMESPACES).map(one).collect();
    let median = median(&mut times);
    format!("median {median:.0?}, slowest of {NEW_NAMESPACES} {:.0?}", times[NEW_NAMESPACES - 1])
}

fn concurrently(numbers: Range<usize>, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(numbers.start);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|n| numbers.contains(n));
    std::thread::scope(|scope| {
        for _ in 0..CONCURRENCY {
            scope.spawn(|| std::iter::from_fn(take).for_each(&work));
        }
    });
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Leaves the times sorted.
fn median(times: &mut [Duration]) -> Duration {
    times.sort();
    times[times.len() / 2]
}
