//! Kyverno's `podSecurity.exclude` entries, as pod-security's exceptions.
//!
//! An entry excuses here what it excused there. Kyverno's bookkeeping is not copied: it deletes
//! findings by their paths alone, so entries interfere. The account says where that can show.

use indexmap::IndexSet;
use picket::pod_security::{Control, Level, Place, Profile};
use picket::{AnyPolicy, Module};
use picket_yaml::objects::Object;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::images;
use crate::draft::pod_security::settings;
use crate::fields::{items, text, without_empty};
use crate::request::{ANY, Attribute, Condition, Patterns, glob_matches, is_placeholder};
use crate::{Changes, Result, RuleError, require};

const CONTROLS: [(&str, Control); 15] = [
    ("AppArmor", Control::AppArmorProfile),
    ("Capabilities", Control::Capabilities),
    ("Host Namespaces", Control::HostNamespaces),
    ("Host Ports", Control::HostPorts),
    ("HostPath Volumes", Control::HostPathVolumes),
    ("HostProcess", Control::WindowsHostProcess),
    ("Privilege Escalation", Control::AllowPrivilegeEscalation),
    ("Privileged Containers", Control::Privileged),
    ("/proc Mount Type", Control::ProcMount),
    ("Running as Non-root", Control::RunAsNonRoot),
    ("Running as Non-root user", Control::RunAsUser),
    ("Seccomp", Control::SeccompProfile),
    ("SELinux", Control::SeLinuxOptions),
    ("Sysctls", Control::Sysctls),
    ("Volume Types", Control::RestrictedVolumes),
];

const CONTAINER_LISTS: [(&str, Place); 3] = [
    ("spec.initContainers[*].", Place::Init),
    ("spec.containers[*].", Place::Regular),
    ("spec.ephemeralContainers[*].", Place::Ephemeral),
];
const APPARMOR_ANNOTATION: &str =
    "metadata.annotations[container.apparmor.security.beta.kubernetes.io/";
const ANNOTATIONS: &str = "metadata.annotations";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Exclusion {
    #[serde(rename = "controlName", deserialize_with = "named_control")]
    pub control: (&'static str, Control),
    #[serde(default)]
    pub images: Vec<String>,
    #[serde(default)]
    restricted_field: String,
    #[serde(default, deserialize_with = "scalars")]
    pub values: Vec<String>,
    /// The only namespaces in which the entry holds, if its PolicyException names some.
    #[serde(skip)]
    namespaces: Option<Patterns>,
    #[serde(skip)]
    reason: Option<String>,
}

fn named_control<'de, D: Deserializer<'de>>(from: D) -> Result<(&'static str, Control), D::Error> {
    let name = String::deserialize(from)?;
    let known = CONTROLS.into_iter().find(|(known, _)| *known == name);
    known.ok_or_else(|| Error::custom(format!("Kyverno has no control {name:?}")))
}

/// People leave `true` and port numbers unquoted.
fn scalars<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let texts = Vec::<Value>::deserialize(from)?.into_iter().map(|value| match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(Error::custom("expected strings")),
    });
    texts.collect()
}

pub fn convert(
    entries: &[Exclusion],
    profile: Profile,
    changes: &mut Changes,
) -> Result<Vec<Value>> {
    // An exception that can match nothing is valid, but the account should say that it did nothing.
    let can_match = |exception: &Value| {
        let mut settings = settings(profile, &[]);
        settings["exceptions"] = json!([exception]);
        let policy = Module::PodSecurity.configure(&settings.to_string());
        matches!(policy, Ok(AnyPolicy::PodSecurity(it)) if it.never_matching().is_empty())
    };
    let is_image = |it: &str| can_match(&json!({"control": Control::Privileged, "images": [it]}));
    let is_restricted = profile.level == Level::Restricted;
    let host_path_types = entries.iter().filter(|entry| entry.admits_host_paths());
    let host_path_types = Condition::any(host_path_types.map(Exclusion::place));
    let mut exceptions = IndexSet::new();
    for entry @ Exclusion { control: (name, control), restricted_field: field, .. } in entries {
        if let Some(value) = entry.values.iter().find(|it| is_placeholder(it)) {
            return Err(RuleError::placeholder(value));
        }
        let needs_type = *control == Control::HostPathVolumes && is_restricted;
        let place = if needs_type { entry.place().and(&host_path_types) } else { entry.place() };
        if !place.can_hold() {
            changes.note(format!(
                "the {name} entry is dropped: at restricted it did nothing without a Volume Types \
                 entry for hostPath"
            ));
            continue;
        }
        let mut made = entry.exceptions(profile);
        made.retain(can_match);
        let images = (!made.is_empty()).then(|| images::patterns(&entry.images, is_image, changes));
        let Some(images) = images.filter(|it| it.is_empty() == entry.images.is_empty()) else {
            if !(entry.admits_host_paths() && is_restricted) {
                let detail = if field.is_empty() { String::new() } else { format!(" for {field}") };
                changes.note(format!(
                    "the {name} entry{detail} is dropped: it matches no finding at {profile}"
                ));
            }
            continue;
        };
        require(
            place.clauses().len() < 2,
            "HostPath Volumes and Volume Types are excluded for different patterns of namespaces",
        )?;
        for mut exception in made {
            report(*control, &exception, changes);
            exception["images"] = json!(images);
            exception["namespaces"] = json!(place.clause_on(Attribute::Namespace, true));
            exception["reason"] = json!(entry.reason);
            exceptions.insert(without_empty(exception));
        }
    }
    Ok(exceptions.into_iter().collect())
}

/// States where an exception is read otherwise than its entry was.
fn report(control: Control, exception: &Value, changes: &mut Changes) {
    let (values, container) = (items(&exception["values"]), text(&exception["containers"][0]));
    if container.contains('*') {
        changes.looser(format!(
            "the * in the container {container} stands for any text, not only digits"
        ));
    }
    if control == Control::Capabilities && values.contains(&Value::Null) {
        changes.looser("a missing drop of ALL is excused whatever else the container drops");
    }
    if control == Control::HostPathVolumes && !values.is_empty() {
        let cleaned = "a host path is cleaned before it is compared";
        changes.stricter(format!("{cleaned}, so .. cannot lead out of a pattern"));
        changes.looser(format!("{cleaned}, so extra slashes do not matter"));
    }
}

impl Exclusion {
    /// The entry as one of a PolicyException, perhaps for some `namespaces` only.
    pub fn excepted_by(&self, exception: &Object, namespaces: Option<&Patterns>) -> Self {
        let reason = Some(format!("Kyverno's {exception}"));
        Self { namespaces: namespaces.cloned(), reason, ..self.clone() }
    }

    /// Whether the entry excuses its control in every container, wherever the rule applies.
    pub fn covers_all_containers(&self) -> bool {
        let is_whole = self.restricted_field.is_empty() && self.values.is_empty();
        is_whole && self.namespaces.is_none() && self.images.iter().any(|image| image == ANY)
    }

    /// Kyverno spells an unset `allowPrivilegeEscalation` as `nil`.
    pub fn lists_nil(&self) -> bool {
        self.values.iter().any(|value| glob_matches(value, "nil"))
    }

    fn place(&self) -> Condition {
        self.namespaces.as_ref().map_or(Condition::TRUE, |names| Condition::within(names.iter()))
    }

    fn admits_host_paths(&self) -> bool {
        self.control.1 == Control::RestrictedVolumes
            && self.images.is_empty()
            && ["", "spec.volumes[*].hostPath"].contains(&self.restricted_field.as_str())
    }

    /// Without `images` an entry is about the pod's fields, and with them about containers' only.
    fn exceptions(&self, profile: Profile) -> Vec<Value> {
        let (control, path) = (self.control.1, self.restricted_field.as_str());
        let is_for_pod = self.images.is_empty();
        let lists = if is_for_pod { &[("spec.", Place::Pod)][..] } else { &CONTAINER_LISTS };
        let container = path.strip_prefix(APPARMOR_ANNOTATION).and_then(|it| it.strip_suffix(']'));
        let mut fields: Vec<(Option<&str>, Vec<Place>)> = Vec::new();
        if path.is_empty() {
            let is_apparmor = control == Control::AppArmorProfile;
            let field = is_apparmor.then_some("securityContext.appArmorProfile.type");
            fields.push((field, lists.iter().map(|(_, place)| *place).collect()));
            // To Kyverno the annotation of any container is a field of the pod.
            fields.extend((is_apparmor && is_for_pod).then(|| (Some(ANNOTATIONS), Vec::new())));
        } else if let Some(name) = container {
            // Kyverno writes every run of digits in a path as `*`, and then compares the text.
            if is_for_pod && !name.contains(|c: char| c.is_ascii_digit() || c == '?') {
                fields.push((Some(ANNOTATIONS), Vec::new()));
            }
        } else {
            for (prefix, place) in lists {
                let mut names = control.fields(profile).map(|field| field.name);
                let name = names.find(|it| path.strip_prefix(prefix) == Some(&*kyverno_path(it)));
                fields.extend(name.map(|name| (Some(name), vec![*place])));
            }
        }
        let exceptions = fields.into_iter().map(|(field, places)| {
            without_empty(json!({
                "control": control, "containers": container.as_slice(), "appliesTo": places,
                "fields": field.as_slice(), "values": self.values_in(field, profile.level),
            }))
        });
        exceptions.collect()
    }

    /// The values that are excused in a field. Where Kyverno finds none to compare, any match.
    fn values_in(&self, field: Option<&str>, level: Level) -> Vec<Option<&str>> {
        use Control::*;
        let mut values = Vec::from_iter(self.values.iter().map(|value| Some(value.as_str())));
        let (is_restricted, has_images) = (level == Level::Restricted, !self.images.is_empty());
        match self.control.1 {
            _ if field == Some("volumes") => values = vec![Some("unknown")],
            _ if values.is_empty() || values.contains(&Some(ANY)) => values.clear(),
            RestrictedVolumes => values.clear(),
            Capabilities if is_restricted && !field.is_some_and(|it| it.ends_with(".add")) => {
                values.retain(|_| field.is_none());
                values.push(None);
            }
            SeccompProfile | RunAsNonRoot if is_restricted && has_images => values.push(None),
            AllowPrivilegeEscalation => {
                values.retain(|value| *value != Some("nil"));
                values.extend(self.lists_nil().then_some(None));
            }
            _ => {}
        }
        values
    }
}

/// How Kyverno spells one of pod-security's fields, from the container or the pod spec.
fn kyverno_path(field: &str) -> String {
    match field {
        "volumes" => "volumes[*].unknown".into(),
        "volumes.hostPath.path" => "volumes[*].hostPath".into(),
        _ => ["volumes", "ports", "sysctls"].iter().fold(field.to_owned(), |path, list| {
            path.replace(&format!("{list}."), &format!("{list}[*]."))
        }),
    }
}
