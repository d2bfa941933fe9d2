//! Whether policies fit the one ConfigMap in which Kubewarden keeps those of a policy server.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::PolicySpec;
use crate::cel::go_json;

/// How many bytes Kubernetes allows the values of a ConfigMap together.
pub const CONFIG_MAP_LIMIT: usize = 1 << 20;

/// Checks that each policy server's share of `policies` fits its ConfigMap. Each comes with its name,
/// which is `NAMESPACE/NAME` if it has a namespace. The server's other policies need room too.
pub fn check_size<'a>(
    policies: impl IntoIterator<Item = (&'a str, &'a PolicySpec)>,
) -> Result<(), String> {
    let mut servers = BTreeMap::<_, Map<_, _>>::new();
    for (name, spec) in policies {
        servers.entry(spec.server()).or_default().extend([entry(name, spec)]);
    }
    for (server, entries) in servers {
        // The ConfigMap's other value, the server's own sources, is at least `{}`.
        let size = go_json(&entries.into()).len() + "{}".len();
        if size > CONFIG_MAP_LIMIT {
            return Err(format!(
                "the policies of the PolicyServer {server} take {size} bytes, and Kubewarden keeps \
                 them in one ConfigMap, which holds {CONFIG_MAP_LIMIT}; shorten their settings, or \
                 move a policy to another PolicyServer"
            ));
        }
    }
    Ok(())
}

/// A policy as the controller writes it, under the name that 1.36 gives it, which is the longer one.
fn entry(name: &str, spec: &PolicySpec) -> (String, Value) {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    let key = match namespace {
        "" => format!("clusterwide-{name}"),
        _ => format!("namespaced-{namespace}-{name}"),
    };
    let other = |key: &str| spec.others.get(key);
    let mut entry = match other("policies") {
        Some(members) => json!({"policies": members, "expression": other("expression")}),
        None => json!({
            "module": spec.module, "allowedToMutate": spec.mutating, "settings": spec.settings,
            "hostCapabilities": ["*"],
        }),
    };
    entry["namespacedName"] = json!({"Namespace": namespace, "Name": name});
    entry["policyMode"] = spec.mode.name().into();
    let optional = [
        ("contextAwareResources", other("contextAwareResources").cloned()),
        ("message", (!spec.message.is_empty()).then(|| spec.message.as_str().into())),
        ("timeoutEvalSeconds", spec.timeout_eval_seconds.map(Value::from)),
    ];
    for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        entry[key] = value;
    }
    (key, entry)
}
