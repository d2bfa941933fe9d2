//! What a repository holds that no ordinary deployment shows, and that may yet need an exception.
//!
//! It is judged where that is possible. The rest is a gap, behind which there may be any pod.

use std::collections::HashSet;
use std::path::PathBuf;

use itertools::Itertools;
use picket_check::gitops::Deployer;
use picket_check::{ANYWHERE, FilePosition, Gap, GapKind, Source};
use picket_yaml::{self as yaml, Class, Position};
use rayon::prelude::*;
use regex::regex;
use serde_json::Value;

use crate::fields::{decoded, entries, items};
use crate::foreign::unused_values;
use crate::input;
use crate::names::Place;
use crate::recipe::{Content, Resolved};
use crate::release::{Chart, Values};
use crate::unit::{Rendering, Unit};
use crate::workspace::Workspace;

/// Something to judge, or else the place of what cannot be judged and the namespace of its pods.
type Dormant = Result<Unit, (Place, String)>;

/// What is dormant in some `units`, which come from these `files`.
pub(crate) fn of<'f>(
    workspace: &Workspace,
    units: &[&Unit],
    files: impl Iterator<Item = &'f PathBuf>,
) -> (Vec<Unit>, Vec<(Gap, Option<FilePosition>)>) {
    let renderings = units.iter().filter_map(|it| Some(&**it.rendering()?));
    let renderings = Vec::from_iter(renderings.unique_by(|it| &it.resolved.recipe));
    let mut all = unused_components(workspace, files, &renderings);
    all.par_extend(renderings.par_iter().flat_map_iter(|it| in_charts(workspace, it)));
    all.extend(with_unused_values(workspace, units, &renderings));
    all.par_extend(units.par_iter().flat_map_iter(|it| held_as_text(workspace, it)));
    let gap = |(place, namespace): (Place, String)| {
        let gap = Gap::new(GapKind::NotJudged, "what no ordinary deployment shows");
        (gap.hiding(&namespace), Some(workspace.names.at(place)))
    };
    all.into_iter().map(|it| it.map_err(gap)).partition_result()
}

/// A Component does nothing alone, and may change any pod once something includes it.
fn unused_components<'f>(
    workspace: &Workspace,
    files: impl Iterator<Item = &'f PathBuf>,
    renderings: &[&Rendering],
) -> Vec<Dormant> {
    let included = renderings.iter().flat_map(|it| it.resolved.tree.kustomizations.iter().skip(1));
    let included: HashSet<_> = included.map(|it| &*it.directory).collect();
    let others = files.filter_map(|it| it.parent()).filter(|it| !included.contains(it)).sorted();
    let others = others.dedup().filter_map(|it| workspace.repository.kustomization(it));
    let components = others.filter(|it| it.is_component());
    components.map(|it| Err(((it.file.clone(), Position::START), ANYWHERE.into()))).collect()
}

/// Somebody may also install a deployed chart by hand, with a file such as `values-prod.yaml`.
fn with_unused_values(
    workspace: &Workspace,
    units: &[&Unit],
    renderings: &[&Rendering],
) -> Vec<Dormant> {
    let used: HashSet<_> = renderings.iter().flat_map(|it| &it.resolved.covered).collect();
    let unused = units.iter().filter_map(|it| it.file()).filter(|it| !used.contains(it.0));
    let deployed = renderings.iter().copied().filter(|it| it.resolved.declaration.is_some());
    let variants = unused_values(deployed, unused.unique_by(|it| it.0)).into_par_iter();
    let variants = variants.map(|(Rendering { resolved, .. }, file)| {
        let rendering = workspace.variant(resolved, |it| it.values.push(Values::File(file.into())));
        // Nothing would follow the deployers in its output.
        let rendering = rendering.ok().filter(|it| !Deployer::may_occur_in(&it.source.text));
        rendering.map(Unit::whole).ok_or(((file.clone(), Position::START), ANYWHERE.into()))
    });
    variants.collect()
}

/// What a chart renders only with a cluster's answers, and the tests that its release leaves out.
fn in_charts(workspace: &Workspace, Rendering { resolved, .. }: &Rendering) -> Option<Dormant> {
    let Resolved { recipe, tree, .. } = resolved;
    let (default, fact) = workspace.options.namespace();
    let namespace = recipe.namespace.as_deref().unwrap_or(fact.or_anywhere(default));
    let gap = || (resolved.place(), namespace.to_owned());

    let mut charts = Vec::from_iter(tree.helm_charts().map(|it| it.chart));
    if let Content::Chart(chart, _) = &recipe.content {
        charts.push(chart.clone());
    }
    let Ok(templates) = templates(workspace, &charts) else { return Some(Err(gap())) };
    let question = regex!(r#"\.Release\.(IsInstall|IsUpgrade|Revision)\b|[\s({]lookup\s+["`$.(]"#);
    // Most charts ask only to keep a password, in templates that make no pod.
    let bears_on_pod = regex!("[cC]ontainers|[sS]ecurityContext");
    if templates.iter().any(|it| question.is_match(it) && bears_on_pod.is_match(it))
        || tree.helm_charts().any(|it| it.fields["skipTests"] == true)
    {
        return Some(Err(gap()));
    }
    let has_hooks = templates.iter().any(|it| it.contains("helm.sh/hook"));
    recipe.release().filter(|it| it.skips_tests && has_hooks)?;
    let with_tests = workspace.variant(resolved, |it| it.skips_tests = false);
    Some(with_tests.map(Unit::whole).map_err(|_| gap()))
}

/// The templates of some charts and their subcharts.
fn templates(workspace: &Workspace, charts: &[Chart]) -> anyhow::Result<Vec<String>> {
    let mut all = Vec::new();
    for chart in charts {
        for mut file in workspace.renderer().files_of(chart, &workspace.repository)? {
            file.visit(&mut |path, bytes| {
                if path.iter().any(|it| it == "templates") && !path.ends_with("NOTES.txt") {
                    all.push(String::from_utf8_lossy(bytes).into());
                }
            })?;
        }
    }
    Ok(all)
}

/// The manifests that the objects of a unit hold as text, as a ConfigMap may.
fn held_as_text(workspace: &Workspace, unit: &Unit) -> Vec<Dormant> {
    let mut all = Vec::new();
    let documents = unit.source().documents().flatten();
    for document in documents.filter(|it| it.class() == Class::Object) {
        for text in manifests_in(&document.value) {
            let of_recipe = || Some(unit.rendering()?.resolved.place());
            let place = unit.document(document.position()).or_else(of_recipe).expect("it has one");
            let is_plain =
                yaml::documents(&text).all(|it| it.is_ok_and(|it| it.class() == Class::Object));
            all.push(match is_plain && !Deployer::may_occur_in(&text) {
                true => Ok(Unit::Plain(Source { name: workspace.names.of(&place.0), text }, None)),
                false => Err((place, ANYWHERE.into())),
            });
        }
    }
    all
}

/// The texts, which may be in Base64, that look like a workload or a deployer.
fn manifests_in(value: &Value) -> Vec<String> {
    let Value::String(text) = value else {
        // An annotation may hold an older form of the object, and a deployer's patches are rendered.
        let fields =
            entries(value).filter(|(key, _)| *key != "metadata" && Deployer::of(value).is_none());
        return items(value).chain(fields.map(|(_, it)| it)).flat_map(manifests_in).collect();
    };
    let text = decoded(text).map_or_else(|| text.clone(), input::decode);
    let is_object = text.contains("apiVersion") && regex!(r"kind\W*:").is_match(&text);
    if !(is_object && (regex!(r"containers\W*:").is_match(&text) || Deployer::may_occur_in(&text)))
    {
        return Vec::new();
    }
    let documents = yaml::documents(&text).flatten().filter(|it| it.class() == Class::Object);
    let within = Vec::from_iter(documents.flat_map(|it| manifests_in(&it.value)));
    [text].into_iter().chain(within).collect()
}
