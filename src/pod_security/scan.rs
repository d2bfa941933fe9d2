//! One pod as the checks see it, and what they have found in it.

use std::cell::OnceCell;

use super::allowed::{USER_NAMESPACE_SPARED_SINCE, WINDOWS_SPARED_SINCE};
use super::control::Reason;
use super::field::{Field, Value};
use super::pod::{Container, PodSpec, SecurityContext};
use super::templates::Template;
use super::violation::Violation;

const NOT_ON_WINDOWS: &str =
    "a Windows pod cannot set it; raise version to v1.25, or add an exception";

/// What a check sees of a pod, and reports to.
pub(super) struct Scan<'s, 'p> {
    pub spec: &'p PodSpec<'p>,
    pub containers: &'s [Container<'p>],
    /// The version whose rules apply.
    pub minor: u8,
    pub template: &'p Template<'p>,
    by_name: OnceCell<Vec<(&'p str, usize)>>,
    /// The sentence of the check that is running.
    pub reason: Reason,
    pub violations: Vec<Violation<'p>>,
}

impl<'s, 'p> Scan<'s, 'p> {
    /// Records a finding. The caller fills in `index` or `item` if the field has them.
    pub fn report(
        &mut self,
        field: &'static Field,
        container: Option<Container<'p>>,
        value: Value<'p>,
    ) -> &mut Violation<'p> {
        let Self { reason, template, .. } = *self;
        self.violations.push_mut(Violation {
            reason,
            field,
            template,
            container,
            index: 0,
            item: "",
            remedy: field.remedy,
            value,
        })
    }

    /// Records that a container lacks a field which the API server refuses in a Windows pod.
    pub fn report_linux_only(
        &mut self,
        field: &'static Field,
        container: Container<'p>,
        value: Value<'p>,
    ) -> &mut Violation<'p> {
        let is_windows = self.spec.is_windows();
        self.report(field, Some(container), value).advise_if(is_windows, NOT_ON_WINDOWS)
    }

    /// The security contexts of the containers that have one.
    pub fn container_contexts(&self) -> impl Iterator<Item = Context<'p>> + use<'s, 'p> {
        self.containers
            .iter()
            .filter_map(|&container| Some((Some(container), container.context()?)))
    }

    /// The pod's security context, then the containers'.
    pub fn contexts(&self) -> impl Iterator<Item = Context<'p>> + use<'s, 'p> {
        let of_pod =
            self.spec.security_context.as_deref().into_iter().map(|context| (None, context));
        of_pod.chain(self.container_contexts())
    }

    /// The containers for which neither their own context nor the pod's sets a field.
    pub fn lacking(
        &self,
        is_set: fn(&SecurityContext<'_>) -> bool,
    ) -> impl Iterator<Item = Container<'p>> + use<'s, 'p> {
        let is_inherited = self.spec.security_context.as_deref().is_some_and(is_set);
        let candidates = if is_inherited { &[] } else { self.containers };
        candidates.iter().copied().filter(move |it| !it.context().is_some_and(is_set))
    }

    pub fn container_named(&self, name: &str) -> Option<Container<'p>> {
        let by_name = self.by_name.get_or_init(|| by_name(self.containers));
        find_by_name(by_name, name).map(|position| self.containers[position])
    }

    /// Whether `name` is in a list of names, each with the version that first allows it.
    pub fn allows(&self, list: &[(&str, u8)], name: &str) -> bool {
        list.iter().any(|&(allowed, since)| allowed == name && self.minor >= since)
    }

    pub fn spares_windows(&self) -> bool {
        self.minor >= WINDOWS_SPARED_SINCE && self.spec.is_windows()
    }

    pub fn spares_user_namespace(&self) -> bool {
        self.minor >= USER_NAMESPACE_SPARED_SINCE && self.spec.has_user_namespace()
    }
}

/// A security context, and its container unless it is the pod's.
pub(super) type Context<'p> = (Option<Container<'p>>, &'p SecurityContext<'p>);

/// An index of names to positions, so that thousands of lookups do not take quadratic time.
pub(super) fn by_name<'p>(containers: &[Container<'p>]) -> Vec<(&'p str, usize)> {
    let mut index: Vec<_> = containers.iter().map(|container| container.name()).zip(0..).collect();
    index.sort_unstable();
    index
}

pub(super) fn find_by_name(index: &[(&str, usize)], name: &str) -> Option<usize> {
    let entry = index.get(index.partition_point(|(candidate, _)| *candidate < name));
    entry.filter(|(candidate, _)| *candidate == name).map(|(_, position)| *position)
}

/// What `run_checks` finds in one pod, under the rules of version `minor`.
pub(super) fn scan<'p>(
    template: &'p Template<'p>,
    minor: u8,
    run_checks: impl FnOnce(&mut Scan<'_, 'p>),
) -> Vec<Violation<'p>> {
    let spec = template.pod.spec();
    let containers = &spec.all_containers().collect::<Vec<_>>();
    let (by_name, reason, violations) = (OnceCell::new(), Reason::AppArmor, Vec::new());
    let mut scan = Scan { spec, containers, minor, template, by_name, reason, violations };
    run_checks(&mut scan);
    scan.violations
}
