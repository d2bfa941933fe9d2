//! Makes fixes in the files that objects come from.
//!
//! An edit to a file that feeds a rendering is proven by rendering. It is made in a copy, and everything
//! in the repository that uses the file is rendered. It is kept only if each object then differs in
//! nothing but fixes that it needs itself. A chart's objects get theirs through its values.

pub mod component;
pub mod diff;
mod effects;
mod holder;
mod keys;
mod proof;
mod values;

use std::collections::HashSet;

use picket_check::fix::{self, Plan};
use picket_check::{Judged, Objection, Policies, Report, Source};
use picket_yaml::{self as yaml, Splice};
use rayon::prelude::*;

use crate::found::Failure;
use crate::manifests::Manifests;
use crate::unit::{Text, Unit};
use holder::Holder;
use proof::Proof;

/// A file, and its text with the fixes.
pub struct FixedFile {
    /// The file as it was read.
    pub source: Source,
    /// The new text.
    pub text: String,
    /// The indexes of the plans that it serves.
    pub plans: Vec<usize>,
    splices: Vec<Splice>,
}

impl FixedFile {
    fn new(source: &Source, splices: Vec<Splice>, plans: Vec<usize>) -> Option<Self> {
        let text = (!splices.is_empty()).then(|| yaml::spliced(&source.text, &splices))?;
        Some(Self { source: source.clone(), text, plans, splices })
    }
}

/// Fixes the objects of a report, which is about some manifests.
pub struct Fixer<'f> {
    manifests: &'f Manifests,
    policies: &'f Policies,
    report: &'f Report,
    /// The further renderings in the repository that use a file with a finding, and their objects.
    users: Vec<Unit>,
    their_objects: Vec<Judged>,
    /// What may use such a file too, and could not be rendered.
    failures: Vec<Failure>,
}

impl<'f> Fixer<'f> {
    /// If it `edits_files`, it finds and judges everything else that uses a file which could be fixed.
    pub fn new(
        manifests: &'f Manifests,
        policies: &'f Policies,
        report: &'f Report,
        edits_files: bool,
    ) -> Self {
        let (users, their_objects, failures) = Default::default();
        let mut fixer = Self { manifests, policies, report, users, their_objects, failures };
        if edits_files {
            fixer.find_users();
        }
        fixer
    }

    fn find_users(&mut self) {
        let manifests = self.manifests;
        let files = self.report.objects.iter().filter_map(|Judged { judgement, origin }| {
            judgement.of_policies().flat_map(|it| &it.objections).find(|it| it.fix.is_some())?;
            let (unit, position) = origin.read_at?;
            match &manifests.units[unit].text {
                Text::Plain(_, path) => path.clone(),
                _ => Some(Holder::of(&manifests.units[unit], position).ok()?.file),
            }
        });
        let files = HashSet::from_iter(files);
        let Some(renderer) = manifests.renderer.as_ref().filter(|_| !files.is_empty()) else {
            return;
        };
        let others = manifests.repository.files().into_iter().chain(manifests.listed.clone());
        let found = manifests.search(renderer, &files, others.collect(), &|_| false);
        let own = manifests.units.iter().filter_map(Unit::rendering).map(|it| &it.resolved.recipe);
        let own: HashSet<_> = own.collect();
        (self.users, self.failures) = (found.units, found.failures);
        self.users.retain(|it| it.rendering().is_some_and(|it| !own.contains(&it.resolved.recipe)));
        if !self.users.is_empty() {
            // The input comes along for the sake of its Namespaces.
            let units = Vec::from_iter(manifests.units.iter().chain(&self.users));
            self.their_objects = manifests.judge_units(&units, self.policies, || {}).0;
            self.their_objects.retain(|it| unit_of(it) >= manifests.units.len());
        }
    }

    /// Every object whose fixes bear on the edits: those of the report, and the others from their files.
    pub fn objects(&self) -> impl Iterator<Item = &Judged> {
        self.report.objects.iter().chain(&self.their_objects)
    }

    /// A plan for each of [`Self::objects`], with the fixes that `choose` picks.
    pub fn plans(&self, choose: impl Fn(&Objection) -> bool + Sync) -> Vec<Plan<'_>> {
        let objects = Vec::from_iter(self.objects()).into_par_iter();
        objects.map(|judged| Plan::new(judged, self.policies, &choose)).collect()
    }

    /// The files with the fixes. Only the report's plans are left, with the fixes that were made.
    pub fn edit(&self, plans: &mut Vec<Plan<'_>>) -> Vec<FixedFile> {
        let units = Vec::from_iter(self.manifests.units.iter().chain(&self.users));
        let failures = Vec::from_iter(self.manifests.failures.iter().chain(&self.failures));
        let used = units.iter().filter_map(|it| it.rendering()).flat_map(|it| &it.resolved.files);
        let used: HashSet<_> = used.chain(failures.iter().flat_map(|it| &it.may_use)).collect();

        // Most files feed no rendering, and the editor's own check is proof enough for those.
        let (mut direct, mut to_prove, mut indexes) = (Vec::new(), Vec::new(), 0..);
        let reported = &mut plans[..self.report.objects.len()];
        for own in reported.chunk_by_mut(|one, other| unit_of(one.judged) == unit_of(other.judged))
        {
            let indexes = Vec::from_iter(indexes.by_ref().take(own.len()));
            match &units[unit_of(own[0].judged)].text {
                Text::Plain(source, path) if path.as_ref().is_none_or(|it| !used.contains(it)) => {
                    direct.push((source, own, indexes));
                }
                _ => to_prove.extend(indexes),
            }
        }
        let edited = direct.into_par_iter().filter_map(|(source, plans, indexes)| {
            FixedFile::new(source, fix::splices(source, plans), indexes)
        });
        let mut files: Vec<_> = edited.collect();
        to_prove.retain(|&index| !plans[index].fixes.is_empty());
        if !to_prove.is_empty() {
            files
                .extend(Proof::new(self.manifests, &units, &failures, plans).run(plans, &to_prove));
        }
        plans.truncate(self.report.objects.len());
        files
    }
}

fn unit_of(judged: &Judged) -> usize {
    judged.origin.read_at.map_or(0, |(unit, _)| unit)
}
