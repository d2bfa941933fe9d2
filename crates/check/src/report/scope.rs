//! The keys that confine an exception to some containers.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::{ExceptionSet, Suggestion};
use serde::Serialize;

/// The scope of each exception set of each policy, by the names of both.
pub type ExceptionSets = BTreeMap<String, BTreeMap<String, Scope>>;

/// Patterns for each key. An empty list stands for a key that is not given, and admits everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Scope {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) namespaces: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) images: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) containers: BTreeSet<String>,
}

impl Scope {
    pub(crate) fn of(Suggestion { namespaces, images, containers, .. }: &Suggestion) -> Self {
        Self { namespaces: texts(namespaces), images: texts(images), containers: texts(containers) }
    }

    pub(crate) fn of_set(
        ExceptionSet { namespaces, images, containers, .. }: &ExceptionSet,
    ) -> Self {
        Self {
            namespaces: texts(namespaces.iter().flatten()),
            images: texts(images.iter().flatten()),
            containers: texts(containers.iter().flatten()),
        }
    }

    /// Each key with its list.
    pub(crate) fn lists(&self) -> [(&'static str, &BTreeSet<String>); 3] {
        [
            ("namespaces", &self.namespaces),
            ("images", &self.images),
            ("containers", &self.containers),
        ]
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.namespaces.extend(other.namespaces);
        self.images.extend(other.images);
        self.containers.extend(other.containers);
    }

    /// Whether this scope admits all that `other` does, as far as equal patterns show it.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let mut pairs = self.lists().into_iter().zip(other.lists());
        pairs.all(|((_, own), (_, other))| own.is_empty() || own.is_superset(other))
    }

    /// What an entry with this scope must say itself, in a set with the scope `set`.
    pub(crate) fn within(&self, set: &Self) -> Self {
        let unless_equal =
            |own: &BTreeSet<_>, of_set| if own == of_set { BTreeSet::new() } else { own.clone() };
        Self {
            namespaces: unless_equal(&self.namespaces, &set.namespaces),
            images: unless_equal(&self.images, &set.images),
            containers: unless_equal(&self.containers, &set.containers),
        }
    }
}

fn texts(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> BTreeSet<String> {
    patterns.into_iter().map(|pattern| pattern.as_ref().to_owned()).collect()
}
