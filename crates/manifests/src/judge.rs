//! Judges manifests, and says what the judgements do not cover.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use picket_check::{
    ANYWHERE, Coverage, Fact, Gap, GapKind, InputError, Judged, Policies, Report, Stream,
    judge_streams,
};
use picket_yaml::may_hold_objects;
use rayon::prelude::*;

use crate::found::Cause;
use crate::manifests::Manifests;
use crate::unit::Unit;
use crate::workspace::Workspace;
use crate::{objects, trace};

const NOTHING_JUDGED: &str =
    "nothing at all was judged, since no policy applies to any object in the input";

impl Manifests {
    /// Judges the objects that the input bears on. `progress` is called for each document.
    pub fn judge(&self, policies: &Policies, progress: impl Fn() + Sync) -> Report {
        let units = Vec::from_iter(&self.units);
        let (mut objects, mut coverage) = self.judge_units(&units, policies, progress);
        self.excuse_foreign_files(&mut coverage);
        if self.workspace.renderer.is_some() {
            self.clear_deployers(&mut objects);
        }
        let (mut errors, mut unrendered) = (self.unreadable.clone(), BTreeMap::new());
        // One object may be deployed to several clusters, and lack the same in each.
        let mut seen = BTreeSet::new();
        for failure in &self.failures {
            match &failure.cause {
                Cause::Error(error) if !errors.contains(error) => errors.push(error.clone()),
                Cause::Gap(gap, place) if seen.insert((&gap.message, place)) => {
                    coverage.add(gap.clone(), Some(self.workspace.names.at(place.clone())));
                    unrendered.extend((gap.kind == GapKind::Unrendered).then_some((place, gap)));
                }
                _ => {}
            }
        }
        coverage.errors.splice(..0, errors);
        let mut report = Report::new(objects, coverage);
        // The coverage has these gaps already, and the summary counts their objects.
        for Judged { origin, .. } in report.objects.iter_mut().filter(|_| !unrendered.is_empty()) {
            let document = origin.read_at.and_then(|(unit, at)| self.units[unit].document(at));
            if let Some(&gap) = document.and_then(|it| unrendered.get(&it)) {
                origin.unrendered = Some(gap.clone());
            }
        }
        if self.refuses_unrendered {
            report.coverage.refuse_unrendered();
        }
        self.gaps.iter().cloned().for_each(|(gap, place)| report.coverage.add(gap, place));
        if !report.objects.is_empty() && report.rows().next().is_none() {
            report.coverage.add(Gap::new(GapKind::NotJudged, NOTHING_JUDGED), None);
        }
        report
    }

    pub(crate) fn judge_units(
        &self,
        units: &[&Unit],
        policies: &Policies,
        progress: impl Fn() + Sync,
    ) -> (Vec<Judged>, Coverage) {
        let Workspace { options, names, .. } = &*self.workspace;
        let streams = Vec::from_iter(units.iter().map(|unit| {
            let recipe = unit.rendering().map(|rendering| &rendering.resolved.recipe);
            let namespace = match recipe.and_then(|it| it.namespace.as_deref()) {
                Some(name) if name.contains("${") => Some((name, Fact::Assumed)),
                Some(name) => Some((name, Fact::Written)),
                None => recipe.filter(|it| it.is_chart()).map(|_| options.namespace()),
            };
            Stream { source: unit.source(), namespace }
        }));
        let (mut objects, mut coverage) = judge_streams(policies, &streams, options, progress);
        let read_at = |judged: &Judged| judged.origin.read_at.expect("it is from a stream");
        objects.retain(|judged| units[read_at(judged).0].reports(read_at(judged).1));
        for unit in units.iter().filter(|unit| unit.rendering().is_some()) {
            let is_reported = |it: &InputError| it.position.is_none_or(|at| unit.reports(at));
            coverage.errors.retain(|it| it.file != unit.source().name || is_reported(it));
        }
        // What a release does without may change any of its objects, also outside its own namespace.
        for judged in &objects {
            let Some(rendering) = units[read_at(judged).0].rendering() else { continue };
            let is_deployer = judged.origin.unrendered.is_some();
            let namespace =
                if is_deployer { ANYWHERE } else { &judged.judgement.object().namespace };
            let gaps = rendering.resolved.declaration.iter().flat_map(|it| &it.reading.gaps);
            for gap in gaps.filter(|it| it.hides.is_some() && !namespace.is_empty()) {
                coverage
                    .add(gap.clone().hiding(namespace), Some(names.at(rendering.resolved.place())));
            }
        }
        let by_unit = objects.par_chunk_by_mut(|one, other| read_at(one).0 == read_at(other).0);
        by_unit.for_each(|own| trace::to_sources(units[read_at(&own[0]).0], own, names));
        (objects, coverage)
    }

    /// The search has read these objects, and has said itself what it could not render.
    fn clear_deployers(&self, objects: &mut [Judged]) {
        let mut read = HashMap::new();
        for Judged { origin, .. } in objects.iter_mut().filter(|it| it.origin.unrendered.is_some())
        {
            let Some((unit, position)) = origin.read_at else { continue };
            let deployers = read.entry(unit).or_insert_with(|| {
                let all = objects::read(&self.units[unit].source().text, None, Path::new(""));
                BTreeSet::from_iter(all.iter().map(|object| object.position))
            });
            origin.unrendered.take_if(|_| deployers.contains(&position));
        }
    }

    /// Another program's file need not be YAML that we can read, as `tsconfig.json` is not.
    fn excuse_foreign_files(&self, coverage: &mut Coverage) {
        let broken: HashSet<_> = coverage.errors.iter().map(|error| error.file.clone()).collect();
        let files = self.units.iter().filter(|unit| matches!(unit, Unit::Plain(_, Some(_))));
        let files = files.map(Unit::source).filter(|file| broken.contains(&file.name));
        let foreign = files.filter(|file| !may_hold_objects(&file.text));
        let foreign: HashSet<_> = foreign.map(|file| &file.name).collect();
        coverage.errors.retain(|error| !foreign.contains(&error.file));
        coverage.skipped += foreign.len();
    }
}
