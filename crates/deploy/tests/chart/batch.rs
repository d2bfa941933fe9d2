//! Asks Helm about many sets of values in one run, since each run is slow.

use std::fs;
use std::path::Path;
use std::process::Command;

use picket_testkit::cluster::{Scratch, stdout_of};
use picket_testkit::files::repository;
use serde_json::{Value, json};

use crate::fixture::{Outcome, values_file};

/// The objects that the chart renders from each set of values. Each set goes to a copy of the chart,
/// under an alias in one parent chart.
pub fn render_each(cases: &[Value]) -> Vec<Vec<Value>> {
    let alias = |index: usize| format!("case{index}");
    let dependencies = (0..cases.len())
        .map(|index| json!({"name": "picket", "version": "*", "alias": alias(index)}));
    let parent = chart(json!(Vec::from_iter(dependencies)));
    copy(&repository("charts/picket"), &parent.path("charts/picket"));
    let values = cases.iter().enumerate().map(|(index, case)| (alias(index), case.clone()));
    parent.write("values.yaml", values_file(&values.collect()));

    let mut objects = vec![Vec::new(); cases.len()];
    let rendered = stdout_of(&mut template(&parent));
    for document in rendered.split("---\n# Source: batch/charts/case").skip(1) {
        let (index, text) =
            (document.split_once('/').unwrap().0, document.split_once('\n').unwrap().1);
        objects[index.parse::<usize>().unwrap()].push(serde_saphyr::from_str(text).unwrap());
    }
    objects
}

/// What `picket.problems` says of each set of values.
pub fn problems(cases: &[Value]) -> Vec<String> {
    let chart = chart(json!([]));
    for part in ["templates/_problems.tpl", "templates/_helpers.tpl", "files"] {
        copy(&repository("charts/picket").join(part), &chart.path(part));
    }
    let each =
        r#"{{ include "picket.problems" (dict "Values" . "Files" $.Files) | printf "%+q" }}"#;
    let all = ["problems:{{ range .Values.cases }}\n- ", each, "{{ end }}"].concat();
    chart.write("templates/all.yaml", all);
    chart.write("values.yaml", values_file(&json!({"cases": cases})));
    let mut said: Value = serde_saphyr::from_str(&stdout_of(&mut template(&chart))).unwrap();
    serde_json::from_value(said["problems"].take()).unwrap()
}

/// Whether Helm finds each of these valid, as settings of the module.
pub fn fit_schema(module: picket::Module, cases: &[Value]) -> Vec<bool> {
    let text = fs::read_to_string(repository("charts/picket/values.schema.json")).unwrap();
    let schema: Value = serde_json::from_str(&text).unwrap();
    // The double `not` gives one error for each case. Helm does not say where a bad key is.
    let settings = json!({"$ref": format!("#/definitions/{module}")});
    let schema = json!({
        "$schema": schema["$schema"], "definitions": schema["definitions"],
        "properties": {"cases": {"items": {"not": {"not": settings}}}},
    });
    let chart = chart(json!([]));
    chart.write("values.schema.json", schema.to_string());
    chart.write("values.yaml", values_file(&json!({"cases": cases})));
    let mut fit = vec![true; cases.len()];
    for error in Outcome::of(&mut template(&chart)).stderr.split("- at '/cases/").skip(1) {
        fit[error.split(['/', '\'']).next().unwrap().parse::<usize>().unwrap()] = false;
    }
    fit
}

fn chart(dependencies: Value) -> Scratch {
    let chart = Scratch::create();
    let metadata = json!({"apiVersion": "v2", "name": "batch", "version": "1.0.0", "dependencies": dependencies});
    chart.write("Chart.yaml", metadata.to_string());
    chart
}

fn template(chart: &Scratch) -> Command {
    let mut helm = Command::new("helm");
    helm.args(["template", "picket"]).arg(chart.path(""));
    helm
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    stdout_of(Command::new("cp").arg("-R").arg(from).arg(to));
}
