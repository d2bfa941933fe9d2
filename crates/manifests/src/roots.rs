//! Finds the Kustomizations and the charts that nothing else includes.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::recipe::{Content, Recipe, Resolved};
use crate::release::{CHART_FILE, Chart, chart_of};
use crate::repository::{Repository, walk};

/// The roots that any of `files` may be a part of. It gives the files that they deploy too.
pub(crate) fn roots(
    files: &BTreeSet<&PathBuf>,
    repository: &Repository,
) -> (Vec<Resolved>, HashSet<PathBuf>) {
    let (mut charts, mut directories) = (BTreeSet::new(), BTreeSet::new());
    for file in files {
        let tree = repository.tree_of(file);
        let is_within = |directory: &&Path| tree.is_none_or(|tree| directory.starts_with(tree));
        let chart = chart_of(file);
        directories.extend(chart.unwrap_or(file).ancestors().skip(1).take_while(is_within));
        charts.extend(chart);
    }
    let all = Vec::from_iter(directories.into_iter().filter_map(|it| repository.kustomization(it)));
    let included: HashSet<_> = all.iter().flat_map(|it| it.included()).collect();
    let (outer, inner): (Vec<_>, _) = all.iter().partition(|it| !included.contains(&it.directory));
    let (mut roots, mut covered) = (Vec::new(), HashSet::new());
    let resolve = |it: &Path, content| Recipe::bare(it.into(), content).resolve(None, repository);
    // Kustomizations that include each other are all rendered, so that Kustomize says what is wrong.
    for mut group in [outer, inner] {
        group.retain(|it| it.file.canonicalize().is_ok_and(|file| !covered.contains(&file)));
        roots.extend(group.iter().map(|it| resolve(&it.directory, Content::Kustomization)));
        covered.extend(roots.iter().flat_map(|root| root.covered.clone()));
    }
    charts.retain(|chart| !covered.contains(&chart.join(CHART_FILE)));
    let as_it_is = |chart: &Path| Content::Chart(Chart::Local(chart.into()), Box::default());
    roots.extend(charts.into_iter().map(|it| resolve(it, as_it_is(it))));
    let covered = roots.iter().flat_map(|root| root.covered.clone()).collect();
    (roots, covered)
}

/// The files that the Kustomizations in or below `top` use, wherever those are.
pub(crate) fn used_below(top: &Path, repository: &Repository) -> Vec<PathBuf> {
    let files = walk(top, &[], |_| false);
    let directories = BTreeSet::from_iter(files.iter().filter_map(|it| it.parent()));
    let recipes = directories.into_iter().map(|it| Recipe::bare(it.into(), Content::Kustomization));
    recipes.flat_map(|it| it.resolve(None, repository).own_files).collect()
}
