//! Proves edits to the files that feed renderings, by rendering them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use picket::pod_security::Fix;
use picket_check::fix::{Plan, as_edits};
use picket_yaml::{Edit, Position};
use rayon::prelude::*;
use serde_json::Value;

use super::effects::{self, Effect, Needs, holds};
use super::holder::{File, Holder};
use super::values::{self, Proposal};
use super::{FixedFile, unit_of};
use crate::edited::EditedRepository;
use crate::found::{Cause, Failure};
use crate::input;
use crate::manifests::Manifests;
use crate::names::Place;
use crate::recipe::Content;
use crate::trace::{counterpart, documents};
use crate::unit::{Rendering, Unit};

const OVERRIDDEN: &str = "a patch or other values would override the fix";
const WITHOUT_PATCHES: &str = "fix it by hand, turn on pod-defaults, or add an exception";

/// Some edits of a document, or all of them, with why they must be given up.
type Setbacks = HashMap<(Place, Option<Vec<Edit>>), String>;

/// An object with fixes, and the document in which they would be made.
struct Target {
    /// The index of its plan.
    plan: usize,
    unit: usize,
    position: Position,
    place: Place,
    holder: Holder,
}

/// The edits for one fix, which are made together or not at all.
struct Attempt<'t> {
    target: &'t Target,
    fix: Fix,
    edits: Vec<Edit>,
}

/// The attempts that have not been given up, by their documents.
type Open<'a> = BTreeMap<&'a Place, Vec<&'a Attempt<'a>>>;

pub(super) struct Proof<'p> {
    manifests: &'p Manifests,
    /// Those of the input, and then every other that uses a file with a finding.
    units: &'p [&'p Unit],
    failures: &'p [&'p Failure],
    /// What the objects of each unit need.
    needs: Vec<Needs>,
    files: BTreeMap<PathBuf, File>,
}

impl<'p> Proof<'p> {
    pub fn new(
        manifests: &'p Manifests,
        units: &'p [&'p Unit],
        failures: &'p [&'p Failure],
        plans: &[Plan<'_>],
    ) -> Self {
        let mut needs = vec![Needs::new(); units.len()];
        for plan in plans.iter().filter(|plan| !plan.fixes.is_empty()) {
            let Some((unit, position)) = plan.judged.origin.read_at else { continue };
            needs[unit].insert(position, plan.fixes.iter().copied().cloned().collect());
        }
        Self { manifests, units, failures, needs, files: BTreeMap::new() }
    }

    /// The files with the edits that hold for the plans at these `indexes`, which lose their other fixes.
    pub fn run(mut self, plans: &mut [Plan<'_>], indexes: &[usize]) -> Vec<FixedFile> {
        let mut targets = Vec::new();
        for &index in indexes {
            match self.target(index, &plans[index]) {
                Ok(target) => targets.push(target),
                Err(problem) => self.withhold(&mut plans[index], None, &problem),
            }
        }
        let by_unit = targets.par_chunk_by(|one, other| one.unit == other.unit);
        let mut attempts = Vec::new();
        for (target, fix, edits) in by_unit.flat_map(|own| self.propose(own)).collect::<Vec<_>>() {
            match edits {
                Ok(edits) => attempts.push(Attempt { target, fix, edits }),
                Err(problem) => self.withhold(&mut plans[target.plan], Some(&fix), &problem),
            }
        }
        loop {
            match self.try_out(&attempts) {
                Ok((files, overridden)) => {
                    for Attempt { target, fix, .. } in overridden {
                        self.withhold(&mut plans[target.plan], Some(fix), OVERRIDDEN);
                    }
                    return files;
                }
                Err(setbacks) => attempts.retain(|Attempt { target, fix, edits }| {
                    let keys = [Some(edits.clone()), None].map(|it| (target.place.clone(), it));
                    let problem = keys.iter().find_map(|key| setbacks.get(key));
                    problem
                        .inspect(|it| self.withhold(&mut plans[target.plan], Some(fix), it))
                        .is_none()
                }),
            }
        }
    }

    /// Finds and reads the document in which the fixes of a plan are made.
    fn target(&mut self, index: usize, plan: &Plan<'_>) -> Result<Target, String> {
        let (unit, position) = plan.judged.origin.read_at.expect("it is from a unit");
        let holder = Holder::of(self.units[unit], position)?;
        let (file, name) = (&holder.file, self.manifests.workspace.names.of(&holder.file));
        if self.units[unit].rendering().is_some() && !self.manifests.listed.contains(file) {
            return Err(format!("{name} is not in the input"));
        }
        if let Some(failure) = self.failures.iter().find(|it| may_use(it, &holder)) {
            return Err(format!("{} may use its file too, and was not rendered", failure.name));
        }
        if !self.files.contains_key(file) {
            let source = match self.units[unit] {
                Unit::Plain(source, _) => source.clone(),
                Unit::Rendered(..) => input::source(name.as_ref()).map_err(|it| it.to_string())?,
            };
            self.files.insert(file.clone(), File::new(source));
        }
        let documents = &self.files[file].documents;
        let at = holder.position.or(documents.keys().next().copied());
        let at = at.filter(|at| documents.contains_key(at));
        let place = (file.clone(), at.ok_or("its file has changed since it was rendered")?);
        Ok(Target { plan: index, unit, position, place, holder })
    }

    /// Drops one fix of a plan, or all, and says what to do instead.
    fn withhold(&self, plan: &mut Plan<'_>, fix: Option<&Fix>, problem: &str) {
        let rendering = self.units[unit_of(plan.judged)].rendering();
        let problem = rendering.map_or(problem.to_owned(), |it| {
            let advice = match (&it.resolved.recipe.content, &it.resolved.declaration) {
                // Its deployer runs no Kustomization that could name a component.
                (Content::Chart(..) | Content::Plain(_), Some(_)) => WITHOUT_PATCHES,
                _ => "use --patches",
            };
            format!("it is rendered from {}, and {problem}; {advice}", it.name)
        });
        plan.withhold(|it| fix.is_none_or(|fix| it == fix), &problem);
    }

    fn document(&self, (file, position): &Place) -> &Value {
        &self.files[file].documents[position]
    }

    /// The edits for each fix of `targets`, which are of one unit, or why there are none.
    fn propose<'t>(&self, targets: &'t [Target]) -> Vec<(&'t Target, Fix, Proposal)> {
        let (unit, needs) = (self.units[targets[0].unit], &self.needs[targets[0].unit]);
        let of_chart = targets.iter().filter(|it| it.holder.values.is_some());
        let found = of_chart.clone().next().and_then(|Target { place, holder, .. }| {
            let needs = of_chart.map(|it| (it.position, needs[&it.position].clone())).collect();
            let values = (&*place.0, self.document(place), holder.values.as_ref()?);
            Some(values::propose(&self.manifests.workspace, unit.rendering()?, values, &needs))
        });
        let (mut found, objects) = (found.unwrap_or_default(), documents(&unit.source().text));
        let all =
            targets.iter().flat_map(|it| needs[&it.position].iter().map(move |fix| (it, fix)));
        let proposals = all.map(|(target, fix)| {
            let edits = found.remove(&(target.position, fix.clone())).unwrap_or_else(|| {
                moved(&as_edits([fix]), &objects[&target.position], self.document(&target.place))
                    .ok_or("a patch adds the container or the value to fix".into())
            });
            (target, fix.clone(), edits)
        });
        proposals.collect()
    }

    /// The edited files if all the edits hold, and the attempts whose edits serve only other objects.
    fn try_out<'a>(
        &self,
        attempts: &'a [Attempt<'a>],
    ) -> Result<(Vec<FixedFile>, Vec<&'a Attempt<'a>>), Setbacks> {
        let (mut files, mut setbacks) = (BTreeMap::new(), Setbacks::new());
        for (path, own) in attempts.iter().into_group_map_by(|it| &it.target.place.0) {
            let edits =
                own.iter().flat_map(|it| it.edits.iter().map(|edit| (it.target.place.1, edit)));
            let (splices, refused) = self.files[path].edit(edits);
            setbacks.extend(refused.into_iter().map(|(at, why)| (((path.clone(), at), None), why)));
            let plans = own.iter().map(|it| it.target.plan).dedup().collect();
            files.extend(
                FixedFile::new(&self.files[path].source, splices, plans).map(|it| (path, it)),
            );
        }
        hold(&setbacks)?;

        let edited = files.iter().map(|(&path, file)| (path.clone(), file.text.clone())).collect();
        let repository = EditedRepository::new(&self.manifests.workspace, edited);
        let open = Open::from_iter(attempts.iter().into_group_map_by(|it| &it.target.place));
        let results =
            self.units.par_iter().zip(&self.needs).map(|(unit, needs)| match unit.rendering() {
                None => Ok(needs.clone()),
                Some(it) if !it.resolved.files.iter().any(|it| files.contains_key(it)) => {
                    Ok(Needs::new())
                }
                Some(rendering) => self.compare(rendering, needs, &open, &repository),
            });
        let (made, setbacks): (Vec<_>, Vec<_>) =
            results.collect::<Vec<_>>().into_iter().partition_result();
        hold(&setbacks.into_iter().flatten().collect())?;

        let (effective, overridden): (Vec<_>, Vec<_>) = attempts.iter().partition(|it| {
            made[it.target.unit].get(&it.target.position).is_some_and(|made| made.contains(&it.fix))
        });
        let key = |it: &&Attempt<'_>| (it.target.place.clone(), Some(it.edits.clone()));
        let useful: HashSet<_> = effective.iter().map(key).collect();
        let idle = overridden.iter().map(key).filter(|it| !useful.contains(it));
        hold(&idle.map(|it| (it, OVERRIDDEN.into())).collect())?;
        Ok((files.into_values().collect(), overridden))
    }

    /// Renders with the edits. It gives the fixes that took effect, or else what must be given up.
    fn compare(
        &self,
        rendering: &Arc<Rendering>,
        needs: &Needs,
        open: &Open<'_>,
        repository: &EditedRepository<'_>,
    ) -> Result<Needs, Setbacks> {
        let Rendering { name, resolved, .. } = &**rendering;
        let everything = |problem: String| {
            let (own, used) =
                (resolved.place(), open.keys().filter(|it| resolved.files.contains(&it.0)));
            // Other releases in the same file are the last to be blamed.
            let blamed = used.max_set_by_key(|it| ***it == own).into_iter();
            Setbacks::from_iter(blamed.map(|&it| ((it.clone(), None), problem.clone())))
        };
        let text = repository.render(rendering);
        let text =
            text.map_err(|it| everything(format!("with the edit, {name} would not render: {it}")))?;
        let effects =
            effects::of(&self.manifests.workspace, rendering, &text, needs).ok_or_else(|| {
                everything(format!("the edit would change other objects of {name} too"))
            })?;
        let problem =
            format!("{name} uses its file too, and would get a change that it does not need");
        let mut setbacks = Setbacks::new();
        for (position, effect) in effects.iter().filter(|(_, effect)| !effect.is_exact) {
            let place = rendering.document(*position);
            let Some((&place, attempts)) = place.and_then(|it| open.get_key_value(&it)) else {
                return Err(everything(problem));
            };
            let unwanted = unwanted(self.document(place), attempts, effect).into_iter();
            setbacks.extend(unwanted.map(|edits| ((place.clone(), edits), problem.clone())));
        }
        hold(&setbacks)?;
        Ok(effects.into_iter().map(|(at, effect)| (at, effect.made)).collect())
    }
}

/// The edits hold if there is no setback.
fn hold(setbacks: &Setbacks) -> Result<(), Setbacks> {
    if setbacks.is_empty() { Ok(()) } else { Err(setbacks.clone()) }
}

/// Whether what failed may deploy the holder, or be declared by it and not by a neighbour in its file.
fn may_use(failure: &Failure, Holder { file, position, values }: &Holder) -> bool {
    let is_neighbour = matches!(&failure.cause, Cause::Gap(_, (own, at))
        if own == file && position.is_some_and(|it| it != *at));
    failure.may_use.contains(file)
        || values.is_some() && failure.declared_in.contains(file) && !is_neighbour
}

/// The edits of `document` that gave its object more than it needs. `None` stands for all.
fn unwanted(
    document: &Value,
    attempts: &[&Attempt<'_>],
    effect: &Effect,
) -> Vec<Option<Vec<Edit>>> {
    // The object declares a release, whose own rendering shows what the edits do.
    if attempts.iter().all(|it| it.target.holder.values.is_some()) {
        return Vec::new();
    }
    let Effect { before, after, made, .. } = effect;
    let is_unwanted = |there: Vec<Edit>| {
        there.iter().any(|edit| holds(edit, after) && !holds(edit, before))
            && made.iter().all(|fix| as_edits([fix]) != there)
    };
    let unwanted =
        attempts.iter().filter(|it| moved(&it.edits, document, before).is_some_and(is_unwanted));
    unwanted.map(|it| Some(it.edits.clone())).pad_using(1, |_| None).collect()
}

/// Edits of `from`, as edits of `to`, which may have its containers in another order.
fn moved(edits: &[Edit], from: &Value, to: &Value) -> Option<Vec<Edit>> {
    edits.iter().map(|edit| Some(edit.at(counterpart(from, edit.path(), to)?))).collect()
}
