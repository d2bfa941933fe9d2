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

use itertools::{Either, Itertools};
use picket_check::fix::{self, Plan};
use picket_check::{Judged, Objection, Policies, Report, Source};
use picket_yaml::{self as yaml, Splice};
use rayon::prelude::*;

use crate::discovery::Search;
use crate::foreign::{undeployed, unused_values};
use crate::found::{Failure, Found};
use crate::input;
use crate::manifests::Manifests;
use crate::release::Values;
use crate::unit::{Rendering, Unit};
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
    /// Whatever else in the repository uses a file with a finding, or may do so.
    users: Found,
    their_objects: Vec<Judged>,
}

impl<'f> Fixer<'f> {
    /// If it `edits_files`, it finds and judges everything else that uses a file which could be fixed.
    pub fn new(
        manifests: &'f Manifests,
        policies: &'f Policies,
        report: &'f Report,
        edits_files: bool,
    ) -> Self {
        let users = if edits_files { users(manifests, report) } else { Found::default() };
        let mut fixer = Self { manifests, policies, report, users, their_objects: Vec::new() };
        if !fixer.users.units.is_empty() {
            // The input comes along for the sake of its Namespaces.
            fixer.their_objects = manifests.judge_units(&fixer.units(), policies, || {}).0;
            fixer.their_objects.retain(|it| unit_of(it) >= manifests.units.len());
        }
        fixer
    }

    fn units(&self) -> Vec<&Unit> {
        self.manifests.units.iter().chain(&self.users.units).collect()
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
        let units = self.units();
        let failures = Vec::from_iter(self.manifests.failures.iter().chain(&self.users.failures));
        let used = units.iter().filter_map(|it| it.rendering()).flat_map(|it| &it.resolved.files);
        let used: HashSet<_> = used.chain(failures.iter().flat_map(|it| &it.may_use)).collect();

        // Most files feed no rendering, and the editor's own check is proof enough for those.
        let (mut direct, mut to_prove, mut indexes) = (Vec::new(), Vec::new(), 0..);
        let reported = &mut plans[..self.report.objects.len()];
        for own in reported.chunk_by_mut(|one, other| unit_of(one.judged) == unit_of(other.judged))
        {
            let indexes = Vec::from_iter(indexes.by_ref().take(own.len()));
            match units[unit_of(own[0].judged)] {
                Unit::Plain(source, path) if path.as_ref().is_none_or(|it| !used.contains(it)) => {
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
            let proof = Proof::new(self.manifests, &units, &failures, plans);
            files.extend(proof.run(plans, &to_prove));
        }
        plans.truncate(self.report.objects.len());
        files
    }
}

/// The further renderings that use a file which could be fixed, and the failures that may.
fn users(manifests: &Manifests, report: &Report) -> Found {
    let Manifests { workspace, units, listed, .. } = manifests;
    let files = report.objects.iter().filter_map(|Judged { judgement, origin }| {
        judgement.of_policies().flat_map(|it| &it.objections).find(|it| it.fix.is_some())?;
        let (unit, position) = origin.read_at?;
        match &units[unit] {
            Unit::Plain(_, path) => path.clone(),
            rendered => Some(Holder::of(rendered, position).ok()?.file),
        }
    });
    let files = HashSet::from_iter(files);
    if workspace.renderer.is_none() || files.is_empty() {
        return Found::default();
    }
    let others = Vec::from_iter(workspace.repository.files().into_iter().chain(listed.clone()));
    let search = Search { workspace, listed: &files, piped: Vec::new(), is_excluded: &|_| false };
    let own: HashSet<_> =
        units.iter().filter_map(|it| Some(&it.rendering()?.resolved.recipe)).collect();
    let mut found = search.run(&others);
    found.units.retain(|it| it.rendering().is_some_and(|it| !own.contains(&it.resolved.recipe)));
    let unused = others.iter().filter(|it| !found.covered.contains(*it)).unique();
    let unused = unused.filter_map(|file| Some((file, input::source(file).ok()?)));
    let mut variants = unused_values(undeployed(units), unused);
    variants.retain(|(chart, _)| chart.resolved.files.iter().any(|file| files.contains(file)));
    // Somebody may install such a chart by hand, with that file.
    let variants = variants.into_par_iter().map(|(chart, file)| {
        let name = format!("{} with {}", chart.name, workspace.names.of(file));
        match workspace.variant(&chart.resolved, |it| it.values.push(Values::File(file.into()))) {
            Ok(rendering) => Either::Left(Unit::whole(Rendering { name, ..rendering })),
            Err(failure) => Either::Right(Failure { name, ..*failure }),
        }
    });
    let (units, failures): (Vec<_>, Vec<_>) = variants.collect();
    found.units.extend(units);
    found.failures.extend(failures);
    found
}

fn unit_of(judged: &Judged) -> usize {
    judged.origin.read_at.map_or(0, |(unit, _)| unit)
}
