//! What the files say before anything is rendered. It tells which renderings are worth making, and in
//! which order. No verdict rests on it, since patches and variables may yet change these objects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use picket_check::Source;
use picket_check::gitops::Deployer;
use rayon::prelude::*;

use crate::kustomization::Kustomizations;
use crate::objects::{self, Object, Objects};
use crate::recipe::Resolved;
use crate::render::Edited;
use crate::repository::Repository;
use crate::{deployers, input};

/// It is empty if no file holds a deployer.
#[derive(Default)]
pub(crate) struct Written {
    /// The text and the objects of each file that may hold deployers, or objects that those refer to.
    pub files: BTreeMap<PathBuf, (String, Vec<Arc<Object>>)>,
    objects: Objects,
    /// The files with deployers, each with the files that these would use.
    claims: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Written {
    pub fn read(
        files: &BTreeSet<&PathBuf>,
        piped: &[&Source],
        repository: &Repository,
        kustomizations: &Kustomizations,
    ) -> Self {
        let may_deploy =
            |file: &Path, text: &str| objects::is_fleet_file(file) || Deployer::may_occur_in(text);
        let texts =
            files.par_iter().filter_map(|&it| Some((it.clone(), input::source(it).ok()?.text)));
        let piped = piped.par_iter().filter(|it| objects::may_occur_in(&it.text));
        let texts = texts.chain(piped.map(|it| ((&it.name).into(), it.text.clone())));
        let mut written = Self::default();
        if !texts.clone().any(|(file, text)| may_deploy(&file, &text)) {
            return written;
        }
        let texts =
            texts.filter(|(file, text)| may_deploy(file, text) || objects::may_occur_in(text));
        written.files.par_extend(texts.map(|(file, text)| {
            let objects = objects::read(&text, None, &file);
            (file, (text, objects))
        }));
        written.files.values().for_each(|(_, objects)| written.objects.add(objects));
        let deploying = written.files.par_iter().filter(|(file, (text, _))| may_deploy(file, text));
        written.claims.par_extend(deploying.map(|(file, (_, objects))| {
            let read = |it| deployers::read(it, file, repository, &written.objects, &Edited::new());
            let deployers = objects.iter().filter(|it| it.deploys());
            let recipes = deployers.flat_map(|it| read(it).recipes(it, kustomizations));
            (file.clone(), recipes.flat_map(|it| it.own_files).collect())
        }));
        written
    }

    /// The files that some file deploys which does not also deploy itself.
    pub fn claimed(&self) -> HashSet<&PathBuf> {
        self.claims
            .iter()
            .filter(|(file, used)| !used.contains(*file))
            .flat_map(|it| it.1)
            .collect()
    }

    /// Whether a recipe's output may deploy further files. A template does not tell what it will name.
    pub fn leads_on(&self, Resolved { recipe, own_files, .. }: &Resolved) -> bool {
        let mut claims = own_files.iter().filter_map(|file| self.claims.get(file));
        claims.any(|used| !used.is_empty() || recipe.is_chart())
    }

    /// Some files, and all that the objects in them would deploy.
    pub fn with_claims(&self, files: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let (mut all, mut pending) = (files.clone(), Vec::from_iter(files));
        while let Some(file) = pending.pop() {
            let used = self.claims.get(file).into_iter().flatten();
            pending.extend(used.filter(|file| all.insert((*file).clone())));
        }
        all
    }

    /// The files that may define or generate an object.
    pub fn definers(&self, kind: &str, name: &str) -> Vec<PathBuf> {
        let generates = |text: &str| text.contains("Generator") && text.contains(name);
        let generators = self.files.iter().filter(|(_, (text, _))| generates(text)).map(|it| it.0);
        generators
            .chain(self.objects.named(kind, name).iter().map(|it| &it.root))
            .cloned()
            .collect()
    }

    /// The files with deployers that may refer to an object.
    pub fn referrers(&self, name: &str) -> Vec<PathBuf> {
        self.claims.keys().filter(|file| self.files[*file].0.contains(name)).cloned().collect()
    }
}
