//! The narrowest exception for a finding.

use std::fmt;

use serde::Serialize;

use super::{Exception, Reach, ValuePattern, image};
use crate::pod_security::violation::Violation;
use crate::pod_security::{Control, Place, PodSecurity};
use crate::sorted::distinct;
use crate::{is_glob, quote, syntax};

const LONGEST_SHOWN: usize = 200;

/// An entry for `exceptions` that is valid and excuses one finding. It has every narrowing key, and names
/// images without tag or digest, so that it outlives an upgrade.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "these are the keys of an exception")]
pub struct Suggestion {
    pub control: Control,
    pub namespaces: Vec<String>,
    pub images: Vec<String>,
    pub containers: Vec<String>,
    pub applies_to: Vec<Place>,
    pub fields: Vec<String>,
    pub values: Vec<Option<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
}

/// A part of an object that no exception can name exactly, such as a placeholder. Leaving its key
/// out would excuse every other workload too, so nothing is suggested.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unnameable {
    /// What the part is: `namespace`, `image`, `container name` or `value`.
    pub part: &'static str,
    /// The part as it is written. Empty if the object lacks it.
    pub text: String,
}

impl fmt::Display for Unnameable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (part, text) = (self.part, quote::printable(&self.text, LONGEST_SHOWN));
        if text.is_empty() {
            write!(formatter, "there is no {part} to name")?;
        } else {
            write!(formatter, "the {part} \"{text}\" is a placeholder or cannot be named exactly")?;
        }
        write!(formatter, ", and an exception without it would excuse every {part}")
    }
}

impl PodSecurity {
    pub(in crate::pod_security) fn suggest(
        &self,
        violation: &Violation<'_>,
        namespace: &str,
    ) -> Result<Suggestion, Unnameable> {
        // The original's name also serves clusters with another mirror, or with none.
        let original = |image: &str| self.registry_mirrors.originals(image).into_iter().next();
        let images = violation.containers().map(|it| &*it.spec.image);
        let images = Vec::from_iter(images.map(|it| original(it).unwrap_or_else(|| it.to_owned())));
        let names = violation.containers().map(|it| it.name());
        Ok(Suggestion {
            control: violation.field.control,
            namespaces: name_all("namespace", [namespace].into_iter(), label)?,
            images: name_all("image", images.iter().map(String::as_str), image::repository)?,
            containers: name_all("container name", names, label)?,
            applies_to: vec![violation.place()],
            fields: vec![violation.field.name.to_owned()],
            values: vec![value(violation)?],
            read_only: violation.only_reads(),
        })
    }
}

impl Suggestion {
    /// How far it reaches.
    pub fn reach(&self) -> Reach {
        let values = self.values.iter().map(|it| it.clone().map(Into::into).unwrap_or_default());
        let exception = Exception {
            control: self.control,
            namespaces: None,
            images: None,
            containers: None,
            applies_to: None,
            fields: Some(self.fields.clone()),
            values: Some(values.collect()),
            read_only: self.read_only,
            reason: None,
        };
        exception.reach()
    }
}

fn label(name: &str) -> Option<&str> {
    syntax::DNS_LABEL.exact("", name).is_ok().then_some(name)
}

fn name_all<'t>(
    part: &'static str,
    texts: impl Iterator<Item = &'t str>,
    name: fn(&str) -> Option<&str>,
) -> Result<Vec<String>, Unnameable> {
    let unnameable = |text: &str| Unnameable { part, text: text.to_owned() };
    let names = texts.map(|text| name(text).map(str::to_owned).ok_or_else(|| unnameable(text)));
    let names = distinct(names.collect::<Result<Vec<_>, _>>()?);
    if names.is_empty() { Err(unnameable("")) } else { Ok(names) }
}

/// Patterns have no escape, so a value with a wildcard in it would stand for others too.
fn value(violation: &Violation<'_>) -> Result<Option<String>, Unnameable> {
    let Some(text) = violation.value.text().map(String::from) else { return Ok(None) };
    let is_exact = !is_glob(&text)
        && !syntax::has_placeholder(&text)
        && ValuePattern::from(text.clone()).could_match(violation.field);
    if is_exact { Ok(Some(text)) } else { Err(Unnameable { part: "value", text }) }
}
