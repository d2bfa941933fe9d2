use std::collections::HashMap;
use std::sync::OnceLock;

use kubewarden_policy_sdk::response::ValidationResponse;
use picket::Module;
use picket::pod_security::Finding;
use picket::{PodSecurity, Policy, Request};
use picket_testkit::pods;
use serde_json::{Value, json};
use xtask::host::Host;
use xtask::metadata::dist_path;

pub fn host(module: Module) -> &'static Host {
    static HOSTS: [OnceLock<Host>; 5] = [const { OnceLock::new() }; 5];
    HOSTS[module as usize]
        .get_or_init(|| Host::load(dist_path(module)).expect("run `make modules`"))
}

/// Test input is written as users write it.
pub fn yaml(text: &str) -> Value {
    picket_yaml::single(text).unwrap_or_else(|error| panic!("{text}: {error}")).value
}

pub fn create(object: &Value) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    json!({
        "uid": "1", "operation": "CREATE", "namespace": "shop", "object": object,
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "userInfo": {"username": "dana", "groups": ["developers"]},
    })
}

pub fn update(old: &Value, new: &Value) -> Value {
    with(create(new), json!({"operation": "UPDATE", "oldObject": old}))
}

pub fn delete(old: &Value) -> Value {
    with(create(old), json!({"operation": "DELETE", "oldObject": old, "object": null}))
}

/// Applies a JSON merge patch.
pub fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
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

pub fn template(pod: &Value) -> Value {
    json!({"metadata": pod["metadata"], "spec": pod["spec"]})
}

pub fn deployment(pod: &Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "test"},
        "spec": {"template": template(pod)},
    })
}

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub denial: Option<String>,
    pub warnings: Vec<String>,
    pub audit: HashMap<String, String>,
    pub mutated: Option<Value>,
}

impl From<ValidationResponse> for Answer {
    /// Also holds every answer to the rules that all modules share.
    fn from(response: ValidationResponse) -> Self {
        let warnings = response.warnings.unwrap_or_default();
        assert_eq!(response.code, (!response.accepted).then_some(403));
        assert_eq!(response.message.is_some(), !response.accepted);
        assert!(response.accepted || !warnings.is_empty(), "monitor mode would show nothing");
        assert!(response.message.as_ref().is_none_or(|message| message.len() < 16 * 1024 + 32));
        assert!(warnings.iter().map(String::len).sum::<usize>() <= 4096);
        for warning in &warnings {
            assert!(warning.len() <= 256 && !warning.contains(char::is_control), "{warning}");
        }
        let audit = response.audit_annotations.unwrap_or_default();
        Self { denial: response.message, warnings, audit, mutated: response.mutated_object }
    }
}

impl Answer {
    #[track_caller]
    pub fn allowed(self) -> Self {
        assert_eq!(self.denial, None);
        self
    }

    #[track_caller]
    pub fn denied_for(self, reason: &str) -> Self {
        assert!(self.denial.as_ref().is_some_and(|it| it.contains(reason)), "{reason}: {self:?}");
        self
    }

    /// Denied with exactly this text after the level and version.
    #[track_caller]
    pub fn violates(self, text: &str) -> Self {
        let actual = self.denial.as_ref().and_then(|message| message.split_once("\": "));
        assert_eq!(actual.map(|(_, text)| text), Some(text));
        self
    }
}

/// The module's answer under settings that it must take for valid.
#[track_caller]
pub fn ask(module: Module, settings: &Value, request: &Value) -> Answer {
    assert_eq!(host(module).validate_settings(settings).unwrap().message, None);
    host(module).validate(request, settings).unwrap().into()
}

#[track_caller]
pub fn judge(settings: &str, request: &Value) -> Answer {
    ask(Module::PodSecurity, &yaml(settings), request)
}

pub fn findings(settings: &Value, request: &Value) -> Vec<Finding> {
    let policy = PodSecurity::from_json(&settings.to_string()).unwrap();
    policy.explain(Request::from_json(&request.to_string()).unwrap()).1
}
