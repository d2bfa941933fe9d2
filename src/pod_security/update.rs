//! What an UPDATE may leave as it was.

use super::field::Value;
use super::pod::{ContainerSpec, Place, PodSpec};
use super::scan::{by_name, find_by_name};
use super::violation::Violation;
use super::{Rated, Standing};
use crate::Step;
use crate::Text;

/// Kubernetes judges a Pod's update only if it brings a new image. Otherwise a pod that predates
/// the policy could not even lose a finalizer.
pub(super) fn is_significant(new: &PodSpec<'_>, old: &PodSpec<'_>) -> bool {
    let same_images = |new: &[ContainerSpec<'_>], old: &[ContainerSpec<'_>]| {
        new.len() == old.len() && new.iter().zip(old).all(|(new, old)| *new.image == *old.image)
    };
    !same_images(&new.containers, &old.containers)
        || !same_images(&new.init_containers, &old.init_containers)
        || has_new_ephemeral_image(new, old)
}

fn has_new_ephemeral_image(new: &PodSpec<'_>, old: &PodSpec<'_>) -> bool {
    if new.ephemeral_containers.is_empty() {
        return false;
    }
    let earlier: Vec<_> =
        old.all_containers().filter(|container| container.place == Place::Ephemeral).collect();
    let index = by_name(&earlier);
    new.ephemeral_containers.iter().any(|container| {
        let namesake = find_by_name(&index, &container.name).map(|at| earlier[at].spec);
        namesake.is_none_or(|namesake| *namesake.image != *container.image)
    })
}

/// The findings of a controller's old template. Positions within a pod are left out, so that adding a
/// container or a volume in front of an old fault does not make it a new one.
pub(super) struct Inherited<'p> {
    /// Numbered, so that their names are compared once for a whole run of findings.
    holders: Vec<Holder<'p>>,
    faults: Vec<Fault<'p>>,
}

/// A container's name and place, and its template's path.
type Holder<'p> = (&'p str, Place, &'p [Step<Text<'p>>]);
/// A holder's number, a field, a volume's name or an annotation's key, and a value.
type Fault<'p> = (usize, &'p str, &'p str, Value<'p>);

fn holder<'p>(violation: &Violation<'p>) -> Holder<'p> {
    (violation.container_name(), violation.place(), &violation.template.path)
}

fn fault<'p>(holder: usize, violation: &Violation<'p>) -> Fault<'p> {
    (holder, violation.field.name, violation.item, violation.value)
}

impl<'p> Inherited<'p> {
    pub fn new(violations: &[&Violation<'p>]) -> Self {
        let runs = || violations.chunk_by(|one, other| one.shares_holder(other));
        let mut holders: Vec<_> = runs().map(|run| holder(run[0])).collect();
        holders.sort_unstable();
        holders.dedup();
        let mut faults = Vec::new();
        for run in runs() {
            let number = holders.partition_point(|known| *known < holder(run[0]));
            faults.extend(run.iter().map(|violation| fault(number, violation)));
        }
        faults.sort_unstable();
        Self { holders, faults }
    }

    /// Turns each denying finding that the old template had into a warning.
    pub fn soften(&self, rated: &mut [Rated<'p>]) {
        for run in rated.chunk_by_mut(|(one, _), (other, _)| one.shares_holder(other)) {
            let Ok(number) = self.holders.binary_search(&holder(&run[0].0)) else { continue };
            for (violation, standing) in run.iter_mut().filter(|(_, it)| *it == Standing::Denies) {
                if self.faults.binary_search(&fault(number, violation)).is_ok() {
                    *standing = Standing::Warns;
                }
            }
        }
    }
}
