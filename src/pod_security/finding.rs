//! Findings as data, for tools that show them in place.

use std::ptr;
use std::sync::Arc;

use super::exceptions::{Entry, ExceptionId, RegistryMirrors, Suggestion, Unnameable, near_miss};
use super::field::Value;
use super::fix::Fix;
use super::fixer::{FixOrReason, fixes};
use super::rating::{Rated, Rating, Standing};
use super::sender::refusal;
use super::templates::Template;
use super::{Control, IgnoredField, Place, Platform};
use crate::{FieldPath, Request, Verdict};

/// A verdict, and what is behind it.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// What the module would answer.
    pub verdict: Verdict,
    /// Every finding, excused ones included.
    pub findings: Vec<Finding>,
    /// The fields that have no effect, but for those of exempt pods.
    pub ignored_fields: Vec<IgnoredField>,
    /// Whether further entries may excuse the findings, beside those that they name.
    pub is_abridged: bool,
}

/// One value of one field that a control objects to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The control that objects.
    pub control: Control,
    /// Whom it is about.
    pub place: Place,
    /// The container's name, unless it is about the pod.
    pub container: Option<String>,
    /// The container's image, unless it is about the pod.
    pub image: Option<String>,
    /// The field, as an exception names it: `securityContext.capabilities.add`.
    pub field: &'static str,
    /// The field's full path in the object. If the field is not set, its last steps lead nowhere.
    pub path: FieldPath,
    /// `None` if the field is not set.
    pub value: Option<String>,
    /// The entry that a list lacks, if the list is set. `value` is `None` then.
    pub lacks: Option<&'static str>,
    /// What to do about it.
    pub remedy: &'static str,
    /// The change that removes it, if one is known. Several findings may share one.
    pub fix: Option<Fix>,
    /// Why it has no fix, if such findings usually have one.
    pub why_left: Option<&'static str>,
    /// The nodes that its pod may run on.
    pub platform: Arc<Platform>,
    /// What it means for the request.
    pub standing: Standing,
    /// All the entries that excuse it. If it stands all the same, they are for other senders.
    pub excusing: Arc<[ExceptionId]>,
    /// Why the exception that comes closest does not excuse it. There is at most one such text.
    pub near_misses: Vec<String>,
    /// The narrowest exception that excuses it, or why there is none.
    pub suggestion: Result<Suggestion, Unnameable>,
}

/// Every finding of a rating, in its order.
pub(super) fn all<'p, O>(
    rating: &mut Rating<'p>,
    request: &Request<'_, O>,
    mirrors: &RegistryMirrors,
) -> Vec<Finding> {
    let Rating { findings, matcher, .. } = rating;
    let mut last_pod: Option<(&Template<'_>, Arc<Platform>)> = None;
    let finding =
        |(rated @ &Rated { ref violation, standing, .. }, fix): (&Rated<'p>, FixOrReason)| {
            let template = violation.template;
            last_pod.take_if(|(last, _)| !ptr::eq(*last, template));
            let (_, platform) = last_pod
                .get_or_insert_with(|| (template, Platform::of(template.pod.spec()).into()));
            let (excusing, nearly) = match (standing, matcher.as_mut()) {
                (_, Some(matcher)) if rated.is_excusable() => {
                    let withheld = rated.set().filter(|_| standing != Standing::Excused);
                    let why = withheld.map(|set| refusal(set, &request.user).join("; "));
                    (matcher.excusing(violation, |_| false), why)
                }
                (Standing::Denies | Standing::Warns, Some(matcher)) => {
                    (Vec::new(), near_miss(matcher, violation))
                }
                _ => (Vec::new(), None),
            };
            Finding {
                control: violation.field.control,
                place: violation.place(),
                container: violation.container.map(|it| it.name().to_owned()),
                image: violation.container.map(|it| it.spec.image.to_string()),
                field: violation.field.name,
                path: violation.field_path(),
                value: violation.value.text().map(Into::into),
                lacks: if let Value::Lacks(entry) = violation.value { Some(entry) } else { None },
                remedy: violation.remedy,
                why_left: fix.as_ref().err().copied().flatten(),
                fix: fix.ok(),
                platform: Arc::clone(platform),
                standing,
                excusing: excusing.iter().map(Entry::id).collect(),
                near_misses: Vec::from_iter(nearly),
                suggestion: Suggestion::for_violation(violation, &request.namespace, mirrors),
            }
        };
    findings.iter().zip(fixes(findings, true)).map(finding).collect()
}
