//! Tells from a Kubewarden policy's status whether its present spec is really in force.
//!
//! `policyStatus` stays `active` through any edit. The condition `PolicyActive` turns false while
//! the policy server rolls, but it has no `observedGeneration`, so just after a write it is still
//! about the old spec.

use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

/// The time that a running controller gets to notice a write, and to turn `PolicyActive` false.
const REACTION: Duration = Duration::from_secs(3);
const FINALIZER: &str = "kubewarden.io/finalizer";

/// The fields of a spec that the policy server loads. A change of any other does not roll it.
const LOADED_FIELDS: [&str; 8] = [
    "contextAwareResources",
    "expression",
    "message",
    "mode",
    "module",
    "policies",
    "settings",
    "timeoutEvalSeconds",
];

/// What this run did to a policy's spec.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpecChange {
    None,
    /// Only the webhook changes, and the controller had reported on the spec before.
    Webhook,
    /// The policy server must roll out.
    Rollout,
}

impl SpecChange {
    pub fn between(live: &DynamicObject, planned: &Value) -> Self {
        let spec = &live.data["spec"];
        if LOADED_FIELDS.iter().any(|key| spec[key] != planned[key]) {
            Self::Rollout
        } else if spec != planned && report_lag(live).is_some() {
            Self::Webhook
        } else {
            Self::None
        }
    }
}

/// Follows one policy through repeated readings.
pub struct Activation {
    /// Whether it protected before this run, with the same spec.
    pub is_established: bool,
    change: SpecChange,
    has_rolled: bool,
    active_since: Option<Instant>,
}

impl Activation {
    pub fn after(change: SpecChange, has_protected: bool) -> Self {
        let is_established = has_protected && change == SpecChange::None;
        Self { is_established, change, has_rolled: false, active_since: None }
    }

    /// Takes the next reading, and says whether the policy protects with its present spec.
    pub fn is_complete(&mut self, live: &DynamicObject, now: Instant) -> bool {
        let mut conditions = live.data["status"]["conditions"].as_array().into_iter().flatten();
        let is_rolling =
            conditions.any(|it| it["type"] == "PolicyActive" && it["status"] != "True");
        if is_rolling || !has_protected(live) {
            self.has_rolled |= is_rolling;
            self.active_since = None;
            return false;
        }
        let lag = report_lag(live);
        let is_first_spec = live.metadata.generation == Some(1);
        let is_steady = now - *self.active_since.get_or_insert(now) >= REACTION;
        is_first_spec
            || self.has_rolled
            || lag.is_some_and(|lag| lag > REACTION)
            || match self.change {
                SpecChange::None => is_steady && lag.is_some(),
                SpecChange::Webhook => is_steady,
                SpecChange::Rollout => false,
            }
    }
}

/// For the spec or the status of one of Kubewarden's policies.
pub fn protects(part: &Value) -> bool {
    part["mode"] != "monitor"
}

/// Whether some version of the policy has a webhook that protects.
pub fn has_protected(live: &DynamicObject) -> bool {
    let status = &live.data["status"];
    status["policyStatus"] == "active"
        && protects(status)
        && protects(&live.data["spec"])
        && live.metadata.deletion_timestamp.is_none()
}

/// Whether the controller says that it has not given the policy a webhook.
pub fn lacks_webhook(live: &DynamicObject) -> bool {
    let status = live.data["status"]["policyStatus"].as_str();
    matches!(status, Some("unscheduled" | "scheduled" | "pending"))
}

/// Whether Kubewarden's controller has seen the policy.
pub fn is_reconciled(live: &DynamicObject) -> bool {
    live.data["status"]["policyStatus"].is_string()
        || live.finalizers().iter().any(|name| name == FINALIZER)
}

/// How long after the last write of the spec the status was written, in whole seconds of the
/// server's clock. It is absent if the status is older. The controller writes it at every look.
fn report_lag(live: &DynamicObject) -> Option<Duration> {
    let last_write = |field: &str| {
        let entries = live.managed_fields().iter();
        let owners =
            entries.filter(|it| it.fields_v1.as_ref().is_some_and(|it| it.0.get(field).is_some()));
        owners.filter_map(|entry| Some(entry.time.as_ref()?.0)).max()
    };
    last_write("f:status")?.duration_since(last_write("f:spec")?).try_into().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// An edited policy whose status was written `lag` seconds after its spec.
    fn policy(lag: i64, active: &str) -> DynamicObject {
        let entry = |field: &str, second: i64| json!({"fieldsV1": {field: {}}, "time": format!("2027-01-01T00:00:{second}Z")});
        let conditions = json!([{"type": "PolicyActive", "status": active}]);
        let entries = [entry("f:spec", 30), entry("f:status", 30 + lag)];
        let policy = json!({
            "metadata": {"generation": 2, "managedFields": entries},
            "status": {"policyStatus": "active", "mode": "protect", "conditions": conditions},
        });
        serde_json::from_value(policy).unwrap()
    }

    #[test]
    fn a_true_condition_counts_only_if_it_cannot_be_about_the_old_spec() {
        use SpecChange::{None, Rollout, Webhook};
        // The readings are two seconds apart. The number is that of the first which counts.
        for (change, readings, expected) in [
            (Rollout, [(0, "True"); 3], Option::None),
            (Rollout, [(0, "True"), (1, "False"), (2, "True")], Some(2)),
            (Rollout, [(0, "True"), (9, "False"), (9, "False")], Option::None),
            (Rollout, [(-5, "True"), (9, "True"), (9, "True")], Some(1)),
            (Webhook, [(-5, "True"); 3], Some(2)),
            (None, [(-5, "True"); 3], Option::None),
            (None, [(0, "True"); 3], Some(2)),
            (None, [(9, "True"); 3], Some(0)),
        ] {
            let (mut activation, start) = (Activation::after(change, true), Instant::now());
            let first = (0..).zip(readings).position(|(index, (lag, active))| {
                activation.is_complete(&policy(lag, active), start + Duration::from_secs(2 * index))
            });
            assert_eq!(first, expected, "{change:?} {readings:?}");
        }
    }
}
