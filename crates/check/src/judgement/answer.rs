//! What one policy says of one object and of its Pods.

use std::ops::Deref;

use picket::pod_security::{Finding, IgnoredField, Suggestion};
use picket::{FieldError, FieldPath, Module};
use picket_deploy::Mode;
use serde::Serialize;
use serde_json::value::RawValue;

/// What one policy says of one object, and of the Pods that it would produce.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// The policy's name, or that of the part of Kubernetes that answers.
    pub policy: String,
    /// The policy's module.
    pub module: Option<Module>,
    /// Whether the answer is a policy's or Kubernetes' own.
    pub enforcer: Enforcer,
    /// The policy's mode.
    pub mode: Mode,
    /// Whether the cluster would admit the object and its Pods.
    pub allowed: bool,
    /// Why the policy objects to the object, or else to its Pods. Empty if it does not.
    pub message: String,
    /// What the policy says of the Pods, where that is not what it says of the object.
    pub pod_message: String,
    /// The findings of pod-security that no exception excuses.
    pub objections: Vec<Objection>,
    /// The findings that an exception excuses, with their paths in the object.
    pub excused: Vec<Finding>,
    /// Whether those name only some of the exceptions that apply.
    pub(crate) is_abridged: bool,
    /// Whether the policy could not read the object, and so has none of its findings.
    pub(crate) is_unreadable: bool,
    /// Whether an exemption hides a finding.
    pub is_exempt: bool,
    /// Why no exception could help with any of the objections, if that is so.
    pub beyond_exceptions: Option<String>,
    /// Whether an operator writes the pods, or their template. Nobody here knows its account.
    pub(crate) is_by_operator: bool,
    /// What had to be assumed for the policy to apply.
    pub assumptions: Vec<String>,
    /// The warnings that the user would see, but for those that repeat an objection.
    pub warnings: Vec<String>,
    /// The unknown and the misplaced fields of its security contexts.
    pub ignored_fields: Vec<IgnoredField>,
    /// How the policy changes the object, or else the first of its Pods that it changes.
    pub mutation: Option<Mutation>,
    /// What to point at when there are no objections: the object's name, or an unreadable field.
    pub field: FieldPath,
}

/// A finding that no exception excuses. Its path and its fix start at the object.
#[derive(Clone, Debug)]
pub struct Objection {
    pub(crate) finding: Finding,
    /// Whether only the Pods that the object would produce have it.
    pub is_pod_only: bool,
    /// The field from which the API server derives this one, if the object itself lacks it.
    pub(crate) derived_from: Option<FieldPath>,
    /// Whether the object names no namespace, and an exception would keep it from its fix in some.
    pub(crate) may_be_excused: bool,
}

/// The part of a cluster that gives an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Enforcer {
    /// One of the policies.
    #[default]
    Policy,
    /// Kubernetes' own admission, which follows the Namespace's labels. Only refusals are reported.
    PodSecurityAdmission,
    /// The API server's validation. Only refusals are reported.
    Validation,
}

/// An object before and after a policy has changed it.
#[derive(Clone, Debug)]
pub struct Mutation {
    /// What the policy was sent.
    pub before: Box<RawValue>,
    /// What it made of that.
    pub after: Box<RawValue>,
    /// Whether it is a Pod that the object would produce.
    pub is_pod_only: bool,
}

impl Answer {
    /// Whether the policy objects, be it only with a warning.
    pub fn objects(&self) -> bool {
        !self.message.is_empty()
    }

    /// The warnings that the message does not repeat, such as those about misplaced fields.
    pub fn further_warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str).filter(|it| !self.message.contains(it))
    }

    /// The objections, and then the excused findings.
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.objections.iter().map(|objection| &objection.finding).chain(&self.excused)
    }

    /// Whether it has a finding, be it excused.
    pub fn has_findings(&self) -> bool {
        self.findings().next().is_some()
    }

    /// Whether it objects to something for which no exception can be suggested.
    pub fn lacks_suggestion(&self) -> bool {
        let mut suggestions = self.objections.iter().map(|it| self.suggestion(it));
        self.objects() && (self.objections.is_empty() || suggestions.any(|it| it.is_err()))
    }

    /// The narrowest exception for one of the objections, or why there is none.
    pub fn suggestion<'a>(&self, objection: &'a Objection) -> Result<&'a Suggestion, String> {
        match &self.beyond_exceptions {
            Some(reason) => Err(reason.clone()),
            None if !objection.excusing.is_empty() => {
                Err("a set excuses the finding already, but only for its deployers".into())
            }
            None => objection.suggestion.as_ref().map_err(ToString::to_string),
        }
    }

    /// The API server's refusal of an object that is not valid.
    pub(crate) fn invalid(error: FieldError) -> Self {
        Self {
            policy: "the API server".into(),
            enforcer: Enforcer::Validation,
            message: format!("the object is invalid: {error}"),
            field: error.path,
            ..Self::default()
        }
    }
}

impl Objection {
    /// The field that a person would edit.
    pub fn written_path(&self) -> &FieldPath {
        self.derived_from.as_ref().unwrap_or(&self.finding.path)
    }
}

impl Deref for Objection {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.finding
    }
}
