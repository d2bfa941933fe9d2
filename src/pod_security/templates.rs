//! Finds the pods in an object: itself, or its templates.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::pod::Pod;
use crate::Step;
use crate::json::{self, Key, skip_value};
use crate::{FieldError, FieldPath, GroupKind, ObjectView, Text};

/// Each template under a key holds a copy of it.
const LONGEST_KEY: usize = 253;

/// The built-in kinds, and the route to the pod in each.
const BUILT_IN: [(&str, &str, &str); 9] = [
    ("", "Pod", ""),
    ("apps", "Deployment", "spec.template"),
    ("apps", "ReplicaSet", "spec.template"),
    ("apps", "StatefulSet", "spec.template"),
    ("apps", "DaemonSet", "spec.template"),
    ("batch", "Job", "spec.template"),
    ("batch", "CronJob", "spec.jobTemplate.spec.template"),
    ("", "ReplicationController", "spec.template"),
    ("", "PodTemplate", "template"),
];

/// The route to the pod in a built-in kind: `""` for a Pod, or one such as `spec.template`.
pub fn built_in_route(kind: &GroupKind<'_>) -> Option<&'static str> {
    BUILT_IN.iter().find(|(group, name, _)| kind.is(group, name)).map(|(_, _, route)| *route)
}

/// A pod, and where it was found.
#[derive(Debug)]
pub(super) struct Template<'a> {
    pub path: Vec<Step<Text<'a>>>,
    pub pod: Pod<'a>,
}

impl Template<'_> {
    pub fn steps(&self) -> impl Iterator<Item = Step<&str>> {
        self.path.iter().map(Step::as_borrowed)
    }

    /// A route that goes one key too far would otherwise find no fault in anything.
    pub fn check(&self) -> Result<(), FieldError> {
        if self.pod.spec.is_some() || self.pod.containers.is_none() {
            return Ok(());
        }
        let path = FieldPath(self.steps().map(Step::from).collect());
        let problem = "is a pod spec, where a pod template with a spec is expected".into();
        Err(FieldError { path, problem })
    }
}

/// An object that may hold pods. Built-in kinds are read in the same pass as their request; where
/// the others keep their templates is in the settings, which come last.
pub struct Workload<'a>(Content<'a>);

enum Content<'a> {
    Read(Vec<Template<'a>>),
    Raw(&'a RawValue),
}

impl<'a> From<&'a RawValue> for Workload<'a> {
    fn from(json: &'a RawValue) -> Self {
        Self(Content::Raw(json))
    }
}

impl<'a> ObjectView<'a> for Workload<'a> {
    fn read<D: Deserializer<'a>>(kind: &GroupKind<'_>, object: D) -> Result<Self, D::Error> {
        let Some(route) = built_in_route(kind) else {
            return <&RawValue>::deserialize(object).map(Self::from);
        };
        let mut search = Search::default();
        Walk { route, search: &mut search }.deserialize(object)?;
        Ok(Self(Content::Read(search.found)))
    }
}

impl<'a> Workload<'a> {
    /// The templates at the ends of `routes`. A route that leads nowhere gives none.
    pub(super) fn templates<'w>(
        &'w self,
        routes: &[&str],
        store: &'w mut Vec<Template<'a>>,
    ) -> Result<&'w [Template<'a>], FieldError> {
        let json = match &self.0 {
            Content::Read(templates) => return Ok(templates),
            Content::Raw(json) => json.get(),
        };
        let mut search = Search::default();
        for route in routes {
            json::parse_seed(json, Walk { route, search: &mut search })?;
        }
        *store = search.found;
        if routes.len() > 1 {
            // Routes may overlap.
            store.sort_unstable_by(|one, other| one.path.cmp(&other.path));
            store.dedup_by(|one, other| one.path == other.path);
        }
        Ok(store)
    }
}

#[derive(Default)]
struct Search<'a> {
    path: Vec<Step<Text<'a>>>,
    found: Vec<Template<'a>>,
}

/// Follows the rest of a route: keys joined by dots, where `*` is every item of a list or map.
struct Walk<'s, 'a> {
    route: &'s str,
    search: &'s mut Search<'a>,
}

impl<'s, 'a> Walk<'s, 'a> {
    fn next_key(&self) -> &'s str {
        self.route.split('.').next().unwrap_or_default()
    }

    fn descend<T>(&mut self, step: Step<Text<'a>>, read: impl FnOnce(Walk<'_, 'a>) -> T) -> T {
        let route = self.route.split_once('.').map_or("", |(_, rest)| rest);
        self.search.path.push(step);
        let result = read(Walk { route, search: self.search });
        self.search.path.pop();
        result
    }
}

impl<'a> DeserializeSeed<'a> for Walk<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        if !self.route.is_empty() {
            return deserializer.deserialize_any(self);
        }
        if let Some(pod) = Option::<Pod<'a>>::deserialize(deserializer)? {
            self.search.found.push(Template { path: self.search.path.clone(), pod });
        }
        Ok(())
    }
}

impl<'a> Visitor<'a> for Walk<'_, 'a> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.next_key() == "*" { "a list or a map" } else { "a map" })
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        let wanted = self.next_key();
        while let Some(key) = map.next_key_seed(Key)? {
            if wanted == "*" && key.len() > LONGEST_KEY {
                return Err(de::Error::custom("has a key of more than 253 bytes"));
            } else if wanted == "*" || *wanted == *key {
                self.descend(Step::Key(key), |walk| map.next_value_seed(walk))?;
            } else {
                skip_value(&mut map)?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<(), A::Error> {
        if self.next_key() != "*" {
            return json::refuse_list(list, &self);
        }
        let mut index = 0;
        while self.descend(Step::Index(index), |walk| list.next_element_seed(walk))?.is_some() {
            index += 1;
        }
        Ok(())
    }
}
