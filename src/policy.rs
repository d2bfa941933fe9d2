//! What every policy has in common.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::decode;
use crate::json::ObjectsOnly;
use crate::{FieldError, ObjectView, Request, Verdict};

/// A policy: its settings, and its decision.
pub trait Policy: DeserializeOwned + Default {
    /// How it holds a request's objects.
    type Object<'a>: ObjectView<'a>;

    /// Refuses settings that have the right shape, but could never do what they say.
    fn check(&self) -> Result<(), FieldError>;

    /// Decides, or names the field of the request that it cannot read.
    fn decide<'a>(&self, request: &Request<'a, Self::Object<'a>>) -> Result<Verdict, FieldError>;

    /// Reads and checks settings.
    fn from_json(settings: &str) -> Result<Self, FieldError> {
        let policy = decode::parse::<Option<Self>>(settings)?.unwrap_or_default();
        policy.check()?;
        Ok(policy)
    }

    /// Decides, and denies a request that it cannot read.
    fn review(&self, request: Request<'_>) -> Verdict {
        or_refuse(self.decide(&request.into_view()))
    }
}

pub(crate) fn or_refuse(decision: Result<Verdict, FieldError>) -> Verdict {
    decision.unwrap_or_else(Verdict::unreadable)
}

#[derive(Deserialize)]
#[serde(remote = "Self")]
struct Payload<R, S> {
    request: R,
    settings: Option<S>,
}

impl<'de, R: Deserialize<'de>, S: Deserialize<'de>> Deserialize<'de> for Payload<R, S> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(ObjectsOnly(deserializer))
    }
}

/// Answers Kubewarden's `{"request": ..., "settings": ...}`, in one pass if all of it is readable.
///
/// The host has had the settings checked at its start, so that is not paid for again.
pub fn evaluate<P: Policy>(payload: &[u8]) -> Verdict {
    let Ok(payload) = str::from_utf8(payload) else {
        return Verdict::unreadable(FieldError::new("", "not UTF-8"));
    };
    match serde_json::from_str::<Payload<Request<'_, P::Object<'_>>, P>>(payload) {
        Ok(Payload { request, settings }) => {
            or_refuse(settings.unwrap_or_default().decide(&request))
        }
        Err(_) => or_refuse(evaluate_piecewise::<P>(payload)),
    }
}

/// Leaves the objects unread until the policy asks: a fault may be in one that is not its business.
#[cold]
fn evaluate_piecewise<P: Policy>(payload: &str) -> Result<Verdict, FieldError> {
    let Payload::<Request<'_>, &RawValue> { request, settings } = decode::parse(payload)?;
    Ok(match P::from_json(settings.map_or("null", RawValue::get)) {
        Ok(policy) => policy.review(request),
        Err(error) => Verdict::deny(format!("the policy's settings are not valid: {error}")),
    })
}
