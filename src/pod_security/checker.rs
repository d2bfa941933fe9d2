//! One pod as the checks see it, and what they have found in it.

use std::cell::OnceCell;

use super::allowed::{USER_NAMESPACE_SPARED_SINCE, WINDOWS_SPARED_SINCE};
use super::context::SecurityContext;
use super::field::{Field, Value};
use super::platform::Platform;
use super::pod::{Container, Place, PodSpec};
use super::templates::Template;
use super::violation::{Obstacle, Violation};
use crate::sorted::distinct;

const ON_WINDOWS: Obstacle = Obstacle {
    why: "a Windows pod cannot set it",
    remedy: "a Windows pod cannot set it; raise version to v1.25, or add an exception",
};
const SELECTS_WINDOWS: Obstacle = Obstacle {
    why: "the pod selects Windows nodes, and this field is for Linux",
    remedy: "the pod selects Windows nodes; say so with os.name: windows",
};
const SELECTS_WINDOWS_UNSPARED: Obstacle = Obstacle {
    remedy: "the pod selects Windows nodes; say so with os.name: windows, and raise version to v1.25",
    ..SELECTS_WINDOWS
};

/// Runs the checks on one pod: it is what they see of the pod, and what they report to.
pub(super) struct Checker<'p> {
    pub template: &'p Template<'p>,
    pub spec: &'p PodSpec<'p>,
    pub violations: Vec<Violation<'p>>,
    /// The version whose rules apply.
    minor: u8,
    /// Each container's name and position, sorted, so that thousands of lookups are not quadratic.
    by_name: OnceCell<Vec<(&'p str, (Place, usize))>>,
    runs_on_windows: OnceCell<bool>,
}

impl<'p> Checker<'p> {
    pub fn new(template: &'p Template<'p>, minor: u8) -> Self {
        let (spec, (violations, by_name, runs_on_windows)) =
            (template.pod.spec(), Default::default());
        Self { template, spec, violations, minor, by_name, runs_on_windows }
    }

    /// Records a finding. The caller fills in `index` or `volume_or_annotation` if the field has them.
    pub fn report(
        &mut self,
        field: &'static Field,
        container: Option<Container<'p>>,
        value: Value<'p>,
    ) -> &mut Violation<'p> {
        self.violations.push_mut(Violation {
            field,
            template: self.template,
            container,
            index: 0,
            volume_or_annotation: "",
            why_left: None,
            remedy: field.remedy,
            value,
        })
    }

    /// Records a finding in a container's field that means nothing on Windows.
    pub fn report_linux_only(
        &mut self,
        field: &'static Field,
        container: Container<'p>,
        value: Value<'p>,
        remedy: &'static str,
    ) -> &mut Violation<'p> {
        let (is_declared, is_selected) = (self.spec.is_windows(), self.runs_on_windows());
        let can_be_spared = self.minor >= WINDOWS_SPARED_SINCE;
        let violation = self.report(field, Some(container), value);
        violation.remedy = remedy;
        violation
            .leave_if(is_declared, &ON_WINDOWS)
            .leave_if(is_selected && can_be_spared, &SELECTS_WINDOWS)
            .leave_if(is_selected, &SELECTS_WINDOWS_UNSPARED)
    }

    /// Whether the pod's own security context has a field, which may be one of a container's.
    pub fn pod_sets(&self, is_set: fn(&SecurityContext<'_>) -> bool) -> bool {
        self.spec.security_context.as_deref().is_some_and(is_set)
    }

    /// The containers for which neither their own context nor the pod's sets a field.
    pub fn lacking(
        &self,
        is_set: fn(&SecurityContext<'_>) -> bool,
    ) -> impl Iterator<Item = Container<'p>> + use<'p> {
        let is_inherited = self.pod_sets(is_set);
        let lacks = move |it: &Container<'_>| !is_inherited && !it.context().is_some_and(is_set);
        self.spec.all_containers().filter(lacks)
    }

    pub fn container_named(&self, name: &str) -> Option<Container<'p>> {
        let names = || distinct(self.spec.all_containers().map(|it| (it.name(), it.position())));
        let by_name = self.by_name.get_or_init(names);
        let &(first, (place, index)) = by_name.get(by_name.partition_point(|it| it.0 < name))?;
        (first == name).then(|| Container { place, index, spec: &self.spec.list(place)[index] })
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

    /// Whether `hostUsers: false` would let the pod run as root. The API server refuses that field
    /// beside a host namespace, and on Windows.
    pub fn suits_user_namespace(&self) -> bool {
        let shared = [self.spec.host_network, self.spec.host_pid, self.spec.host_ipc];
        self.minor >= USER_NAMESPACE_SPARED_SINCE
            && !shared.contains(&Some(true))
            && !self.runs_on_windows()
    }

    fn runs_on_windows(&self) -> bool {
        *self.runs_on_windows.get_or_init(|| Platform::of(self.spec).is_windows())
    }
}
