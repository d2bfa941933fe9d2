//! The match condition for plainly compliant pods, beside the module that it must agree with.

mod controls;
mod outage;

use picket::pod_security::{Finding, Level, Profile};
use picket::{PodSecurity, Policy, Request};
use serde_json::{Value, json};

fn profile(level: Level, minor: u8) -> Profile {
    Profile { level, version: format!("v1.{minor}").parse().unwrap() }
}

fn settings(profile: Profile) -> Value {
    json!({"level": profile.level, "version": profile.version.to_string()})
}

fn module(profile: Profile) -> PodSecurity {
    PodSecurity::from_json(&settings(profile).to_string()).unwrap()
}

fn kind_of(object: &Value) -> Value {
    let group = object["apiVersion"].as_str().unwrap().split_once('/').unwrap_or_default().0;
    json!({"group": group, "kind": object["kind"]})
}

/// What the module finds in a new object. `None` if it cannot read the object.
fn findings(module: &PodSecurity, object: &Value) -> Option<Vec<Finding>> {
    let request = json!({"operation": "CREATE", "kind": kind_of(object), "object": object});
    let (verdict, findings) = module.explain(Request::from_json(&request.to_string()).unwrap());
    verdict.unreadable.is_none().then_some(findings)
}
