//! Exceptions. Each is tested against each finding by itself, so order and repetition cannot
//! matter, and excusing one finding cannot hide another.

mod check;
mod image;
mod matcher;
mod sieve;
mod suggest;
mod value;

use serde::Deserialize;

use super::pod::Container;
use super::violation::Violation;
use super::{Control, Field, Place};
use crate::Pattern;
use crate::json::never_null;
use crate::pattern::admits;
use image::ImagePattern;
pub use image::ImageReference;
pub(super) use matcher::Matcher;
use sieve::Sieve;
pub use suggest::{Suggestion, Unnameable};
use value::ValuePattern;

/// Excuses a finding when every key that it gives matches.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct Exception {
    /// The control whose findings it excuses.
    pub control: Control,
    /// Patterns for the object's namespace.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Pattern>", length(min = 1)))]
    namespaces: Option<Vec<Pattern>>,
    /// Patterns for the container's image. For a finding about the pod, every container must match.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<ImagePattern>", length(min = 1)))]
    images: Option<Vec<ImagePattern>>,
    /// Patterns for the container's name. For a finding about the pod, every container must match.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Pattern>", length(min = 1)))]
    containers: Option<Vec<Pattern>>,
    /// Whom the finding must be about.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Place>", length(min = 1)))]
    applies_to: Option<Vec<Place>>,
    /// Fields, from the container or the pod spec and without indexes. Each covers those inside it.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>", length(min = 1)))]
    fields: Option<Vec<String>>,
    /// Patterns for the value. Numbers and booleans count as their text; only null matches "not set".
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<ValuePattern>", length(min = 1)))]
    values: Option<Vec<ValuePattern>>,
    /// Why it is needed, for whoever reads the settings next.
    pub reason: Option<String>,
}

from_objects_only!(Exception);

/// A container, as exceptions tell it from others.
struct Subject<'p> {
    name: &'p str,
    image: Option<ImageReference<'p>>,
}

impl<'p> Subject<'p> {
    fn of(container: Container<'p>) -> Self {
        let image = Some(&*container.spec.image).filter(|image| !image.is_empty());
        Self { name: container.name(), image: image.map(ImageReference::parse) }
    }

    fn sieve(&self) -> Sieve {
        Sieve::of(self.name) | self.image.as_ref().map(ImageReference::sieve).unwrap_or_default()
    }
}

impl Exception {
    fn applies_to(&self, place: Place) -> bool {
        self.applies_to.as_ref().is_none_or(|places| places.contains(&place))
    }

    fn names_field(&self, field: &Field) -> bool {
        self.fields.as_ref().is_none_or(|names| names.iter().any(|name| field.is_within(name)))
    }

    /// A host path must have been cleaned.
    fn lists_value(&self, value: Option<&str>) -> bool {
        let matches = |pattern: &ValuePattern| match value {
            Some(path) if self.control == Control::HostPathVolumes => pattern.matches_path(path),
            _ => pattern.matches(value),
        };
        self.values.as_ref().is_none_or(|patterns| patterns.iter().any(matches))
    }

    fn covers(&self, subject: &Subject<'_>) -> bool {
        let has_image = |pattern: &ImagePattern| pattern.matches(subject.image.as_ref());
        admits(self.containers.as_deref(), subject.name)
            && self.images.as_ref().is_none_or(|patterns| patterns.iter().any(has_image))
    }

    /// Every container must match, so that nothing rides along on a pod's exception.
    fn covers_pod(&self, violation: &Violation<'_>) -> bool {
        let mut containers = violation.template.pod.spec().all_containers().peekable();
        (self.images.is_none() && self.containers.is_none())
            || (containers.peek().is_some()
                && containers.all(|container| self.covers(&Subject::of(container))))
    }
}
