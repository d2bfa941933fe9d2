//! What the rules of the three guards have in common.

use serde::Deserialize;

use crate::error::require;
use crate::metadata::Metadata;
use crate::request::Side;
use crate::{FieldError, GroupKind, Operation, Pattern, Request, Verdict, quote, syntax};

/// The longest name that most kinds allow.
const LONGEST_NAME: usize = 253;

/// The kinds that a rule is about.
pub(super) struct Kinds<'r> {
    pub(super) group: &'r Pattern,
    pub(super) kind: &'r Pattern,
}

impl Kinds<'_> {
    fn include(&self, kind: &GroupKind<'_>) -> bool {
        self.kind.matches(&kind.kind) && self.group.matches(&kind.group)
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        syntax::API_GROUP.pattern(self.group).map_err(|error| error.under("group"))?;
        syntax::KIND.pattern(self.kind).map_err(|error| error.under("kind"))
    }
}

/// A rule of a guard.
pub(super) trait Rule {
    fn operations(&self) -> &[Operation];

    fn kinds(&self) -> Kinds<'_>;

    /// The message, if the rule denies this request for an object of its kinds.
    fn denial(
        &self,
        request: &Request<'_>,
        object: &Metadata<'_>,
    ) -> Result<Option<String>, FieldError>;
}

/// Denies for the first rule that does. An object is read only if a rule is about its kind.
pub(super) fn enforce<R: Rule>(rules: &[R], request: &Request<'_>) -> Result<Verdict, FieldError> {
    let applies = |rule: &&R| {
        rule.operations().contains(&request.operation) && rule.kinds().include(&request.kind)
    };
    let mut rules = rules.iter().filter(applies).peekable();
    if !request.sub_resource.is_empty() || rules.peek().is_none() {
        return Ok(Verdict::allow());
    }
    let side = if request.operation == Operation::Delete { Side::Old } else { Side::New };
    let object = Metadata::of(request, side)?;
    let denial = rules.find_map(|rule| rule.denial(request, &object).transpose()).transpose()?;
    Ok(denial.map_or_else(Verdict::allow, Verdict::deny))
}

/// Replaces the default message; `{name}` stands for the object's name.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Message(String);

impl Message {
    pub(super) fn about(&self, name: &str) -> String {
        self.0.replace("{name}", &shown(name))
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        require(!self.0.trim().is_empty(), "message", "is empty; leave it out for the default")
    }
}

pub(super) fn shown(name: &str) -> String {
    quote::printable(name, LONGEST_NAME)
}
