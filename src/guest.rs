//! The waPC side of a module: the only file that knows Kubewarden's protocol.

use kubewarden_policy_sdk::settings::SettingsValidationResponse;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use wapc_guest::{CallResult, register_function};

use crate::edit::quoted;
use crate::{Cluster, Policy, User, decode, evaluate};

const FORBIDDEN: u16 = 403;

/// Makes a `cdylib` crate the Kubewarden module of a [`Policy`].
#[macro_export]
macro_rules! export_policy {
    ($policy:ty) => {
        /// Called by the host before anything else.
        #[cfg(target_arch = "wasm32")]
        #[unsafe(no_mangle)]
        pub extern "C" fn wapc_init() {
            $crate::guest::register::<$policy>();
        }
    };
}

type Function = fn(&[u8]) -> CallResult;

/// What a module exports, by name.
pub(crate) fn functions<P: Policy>() -> [(&'static str, Function); 3] {
    [
        ("validate", validate::<P>),
        ("validate_settings", validate_settings::<P>),
        ("protocol_version", kubewarden_policy_sdk::protocol_version_guest),
    ]
}

pub fn register<P: Policy>() {
    functions::<P>().into_iter().for_each(|(name, function)| register_function(name, function));
}

/// Kubewarden's `ValidationResponse`. The SDK's type holds the object as a `Value`, which would round
/// numbers on the way, and makes every module some kilobytes larger.
#[derive(Serialize)]
struct Response {
    accepted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutated_object: Option<Box<RawValue>>,
    message: Option<String>,
    code: Option<u16>,
    #[serde(serialize_with = "as_map", skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<(&'static str, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

fn as_map<S: Serializer>(entry: &Option<(&str, String)>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entry.iter().map(|(key, value)| (key, value)))
}

fn validate<P: Policy>(payload: &[u8]) -> CallResult {
    let verdict = evaluate::<P>(payload, &Host);
    Ok(serde_json::to_vec(&Response {
        accepted: verdict.is_allowed(),
        code: (!verdict.is_allowed()).then_some(FORBIDDEN),
        message: verdict.denial,
        mutated_object: verdict.mutated_object,
        audit_annotations: verdict.audit_annotation,
        warnings: verdict.warnings,
    })?)
}

/// The SDK's own function would answer a wrong type with an error that repeats all the settings.
fn validate_settings<P: Policy>(payload: &[u8]) -> CallResult {
    let message = match serde_json::from_slice::<&RawValue>(payload) {
        Ok(json) => P::from_json(json.get()).err().map(|error| error.to_string()),
        Err(_) => Some("the settings are not JSON".to_owned()),
    };
    Ok(serde_json::to_vec(&SettingsValidationResponse { valid: message.is_none(), message })?)
}

/// The cluster, as Kubewarden's host calls show it. The SDK's own would need k8s-openapi.
struct Host;

views! {
    struct AccessReviewStatus {
        allowed: bool,
    }
}

fn call(operation: &str, request: String) -> Result<String, String> {
    let answer = wapc_guest::host_call("kubewarden", "kubernetes", operation, request.as_bytes());
    String::from_utf8(answer.map_err(|error| error.to_string())?)
        .map_err(|_| "the answer is not UTF-8".to_owned())
}

impl Cluster for Host {
    fn is_administrator(&self, user: &User<'_>) -> Result<bool, String> {
        let groups = Vec::from_iter(user.groups.iter().map(|group| quoted(group))).join(",");
        let may = |verb: &str| {
            let request = [
                r#"{"disable_cache":false,"subject_access_review":{"user":"#,
                &quoted(&user.username),
                r#","groups":["#,
                &groups,
                r#"],"resource_attributes":{"group":"policies.kubewarden.io","#,
                r#""resource":"clusteradmissionpolicies","verb":"#,
                &quoted(verb),
                "}}}",
            ];
            let status = decode::parse::<AccessReviewStatus>(&call("can_i", request.concat())?);
            status.map(|status| status.allowed).map_err(|error| error.to_string())
        };
        Ok(may("update")? || may("patch")?)
    }

    /// The cache goes by name, so it could show a harmless pod that another has since replaced.
    fn pod(&self, namespace: &str, name: &str) -> Result<String, String> {
        let start = r#"{"api_version":"v1","kind":"Pod","disable_cache":true,"namespace":"#;
        call("get_resource", format!(r#"{start}{},"name":{}}}"#, quoted(namespace), quoted(name)))
    }
}
