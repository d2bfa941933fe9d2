use kubewarden_policy_sdk::response::ValidationResponse;
use kubewarden_policy_sdk::settings::SettingsValidationResponse;
use picket::pod_security::Finding;
use picket::{Module, PodSecurity, Policy, Request};
pub use picket_testkit::admission::*;
use picket_testkit::pods;
use serde_json::{Value, json};

/// Test input is written as users write it.
pub fn yaml(text: &str) -> Value {
    picket_yaml::single(text).unwrap_or_else(|error| panic!("{text}: {error}")).value
}

/// A compliant pod, with changes to its spec. Its containers are compliant too, but for what they say.
pub fn pod(spec: &str) -> Value {
    let mut spec = yaml(spec);
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let base = pods::compliant_container("app", "registry.example.com/app:1");
            *container = with(base, container.take());
        }
    }
    with(pods::compliant(), json!({"spec": spec}))
}

pub fn call(module: Module, function: &str, payload: &[u8]) -> String {
    String::from_utf8(module.call(function, payload).unwrap()).unwrap()
}

/// The module's answer to any bytes.
pub fn raw(module: Module, payload: &[u8]) -> Answer {
    serde_json::from_str::<ValidationResponse>(&call(module, "validate", payload)).unwrap().into()
}

/// Why the module refuses the settings, if it does.
pub fn refusal(module: Module, settings: &Value) -> Option<String> {
    let answer = call(module, "validate_settings", settings.to_string().as_bytes());
    let response: SettingsValidationResponse = serde_json::from_str(&answer).unwrap();
    assert_eq!(response.valid, response.message.is_none());
    response.message
}

/// The module's answer under settings that it must take for valid.
#[track_caller]
pub fn ask(module: Module, settings: &Value, request: &Value) -> Answer {
    assert_eq!(refusal(module, settings), None);
    raw(module, json!({"request": request, "settings": settings}).to_string().as_bytes())
}

#[track_caller]
pub fn judge(settings: &str, request: &Value) -> Answer {
    ask(Module::PodSecurity, &yaml(settings), request)
}

pub fn findings(settings: &Value, request: &Value) -> Vec<Finding> {
    let policy = PodSecurity::from_json(&settings.to_string()).unwrap();
    policy.explain(Request::from_json(&request.to_string()).unwrap()).1
}
