//! `picket check`, run as users run it.

mod chart;
mod cluster;
mod conditions;
mod deployers;
mod evidence;
mod exceptions;
mod files;
mod formats;
mod imports;
mod partial;
mod refusals;
mod rendering;
mod repositories;
mod sizes;
mod suggestions;
mod variables;
mod webhooks;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use picket_testkit::cluster::{Scratch, stdout_of};
use picket_testkit::files::{repository, third_party};
use serde_json::Value;

const PICKET: &str = env!("CARGO_BIN_EXE_picket");

/// Baseline denies it for line 9.
const BAD_POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
  - name: app
    securityContext:
      privileged: yes
    image: example.com/app:1
";

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    fn results(&self) -> Vec<Value> {
        assert_eq!(self.stderr.lines().find(|line| line.starts_with("error")), None);
        serde_json::from_value(self.json()["results"].take()).unwrap()
    }
}

/// Runs `picket check` in `folder`. No argument in `args` can hold a space.
fn check(folder: &Scratch, args: &str, stdin: &str) -> Run {
    picket(folder, &format!("check {args}"), stdin)
}

fn picket(folder: &Scratch, args: &str, stdin: &str) -> Run {
    let mut command = Command::new(PICKET);
    command.args(args.split_whitespace()).current_dir(folder.path("."));
    command.env_remove("CLICOLOR_FORCE");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may stop before it reads.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let (stdout, stderr) = (text(output.stdout), text(output.stderr));
    Run { status: output.status.code().expect(&stderr), stdout, stderr }
}

fn piped(args: &str, stdin: &str) -> Run {
    check(&Scratch::create(), args, stdin)
}

/// A copy of one of the folders in `tests/cases`.
fn case(name: &str) -> Scratch {
    let (folder, original) = (Scratch::create(), repository("crates/cli/tests/cases").join(name));
    stdout_of(Command::new("cp").arg("-R").arg(original.join(".")).arg(folder.path(".")));
    folder
}

/// The policies that the chart prints with some values set, as in `a=b,c=d`.
fn chart_policies(values: &str) -> String {
    let mut helm = Command::new("helm");
    helm.args(["template", "picket"]).arg(repository("charts/picket"));
    stdout_of(helm.args(["--set", "registry=registry.example.com/picket", "--set", values]))
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

/// Every object in some files, as kubectl reads it.
fn read_by_kubectl(path: &Path) -> Vec<Value> {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["annotate", "--local", "--recursive", "--output=json", "absent-", "--filename"]);
    let json = stdout_of(kubectl.arg(path).env("KUBECONFIG", path.with_extension("absent")));
    serde_json::Deserializer::from_str(&json).into_iter().map(Result::unwrap).collect()
}

/// A folder with MetalLB's and kube-prometheus' manifests in `manifests`.
fn real_manifests() -> Scratch {
    let folder = Scratch::create();
    let manifests = folder.path("manifests");
    std::fs::create_dir(&manifests).unwrap();
    let archive = third_party("manifests/kube-prometheus.tar.gz");
    stdout_of(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(&manifests));
    std::fs::copy(third_party("manifests/metallb-native.yaml"), manifests.join("metallb.yaml"))
        .unwrap();
    folder
}
