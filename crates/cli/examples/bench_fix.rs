//! Times `picket fix` beside `picket check` on the same files, and prints a Markdown table.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use picket_testkit::files::recorded_request;
use picket_testkit::pods::in_controller;
use serde_json::json;

/// The number of workloads, and of runs from which the median is taken.
const SIZES: [(usize, usize); 2] = [(3_000, 3), (30_000, 1)];
const FIX: &str = "fix --assume-non-root";

fn main() -> Result<()> {
    let picket = PathBuf::from(std::env::args_os().nth(1).context("usage: bench_fix PICKET")?);
    let template = deployment();
    println!("| Workloads | Layout | `picket check` | `picket fix` | `picket fix --write` |");
    println!("|---:|---|---:|---:|---:|");
    for (count, runs) in SIZES {
        let documents =
            Vec::from_iter((0..count).map(|it| template.replace("NAME", &format!("web-{it}"))));
        let items =
            documents.iter().map(|it| format!("- {}\n", it.trim_end().replace('\n', "\n  ")));
        let list = format!("apiVersion: v1\nitems:\n{}kind: List\n", String::from_iter(items));
        let stream = documents.join("---\n");
        for (layout, files) in
            [("one file", vec![stream]), ("one List", vec![list]), ("a file each", documents)]
        {
            let folder = tempfile::tempdir()?;
            let (all_denied, all_fixed) =
                (format!("{count} denied"), format!("0 with them; changed {count}"));
            let mut times = [const { Vec::new() }; 3];
            for _ in 0..runs {
                for (index, text) in files.iter().enumerate() {
                    fs::write(folder.path().join(format!("{index}.yaml")), text)?;
                }
                times[0].push(time(&picket, "check", folder.path(), &all_denied)?);
                times[1].push(time(&picket, FIX, folder.path(), &format!("would change {count}"))?);
                times[2].push(time(&picket, &format!("{FIX} --write"), folder.path(), &all_fixed)?);
            }
            let [check, diff, write] = times.map(|mut times| {
                times.sort_by(f64::total_cmp);
                times[runs / 2]
            });
            let cell = |time: f64| format!("{time:.0} ms, {:.1}x", time / check);
            println!("| {count} | {layout} | {check:.0} ms | {} | {} |", cell(diff), cell(write));
        }
    }
    Ok(())
}

/// A Deployment of a recorded pod, without its security contexts, so that it needs every fix.
fn deployment() -> String {
    let mut spec = recorded_request("pod-create-typical")["object"]["spec"].take();
    spec["securityContext"] = json!({});
    spec["containers"] = json!([spec["containers"][0]]);
    spec["containers"][0].as_object_mut().expect("a container").remove("securityContext");
    picket_yaml::to_string(&in_controller(
        "Deployment",
        &json!({"metadata": {"name": "NAME"}, "spec": spec}),
    ))
}

/// The milliseconds that one run takes. It must print `expected`, to show that it did the work.
fn time(picket: &Path, args: &str, folder: &Path, expected: &str) -> Result<f64> {
    let log = folder.join("log");
    let (mut command, file) = (Command::new(picket), File::create(&log)?);
    command.args(args.split(' ')).arg(folder).stdout(file.try_clone()?).stderr(file);
    let start = Instant::now();
    command.status()?;
    let elapsed = start.elapsed();
    ensure!(fs::read_to_string(log)?.contains(expected), "{command:?} did not say {expected}");
    Ok(elapsed.as_secs_f64() * 1e3)
}
