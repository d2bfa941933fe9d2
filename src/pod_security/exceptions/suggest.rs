//! The narrowest exception for a finding.

use serde::Serialize;

use super::image::ImagePattern;
use super::value::ValuePattern;
use crate::pod_security::pod::Member;
use crate::pod_security::scan::Hit;
use crate::pod_security::{Control, Place};
use crate::{Pattern, syntax};

/// An entry for `exceptions` that is valid, and excuses one finding. A list is empty, and left out,
/// where the object has nothing that settings could name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "these are the keys of an exception")]
pub struct Suggestion {
    pub control: Control,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<String>,
    pub applies_to: Vec<Place>,
    pub fields: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Option<String>>,
}

impl Suggestion {
    pub(in crate::pod_security) fn for_hit(hit: &Hit<'_>, namespace: &str) -> Self {
        let everyone = || hit.template.pod.spec().members().collect();
        let members: Vec<_> = hit.member.map_or_else(everyone, |member| vec![member]);
        let is_label = |name: &str| syntax::DNS_LABEL.pattern(&Pattern::from(name)).is_ok();
        let is_image = |image: &str| ImagePattern::from(image.to_owned()).check().is_ok();
        let value = hit.value.text().map(|text| literal(&text));
        let is_possible =
            value.clone().map_or_else(ValuePattern::default, Into::into).could_match(hit.field);
        Self {
            control: hit.field.control,
            namespaces: all_or_none([namespace].into_iter(), is_label),
            images: all_or_none(members.iter().map(|it| &*it.container.image), is_image),
            containers: all_or_none(members.iter().copied().map(Member::name), is_label),
            applies_to: vec![hit.place()],
            fields: vec![hit.field.name.to_owned()],
            values: if is_possible { vec![value] } else { Vec::new() },
        }
    }
}

fn all_or_none<'t>(
    texts: impl Iterator<Item = &'t str>,
    is_valid: fn(&str) -> bool,
) -> Vec<String> {
    let mut patterns: Vec<String> = texts.map(literal).collect();
    patterns.sort_unstable();
    patterns.dedup();
    if patterns.iter().all(|pattern| is_valid(pattern)) { patterns } else { Vec::new() }
}

/// Patterns have no escape, so the nearest to a literal `*` is any one character.
fn literal(text: &str) -> String {
    text.replace('*', "?")
}
