//! Makes the policies that the chart's values enable.

use picket::{FieldError, LabelSelector, Module, path};
use serde_json::{Map, Value};

use super::{Planned, joined, read, settings_key, values_key, within};
use crate::policy::DEFAULT_SERVER;
use crate::settings::Settings;
use crate::{
    ClusterAdmissionPolicy, FailurePolicy, Mode, PolicySpec, Registry, compliant, deserialize,
};

/// Stands in for a `registry` that is not given, since no verdict depends on it.
const ANY_REGISTRY: &str = "registry.invalid";

/// The policies of values that fit the schema. The settings of the disabled ones are checked too.
pub(super) fn plan(
    release: &str,
    values: &Value,
    system_namespaces: &[String],
) -> Result<Vec<Planned>, FieldError> {
    // Flux fills in a variable later.
    let registry = values["registry"].as_str().filter(|it| !it.is_empty() && !it.contains("${"));
    let registry = registry.unwrap_or(ANY_REGISTRY).parse();
    let registry: Registry = registry.map_err(|problem| FieldError::new("registry", problem))?;
    let fills_in =
        values["podDefaults"]["enabled"] == true && values["podDefaults"]["mode"] != "monitor";

    let mut keys = Vec::from_iter(Module::ALL.iter().map(|&it| (it, "", path![values_key(it)])));
    for name in values["podSecurity"]["additional"].as_object().into_iter().flat_map(Map::keys) {
        keys.push((Module::PodSecurity, name, path!["podSecurity", "additional", name.as_str()]));
    }
    let mut planned = Vec::new();
    for (module, suffix, key) in keys {
        let owner = if suffix.is_empty() { path![settings_key(module)] } else { key.clone() };
        let [own, shared] = [&key, &owner].map(|it| it.get_in(values).unwrap_or(&Value::Null));
        let (main, root) = (&values[values_key(module)], owner.clone().key("settings"));
        let selector = selector(&shared["namespaceSelector"])
            .map_err(within(&owner.key("namespaceSelector")))?;
        let mut settings = Settings::read(module, &shared["settings"]).map_err(within(&root))?;
        if main["enabled"] != true || own["enabled"] == false {
            continue;
        }
        // pod-defaults follows the main policy alone.
        if fills_in && key == path!["podSecurity"] && settings.json["podDefaults"].is_null() {
            settings.json["podDefaults"] = true.into();
        }
        let webhooks = settings.webhooks(system_namespaces, &selector).map_err(within(&root))?;
        for webhook in webhooks {
            // ca-hint has one policy for each of its resources.
            let suffix =
                if module == Module::CaHint { &webhook.rules[0].resources[0] } else { suffix };
            let name = joined(&[release, module.name(), suffix]);
            let mut policy = policy(module, &name, webhook, [own, main, values]);
            policy.spec.module = reference(module, &registry, values);
            policy.spec.settings = settings.json.clone();
            planned.push(Planned { module, key: key.clone(), settings: root.clone(), policy });
        }
    }
    Ok(planned)
}

fn selector(given: &Value) -> Result<LabelSelector, FieldError> {
    let selector = deserialize::<Option<LabelSelector>>(given)?.unwrap_or_default();
    selector.check().map(|()| selector)
}

/// `layers` are the policy's own values, those of its module's main policy, and all values.
/// A `webhook` that fails open does so whatever they choose.
fn policy(
    module: Module,
    name: &str,
    mut webhook: PolicySpec,
    layers @ [.., values]: [&Value; 3],
) -> ClusterAdmissionPolicy {
    let inherited = |key: &str| layers.iter().find_map(|it| it.get(key)).unwrap_or(&Value::Null);
    let (mode, server): (Mode, String) = (read(inherited("mode")), read(inherited("policyServer")));
    // Kubewarden refuses to change a policy's server, or its mode to monitor. With both in the
    // name, such a change makes a new policy.
    let mut name = format!("{name}-{}", mode.name());
    if server != DEFAULT_SERVER {
        name += &format!("-on-{server}");
    }

    // A failure policy was chosen for its mode, so it is inherited only with it.
    let chooser = layers.iter().find(|it| it.get("mode").or(it.get("failurePolicy")).is_some());
    let failure_policy = match chooser.and_then(|it| read(&it["failurePolicy"])) {
        _ if webhook.failure_policy == FailurePolicy::Ignore => FailurePolicy::Ignore,
        Some(chosen) => chosen,
        // A pod that misses its defaults is still judged by pod-security.
        None if module == Module::PodDefaults => FailurePolicy::Ignore,
        None => mode.failure_policy(),
    };
    let conditions = &mut webhook.match_conditions;
    if values["podSecurity"]["sendCompliantPods"] == true
        && let Some(condition) = conditions.iter_mut().find(|it| it.name == compliant::NAME)
    {
        *condition = compliant::template_changed();
    }
    conditions.sort_by(|one, other| one.name.cmp(&other.name));

    let (category, severity, is_auditable) = match module {
        Module::PodSecurity => ("Pod Security", "high", true),
        Module::PodDefaults => ("Pod Security", "low", false),
        Module::SingletonName => ("Resource validation", "medium", true),
        Module::HelmChartBlock | Module::DeleteGuard => ("Cluster lifecycle", "high", false),
        Module::CaHint => ("Cluster lifecycle", "low", false),
    };
    let annotations = [("category", category), ("severity", severity)]
        .map(|(key, value)| (format!("io.kubewarden.policy.{key}"), value.to_owned()));
    let spec = PolicySpec {
        mode,
        failure_policy,
        mutating: module.is_mutating(),
        background_audit: is_auditable && inherited("backgroundAudit") != false,
        policy_server: Some(server),
        timeout_seconds: read(&values["timeoutSeconds"]),
        timeout_eval_seconds: read(&values["timeoutEvalSeconds"]),
        ..webhook
    };
    ClusterAdmissionPolicy::new(name, annotations.into(), spec)
}

/// Where a module is, by its digest or else by the tag.
fn reference(module: Module, registry: &Registry, values: &Value) -> String {
    let repository = format!("registry://{registry}/{module}");
    match (values["digests"][module.name()].as_str(), values["tag"].as_str()) {
        (Some(digest), _) => format!("{repository}@{digest}"),
        (None, Some(tag)) if !tag.is_empty() => format!("{repository}:{tag}"),
        _ => registry.module(module),
    }
}
