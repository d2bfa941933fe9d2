//! An exception together with its set. The list and the sets are matched in this one form.

use std::fmt;

use super::deployers::Deployers;
use super::exception::Exception;
use super::image::{ImagePattern, ImageReference};
use super::mirrors::RegistryMirrors;
use super::set::ExceptionSet;
use crate::pattern::any_matches;
use crate::pod_security::pod::Container;
use crate::{FieldPath, Pattern, path};

/// An entry of `exceptions`, or of a set.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'e> {
    /// The set that holds it, if any.
    pub set: Option<&'e ExceptionSet>,
    /// Its position in its list.
    pub index: usize,
    /// The exception itself.
    pub exception: &'e Exception,
    pub(in crate::pod_security) mirrors: &'e RegistryMirrors,
}

/// Tells the entries of one policy apart. It is shown as the entry's path in the settings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExceptionId {
    /// The name of its set, or `None` for the `exceptions` list.
    pub set: Option<String>,
    /// Its position in its list.
    pub index: usize,
}

impl ExceptionId {
    /// Where the entry is in the settings.
    pub fn path(&self) -> FieldPath {
        let set = self.set.as_deref().map(|name| path!["exceptionSets", name]);
        set.unwrap_or_default().key("exceptions").index(self.index)
    }
}

impl fmt::Display for ExceptionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(formatter)
    }
}

/// A container, as exceptions tell it from others.
pub(super) struct Identity<'p> {
    pub name: &'p str,
    /// Its image, and then the originals of that. Empty in a template that leaves it to be filled in.
    pub images: Vec<ImageReference<'p>>,
}

impl<'p> Identity<'p> {
    pub fn of(container: Container<'p>, mirrors: &'p RegistryMirrors) -> Self {
        Self::new(container.name(), &container.spec.image, mirrors)
    }

    fn new(name: &'p str, image: &'p str, mirrors: &'p RegistryMirrors) -> Self {
        let mut images = Vec::new();
        if !image.is_empty() {
            let image = ImageReference::parse(image);
            images.extend(mirrors.originals_of(&image));
            images.insert(0, image);
        }
        Self { name, images }
    }
}

/// The lists that an entry and its set give for one key. Each of them must match.
type Lists<'e, T> = std::iter::Flatten<std::array::IntoIter<Option<&'e [T]>, 2>>;

impl<'e> Entry<'e> {
    /// What tells it from the policy's other entries.
    pub fn id(&self) -> ExceptionId {
        ExceptionId { set: self.set.map(|set| set.name.clone()), index: self.index }
    }

    /// Where it is in the settings.
    pub fn path(&self) -> FieldPath {
        self.id().path()
    }

    /// Its own `namespaces` and its set's, as far as they are given.
    pub fn namespaces(&self) -> Lists<'e, Pattern> {
        let of_set = self.set.and_then(|set| set.namespaces.as_deref());
        [self.exception.namespaces.as_deref(), of_set].into_iter().flatten()
    }

    /// Its own `images` and its set's, as far as they are given.
    pub fn images(&self) -> Lists<'e, ImagePattern> {
        let of_set = self.set.and_then(|set| set.images.as_deref());
        [self.exception.images.as_deref(), of_set].into_iter().flatten()
    }

    /// Its own `containers` and its set's, as far as they are given.
    pub fn containers(&self) -> Lists<'e, Pattern> {
        let of_set = self.set.and_then(|set| set.containers.as_deref());
        [self.exception.containers.as_deref(), of_set].into_iter().flatten()
    }

    /// Who may use it, unless anybody may.
    pub fn deployers(&self) -> Option<&'e Deployers> {
        self.set?.deployers.as_ref()
    }

    /// Whether some namespace is left out.
    pub fn narrows_namespaces(&self) -> bool {
        self.namespaces().any(narrows)
    }

    /// Whether some image is left out.
    pub fn narrows_images(&self) -> bool {
        self.images().any(narrows)
    }

    /// Whether it applies in this namespace.
    pub fn applies_in(&self, namespace: &str) -> bool {
        self.namespaces().all(|patterns| any_matches(patterns, namespace))
    }

    /// Whether its `containers` and its `images` admit a container.
    pub fn covers_container(&self, name: &str, image: &str) -> bool {
        self.covers(&Identity::new(name, image, self.mirrors))
    }

    pub(super) fn names_containers(&self) -> bool {
        self.images().next().is_some() || self.containers().next().is_some()
    }

    pub(super) fn covers_name(&self, container: &Identity<'_>) -> bool {
        self.containers().all(|patterns| any_matches(patterns, container.name))
    }

    pub(super) fn covers_image(&self, container: &Identity<'_>) -> bool {
        self.images().all(|list| list.iter().any(|it| it.matches(&container.images)))
    }

    pub(super) fn covers(&self, container: &Identity<'_>) -> bool {
        self.covers_name(container) && self.covers_image(container)
    }

    /// Every container must match, so that nothing rides along on a pod's exception.
    pub(super) fn covers_pod<'p>(&self, containers: impl Iterator<Item = Container<'p>>) -> bool {
        let mut containers = containers.map(|it| Identity::of(it, self.mirrors)).peekable();
        !self.names_containers()
            || (containers.peek().is_some() && containers.all(|it| self.covers(&it)))
    }
}

fn narrows<T: AsRef<str>>(patterns: &[T]) -> bool {
    patterns.iter().all(|pattern| pattern.as_ref().bytes().any(|byte| byte != b'*'))
}
