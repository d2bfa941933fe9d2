//! Findings as data, for tools that show them in place.

use super::exceptions::{Suggestion, Unnameable};
use super::field::Value;
use super::violation::Violation;
use super::{Control, Place};
use crate::FieldPath;

/// One value of one field that a control objects to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The control that objects.
    pub control: Control,
    /// Whom it is about.
    pub place: Place,
    /// The container's name, unless it is about the pod.
    pub container: Option<String>,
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
    /// What it means for the request.
    pub standing: Standing,
    /// The positions in `exceptions` of all the entries that excuse it.
    pub excused_by: Vec<usize>,
    /// The narrowest exception that excuses it, or why there is none.
    pub suggestion: Result<Suggestion, Unnameable>,
}

/// What a finding means for its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It denies the request.
    Denies,
    /// It is a warning: the old template had it too, or `controllers` is `warn`.
    Warns,
    /// An exception excuses it.
    Excused,
    /// The namespace, user, group or runtime class is exempt.
    Exempt,
}

impl Finding {
    pub(super) fn new(
        violation: &Violation<'_>,
        standing: Standing,
        by: Vec<usize>,
        namespace: &str,
    ) -> Self {
        let mut path = FieldPath::default();
        violation.walk(&mut |step| path.0.push(step.into()));
        Self {
            control: violation.field.control,
            place: violation.place(),
            container: violation.container.map(|container| container.name().to_owned()),
            field: violation.field.name,
            path,
            value: violation.value.text().map(Into::into),
            remedy: violation.remedy,
            lacks: if let Value::Lacks(entry) = violation.value { Some(entry) } else { None },
            standing,
            excused_by: by,
            suggestion: Suggestion::for_violation(violation, namespace),
        }
    }
}
