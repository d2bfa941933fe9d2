//! CEL validations, which ValidatingAdmissionPolicies and Kyverno's `validate.cel` share.

use itertools::Itertools;
use picket::Operation;
use picket_deploy::Mode;
use serde::Deserialize;

use super::read::{Expression, Named, Reader};
use crate::draft::{Draft, guards};
use crate::request::{Case, Condition, OPERATIONS};
use crate::{Changes, Result, require};

pub const COLLECTION_DELETE: &str =
    "a collection delete has no request.name, and is now judged by the name of each object";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Validation {
    expression: Expression,
    message: Option<String>,
    message_expression: Option<Expression>,
    reason: Option<String>,
}

/// A list of validations, with what they may refer to.
pub struct Validations<'p> {
    pub validations: &'p [Validation],
    pub variables: &'p [Named],
    pub match_conditions: &'p [Named],
    /// The message of a validation that has none.
    pub message: Option<String>,
}

impl Validations<'_> {
    /// The policies that make the same validations in `cases`.
    pub fn drafts(&self, cases: &[Case], mode: Mode, changes: &mut Changes) -> Result<Vec<Draft>> {
        require(!self.validations.is_empty(), "it has no validations")?;
        let (mut apart, mut together) = (Vec::new(), Vec::new());
        let is_matched = |it: &Operation| cases.iter().any(|(call, _)| call.operation == *it);
        for operation in OPERATIONS.into_iter().filter(is_matched) {
            let mut reader = Reader::new(operation, self.variables);
            // A match condition that fails decides, whatever the validations would say.
            let applies = reader.all(self.match_conditions)?.infallible()?;
            let each = self.validations.iter().map(|it| reader.condition(&it.expression));
            let failures: Vec<_> = each.map_ok(|passes| applies.and_not(passes)).try_collect()?;
            if operation == Operation::Delete && reader.reads_request_name {
                // The source fails on it, which denies or passes every object as failurePolicy says.
                changes.either_way(COLLECTION_DELETE);
            }
            let messages = self.validations.iter().map(|it| it.message(&mut reader, changes));
            let messages = messages.map(|own| own.or(self.message.clone())).collect_vec();
            let any_fails = Condition::any(failures.clone());
            for (call, matches) in cases.iter().filter(|(call, _)| call.operation == operation) {
                call.resource.report_missing_namespace(&any_fails, changes);
                let case = |fails| (call.clone(), matches.and(fails));
                apart.extend(failures.iter().map(case).zip(messages.clone()));
                together.push((case(&any_fails), Some(messages.iter().flatten().join("; "))));
            }
        }
        // A singleton's name and namespace may be two validations, of which one alone fits nothing.
        guards::drafts(apart, mode, changes).or_else(|error| {
            changes.note("one policy makes all the validations, and gives all their messages");
            guards::drafts(together, mode, changes).map_err(|_| error)
        })
    }
}

/// A module's message has no way to spell its own placeholder.
pub fn note_placeholder(written: &str, changes: &mut Changes) {
    if written.contains("{name}") {
        changes.note("the {name} in its message now stands for the object's name");
    }
}

impl Validation {
    fn message<'p>(&'p self, reader: &mut Reader<'p>, changes: &mut Changes) -> Option<String> {
        if let Some(reason) = self.reason.as_deref().filter(|&reason| reason != "Forbidden") {
            changes.note(format!("a denial has code 403, not the code of the reason {reason}"));
        }
        match self.message_expression.as_ref().map(|expression| reader.message(expression)) {
            Some(Some(computed)) => return Some(computed),
            Some(None) => changes.note(
                "a messageExpression is not just text around the object's name, so the plain \
                 message or the module's own is given",
            ),
            None => {}
        }
        self.message.clone().inspect(|text| note_placeholder(text, changes))
    }
}
