//! Runs the checks over pods, and collects what they find.

use std::cell::OnceCell;
use std::ptr;

use super::Profile;
use super::controls::{CHECKS, Check, run_checks};
use super::field::{ANNOTATIONS, Field, Value};
use super::pod::{Member, Place, PodSpec, SecurityContext};
use super::templates::Template;
use super::text::Reason;
use crate::Step;

/// A path mostly grows into a warning, so it gets room for one.
const USUAL_WARNING: usize = 160;

/// A finding, borrowed from its pod.
#[derive(Clone, Copy)]
pub(super) struct Hit<'p> {
    pub reason: Reason,
    pub field: &'static Field,
    pub template: &'p Template<'p>,
    /// `None` for the pod as a whole.
    pub member: Option<Member<'p>>,
    /// The position in the field's list, if it is in one.
    pub index: usize,
    /// The volume's name or the annotation's key, if it is about one.
    pub item: &'p str,
    pub value: Value<'p>,
}

impl<'p> Hit<'p> {
    pub fn place(&self) -> Place {
        self.member.map_or(Place::Pod, |member| member.place)
    }

    /// Empty for the pod as a whole.
    pub fn container_name(&self) -> &'p str {
        self.member.map_or("", Member::name)
    }

    /// Whether both are about the very same container, or the very same pod.
    pub fn shares_holder(&self, other: &Self) -> bool {
        let container = |hit: &Self| hit.member.map(|member| ptr::from_ref(member.container));
        ptr::eq(self.template, other.template) && container(self) == container(other)
    }

    pub fn is_annotation(&self) -> bool {
        self.field.name == ANNOTATIONS
    }

    /// Visits each step from the object to the field.
    pub fn walk(&self, visit: &mut dyn FnMut(Step<&str>)) {
        self.template.steps().for_each(&mut *visit);
        if !self.is_annotation() {
            visit(Step::Key("spec"));
            if let Some(member) = self.member {
                visit(Step::Key(member.list_key()));
                visit(Step::Index(member.index));
            }
        }
        let mut length = 0;
        for key in self.field.name.split('.') {
            visit(Step::Key(key));
            length += key.len() + 1;
            if length == self.field.list.len() + 1 {
                visit(Step::Index(self.index));
            }
        }
        if self.is_annotation() {
            visit(Step::Key(self.item));
        }
    }

    pub fn path(&self) -> String {
        let mut path = String::with_capacity(USUAL_WARNING);
        self.walk(&mut |step| step.push_to(&mut path));
        path
    }
}

/// What a check sees of a pod, and reports to.
pub(super) struct Scan<'s, 'p> {
    pub spec: &'p PodSpec<'p>,
    pub members: &'s [Member<'p>],
    /// The version whose rules apply.
    pub minor: u8,
    pub template: &'p Template<'p>,
    by_name: OnceCell<Vec<(&'p str, usize)>>,
    /// That of the check that is running.
    pub reason: Reason,
    hits: Vec<Hit<'p>>,
}

impl<'s, 'p> Scan<'s, 'p> {
    /// Records a finding. The caller fills in `index` or `item` if the field has them.
    pub fn report(
        &mut self,
        field: &'static Field,
        member: Option<Member<'p>>,
        value: Value<'p>,
    ) -> &mut Hit<'p> {
        let Self { reason, template, .. } = *self;
        self.hits.push_mut(Hit { reason, field, template, member, index: 0, item: "", value })
    }

    /// The security contexts of the containers that have one.
    pub fn container_contexts(&self) -> impl Iterator<Item = Context<'p>> + use<'s, 'p> {
        self.members.iter().filter_map(|&member| Some((Some(member), member.context()?)))
    }

    /// The pod's security context, then the containers'.
    pub fn contexts(&self) -> impl Iterator<Item = Context<'p>> + use<'s, 'p> {
        let of_pod =
            self.spec.security_context.as_deref().into_iter().map(|context| (None, context));
        of_pod.chain(self.container_contexts())
    }

    /// Reports each container for which neither its own context nor the pod's sets a field.
    pub fn require(&mut self, field: &'static Field, is_set: fn(&SecurityContext<'_>) -> bool) {
        if self.spec.security_context.as_deref().is_some_and(is_set) {
            return;
        }
        for &member in self.members {
            if !member.context().is_some_and(is_set) {
                self.report(field, Some(member), Value::Unset);
            }
        }
    }

    pub fn member_named(&self, name: &str) -> Option<Member<'p>> {
        let by_name = self.by_name.get_or_init(|| by_name(self.members));
        find_by_name(by_name, name).map(|position| self.members[position])
    }

    /// Whether `name` is in a list of names, each with the version that first allows it.
    pub fn allows(&self, list: &[(&str, u8)], name: &str) -> bool {
        list.iter().any(|&(allowed, since)| allowed == name && self.minor >= since)
    }

    /// From v1.25, Windows pods are spared the controls that mean something on Linux only.
    pub fn spares_windows(&self) -> bool {
        self.minor >= 25 && self.spec.is_windows()
    }

    /// From v1.35, root in a user namespace does not count as root.
    pub fn spares_user_namespace(&self) -> bool {
        self.minor >= 35 && self.spec.has_user_namespace()
    }
}

/// A security context, and its container unless it is the pod's.
pub(super) type Context<'p> = (Option<Member<'p>>, &'p SecurityContext<'p>);

/// An index of names to positions, so that thousands of lookups do not take quadratic time.
pub(super) fn by_name<'p>(members: &[Member<'p>]) -> Vec<(&'p str, usize)> {
    let mut index: Vec<_> = members.iter().map(|member| member.name()).zip(0..).collect();
    index.sort_unstable();
    index
}

pub(super) fn find_by_name(index: &[(&str, usize)], name: &str) -> Option<usize> {
    let entry = index.get(index.partition_point(|(candidate, _)| *candidate < name));
    entry.filter(|(candidate, _)| *candidate == name).map(|(_, position)| *position)
}

/// The findings of one pod, in the order of Kubernetes' message.
pub(super) fn scan<'p>(profile: Profile, template: &'p Template<'p>) -> Vec<Hit<'p>> {
    let spec = template.pod.spec();
    let mut scan = Scan {
        spec,
        members: &spec.members().collect::<Vec<_>>(),
        minor: profile.version.minor(),
        template,
        by_name: OnceCell::new(),
        reason: Reason::AppArmor,
        hits: Vec::new(),
    };
    run_checks(profile, &mut scan);
    scan.hits
}

/// The checks that a profile runs, in the order of Kubernetes' message.
pub(super) fn active_checks(profile: Profile) -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().copied().filter(move |check| check.runs_at(profile))
}
