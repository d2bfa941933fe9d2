//! Times `picket check` beside `kyverno apply` on the same files, and prints a Markdown table.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use picket_testkit::files::recorded_request;
use serde_json::{Value, json};
use wait4::Wait4;

const KYVERNO_POLICY: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: restricted}
spec:
  rules:
    - name: restricted
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        failureAction: Enforce
        podSecurity: {level: restricted, version: latest}
";

struct Case {
    pods: usize,
    /// One pod in so many is denied.
    denied_every: usize,
    picket_runs: usize,
    kyverno_runs: usize,
}

const CASES: [Case; 4] = [
    Case { pods: 1, denied_every: 1, picket_runs: 51, kyverno_runs: 5 },
    Case { pods: 3_000, denied_every: 10, picket_runs: 7, kyverno_runs: 3 },
    Case { pods: 3_000, denied_every: 1, picket_runs: 7, kyverno_runs: 3 },
    Case { pods: 30_000, denied_every: 10, picket_runs: 3, kyverno_runs: 0 },
];

struct Cost {
    seconds: f64,
    megabytes: f64,
}

fn main() -> Result<()> {
    let picket = PathBuf::from(std::env::args_os().nth(1).context("usage: bench PICKET")?);
    let folder = tempfile::tempdir()?;
    let [policy, pods, log] = ["policy.yaml", "pods.yaml", "log"].map(|it| folder.path().join(it));
    std::fs::write(&policy, KYVERNO_POLICY)?;
    println!(
        "| Pods | Denied | YAML | `picket check` | Per pod | `kyverno apply` | Speed | Memory |"
    );
    println!("|---:|---:|---:|---:|---:|---:|---:|---:|");
    for case in CASES {
        write_pods(&pods, &case)?;
        let denied = case.pods / case.denied_every;
        let passed = case.pods - denied;

        let mut check = Command::new(&picket);
        check.arg("check").arg(&pods);
        let counts = format!(": {denied} denied, {passed} passed");
        let ours = median(&mut check, case.picket_runs, &log, &counts)?.context("no run")?;

        let mut apply = Command::new("kyverno");
        apply.arg("apply").arg(&policy).arg("--resource").arg(&pods);
        let counts = format!("pass: {passed}, fail: {denied},");
        let comparison = median(&mut apply, case.kyverno_runs, &log, &counts)?.map(|theirs| {
            let (speed, memory) =
                (theirs.seconds / ours.seconds, theirs.megabytes / ours.megabytes);
            format!("{theirs} | {speed:.0}x | 1/{memory:.0}")
        });
        println!(
            "| {} | {denied} | {} kB | {ours} | {:.0} µs | {} |",
            case.pods,
            pods.metadata()?.len() / 1000,
            ours.seconds * 1e6 / case.pods as f64,
            comparison.as_deref().unwrap_or("not run | |"),
        );
    }
    Ok(())
}

/// A hardened pod with one container. A denied one lacks both its security contexts.
fn write_pods(path: &Path, case: &Case) -> Result<()> {
    let mut hardened = recorded_request("pod-create-typical")["object"]["spec"].take();
    hardened["containers"] = json!([hardened["containers"][0]]);
    let mut plain = hardened.clone();
    plain["securityContext"] = json!({});
    plain["containers"][0]["securityContext"] = json!({});
    let yaml = |spec: Value| serde_saphyr::to_string(&json!({"spec": spec}));
    let (hardened, plain) = (yaml(hardened)?, yaml(plain)?);

    let mut file = BufWriter::new(File::create(path)?);
    for index in 0..case.pods {
        let spec = if index % case.denied_every == 0 { &plain } else { &hardened };
        let metadata =
            format!("metadata:\n  name: web-{index}\n  namespace: shop\n  labels:\n    app: web");
        write!(file, "---\napiVersion: v1\nkind: Pod\n{metadata}\n{spec}")?;
    }
    Ok(file.flush()?)
}

/// The run with the median time. Each must report `counts`, so that both tools do the same work.
fn median(command: &mut Command, runs: usize, log: &Path, counts: &str) -> Result<Option<Cost>> {
    let mut costs = Vec::new();
    for _ in 0..runs {
        command.stdout(File::create(log)?).stderr(Stdio::null());
        let start = Instant::now();
        let usage = command.spawn().with_context(|| format!("{command:?}"))?.wait4()?.rusage;
        let seconds = start.elapsed().as_secs_f64();
        costs.push(Cost { seconds, megabytes: usage.maxrss as f64 / 1e6 });
        ensure!(std::fs::read_to_string(log)?.contains(counts), "{command:?} did not say {counts}");
    }
    costs.sort_by(|left, right| left.seconds.total_cmp(&right.seconds));
    Ok(costs.into_iter().nth(runs / 2))
}

impl std::fmt::Display for Cost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:.1} ms, {:.0} MB", self.seconds * 1e3, self.megabytes)
    }
}
