//! Tells which renderings are worth making, from what the files say before anything is rendered. No
//! verdict rests on that, since patches and variables may yet change those objects.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use picket_check::Source;
use picket_check::gitops::Deployer;
use rayon::prelude::*;

use crate::deployers::{self, Reading};
use crate::input;
use crate::objects::{self, Object, Objects};
use crate::recipe::Resolved;
use crate::repository::Repository;

#[derive(Default)]
pub(crate) struct Relevance {
    /// The files whose objects are asked for, and the names of the piped input.
    pub listed: HashSet<PathBuf>,
    /// The files that a reference between objects links to those.
    linked: HashSet<PathBuf>,
    /// The text and the objects of each file that may hold deployers, or objects that those refer to.
    /// It is empty if no file holds a deployer.
    pub written: BTreeMap<PathBuf, (String, Vec<Arc<Object>>)>,
    objects: Objects,
    /// The files with deployers, each with the files that these would use.
    claims: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

impl Relevance {
    pub fn read(&mut self, files: &BTreeSet<&PathBuf>, piped: &[&Source], repository: &Repository) {
        let may_deploy =
            |file: &Path, text: &str| objects::is_fleet_file(file) || Deployer::may_occur_in(text);
        let read = |&file: &&PathBuf| Some((file.clone(), input::source(file).ok()?.text));
        let piped = piped.par_iter().filter(|it| objects::may_occur_in(&it.text));
        let piped = piped.map(|it| (PathBuf::from(&it.name), it.text.clone()));
        let texts = files.par_iter().filter_map(read).chain(piped);
        if !texts.clone().any(|(file, text)| may_deploy(&file, &text)) {
            return;
        }
        let texts = texts.filter(|it| may_deploy(&it.0, &it.1) || objects::may_occur_in(&it.1));
        self.written.par_extend(texts.map(|(file, text)| {
            let objects = objects::read(&text, None, &file);
            (file, (text, objects))
        }));
        self.written.values().for_each(|(_, objects)| self.objects.add(objects));
        let deploying = self.written.par_iter().filter(|(file, (text, _))| may_deploy(file, text));
        self.claims.par_extend(deploying.map(|(file, (_, objects))| {
            let read = |it| deployers::read(it, repository, &self.objects);
            let claims = objects.iter().filter(|it| it.deploys()).flat_map(|it| {
                let reading = read(it);
                let used = reading.recipes(it, repository).into_iter().flat_map(|it| it.own_files);
                Vec::from_iter(used.chain(reading.bundles.iter().map(|it| it.place.0.clone())))
            });
            (file.clone(), claims.collect())
        }));
    }

    pub fn is_listed(&self, files: &BTreeSet<PathBuf>) -> bool {
        files.iter().any(|file| self.listed.contains(file))
    }

    /// Whether a recipe uses a listed or a linked file, or may deploy further files. A template does not
    /// tell which it will name.
    pub fn is_needed(&self, Resolved { recipe, own_files, files, .. }: &Resolved) -> bool {
        let leads_on =
            |it| self.claims.get(it).is_some_and(|it| !it.is_empty() || recipe.is_chart());
        self.is_listed(files) || own_files.iter().any(|it| self.linked.contains(it) || leads_on(it))
    }

    /// Links the files that may define or generate what a deployer refers to.
    pub fn link_definers(&mut self, reading: &Reading) {
        for (kind, name) in &reading.sought {
            self.linked.extend(self.objects.named(kind, name).iter().map(|it| it.root.clone()));
            let generates = |text: &str| text.contains("Generator") && text.contains(name);
            let generators = self.written.iter().filter(|(_, (text, _))| generates(text));
            self.linked.extend(generators.map(|(file, _)| file.clone()));
        }
    }

    /// Links the files whose deployers may refer to an object, if the listed files bear on that.
    pub fn link_referrers(&mut self, object: &Object) {
        let keys = if self.is_listed(object.files()) { object.keys() } else { Vec::new() };
        for (_, name) in keys {
            let referrers = self.claims.keys().filter(|file| self.written[*file].0.contains(name));
            self.linked.extend(referrers.cloned());
        }
    }

    /// The files that some file deploys which does not also deploy itself.
    pub fn claimed(&self) -> HashSet<&PathBuf> {
        let foreign = self.claims.iter().filter(|(file, used)| !used.contains(*file));
        foreign.flat_map(|(_, used)| used).collect()
    }

    /// Adds to some files all that the objects in them would deploy.
    pub fn add_claims(&self, files: &mut BTreeSet<PathBuf>) {
        let mut pending = Vec::from_iter(files.clone());
        while let Some(file) = pending.pop() {
            let used = self.claims.get(&file).into_iter().flatten().cloned();
            pending.extend(used.filter(|file| files.insert(file.clone())));
        }
    }
}
