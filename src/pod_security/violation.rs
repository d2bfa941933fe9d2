//! What a check reports.

use std::ptr;

use super::control::Control;
use super::field::{ANNOTATIONS, Field, Value};
use super::pod::{Container, Place};
use super::templates::Template;
use crate::{FieldPath, Step};

/// A finding, borrowed from its pod.
#[derive(Clone, Copy)]
pub(super) struct Violation<'p> {
    pub field: &'static Field,
    pub template: &'p Template<'p>,
    /// `None` for the pod as a whole.
    pub container: Option<Container<'p>>,
    /// The position in the field's list, if it is in one.
    pub index: usize,
    /// The volume's name or the annotation's key, if it is about one.
    pub volume_or_annotation: &'p str,
    pub value: Value<'p>,
    /// The field's usual remedy, unless the API server would refuse that in this pod.
    pub remedy: &'static str,
    /// Why the usual fix must not be made in this pod.
    pub why_left: Option<&'static str>,
}

/// Something about a pod that rules out a field's usual fix and its usual remedy.
pub(super) struct Obstacle {
    pub why: &'static str,
    pub remedy: &'static str,
}

impl<'p> Violation<'p> {
    pub fn place(&self) -> Place {
        self.container.map_or(Place::Pod, |container| container.place)
    }

    /// The containers that an exception must cover: its own, or else all of the pod's.
    pub fn containers(&self) -> impl Iterator<Item = Container<'p>> + use<'p> {
        let count = if self.container.is_some() { 0 } else { usize::MAX };
        self.container.into_iter().chain(self.template.pod.spec().all_containers().take(count))
    }

    /// Whether both are about the very same container, or the very same pod.
    pub fn shares_holder(&self, other: &Self) -> bool {
        let container =
            |violation: &Self| violation.container.map(|container| ptr::from_ref(container.spec));
        ptr::eq(self.template, other.template) && container(self) == container(other)
    }

    /// Gives another remedy, if the usual one would not do.
    pub fn advise_if(&mut self, applies: bool, remedy: &'static str) -> &mut Self {
        if applies {
            self.remedy = remedy;
        }
        self
    }

    /// Leaves the field to a person, if the obstacle applies and no earlier one did.
    pub fn leave_if(&mut self, applies: bool, obstacle: &Obstacle) -> &mut Self {
        if applies && self.why_left.is_none() {
            (self.why_left, self.remedy) = (Some(obstacle.why), obstacle.remedy);
        }
        self
    }

    /// Whether it is about a host path that the pod only reads.
    pub fn only_reads(&self) -> bool {
        self.field.control == Control::HostPathVolumes
            && self.template.pod.spec().only_reads(self.volume_or_annotation)
    }

    pub fn is_annotation(&self) -> bool {
        self.field.name == ANNOTATIONS
    }

    /// The way from the object to the field.
    pub fn path(&self) -> FieldPath {
        let mut path = FieldPath::default();
        self.each_step(|step| path.0.push(step.into()));
        path
    }

    /// Visits the steps of [`Self::path`], without copying them.
    pub fn each_step(&self, mut visit: impl FnMut(Step<&str>)) {
        self.template.path.iter().for_each(|step| visit(step.borrowed()));
        if self.is_annotation() {
            let keys = ["metadata", "annotations", self.volume_or_annotation];
            return keys.into_iter().for_each(|key| visit(Step::Key(key)));
        }
        Container::steps(self.container).for_each(&mut visit);
        for key in self.field.name.split('.') {
            visit(Step::Key(key));
            if key == self.field.list {
                visit(Step::Index(self.index));
            }
        }
    }
}
