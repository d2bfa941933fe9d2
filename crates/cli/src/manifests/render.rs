//! Runs Kustomize and Helm.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use picket::quote::printable;
use picket_yaml as yaml;
use serde_json::{Value, json};

use super::layout::Overlay;
use crate::input;

const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";
const WITHOUT_RENDERING: &str = "--no-render reads the files as they are";
const LONGEST_CAUSE: usize = 800;
/// Where the programs' errors start to quote a document, which may be a Secret.
const QUOTE_STARTS: [&str; 6] = ["map[", "{\"", "{{", " from [", "!!", "\\n"];

/// An overlay's objects. If Kustomize has marked each with its file, the paths in those marks start
/// at the directory that comes with them. An error is a sentence about the overlay.
pub fn overlay(overlay: &Overlay) -> Result<(String, Option<PathBuf>), String> {
    // If this fails, rendering the overlay itself gives an error without the wrapper in it.
    let Some((text, base)) = with_origins(&overlay.directory) else {
        return Ok((kustomize(&overlay.directory)?, None));
    };
    let is_wanted = |document: &&str| {
        let Some(files) = &overlay.only else { return true };
        let object = yaml::single(document).map(|it| it.value).unwrap_or_default();
        object["kind"] == "Namespace" || origin(&object, &base).is_none_or(|it| files.contains(&it))
    };
    let wanted: Vec<_> = text.split("\n---\n").filter(is_wanted).collect();
    Ok((wanted.join("\n---\n"), Some(base)))
}

/// Only a Kustomization can ask for the marks, so a temporary one includes the user's.
fn with_origins(directory: &Path) -> Option<(String, PathBuf)> {
    let wrapper = tempfile::tempdir().ok()?;
    let base = wrapper.path().canonicalize().ok()?;
    let resource = pathdiff::diff_paths(directory, &base)?;
    let kustomization =
        json!({"resources": [resource.to_str()?], "buildMetadata": ["originAnnotations"]});
    std::fs::write(base.join("kustomization.yaml"), yaml::to_string(&kustomization)).ok()?;
    Some((kustomize(&base).ok()?, base))
}

/// The local file that a marked object comes from.
pub fn origin(object: &Value, base: &Path) -> Option<PathBuf> {
    let mark =
        yaml::single(object["metadata"]["annotations"][ORIGIN_ANNOTATION].as_str()?).ok()?.value;
    let path = Path::new(mark["path"].as_str().filter(|_| mark["repo"].is_null())?);
    // The wrapper's directory is gone, so the way out of it is followed by name.
    let ups = path.iter().take_while(|part| *part == "..").count();
    base.ancestors().nth(ups)?.join(PathBuf::from_iter(path.iter().skip(ups))).canonicalize().ok()
}

fn kustomize(directory: &Path) -> Result<String, String> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(program);
        // As in Flux, a Kustomization may name files outside its own directory.
        command.args([verb, "--load-restrictor=LoadRestrictionsNone"]).arg(directory);
        // Further lines of an error can be a whole document.
        if let Some(rendered) = run(&mut command, &format!("{program} {verb}"), 1) {
            return rendered;
        }
    }
    Err(format!("rendering it needs kustomize or kubectl on the PATH; {WITHOUT_RENDERING}"))
}

/// A chart's objects with its default values. An error is a sentence about the chart.
pub fn chart(directory: &Path, namespace: &str) -> Result<String, String> {
    let description =
        input::source(&directory.join("Chart.yaml")).map_err(|error| error.message)?;
    if yaml::single(&description.text).is_ok_and(|it| it.value["type"] == "library") {
        return Ok(String::new());
    }
    let mut command = Command::new("helm");
    command
        .args(["template", "--include-crds", &format!("--namespace={namespace}")])
        .arg(directory);
    run(&mut command, "helm template", 4)
        .unwrap_or_else(|| Err(format!("rendering it needs helm on the PATH; {WITHOUT_RENDERING}")))
}

/// What a program prints, or up to `error_lines` of its error. `None` if it is not installed.
fn run(command: &mut Command, name: &str, error_lines: usize) -> Option<Result<String, String>> {
    Some(match command.stdin(Stdio::null()).output() {
        Ok(Output { status, stdout, .. }) if status.success() => Ok(input::decode(stdout)),
        Ok(Output { status, stderr, .. }) => {
            let cause = cause(&input::decode(stderr), error_lines).unwrap_or(status.to_string());
            Err(format!("{name} failed: {cause}"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => Err(format!("cannot run {name}: {error}")),
    })
}

fn cause(stderr: &str, most_lines: usize) -> Option<String> {
    let lines = stderr
        .lines()
        .skip_while(|line| !line.starts_with("Error: ") && !line.starts_with("error: "));
    let lines = lines.map(str::trim).take_while(|line| !line.is_empty()).take(most_lines);
    // Kustomize puts a patch between backquotes, and the cause after it.
    let after_patch = stderr.lines().filter(|line| line.starts_with("`: "));
    let error = Vec::from_iter(lines.chain(after_patch)).join(" ").replace("` `", "...");
    let (_, error) = error.split_once(": ")?;
    let end = QUOTE_STARTS.iter().filter_map(|start| error.find(start)).min();
    Some(end.map_or(printable(error, LONGEST_CAUSE), |end| {
        printable(&error[..end], LONGEST_CAUSE) + "..."
    }))
}
