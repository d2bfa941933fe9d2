//! What an UPDATE may leave as it was.

use super::field::Value;
use super::path::Step;
use super::pod::{Container, Place, PodSpec};
use super::scan::{Hit, by_name, find_by_name};
use crate::Text;

/// Kubernetes judges a Pod's update only if it brings a new image. Otherwise a pod that predates
/// the policy could not even lose a finalizer.
pub(super) fn is_significant(new: &PodSpec<'_>, old: &PodSpec<'_>) -> bool {
    let same_images = |new: &[Container<'_>], old: &[Container<'_>]| {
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
    let earlier: Vec<_> = old.members().filter(|member| member.place == Place::Ephemeral).collect();
    let index = by_name(&earlier);
    new.ephemeral_containers.iter().any(|container| {
        let namesake = find_by_name(&index, &container.name).map(|at| earlier[at].container);
        namesake.is_none_or(|namesake| *namesake.image != *container.image)
    })
}

/// The findings of a controller's old template.
pub(super) struct Inherited<'p>(Vec<Identity<'p>>);

/// What makes two findings the same. Positions within a pod are left out, so that adding a
/// container or a volume in front of an old fault does not make it a new one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity<'p> {
    names: [&'p str; 3],
    place: Place,
    value: Value<'p>,
    template: &'p [Step<Text<'p>>],
}

impl<'p> Identity<'p> {
    fn of(hit: &Hit<'p>) -> Self {
        let container = hit.member.map_or("", |member| member.name());
        let names = [container, hit.field.name, hit.item];
        Self { names, place: hit.place(), value: hit.value, template: &hit.template.path }
    }
}

impl<'p> Inherited<'p> {
    pub fn new(hits: &[&Hit<'p>]) -> Self {
        let mut identities: Vec<_> = hits.iter().copied().map(Identity::of).collect();
        identities.sort_unstable();
        Self(identities)
    }

    pub fn includes(&self, hit: &Hit<'p>) -> bool {
        self.0.binary_search(&Identity::of(hit)).is_ok()
    }
}
