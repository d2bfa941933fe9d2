//! The schema of the chart's values. One bad setting keeps a policy server from starting, so it
//! holds the modules' own schemas, and Helm sees the mistake first.
//!
//! `picket_deploy::values` checks values against it too. It follows no `$ref`, so it needs the keywords
//! beside one, which Helm ignores. A `title` ends its message "must be".

use picket::Module;
use picket::syntax::{DATA_KEY, DNS_LABEL, DNS_SUBDOMAIN, RESOURCE, Syntax};
use picket_deploy::{Registry, values_key};
use serde_json::{Value, json};

const LABEL_WORDS: &str = "at most 63 lower-case letters, digits and inner dashes";

pub(super) fn values() -> Value {
    let digest = text("^sha256:[0-9a-f]{64}$", "sha256: and 64 hexadecimal digits");
    let artifacts = Module::ALL.iter().map(|module| module.name()).chain(["picket-ca-sync"]);
    let mut properties = json!({
        // Helm sets this in a subchart.
        "global": {"type": "object"},
        "enabled": {"type": "boolean", "description": "Read only by a parent chart's condition."},
        "registry": text(&format!("^$|{}", Registry::pattern()), "a registry and a path"),
        "tag": text("^([_A-Za-z0-9][-._A-Za-z0-9]{0,127})?$", "a tag, such as v1.2.3"),
        "digests": closed(&[], artifacts.map(|name| (name, digest.clone())).collect()),
        "policyServer": server(),
        "previousPolicyServer": previous_server(),
        "timeoutSeconds": {"type": "integer", "minimum": 2, "maximum": 30, "title": "from 2 to 30"},
        "timeoutEvalSeconds": {"type": ["integer", "null"], "minimum": 2, "maximum": 30, "title": "from 2 to 30"},
        "caSync": ca_sync(),
    });
    // Helm drops the default of a key that is left empty. These must not vanish unnoticed.
    let mut required = vec!["policyServer", "timeoutSeconds", "caSync"];
    let mut definitions = json!({});
    for &module in Module::ALL {
        let mut keys = policy_keys(module);
        if module == Module::PodDefaults {
            // It reads pod-security's settings. It is not required, because `helm upgrade
            // --reuse-values` keeps the values of a release that did not have it.
            keys.as_object_mut().map(|keys| keys.remove("settings"));
        } else {
            required.push(values_key(module));
            definitions[module.name()] = settings(module);
        }
        properties[values_key(module)] = match module {
            Module::PodSecurity => pod_security(keys),
            Module::PodDefaults => closed(&["enabled"], keys),
            Module::CaHint => closed(&["enabled", "mode"], keys),
            _ => closed(&["enabled", "mode", "settings"], keys),
        };
    }
    let mut schema = closed(&required, properties);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["definitions"] = definitions;
    schema
}

/// A module's settings, with what the chart needs besides.
fn settings(module: Module) -> Value {
    let mut schema = module.settings_schema().to_value();
    schema.as_object_mut().map(|keys| keys.remove("$schema"));
    let list = if module == Module::PodSecurity { "workloads" } else { "rules" };
    if let Some(entry) = schema.pointer_mut(&format!("/properties/{list}/items")) {
        entry["required"].as_array_mut().expect("an entry needs a kind").push("resource".into());
        entry["properties"]["resource"] = name(&RESOURCE, false);
        if module != Module::DeleteGuard {
            let mut version = name(&DNS_LABEL, false);
            version["description"] =
                "A served version of the kind. The audit scanner skips a kind without one.".into();
            entry["properties"]["auditVersion"] = version;
        }
    }
    with_lists(schema, module)
}

/// The templates cannot ask a module for its defaults, so the values spell these lists out.
fn with_lists(mut schema: Value, module: Module) -> Value {
    match module {
        Module::HelmChartBlock => schema["required"] = json!(["names"]),
        Module::SingletonName | Module::DeleteGuard => schema["required"] = json!(["rules"]),
        _ => {}
    }
    schema
}

/// The keys that every policy takes.
fn policy_keys(module: Module) -> Value {
    let settings = json!({"$ref": format!("#/definitions/{module}"), "type": "object"});
    json!({
        "enabled": {"type": "boolean"},
        "mode": {"enum": ["monitor", "protect"]},
        "failurePolicy": {"enum": ["", "Ignore", "Fail"]},
        "policyServer": server(),
        "previousPolicyServer": previous_server(),
        "backgroundAudit": {"type": "boolean"},
        "settings": with_lists(settings, module),
    })
}

fn pod_security(mut keys: Value) -> Value {
    keys["namespaceSelector"] =
        json!({"$ref": "#/definitions/delete-guard/properties/rules/items/properties/selector"});
    let mut additional = map_of(closed(&[], keys.clone()));
    additional["propertyNames"] = titled(DNS_LABEL.schema(false), LABEL_WORDS);
    let namespaces =
        list_of(titled(name(&DNS_LABEL, true), &format!("a pattern for {LABEL_WORDS}")));
    keys["additional"] = additional;
    keys["systemNamespaces"] = namespaces.clone();
    keys["extraSystemNamespaces"] = namespaces.clone();
    for key in [
        "reserveSystemNamespaces",
        "reserveExemptNamespaces",
        "reserveAksLabels",
        "sendCompliantPods",
    ] {
        keys[key] = json!({"type": "boolean"});
    }
    keys["presets"] = list_of(json!({"type": "string"}));
    keys["presetNamespaces"] = map_of(namespaces);
    closed(&["enabled", "mode", "systemNamespaces"], keys)
}

fn ca_sync() -> Value {
    let string = json!({"type": "string"});
    let keys = json!({
        "enabled": {"type": "boolean"},
        "secret": text("^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", "NAMESPACE/NAME"),
        "key": titled(name(&DATA_KEY, false), "a ConfigMap key: letters, digits, dashes, dots and underscores"),
        "overlap": text("^([0-9]+(s|m|h|d|w))*$", "a duration, such as 72h"),
        "prune": {"type": "boolean"},
        "image": string,
        "imagePullSecrets": list_of(closed(&["name"], json!({"name": string}))),
        "logLevel": {"enum": ["error", "warn", "info", "debug"]},
        "resources": {"type": "object"},
        "podAnnotations": map_of(string.clone()),
        "nodeSelector": map_of(string.clone()),
        "tolerations": list_of(json!({"type": "object"})),
        "priorityClassName": string,
    });
    closed(&["enabled", "secret", "key", "logLevel"], keys)
}

fn server() -> Value {
    let mut schema = name(&DNS_SUBDOMAIN, false);
    schema["maxLength"] = 63.into();
    titled(schema, "at most 63 lower-case letters, digits, and inner dashes or dots")
}

fn previous_server() -> Value {
    json!({"anyOf": [{"const": ""}, server()], "title": server()["title"]})
}

fn titled(mut schema: Value, title: &str) -> Value {
    schema["title"] = title.into();
    schema
}

fn name(syntax: &Syntax, with_wildcards: bool) -> Value {
    let mut schema = syntax.schema(with_wildcards);
    schema["type"] = "string".into();
    schema
}

fn text(pattern: &str, title: &str) -> Value {
    json!({"type": "string", "pattern": pattern, "title": title})
}

fn list_of(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

fn map_of(value: Value) -> Value {
    json!({"type": "object", "additionalProperties": value})
}

/// A map that has no other keys than these.
fn closed(required: &[&str], properties: Value) -> Value {
    json!({
        "type": "object", "additionalProperties": false, "required": required, "properties": properties,
    })
}
