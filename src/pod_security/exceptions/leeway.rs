//! What a set with `deployers` overlooks in a running pod. An open set overlooks nothing, since it
//! cannot know who has changed the pod.

use super::entry::Entry;
use crate::pod_security::pod::{Container, Mount, Place, PodSpec};
use crate::pod_security::violation::Violation;
use crate::sorted::distinct;

pub(in crate::pod_security) enum Leeway {
    /// For each debug container of a pod that is written, whether it is harmless.
    Write(Vec<bool>),
    /// Every debug container, and writable mounts. A pod that its set no longer quite covers must
    /// not lose the guard on `exec` for that.
    Exec,
}

impl Leeway {
    /// A debug container is harmless if it has no finding, and mounts no volume that has one.
    pub fn for_write(spec: &PodSpec<'_>, violations: &[Violation<'_>]) -> Self {
        if spec.list(Place::Ephemeral).is_empty() {
            return Self::Write(Vec::new());
        }
        let of_volumes = violations.iter().filter(|it| it.field.list == "volumes");
        let volumes = distinct(of_volumes.map(|it| it.volume_or_annotation));
        let is_clean = |mount: &Mount<'_>| volumes.binary_search(&&*mount.name).is_err();
        let mounts_clean =
            |it: Container<'_>| it.mounts().is_some_and(|it| it.iter().all(is_clean));
        let mut harmless = Vec::from_iter(spec.containers_in(Place::Ephemeral).map(mounts_clean));
        let at_fault = violations.iter().filter_map(|it| it.container);
        at_fault
            .filter(|it| it.place == Place::Ephemeral)
            .for_each(|it| harmless[it.index] = false);
        Self::Write(harmless)
    }

    /// Whether the entry need not cover this container to excuse a finding about the pod.
    pub(super) fn overlooks(&self, entry: &Entry<'_>, container: &Container<'_>) -> bool {
        container.place == Place::Ephemeral
            && entry.deployers().is_some()
            && match self {
                Self::Write(is_harmless) => is_harmless.get(container.index) == Some(&true),
                Self::Exec => true,
            }
    }

    /// Whether the entry's `readOnly` holds, or is overlooked.
    pub(super) fn admits_mounts(&self, entry: &Entry<'_>, violation: &Violation<'_>) -> bool {
        !entry.exception.read_only
            || (matches!(self, Self::Exec) && entry.deployers().is_some())
            || violation.only_reads()
    }
}
