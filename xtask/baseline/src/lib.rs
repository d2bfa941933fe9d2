//! The benchmark's baseline: the SDK's request type, k8s-openapi's typed Pod, and one check.

use k8s_openapi::api::core::v1::Pod;
use kubewarden_policy_sdk as sdk;
use sdk::request::ValidationRequest;
use wapc_guest::{CallResult, register_function};

#[derive(Default, serde::Deserialize)]
struct Settings {}

impl sdk::settings::Validatable for Settings {
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}

/// Called by the host before anything else.
#[expect(unsafe_code, reason = "the host looks it up by name")]
#[unsafe(no_mangle)]
pub extern "C" fn wapc_init() {
    register_function("validate", validate);
    register_function("validate_settings", sdk::validate_settings::<Settings>);
    register_function("protocol_version", sdk::protocol_version_guest);
}

fn validate(payload: &[u8]) -> CallResult {
    let request = ValidationRequest::<Settings>::new(payload)?.request;
    if request.kind.kind != "Pod" || request.object.is_null() {
        return sdk::accept_request();
    }
    let pod: Pod = serde_json::from_value(request.object)?;
    let containers = pod.spec.into_iter().flat_map(|spec| spec.containers);
    if containers.filter_map(|it| it.security_context).any(|it| it.privileged == Some(true)) {
        return sdk::reject_request(
            Some("a container is privileged".into()),
            Some(403),
            None,
            None,
        );
    }
    sdk::accept_request()
}
