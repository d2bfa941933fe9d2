//! The PolicyExceptions of ValidatingPolicies, which say in CEL what they excuse.

use std::time::SystemTime;

use jiff::Timestamp;
use picket::Operation;
use picket_yaml::objects::Object;
use serde::Deserialize;

use super::exceptions::{ONLY_SOME_WRITES, blame};
use crate::cel::{Named, Reader};
use crate::fields::{parse, without};
use crate::request::Condition;
use crate::stock::Excuse;
use crate::{Changes, Result, RuleError, require};

/// The fields that have no bearing on what is excused.
const IGNORED: [&str; 4] = ["evaluationMode", "policyRefs", "properties", "reportResult"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    match_conditions: Vec<Named>,
    images: Vec<String>,
    allowed_values: Vec<String>,
    expires_at: Option<String>,
}

/// An exception that makes Kyverno skip its policies.
pub struct CelException<'o> {
    object: &'o Object,
    match_conditions: Vec<Named>,
    expiry: Option<Timestamp>,
}

impl<'o> CelException<'o> {
    /// Reads an exception. Gives nothing for one that excuses nothing at the time `now`.
    pub fn read(
        object: &'o Object,
        now: SystemTime,
        changes: &mut Changes,
    ) -> Result<Option<Self>> {
        let spec: Spec = blame(object, parse(&without(&object.value["spec"], &IGNORED)))?;
        let expiry = spec.expires_at.map(|text| text.parse::<Timestamp>()).transpose();
        let expiry = blame(object, expiry.or(Err(RuleError::invalid("expiresAt is not a time"))))?;
        if let Some(time) = expiry.filter(|&time| SystemTime::from(time) < now) {
            changes.note(format!("{object} expired at {time}, and is dropped"));
            return Ok(None);
        }
        if !spec.images.is_empty() || !spec.allowed_values.is_empty() {
            changes.note(format!(
                "as in Kyverno, {object} has no effect: images and allowedValues count only for a \
                 policy that reads them"
            ));
            return Ok(None);
        }
        expiry.inspect(|time| changes.looser(format!("{object} no longer expires at {time}")));
        Ok(Some(Self { object, match_conditions: spec.match_conditions, expiry }))
    }

    /// When the exception applies to an operation.
    pub fn condition(&self, operation: Operation, changes: &mut Changes) -> Result<Condition> {
        blame(self.object, Reader::new(operation, &[]).exception(&self.match_conditions, changes))
    }

    /// The exception as one of a stock rule.
    pub fn excuse(&self, changes: &mut Changes) -> Result<Excuse<'o>> {
        let condition = self.condition(Operation::Create, changes)?;
        let is_for_both = condition == self.condition(Operation::Update, changes)?;
        blame(self.object, require(is_for_both, ONLY_SOME_WRITES))?;
        let review_by = self.expiry.map(|time| time.strftime("%F").to_string());
        Ok(Excuse { object: self.object, condition, review_by })
    }
}
