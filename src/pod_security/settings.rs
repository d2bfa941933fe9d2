//! The settings of pod-security.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::exceptions::{Entry, Exception, ExceptionSet, Index, RegistryMirrors, read_sets};
use super::pod::Pod;
use super::profile::{Level, Profile, Version};
use super::templates::built_in_route;
use crate::deferred::Deferred;
use crate::error::{alternatives, each, require};
use crate::json::null_as_default;
use crate::pattern::any_matches;
use crate::{FieldError, GroupKind, List, Pattern, Request, decode, syntax};

/// Enforces the Pod Security Standards on pods, and on whatever holds a pod template.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct PodSecurity {
    /// The standard to enforce.
    pub level: Level,
    /// The Kubernetes version whose rules apply: `latest` or `v1.N`.
    pub version: Version,
    /// What a finding in a pod template does. Pods are always enforced.
    pub controllers: Controllers,
    /// Whether pod-defaults runs too. A controller is then not denied for what that will fill in on its
    /// Pods. The chart sets this for you.
    pub pod_defaults: bool,
    /// Requests that are not judged at all.
    #[serde(deserialize_with = "null_as_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<Exempt>"))]
    pub exempt: Exempt,
    /// Patterns for the namespaces in which findings only warn.
    pub warn_namespaces: List<Pattern>,
    /// Image prefixes, each with what it mirrors. An image under one also matches as the original.
    #[serde(deserialize_with = "null_as_default")]
    #[cfg_attr(
        feature = "schema",
        schemars(with = "Option<std::collections::BTreeMap<String, Option<String>>>")
    )]
    pub registry_mirrors: RegistryMirrors,
    /// Further kinds that hold pod templates.
    pub workloads: List<CustomWorkload>,
    /// Findings that are excused.
    #[cfg_attr(feature = "schema", schemars(with = "List<Exception>"))]
    exceptions: Deferred<Arc<Exception>>,
    /// Findings that are excused, in named sets. Being a map, it merges across Helm's values files.
    #[cfg_attr(
        feature = "schema",
        schemars(with = "Option<std::collections::BTreeMap<String, Option<ExceptionSet>>>")
    )]
    exception_sets: Deferred<ExceptionSet>,
    /// Built by the first call of `explain`.
    #[serde(skip)]
    pub(super) index: OnceLock<Index>,
}

keywords! {
    /// What a finding in a pod template does.
    #[derive(Default)]
    pub enum Controllers {
        #[default]
        Deny = "deny",
        Warn = "warn",
        Ignore = "ignore",
    }
}

/// Whose requests are not judged at all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct Exempt {
    /// Patterns for the object's namespace.
    pub namespaces: List<Pattern>,
    /// Patterns for the requesting user.
    pub users: List<Pattern>,
    /// Patterns for any group of the requesting user.
    pub groups: List<Pattern>,
    /// Patterns for the pod's `runtimeClassName`.
    pub runtime_classes: List<Pattern>,
}

/// A kind that is not built in, and holds pod templates.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct CustomWorkload {
    /// The API group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The kind's plural, which the chart needs for its webhook rules.
    pub resource: Option<String>,
    /// Where its pod templates are: keys joined by dots; `*` steps through a list or a map.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub templates: Vec<String>,
}

from_objects_only!(PodSecurity, Exempt, CustomWorkload);

/// Where an entry is: the position of its set, and its own. The list counts as the last set.
pub(super) type Position = (usize, usize);

impl PodSecurity {
    /// The level and version.
    pub fn profile(&self) -> Profile {
        Profile { level: self.level, version: self.version }
    }

    /// The exception sets. Unreadable ones, which make the settings invalid, excuse nothing.
    pub fn exception_sets(&self) -> &[ExceptionSet] {
        self.read_sets().unwrap_or_default()
    }

    fn read_sets(&self) -> Result<&[ExceptionSet], FieldError> {
        self.exception_sets.get(None, |json| read_sets(json, None))
    }

    fn read_list(&self) -> Result<&[Arc<Exception>], FieldError> {
        self.exceptions.get(None, |json| decode::parse(json).map(List::shared))
    }

    /// Whether findings in this namespace only warn.
    pub fn only_warns_in(&self, namespace: &str) -> bool {
        !namespace.is_empty() && any_matches(&self.warn_namespaces, namespace)
    }

    /// Every exception: those of the sets, and then those of the list.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.positions().map(|position| self.entry(position))
    }

    /// The entries for one namespace. Settings that serve one request have their `sets` given here,
    /// and read no more of them than this takes.
    pub(super) fn entries_in(&self, namespace: &str, sets: Option<&RawValue>) -> Vec<Entry<'_>> {
        if sets.is_some() {
            let _ = self.exception_sets.get(sets, |json| read_sets(json, Some(namespace)));
        }
        self.entries().filter(|entry| entry.applies_in(namespace)).collect()
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = Position> {
        let sets = 0..=self.exception_sets().len();
        sets.flat_map(|set| (0..self.exceptions_of(set).len()).map(move |index| (set, index)))
    }

    pub(super) fn entry(&self, (set, index): Position) -> Entry<'_> {
        let (exception, mirrors) = (&self.exceptions_of(set)[index], &self.registry_mirrors);
        Entry { set: self.exception_sets().get(set), index, exception, mirrors }
    }

    fn exceptions_of(&self, set: usize) -> &[Arc<Exception>] {
        let list = || self.read_list().unwrap_or_default();
        self.exception_sets().get(set).map_or_else(list, ExceptionSet::exceptions)
    }

    /// The exceptions that are valid, and can excuse nothing at this level and version.
    pub fn never_matching(&self) -> Vec<FieldError> {
        let of_entries = self.entries().filter_map(|entry| {
            let error = entry.exception.can_match(self.profile()).err()?;
            Some(FieldError { path: entry.path().join(&error.path), ..error })
        });
        let empty_sets = self.exception_sets().iter().filter(|set| set.exceptions().is_empty());
        let problem = "could never match: it has no exceptions";
        let of_sets =
            empty_sets.map(|set| FieldError::new(&set.name, problem).under("exceptionSets"));
        of_entries.chain(of_sets).collect()
    }

    /// Where objects of this kind have their pods: `""` for a Pod, a route such as `spec.template`
    /// for a controller, and nowhere for a kind that is not this policy's business.
    pub fn routes(&self, kind: &GroupKind<'_>) -> Vec<&str> {
        if let Some(route) = built_in_route(kind) {
            return vec![route];
        }
        let entries = self.workloads.iter().filter(|entry| kind.is(&entry.group, &entry.kind));
        let mut routes = Vec::new();
        for route in entries.flat_map(|entry| &entry.templates) {
            if !routes.contains(&route.as_str()) {
                routes.push(route.as_str());
            }
        }
        routes
    }

    pub(super) fn check_settings(&self) -> Result<(), FieldError> {
        self.exempt.check().map_err(|error| error.under("exempt"))?;
        syntax::DNS_LABEL.patterns("warnNamespaces", &self.warn_namespaces)?;
        self.registry_mirrors.check().map_err(|error| error.under("registryMirrors"))?;
        each("workloads", &self.workloads, CustomWorkload::check)?;
        let exceptions = self.read_list().map_err(|error| error.under("exceptions"))?;
        each("exceptions", exceptions, |it| it.check())?;
        let sets = self.read_sets().map_err(|error| error.under("exceptionSets"))?;
        sets.iter().try_for_each(|set| {
            let is_enforced = set.deployers.is_none() || self.controllers == Controllers::Deny;
            let problem =
                "needs controllers: deny, or anybody could write a pod template that uses the set";
            let checked = set.check().and(require(is_enforced, "deployers", problem));
            checked.map_err(|error| error.under(&*set.name).under("exceptionSets"))
        })
    }
}

/// As in Kubernetes, an empty value is never exempt, not even by `*`.
impl Exempt {
    /// The ground on which a whole request is exempt, in the audit annotation's word.
    pub(super) fn request(&self, request: &Request<'_>) -> Option<&'static str> {
        if !request.namespace.is_empty() && any_matches(&self.namespaces, &request.namespace) {
            Some("namespace")
        } else if request.user.is_one_of(&self.users) {
            Some("user")
        } else {
            request.user.is_in(&self.groups).then_some("group")
        }
    }

    pub(super) fn runtime_class(&self, pod: &Pod<'_>) -> bool {
        let name = &pod.spec().runtime_class_name;
        !name.is_empty() && any_matches(&self.runtime_classes, name)
    }

    fn check(&self) -> Result<(), FieldError> {
        syntax::DNS_LABEL.patterns("namespaces", &self.namespaces)?;
        syntax::IDENTITY.patterns("users", &self.users)?;
        syntax::IDENTITY.patterns("groups", &self.groups)?;
        syntax::DNS_SUBDOMAIN.patterns("runtimeClasses", &self.runtime_classes)
    }
}

impl CustomWorkload {
    fn check(&self) -> Result<(), FieldError> {
        syntax::API_GROUP.exact("group", &self.group)?;
        syntax::KIND.exact("kind", &self.kind)?;
        self.resource.iter().try_for_each(|it| syntax::RESOURCE.check("resource", it))?;
        let kind = GroupKind { group: self.group.as_str().into(), kind: self.kind.as_str().into() };
        require(built_in_route(&kind).is_none(), "kind", "is built in, and needs no entry")?;
        alternatives("templates", Some(&self.templates), |route| syntax::ROUTE.check("", route))
    }
}
