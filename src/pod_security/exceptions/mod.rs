//! Exceptions. Each is tested against each finding by itself, so order and repetition cannot
//! matter, and excusing one finding cannot hide another.

mod check;
mod image;
mod suggest;
mod value;

use std::ptr;

use serde::Deserialize;

use super::pod::Member;
use super::scan::Hit;
use super::templates::Template;
use super::{Control, Field, Place};
use crate::Pattern;
use crate::json::never_null;
use crate::pattern::admits;
use image::{ImagePattern, Reference};
pub use suggest::Suggestion;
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
    image: Option<Reference<'p>>,
}

impl<'p> Subject<'p> {
    fn of(member: Member<'p>) -> Self {
        let image = Some(&*member.container.image).filter(|image| !image.is_empty());
        Self { name: member.name(), image: image.map(Reference::parse) }
    }
}

impl Exception {
    fn applies_to(&self, place: Place) -> bool {
        self.applies_to.as_ref().is_none_or(|places| places.contains(&place))
    }

    fn names_field(&self, field: &Field) -> bool {
        self.fields.as_ref().is_none_or(|names| names.iter().any(|name| field.is_within(name)))
    }

    /// All of them must match, so that nothing rides along on a pod's exception.
    fn covers(&self, subjects: &[Subject<'_>]) -> bool {
        if subjects.is_empty() {
            return self.images.is_none() && self.containers.is_none();
        }
        subjects.iter().all(|subject| {
            let has_image = |pattern: &ImagePattern| pattern.matches(subject.image.as_ref());
            admits(self.containers.as_deref(), subject.name)
                && self.images.as_ref().is_none_or(|patterns| patterns.iter().any(has_image))
        })
    }
}

/// An exception, and its position in the settings.
type Entry<'e> = (usize, &'e Exception);

/// Finds the exceptions that excuse each finding of one request.
pub(super) struct Matcher<'e> {
    /// For each control, its exceptions that apply in the request's namespace.
    by_control: Vec<Vec<Entry<'e>>>,
    /// Findings come in runs about the same container, or the same pod: each run is narrowed once.
    narrowed: [Narrowed<'e>; 2],
}

#[derive(Default)]
struct Narrowed<'e> {
    /// The control, and the address of the container or template.
    run: Option<(Control, usize)>,
    entries: Vec<Entry<'e>>,
}

impl<'e> Matcher<'e> {
    pub fn new(exceptions: &'e [Exception], namespace: &str) -> Self {
        let mut by_control = vec![Vec::new(); Control::ALL.len()];
        for (position, exception) in exceptions.iter().enumerate() {
            if admits(exception.namespaces.as_deref(), namespace) {
                by_control[exception.control as usize].push((position, exception));
            }
        }
        Self { by_control, narrowed: Default::default() }
    }

    /// The positions of the exceptions that excuse `hit`.
    pub fn excusing<'m>(&'m mut self, hit: &'m Hit<'_>) -> impl Iterator<Item = usize> + 'm {
        let entries = self.narrow(hit);
        let text = hit.value.text();
        let is_path = hit.field.control == Control::HostPathVolumes;
        let path = text.as_deref().filter(|_| is_path).map(value::clean);
        let matches = move |pattern: &ValuePattern| match &path {
            Some(path) => pattern.matches_path(path),
            None => pattern.matches(text.as_deref()),
        };
        entries.iter().filter_map(move |&(position, exception)| {
            let has_value = exception.values.as_ref().is_none_or(|all| all.iter().any(&matches));
            (has_value && exception.names_field(hit.field)).then_some(position)
        })
    }

    fn narrow(&mut self, hit: &Hit<'_>) -> &[Entry<'e>] {
        let control = hit.field.control;
        let candidates = &self.by_control[control as usize];
        if candidates.is_empty() {
            return &[];
        }
        let address = match hit.member {
            Some(member) => ptr::from_ref(member.container).addr(),
            None => ptr::from_ref::<Template<'_>>(hit.template).addr(),
        };
        let narrowed = &mut self.narrowed[usize::from(hit.member.is_some())];
        if narrowed.run != Some((control, address)) {
            let subjects: Vec<_> = hit.concerned().into_iter().map(Subject::of).collect();
            let fits = |(_, it): &&Entry<'_>| it.applies_to(hit.place()) && it.covers(&subjects);
            narrowed.run = Some((control, address));
            narrowed.entries.clear();
            narrowed.entries.extend(candidates.iter().filter(fits));
        }
        &narrowed.entries
    }
}
