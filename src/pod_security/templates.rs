//! Finds the pods in an object: itself, or its templates.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::pod::Pod;
use crate::json::{Key, refuse_list, skip_value};
use crate::{FieldError, FieldPath, GroupKind, Step, decode};

/// Each template under a key holds a copy of it.
const LONGEST_KEY: usize = 253;

/// A built-in kind that is a pod or holds a pod template. Each is served at version `v1`.
#[derive(Clone, Copy, Debug)]
pub struct WorkloadKind {
    /// Empty for the core group.
    pub group: &'static str,
    /// Such as `Deployment`.
    pub kind: &'static str,
    /// The plural, such as `deployments`.
    pub resource: &'static str,
    /// The keys that lead to the pod, joined by dots. Empty for a Pod.
    pub route: &'static str,
}

/// Every built-in kind that pod-security judges.
pub const WORKLOAD_KINDS: [WorkloadKind; 9] = [
    workload("", "Pod", "pods", ""),
    workload("", "PodTemplate", "podtemplates", "template"),
    workload("", "ReplicationController", "replicationcontrollers", "spec.template"),
    workload("apps", "DaemonSet", "daemonsets", "spec.template"),
    workload("apps", "Deployment", "deployments", "spec.template"),
    workload("apps", "ReplicaSet", "replicasets", "spec.template"),
    workload("apps", "StatefulSet", "statefulsets", "spec.template"),
    workload("batch", "CronJob", "cronjobs", "spec.jobTemplate.spec.template"),
    workload("batch", "Job", "jobs", "spec.template"),
];

const fn workload(
    group: &'static str,
    kind: &'static str,
    resource: &'static str,
    route: &'static str,
) -> WorkloadKind {
    WorkloadKind { group, kind, resource, route }
}

/// The route to the pod in a built-in kind: `""` for a Pod, or one such as `spec.template`.
pub fn built_in_route(kind: &GroupKind<'_>) -> Option<&'static str> {
    WORKLOAD_KINDS.iter().find(|it| kind.is(it.group, it.kind)).map(|it| it.route)
}

/// Where the pod templates at the ends of `routes` are. A route that leads nowhere gives none.
pub fn template_paths(object: &Value, routes: &[&str]) -> Result<Vec<FieldPath>, FieldError> {
    let found = along::<IgnoredAny>(routes, |walk| {
        walk.deserialize(object).map_err(|error| FieldError::from_json("", &error))
    })?;
    Ok(found.into_iter().map(|template| template.path).collect())
}

/// A Pod or a pod template, and where in its object it is.
pub(super) type Template<'a> = Located<Pod<'a>>;

/// The same, with the pod read as a `P`.
#[derive(Debug)]
pub(super) struct Located<P> {
    pub path: FieldPath,
    pub pod: P,
}

impl<P> Located<P> {
    pub fn at_root(pod: P) -> Self {
        Self { path: FieldPath::default(), pod }
    }
}

/// The templates at the ends of `routes` in the JSON of an object, each read as a `P`.
pub(super) fn find<'a, P: Deserialize<'a>>(
    object: &'a str,
    routes: &[&str],
) -> Result<Vec<Located<P>>, FieldError> {
    along(routes, |walk| decode::parse_seed(object, walk))
}

/// The same, read as pods. A route that goes one key too far is an error, or it would find no fault.
pub(super) fn pods<'a>(object: &'a str, routes: &[&str]) -> Result<Vec<Template<'a>>, FieldError> {
    let templates = find::<Pod<'_>>(object, routes)?;
    let problem = "is a pod spec, where a pod template with a spec is expected";
    match templates.iter().find(|it| it.pod.spec.is_none() && it.pod.containers.is_some()) {
        Some(Located { path, .. }) => {
            Err(FieldError { path: path.clone(), problem: problem.into() })
        }
        None => Ok(templates),
    }
}

/// Has `run` take a walk along each route. A template that several routes reach is given once.
fn along<P>(
    routes: &[&str],
    run: impl Fn(Walk<'_, P>) -> Result<(), FieldError>,
) -> Result<Vec<Located<P>>, FieldError> {
    let mut found = Vec::new();
    for route in routes {
        run(Walk::new(route, &mut found))?;
    }
    if routes.len() > 1 {
        found.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        found.dedup_by(|one, other| one.path == other.path);
    }
    Ok(found)
}

/// Follows the rest of a route: keys joined by dots, where `*` is every item of a list or map.
pub(super) struct Walk<'w, P> {
    route: &'w str,
    path: FieldPath,
    found: &'w mut Vec<Located<P>>,
}

impl<'w, P> Walk<'w, P> {
    pub fn new(route: &'w str, found: &'w mut Vec<Located<P>>) -> Self {
        Self { route, path: FieldPath::default(), found }
    }

    fn next_key(&self) -> &'w str {
        self.route.split('.').next().unwrap_or_default()
    }

    fn descend(&mut self, step: Step) -> Walk<'_, P> {
        let route = self.route.split_once('.').map_or("", |(_, rest)| rest);
        Walk { route, path: self.path.join(&FieldPath(vec![step])), found: self.found }
    }
}

impl<'a, P: Deserialize<'a>> DeserializeSeed<'a> for Walk<'_, P> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        if !self.route.is_empty() {
            return deserializer.deserialize_any(self);
        }
        let pod = Option::<P>::deserialize(deserializer)?;
        self.found.extend(pod.map(|pod| Located { path: self.path, pod }));
        Ok(())
    }
}

impl<'a, P: Deserialize<'a>> Visitor<'a> for Walk<'_, P> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.next_key() == "*" { "a list or a map" } else { "a map" })
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        let wanted = self.next_key();
        while let Some(Key(key)) = map.next_key()? {
            if wanted == "*" && key.len() > LONGEST_KEY {
                return Err(de::Error::custom("has a key of more than 253 bytes"));
            } else if wanted == "*" || wanted == key {
                map.next_value_seed(self.descend(Step::Key(key.into())))?;
            } else {
                skip_value(&mut map)?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<(), A::Error> {
        if self.next_key() != "*" {
            return refuse_list(list, &self);
        }
        let mut index = 0;
        while list.next_element_seed(self.descend(index.into()))?.is_some() {
            index += 1;
        }
        Ok(())
    }
}
