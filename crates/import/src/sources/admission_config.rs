//! Kubernetes' PodSecurityConfiguration, alone, in an AdmissionConfiguration or in a Rancher template.

use picket::pod_security::{Controllers, Level, Profile, WORKLOAD_KINDS};
use picket::{Operator, Requirement, is_glob};
use picket_deploy::Mode;
use picket_yaml::objects::Object;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::account::located;
use crate::draft::{Draft, PolicyOptions, pod_security};
use crate::fields::{items, parse, text, without};
use crate::output::{Conversion, Output};
use crate::request::{Attribute, Condition, Test};
use crate::{Changes, Result, RuleError};

pub const RANCHER_TEMPLATE: &str = "PodSecurityAdmissionConfigurationTemplate";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Configuration {
    defaults: Defaults,
    exemptions: Exemptions,
}

/// An empty string stands for the default.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Defaults {
    enforce: String,
    enforce_version: String,
    audit: String,
    audit_version: String,
    warn: String,
    warn_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Exemptions {
    usernames: Vec<String>,
    namespaces: Vec<String>,
    runtime_classes: Vec<String>,
}

pub fn import(object: &Object, output: &mut Output<'_>) {
    match object.kind() {
        "PodSecurityConfiguration" => return import_defaults(object, &object.value, output),
        RANCHER_TEMPLATE => return import_defaults(object, &object.value["configuration"], output),
        _ => {}
    }
    let plugins = items(&object.value["plugins"]);
    if plugins.is_empty() || !plugins.iter().all(|plugin| plugin["name"].is_string()) {
        let error = RuleError::invalid("its `plugins` is not a list of named plugins");
        return output.account.add(located(object), Err(error));
    }
    for plugin in plugins {
        let subject = format!("{object} plugin {} ({})", text(&plugin["name"]), object.place);
        if plugin["name"] != "PodSecurity" {
            output.account.skip(&subject, "not a policy");
        } else if plugin["configuration"].is_null() {
            let reason = "its configuration is in another file";
            let error = RuleError::new(reason, "import the file that its path names");
            output.account.add(subject, Err(error));
        } else {
            import_defaults(object, &plugin["configuration"], output);
        }
    }
}

fn import_defaults(object: &Object, written: &Value, output: &mut Output<'_>) {
    let is_template = object.kind() == RANCHER_TEMPLATE;
    let title = if is_template { object.to_string() } else { "PodSecurityConfiguration".into() };
    let subject = |part: &str| format!("{title}{part} ({})", object.place);
    let Configuration { defaults, exemptions } =
        match parse(&without(written, &["apiVersion", "kind"])) {
            Ok(configuration) => configuration,
            Err(error) => return output.account.add(subject(""), Err(error)),
        };
    let modes = [
        ("enforce", &defaults.enforce, &defaults.enforce_version),
        ("warn", &defaults.warn, &defaults.warn_version),
        ("audit", &defaults.audit, &defaults.audit_version),
    ];
    let mut earlier: Vec<(&str, String)> = Vec::new();
    for (mode, level, version) in modes {
        let conversion = profile(mode, level, version).map(|profile| {
            let mut conversion =
                Conversion::new(PolicyOptions::new(format!("pod-security-{mode}"), object));
            let Conversion { changes, drafts, .. } = &mut conversion;
            if let Some((other, _)) = earlier.iter().find(|(_, it)| *it == profile.to_string()) {
                changes.looser(format!(
                    "pod-security-{other} warns and audits at this level too, but not in \
                     namespaces with the label pod-security.kubernetes.io/{other}"
                ));
            } else if profile.level != Level::Privileged {
                earlier.push((mode, profile.to_string()));
                if is_template {
                    changes.note("a template holds only in the clusters that name it in Rancher");
                }
                drafts.push(draft(mode, profile, &exemptions, changes));
            }
            conversion
        });
        output.add_rule(subject(&format!(" default {mode}")), conversion);
    }
}

fn profile(mode: &str, level: &str, version: &str) -> Result<Profile> {
    let level = if level.is_empty() { "privileged" } else { level }.parse();
    let version = if version.is_empty() { "latest" } else { version }.parse();
    Ok(Profile {
        level: level.map_err(|it| RuleError::invalid(format!("defaults.{mode}: {it}")))?,
        version: version
            .map_err(|it| RuleError::invalid(format!("defaults.{mode}-version: {it}")))?,
    })
}

fn draft(mode: &str, profile: Profile, exempt: &Exemptions, changes: &mut Changes) -> Draft {
    let key = format!("pod-security.kubernetes.io/{mode}");
    changes.looser(format!(
        "a namespace with the label {key} is left to Pod Security Admission, whose label outranks \
         the default; keep the exemptions there for as long as such labels remain"
    ));
    changes.stricter(format!("the label {key}-version does not move the version of this policy"));
    let (version, minor) = (profile.version, profile.version.minor());
    if minor > 34 {
        changes.either_way(&format!(
            "version {version} means the rules of v1.{minor}, not those of your API server: an \
             older one checks other fields, and does not spare pods in user namespaces. Pin the \
             version to keep its rules"
        ));
    }
    let label = Requirement { key, operator: Operator::Exists, values: Vec::new() };
    let mut condition = Condition::Is(Test::NamespaceLabel(label), false);
    for (attribute, names) in [
        (Attribute::Namespace, &exempt.namespaces),
        (Attribute::User, &exempt.usernames),
        (Attribute::RuntimeClass, &exempt.runtime_classes),
    ] {
        for name in names.iter().filter(|name| is_glob(name)) {
            changes.stricter(format!(
                "the exemption {name:?} is dropped: Kubernetes takes its * or ? literally, and \
                 Picket would read a wildcard"
            ));
        }
        let plain = names.iter().filter(|name| !is_glob(name));
        condition = condition.and_not(Condition::matches(attribute, plain));
    }
    let calls = Vec::from_iter(WORKLOAD_KINDS.into_iter().flat_map(pod_security::writes));
    let mut settings = pod_security::settings(profile, &calls);
    // Pod Security Admission never denies a controller.
    settings["controllers"] = json!(Controllers::Warn);
    let mode = if mode == "enforce" { Mode::Protect } else { Mode::Monitor };
    Draft { module: picket::Module::PodSecurity, settings, mode, calls, condition }
}
