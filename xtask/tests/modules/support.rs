use std::sync::OnceLock;

use picket::pod_security::Finding;
use picket::{Module, PodSecurity, Policy, Request};
pub use picket_testkit::admission::*;
use serde_json::Value;
use xtask::host::Host;
use xtask::metadata::dist_path;

pub fn host(module: Module) -> &'static Host {
    static HOSTS: [OnceLock<Host>; Module::ALL.len()] = [const { OnceLock::new() }; _];
    HOSTS[module as usize]
        .get_or_init(|| Host::load(dist_path(module)).expect("run `make modules`"))
}

/// Test input is written as users write it.
pub fn yaml(text: &str) -> Value {
    picket_yaml::single(text).unwrap_or_else(|error| panic!("{text}: {error}")).value
}

/// The module's answer under settings that it must take for valid.
#[track_caller]
pub fn ask(module: Module, settings: &Value, request: &Value) -> Answer {
    assert_eq!(host(module).validate_settings(settings).unwrap().message, None);
    host(module).validate(request, settings).unwrap().into()
}

pub fn findings(settings: &Value, request: &Value) -> Vec<Finding> {
    let policy = PodSecurity::from_json(&settings.to_string()).unwrap();
    policy.explain(Request::from_json(&request.to_string()).unwrap()).1
}
