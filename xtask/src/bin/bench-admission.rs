//! `make bench-admission`: the time that each way of enforcing Pod Security adds to a pod's creation.
//!
//! One real API server has a namespace for each way. Every round creates the same pod in each, as a
//! dry run and in a random order. A way's figure is the median, over the rounds, of its time less
//! that of the namespace with no policy.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Parser;
use picket_testkit::cluster::{Cluster, stdout_of};
use picket_testkit::files::{recorded_request, repository};
use serde_json::{Value, json};
use xtask::policy_server::PolicyServer;
use xtask::statistics::median;
use xtask::webhooks::{Webhooks, policies_in};

const NO_POLICY: &str = "no-policy";
const BUILT_IN: &str = "pod-security-admission";
const PLAIN: &str = "plain-webhook";
const CHART: &str = "chart";
const WARM_UP_ROUNDS: usize = 10;

#[derive(Parser)]
struct Args {
    /// How long each row is measured for
    #[arg(long, env = "BENCH_SECONDS", default_value_t = 10)]
    seconds: u64,
}

fn main() -> Result<()> {
    let duration = Duration::from_secs(Args::parse().seconds);
    let cluster = Cluster::start();
    for name in [NO_POLICY, PLAIN, CHART] {
        cluster.create_namespace(name, &[]);
    }
    cluster.create_namespace(BUILT_IN, &[("pod-security.kubernetes.io/enforce", "restricted")]);
    let _webhooks = Webhooks::install(&cluster, &policies(&cluster)?)?;

    let server = PolicyServer::program().map_or("the embedded host", |_| "the real policy-server");
    println!("Milliseconds added to the creation of a pod, with {server} on loopback.\n");
    println!(
        "| Pod | Rounds | No policy, in all | Pod Security Admission | Plain webhook | Chart | Chart ÷ plain |\n\
         |---|--:|--:|--:|--:|--:|--:|"
    );
    for (label, is_sent_on) in [("compliant", false), ("sent on", true)] {
        let mut product = 1.0;
        for size in ["small", "typical", "large"] {
            // Pod Security Admission has no exceptions, and a refusal is not comparable.
            let namespaces = &[NO_POLICY, PLAIN, CHART, BUILT_IN][..if is_sent_on { 3 } else { 4 }];
            let times = measure(&cluster, namespaces, &pod(size, is_sent_on), duration);
            let added =
                |own: &Vec<f64>| median(own.iter().zip(&times[0]).map(|(a, b)| a - b).collect());
            let (plain, chart) = (added(&times[1]), added(&times[2]));
            let built_in = times.get(3).map_or(String::new(), |own| format!("{:.2}", added(own)));
            let (rounds, base, ratio) = (times[0].len(), median(times[0].clone()), chart / plain);
            println!(
                "| {size}, {label} | {rounds} | {base:.2} | {built_in} | {plain:.2} | {chart:.2} | {ratio:.3} |"
            );
            product *= ratio;
        }
        println!("| **{label}, geometric mean** | | | | | | **{:.3}** |", f64::cbrt(product));
    }
    Ok(())
}

/// The chart's policy, and the same without match conditions, each for its own namespace.
fn policies(cluster: &Cluster) -> Result<[Value; 2]> {
    let settings = json!({"exceptions": [{"control": "hostPorts", "namespaces": [PLAIN, CHART]}]});
    let values = json!({
        "registry": "registry.example.com/picket",
        "podSecurity": {"mode": "protect", "settings": settings},
    });
    let mut helm = Command::new("helm");
    helm.arg("template").arg(repository("charts/picket"));
    helm.arg("--values").arg(cluster.scratch().write("values.json", values.to_string()));
    let chart = policies_in(&stdout_of(&mut helm))?.pop().context("the chart has no policy")?;
    let mut plain = chart.clone();
    plain["spec"]["matchConditions"].take();
    Ok([(PLAIN, plain), (CHART, chart)].map(|(name, mut policy)| {
        policy["metadata"]["name"] = name.into();
        let own = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [name]});
        let requirements = &mut policy["spec"]["namespaceSelector"]["matchExpressions"];
        requirements.as_array_mut().expect("the system namespaces").push(own);
        policy
    }))
}

/// A recorded compliant pod. To be sent on, it gets an excused host port in its last container,
/// where the match condition finds it as late as can be.
fn pod(size: &str, is_sent_on: bool) -> String {
    let mut pod = recorded_request(&format!("pod-create-{size}"))["object"].take();
    pod["metadata"] = json!({"name": size, "labels": pod["metadata"]["labels"]});
    if is_sent_on {
        let last = pod["spec"]["containers"].as_array_mut().and_then(|list| list.last_mut());
        last.expect("a container")["ports"] = json!([{"containerPort": 80, "hostPort": 80}]);
    }
    pod.to_string()
}

/// For each namespace, the milliseconds that each round took.
fn measure(cluster: &Cluster, namespaces: &[&str], pod: &str, duration: Duration) -> Vec<Vec<f64>> {
    let mut times = vec![Vec::new(); namespaces.len()];
    let (mut order, start) = (Vec::from_iter(0..namespaces.len()), Instant::now());
    while times[0].len() < 2 * WARM_UP_ROUNDS || start.elapsed() < duration {
        fastrand::shuffle(&mut order);
        for &index in &order {
            let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", namespaces[index]);
            times[index].push(cluster.time_post(&path, pod).as_secs_f64() * 1e3);
        }
    }
    times.into_iter().map(|mut own| own.split_off(WARM_UP_ROUNDS)).collect()
}
