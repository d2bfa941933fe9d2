//! What every policy has in common.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::cluster::Offline;
use crate::{Cluster, FieldError, Request, Verdict, decode};

/// A policy: its settings, and its decision.
pub trait Policy: DeserializeOwned + Default {
    /// Refuses settings that have the right shape, but could never do what they say.
    fn check(&self) -> Result<(), FieldError>;

    /// Decides, or names the field of the request that it cannot read.
    fn decide(&self, request: &Request<'_>, cluster: &dyn Cluster) -> Result<Verdict, FieldError>;

    /// Decides on a whole payload, if the policy has a quicker way to read that one.
    fn decide_payload(_payload: &str, _: &dyn Cluster) -> Option<Result<Verdict, FieldError>> {
        None
    }

    /// Reads and checks settings.
    fn from_json(settings: &str) -> Result<Self, FieldError> {
        let policy = decode::parse::<Option<Self>>(settings)?.unwrap_or_default();
        policy.check()?;
        Ok(policy)
    }

    /// Decides without a cluster, and denies a request that it cannot read.
    fn review(&self, request: Request<'_>) -> Verdict {
        self.decide(&request, &Offline).unwrap_or_else(Verdict::unreadable)
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a map")]
struct Payload<'a, P> {
    #[serde(borrow)]
    request: Request<'a>,
    /// Boxed, since each move would take their size in stack again.
    settings: Option<Box<P>>,
}

/// Answers Kubewarden's `{"request": ..., "settings": ...}`.
///
/// The host has had the settings checked at its start, so that is not paid for again.
pub fn evaluate<P: Policy>(payload: &[u8], cluster: &dyn Cluster) -> Verdict {
    let payload = str::from_utf8(payload).map_err(|_| FieldError::new("", "not UTF-8"));
    let decision = payload.and_then(|payload| {
        P::decide_payload(payload, cluster).unwrap_or_else(|| {
            let Payload::<P> { request, settings } = decode::parse(payload)?;
            request.check().map_err(|error| error.under("request"))?;
            settings.unwrap_or_default().decide(&request, cluster)
        })
    });
    decision.unwrap_or_else(|mut error| {
        if error.path.first() != Some(&"settings".into()) {
            return Verdict::unreadable(error);
        }
        error.path.0.remove(0);
        Verdict::deny(format!("the policy's settings are not valid: {error}"))
    })
}
