//! Exception sets: the exceptions of one workload or team, under a name.

use std::sync::Arc;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::deployers::Deployers;
use super::exception::Exception;
use super::image::ImagePattern;
use super::packed::{may_name, unpack};
use crate::json::{Map, never_null};
use crate::{FieldError, List, Pattern, decode};

/// Exceptions that share their namespaces, images and containers.
#[derive(Clone, Debug, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields, rename_all = "camelCase")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(!remote))]
pub struct ExceptionSet {
    /// Its key in `exceptionSets`.
    #[serde(skip)]
    pub name: String,
    /// Patterns for the object's namespace. They hold for every entry.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Pattern>", length(min = 1)))]
    pub namespaces: Option<Vec<Pattern>>,
    /// Patterns for the container's image. They hold for every entry.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<ImagePattern>", length(min = 1)))]
    pub images: Option<Vec<ImagePattern>>,
    /// Patterns for the container's name. They hold for every entry.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Pattern>", length(min = 1)))]
    pub containers: Option<Vec<Pattern>>,
    /// Who may use it. Without this key, anybody who may create pods in its namespaces.
    #[serde(default, deserialize_with = "never_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Deployers"))]
    pub deployers: Option<Deployers>,
    /// Why it is needed.
    pub reason: Option<String>,
    /// Who answers for it.
    pub owner: Option<String>,
    /// The date, as YYYY-MM-DD, after which `picket exceptions` fails. It never changes a verdict.
    pub review_by: Option<String>,
    /// What it excuses.
    #[serde(default, deserialize_with = "shared")]
    #[cfg_attr(feature = "schema", schemars(with = "List<Exception>"))]
    exceptions: Vec<Arc<Exception>>,
}

from_objects_only!(ExceptionSet);

impl ExceptionSet {
    /// Whether somebody has put their name or a date to it. No tool makes such a set wider.
    pub fn is_signed(&self) -> bool {
        self.owner.is_some() || self.review_by.is_some()
    }

    /// Its entries. Sets that the chart has packed share equal ones.
    pub fn exceptions(&self) -> &[Arc<Exception>] {
        &self.exceptions
    }
}

fn shared<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Arc<Exception>>, D::Error> {
    List::deserialize(list).map(List::shared)
}

views! {
    struct Scope<'a> {
        namespaces: Option<&'a RawValue>,
    }
}

/// Reads `exceptionSets`, as a map or packed. A set that is null is absent, which is how a later Helm
/// values file removes one. With a namespace, the sets that are plainly for others are left out, since
/// building them would cost more than the verdict.
pub(in crate::pod_security) fn read_sets(
    json: &str,
    namespace: Option<&str>,
) -> Result<Vec<ExceptionSet>, FieldError> {
    if json.starts_with('"') {
        let whole = |(name, set, exceptions)| ExceptionSet { name, exceptions, ..set };
        return Ok(unpack(json, namespace)?.into_iter().map(whole).collect());
    }
    let is_elsewhere = |set: &str, namespace: &str| {
        let list = decode::parse::<Scope<'_>>(set).ok().and_then(|scope| scope.namespaces);
        list.is_some_and(|list| !may_name(list.get(), namespace))
    };
    let mut sets = Vec::new();
    for (name, set) in decode::parse::<Map<'_, &RawValue>>(json)?.0 {
        if set.get() != "null" && !namespace.is_some_and(|own| is_elsewhere(set.get(), own)) {
            let set = decode::parse(set.get()).map_err(|error| error.under(&*name))?;
            sets.push(ExceptionSet { name: name.to_string(), ..set });
        }
    }
    Ok(sets)
}
