//! Files that hold no manifests, but from which some other program may make workloads.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use picket_check::{ANYWHERE, FilePosition, Gap, GapKind, Source};
use picket_yaml::Position;
use regex::regex;

use crate::fields::{entries, parsed};
use crate::input;
use crate::recipe::Content;
use crate::release::{Chart, chart_of, description, is_chart};
use crate::unit::{Rendering, Unit};
use crate::workspace::Workspace;

const GENERATED: &str = "what other programs, such as Jsonnet and helmfile, make of their own \
    files; pipe their output into picket check";
const LANGUAGES: [&str; 4] = ["cue", "jsonnet", "libsonnet", "tf"];
/// The endings of a manifest's copy that nothing deploys.
const COPIES: [&str; 7] = ["bak", "disabled", "example", "old", "orig", "sample", "swp"];

/// Whether it is a helmfile, or a template or a program that speaks of containers.
pub(crate) fn may_generate_workloads(file: &Path) -> bool {
    let stem = Path::new(file.file_stem().unwrap_or_default());
    let ends_in = |endings: &[&str]| endings.iter().any(|it| file.extension() == Some(it.as_ref()));
    // A template is called `web.yaml.j2`, say.
    let is_template = input::is_manifest(stem) && !input::is_manifest(file) && !ends_in(&COPIES);
    let is_helmfile = (is_template || input::is_manifest(file))
        && (stem.file_prefix().is_some_and(|it| it == "helmfile")
            || file.parent().is_some_and(|it| it.ends_with("helmfile.d")));
    let word = || regex!(r"(?-u)(\bc|C)ontainers?\b");
    let has_containers = || input::source(file).is_ok_and(|it| word().is_match(&it.text));
    is_helmfile
        || (is_template || ends_in(&LANGUAGES)) && chart_of(file).is_none() && has_containers()
}

/// What the `generators`, and the plain `units` that may be a chart's values, may hide.
pub(crate) fn gaps(
    Workspace { names, options, .. }: &Workspace,
    units: &[Unit],
    generators: &[PathBuf],
) -> Vec<(Gap, Option<FilePosition>)> {
    let generated = Gap::new(GapKind::NotJudged, GENERATED).hiding(ANYWHERE);
    let mut gaps = Vec::from_iter(generators.iter().min().map(|file| (generated, file)));
    let unused = unused_values(undeployed(units), units.iter().filter_map(Unit::file));
    let (namespace, fact) = options.namespace();
    for (chart, file) in unused.into_iter().unique_by(|it| &it.0.name) {
        let message = format!(
            "the chart {} has its default values, since nothing in the input gives it those of this file",
            chart.name
        );
        gaps.push((Gap::new(GapKind::Assumed, message).hiding(fact.or_anywhere(namespace)), file));
    }
    let start = |file: &PathBuf| Some(names.at((file.clone(), Position::START)));
    gaps.into_iter().map(|(gap, file)| (gap, start(file))).collect()
}

/// The renderings that no object declares.
pub(crate) fn undeployed(units: &[Unit]) -> impl Iterator<Item = &Rendering> {
    let renderings = units.iter().filter_map(|it| Some(&**it.rendering()?));
    renderings.filter(|it| it.resolved.declaration.is_none())
}

/// Each rendering of a local chart, with each of the `unused` files that may be values for it. Such
/// a file is in no other chart, and the chart has at least half of its keys.
pub(crate) fn unused_values<'f>(
    renderings: impl Iterator<Item = &'f Rendering>,
    unused: impl Iterator<Item = (&'f PathBuf, impl Borrow<Source>)>,
) -> Vec<(&'f Rendering, &'f PathBuf)> {
    let charts = renderings
        .filter(|it| matches!(it.resolved.recipe.content, Content::Chart(Chart::Local(_), _)));
    let defaults = |it: &Rendering| description(&it.resolved.recipe.directory.join("values.yaml"));
    let charts = Vec::from_iter(charts.map(|it| (it, defaults(it))));
    let mut found = Vec::new();
    if charts.is_empty() {
        return found;
    }
    for (file, source) in unused {
        let text = &source.borrow().text;
        // Manifests are not parsed again. Values may hold objects too, but not at their top.
        if text.lines().any(|it| it.starts_with("apiVersion:")) {
            continue;
        }
        let home = file.ancestors().find(|it| is_chart(it));
        // By convention, those are only for the chart's own tests.
        if home.is_some_and(|it| file.starts_with(it.join("ci"))) {
            continue;
        }
        let values = parsed(text);
        let fitting = charts.iter().filter(|(chart, defaults)| {
            let known = entries(&values).filter(|(key, _)| defaults.get(key).is_some()).count();
            home.is_none_or(|it| it == chart.resolved.recipe.directory)
                && known > 0
                && 2 * known >= entries(&values).count()
        });
        found.extend(fitting.map(|(chart, _)| (*chart, file)));
    }
    found
}
