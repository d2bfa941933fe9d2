//! Times `picket check` beside `kyverno apply` on the same files, and alone on a long List and on
//! many exceptions. It prints Markdown tables.

mod timing;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use picket_testkit::files::recorded_request;
use picket_testkit::pods;
use serde_json::{Value, json};

use timing::{Cost, KYVERNO_POLICY};

#[derive(Clone, Copy)]
enum Pods {
    /// Copies of one pod, of which one in so many is denied.
    Alike(usize),
    /// Each is generated from its own seed, and most are denied.
    Varied,
}

struct Case {
    count: usize,
    pods: Pods,
    picket_runs: usize,
    kyverno_runs: usize,
}

const CASES: [Case; 5] = [
    Case { count: 1, pods: Pods::Alike(1), picket_runs: 51, kyverno_runs: 3 },
    Case { count: 3_000, pods: Pods::Alike(10), picket_runs: 7, kyverno_runs: 3 },
    Case { count: 3_000, pods: Pods::Alike(1), picket_runs: 7, kyverno_runs: 3 },
    Case { count: 3_000, pods: Pods::Varied, picket_runs: 7, kyverno_runs: 3 },
    Case { count: 30_000, pods: Pods::Alike(10), picket_runs: 3, kyverno_runs: 0 },
];

fn main() -> Result<()> {
    let picket = PathBuf::from(std::env::args_os().nth(1).context("usage: bench PICKET")?);
    let folder = tempfile::tempdir()?;
    let bench = Bench { picket, folder: folder.path().to_owned() };
    bench.beside_kyverno()?;
    bench.one_list()?;
    bench.many_exceptions()
}

struct Bench {
    picket: PathBuf,
    folder: PathBuf,
}

impl Bench {
    fn check(&self, manifests: &Path) -> Command {
        let mut command = Command::new(&self.picket);
        command.arg("check").arg(manifests);
        command
    }

    fn beside_kyverno(&self) -> Result<()> {
        let [policy, file, log] =
            ["policy.yaml", "pods.yaml", "log"].map(|it| self.folder.join(it));
        std::fs::write(&policy, KYVERNO_POLICY)?;
        println!(
            "| Pods | Denied | YAML | `picket check` | Per pod | `kyverno apply` | Speed | Memory |"
        );
        println!("|---:|---:|---:|---:|---:|---:|---:|---:|");
        let mut varied = None;
        for Case { count, pods, picket_runs, kyverno_runs } in CASES {
            write_documents(&file, generate(count, pods))?;
            let denied = self.denied(&file)?;
            let passed = count - denied;
            let counts = format!(": {denied} denied, {passed} passed");
            let ours =
                median(&mut self.check(&file), picket_runs, &log, &counts)?.context("no run")?;

            let mut apply = Command::new("kyverno");
            apply.arg("apply").arg(&policy).arg("--resource").arg(&file);
            // Kyverno's rules differ from Kubernetes' for some odd pods, so their counts do too.
            let counts = match pods {
                Pods::Alike(_) => format!("pass: {passed}, fail: {denied},"),
                Pods::Varied => "pass: ".into(),
            };
            let comparison = median(&mut apply, kyverno_runs, &log, &counts)?.map(|theirs| {
                let (speed, memory) =
                    (theirs.seconds / ours.seconds, theirs.megabytes / ours.megabytes);
                format!("{theirs} | {speed:.0}x | 1/{memory:.0}")
            });
            if matches!(pods, Pods::Varied) {
                let summary = std::fs::read_to_string(&log)?;
                varied = summary.lines().rfind(|line| line.starts_with("pass: ")).map(String::from);
            }
            println!(
                "| {count}{} | {denied} | {} kB | {ours} | {:.0} µs | {} |",
                if matches!(pods, Pods::Varied) { " varied" } else { "" },
                file.metadata()?.len() / 1000,
                ours.seconds * 1e6 / count as f64,
                comparison.as_deref().unwrap_or("not run | |"),
            );
        }
        println!("\nKyverno on the varied pods: {}", varied.context("no summary")?.trim());
        Ok(())
    }

    fn denied(&self, manifests: &Path) -> Result<usize> {
        let report = self.check(manifests).arg("--format=json").output()?.stdout;
        let denied = serde_json::from_slice::<Value>(&report)?["summary"]["denied"].take();
        Ok(serde_json::from_value(denied)?)
    }

    /// One List, as `kubectl get pods -A -o yaml` prints it.
    fn one_list(&self) -> Result<()> {
        const COUNT: usize = 15_000;
        let [file, log] = ["list.yaml", "log"].map(|it| self.folder.join(it));
        println!(
            "\n| One List of {COUNT} pods | YAML | `picket check` | Memory over size |\n|---|---:|---:|---:|"
        );
        for (name, every) in [("a tenth denied", 10), ("all denied", 1)] {
            let mut list = BufWriter::new(File::create(&file)?);
            list.write_all(b"apiVersion: v1\nitems:\n")?;
            for pod in copies(COUNT, every, recorded_request("pod-create-typical")["object"].take())
            {
                list.write_all(picket_yaml::to_string(&[pod]).as_bytes())?;
            }
            list.write_all(b"kind: List\n")?;
            list.flush()?;
            let counts = format!(": {} denied", COUNT / every);
            let cost = median(&mut self.check(&file), 3, &log, &counts)?.context("no run")?;
            let size = file.metadata()?.len() as f64 / 1e6;
            println!("| {name} | {size:.0} MB | {cost} | {:.1}x |", cost.megabytes / size);
        }
        Ok(())
    }

    /// Deployments in one namespace, checked with the sets that were suggested for them.
    fn many_exceptions(&self) -> Result<()> {
        let [file, settings, log] =
            ["deployments.yaml", "settings.yaml", "log"].map(|it| self.folder.join(it));
        println!(
            "\n| Deployments | Images | `picket check` | Per Deployment |\n|---:|---:|---:|---:|"
        );
        for (count, images) in [(300, 300), (3_000, 3_000), (6_000, 6_000), (6_000, 1)] {
            let deployments =
                generate(count, Pods::Alike(1)).enumerate().map(|(index, mut pod)| {
                    pod["spec"]["containers"][0]["image"] =
                        format!("example.com/app-{}:1", index % images).into();
                    pods::in_controller("Deployment", &pod)
                });
            write_documents(&file, deployments)?;
            std::fs::write(
                &settings,
                self.check(&file).arg("--suggest-exceptions").output()?.stdout,
            )?;
            let mut check = self.check(&file);
            check.arg("--settings").arg(&settings);
            let cost = median(&mut check, 3, &log, &format!("0 denied, {count} passed"))?
                .context("no run")?;
            // Not the memory: a child's peak starts at this program's, which is higher by now.
            let (all, each) = (cost.seconds * 1e3, cost.seconds * 1e6 / count as f64);
            println!("| {count} | {images} | {all:.1} ms | {each:.0} µs |");
        }
        Ok(())
    }
}

fn generate(count: usize, pods: Pods) -> Box<dyn Iterator<Item = Value>> {
    let Pods::Alike(denied_every) = pods else {
        return Box::new((0..count as u64).map(pods::generate));
    };
    let mut spec = recorded_request("pod-create-typical")["object"]["spec"].take();
    spec["containers"] = json!([spec["containers"][0]]);
    let metadata = json!({"namespace": "shop", "labels": {"app": "web"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    Box::new(copies(count, denied_every, pod))
}

/// Copies of a hardened pod. A denied one lacks its own security context and its first container's.
fn copies(count: usize, denied_every: usize, hardened: Value) -> impl Iterator<Item = Value> {
    (0..count).map(move |index| {
        let mut pod = hardened.clone();
        pod["metadata"]["name"] = format!("web-{index}").into();
        if index % denied_every == 0 {
            pod["spec"]["securityContext"] = json!({});
            pod["spec"]["containers"][0]["securityContext"] = json!({});
        }
        pod
    })
}

fn write_documents(path: &Path, mut objects: impl Iterator<Item = Value>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    objects.try_for_each(|object| write!(file, "---\n{}", picket_yaml::to_string(&object)))?;
    Ok(file.flush()?)
}

/// The run with the median time. Each must report `counts`, so that both tools do the same work.
fn median(command: &mut Command, runs: usize, log: &Path, counts: &str) -> Result<Option<Cost>> {
    let costs = (0..runs).map(|_| timing::run(command, log, counts)).collect::<Result<Vec<_>>>()?;
    Ok((runs > 0).then(|| timing::median(costs)))
}
