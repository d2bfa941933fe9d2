//! Which updates are judged.

use serde_json::value::RawValue;

use super::pod::{Container, Place, PodSpec};
use crate::decode;
use crate::json::Map;
use crate::sorted::distinct;

/// Where in a template `kubectl rollout restart` writes the time.
const RESTARTED_AT: [&str; 3] = ["metadata", "annotations", "kubectl.kubernetes.io/restartedAt"];

/// Whether two templates differ in nothing but the time of their last restart.
pub(super) fn is_restart(new: &str, old: &str) -> bool {
    let new = outside(new, &RESTARTED_AT);
    new.is_some() && new == outside(old, &RESTARTED_AT)
}

/// For each map on the way to `path`, its other entries as text. A map that is absent is empty.
fn outside<'j>(mut json: &'j str, path: &[&str]) -> Option<Vec<Vec<(String, &'j str)>>> {
    let others = path.iter().map(|&step| {
        let map: Map<'_, &RawValue> = decode::parse::<Option<_>>(json).ok()?.unwrap_or_default();
        json = map.get(step).map_or("null", |inner| inner.get());
        let others = map.0.iter().filter(|(key, _)| **key != *step);
        Some(others.map(|(key, value)| (key.to_string(), value.get())).collect())
    });
    others.collect()
}

/// Kubernetes judges a Pod's update only if it brings a new image. Otherwise a pod that predates
/// the policy could not even lose a finalizer.
pub(super) fn is_significant(new: &PodSpec<'_>, old: &PodSpec<'_>) -> bool {
    let has_same_images = |place: Place| {
        let (new, old) = (new.list(place).iter(), old.list(place).iter());
        new.map(|it| &*it.image).eq(old.map(|it| &*it.image))
    };
    !has_same_images(Place::Regular)
        || !has_same_images(Place::Init)
        || new.containers_in(Place::Ephemeral).any(is_new_debugger(old))
}

/// A test of whether a container is an ephemeral one that `old` lacks, or has with another image.
pub(super) fn is_new_debugger<'p>(old: &'p PodSpec<'p>) -> impl Fn(Container<'p>) -> bool {
    let identity = |it: Container<'p>| (it.name(), &*it.spec.image);
    let earlier = distinct(old.containers_in(Place::Ephemeral).map(identity));
    move |it| it.place == Place::Ephemeral && earlier.binary_search(&identity(it)).is_err()
}
