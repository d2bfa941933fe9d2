//! A Kustomization with all that it includes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crate::kustomization::{HelmChart, Kustomization, Named, REPLACER};
use crate::repository::Repository;

/// Bases that include each other twice over have very many ways through them.
const MOST_INCLUSIONS: usize = 100_000;

#[derive(Clone, Default)]
pub(crate) struct Tree {
    /// Each before those that it includes.
    pub kustomizations: Vec<Arc<Kustomization>>,
    pub named: BTreeSet<Named>,
    pub resources: Vec<Resource>,
    /// Whether it may copy fields from one object to another.
    pub links_objects: bool,
}

/// A file of objects, once for each way in which a tree includes it.
#[derive(Clone)]
pub(crate) struct Resource {
    pub file: PathBuf,
    /// The Kustomizations that it passes through, the outermost first.
    pub chain: Arc<[Arc<Kustomization>]>,
}

impl Tree {
    pub fn new(root: Arc<Kustomization>, repository: &Repository) -> Self {
        let mut tree = Self::default();
        tree.include(&[root], repository);
        tree
    }

    /// The Kustomizations that have `helmCharts`.
    pub fn inflaters(&self) -> impl Iterator<Item = &Arc<Kustomization>> {
        self.kustomizations.iter().filter(|it| it.helm_charts().next().is_some())
    }

    pub fn helm_charts(&self) -> impl Iterator<Item = HelmChart<'_>> {
        self.kustomizations.iter().flat_map(|it| it.helm_charts())
    }

    fn include(&mut self, chain: &[Arc<Kustomization>], repository: &Repository) {
        let (chain, own): (Arc<[_]>, _) = (chain.into(), &chain[chain.len() - 1]);
        self.kustomizations.push(own.clone());
        self.links_objects |= own.links_objects();
        self.named.extend(own.resources.iter().chain(&own.plugins).chain(&own.others).cloned());
        let follow = |tree: &mut Self, path: &PathBuf| {
            if !path.is_dir() {
                return tree.resources.push(Resource { file: path.clone(), chain: chain.clone() });
            }
            let is_new = chain.iter().all(|outer| outer.directory != *path);
            let may_follow = is_new && tree.kustomizations.len() < MOST_INCLUSIONS;
            if let Some(inner) = repository.kustomization(path).filter(|_| may_follow) {
                tree.include(&[&chain[..], &[inner]].concat(), repository);
            }
        };
        own.resources.iter().for_each(|resource| follow(self, &resource.canonical));
        let objects = self.resources.len();
        own.plugins.iter().for_each(|plugin| follow(self, &plugin.canonical));
        for Resource { file, .. } in self.resources.split_off(objects) {
            let plugin = repository.text(&file).unwrap_or_default();
            self.links_objects |= plugin.contains(REPLACER);
            self.named.extend(own.named_in(&plugin));
        }
    }
}
