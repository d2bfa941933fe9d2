//! Reads Kubewarden policies, as `helm template` and `picket import` print them.

use picket::pod_security::Profile;
use picket::{FieldError, FieldPath, Pattern, path};
use picket_deploy::pod_security::shortcuts;
use picket_deploy::{
    KUBEWARDEN_GROUP, PolicySpec, check_reference, compliant, module_of, other_release, reservation,
};
use picket_yaml::{Document, InputError, Source};

use super::Policies;
use super::settings::Settings;
use crate::policy::Policy;
use crate::report::{Note, NoteKind, Origin};
use crate::server::kind::GroupVersionKind;
use crate::webhook::Webhook;

/// Kinds that take part in admission, and that Picket cannot evaluate.
const OTHER_POLICIES: &[(&str, &[&str])] = &[
    (KUBEWARDEN_GROUP, &["AdmissionPolicyGroup", "ClusterAdmissionPolicyGroup"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("kyverno.io", &["ClusterPolicy", "Policy"]),
    ("policies.kyverno.io", &["ImageValidatingPolicy", "MutatingPolicy", "ValidatingPolicy"]),
];

impl Policies {
    /// Reads the ClusterAdmissionPolicies and AdmissionPolicies in `sources`, and validates their
    /// settings. At least one must use a module of Picket's. An AdmissionPolicy that names no
    /// namespace is in `default_namespace`.
    pub fn read(sources: &[Source], default_namespace: &str) -> Result<Self, Vec<InputError>> {
        let mut policies = Self { all: Vec::new(), notes: Vec::new(), reserved: Vec::new() };
        let mut errors = Vec::new();
        for source in sources {
            for document in source.documents() {
                let added = document.and_then(|document| {
                    if let Some(patterns) = reservation::reserved_by(&document.value) {
                        policies.reserved.extend(patterns.into_iter().map(Pattern::from));
                        return Ok(());
                    }
                    let notes = &mut policies.notes;
                    let mut reader = Reader { source, document: &document, notes };
                    policies.all.extend(reader.policy(default_namespace)?);
                    Ok(())
                });
                errors.extend(added.err());
            }
        }
        if errors.is_empty() && policies.iter().all(|policy| policy.module.is_none()) {
            let message = "found no policy: no ClusterAdmissionPolicy uses a module of Picket's";
            errors.push(InputError::of_file("", message.into()));
        }
        policies.all.sort_by_cached_key(|policy| (!policy.is_mutating, policy.name.clone()));
        if errors.is_empty() { Ok(policies) } else { Err(errors) }
    }
}

/// Someone has raised the level or the version, and left the condition for the old one.
fn refuse_stale_shortcut(spec: &PolicySpec, profile: Profile) -> Result<(), FieldError> {
    let mut conditions = spec.match_conditions.iter();
    let Some(index) = conditions.position(|it| compliant::is_too_lax(&it.expression, profile))
    else {
        return Ok(());
    };
    let problem = format!(
        "was written for another level or version, and lets pods past that {profile} denies; \
         generate the policy again, or remove this condition"
    );
    Err(FieldError { path: path!["matchConditions", index], problem })
}

struct Reader<'r> {
    source: &'r Source,
    document: &'r Document<'r>,
    notes: &'r mut Vec<Note>,
}

impl Reader<'_> {
    fn policy(&mut self, namespace: &str) -> Result<Option<Policy>, InputError> {
        let (source, document) = (self.source, self.document);
        let (gvk, metadata) = (GroupVersionKind::of(&document.value), &document.value["metadata"]);
        let name = metadata["name"].as_str().unwrap_or_default();
        let own_namespace = match (gvk.group.as_str(), gvk.kind.as_str()) {
            (KUBEWARDEN_GROUP, "ClusterAdmissionPolicy") => None,
            (KUBEWARDEN_GROUP, "AdmissionPolicy") => {
                Some(metadata["namespace"].as_str().unwrap_or(namespace))
            }
            (group, kind) => {
                if OTHER_POLICIES.iter().any(|it| it.0 == group && it.1.contains(&kind)) {
                    let message = format!("{name} is a {kind}, which picket cannot evaluate");
                    self.note(NoteKind::NotJudged, path!["kind"], message);
                }
                return Ok(None);
            }
        };
        if name.is_empty() {
            return Err(source.error_at(
                document,
                &path!["metadata"],
                "metadata.name: is missing".into(),
            ));
        }
        let invalid = |error: FieldError| {
            let error = error.under("spec");
            source.error_at(document, &error.path, format!("invalid policy {name}: {error}"))
        };
        let mut spec = PolicySpec::read(&document.value["spec"]).map_err(invalid)?;
        check_reference(&spec.module).map_err(|it| invalid(FieldError::new("module", it)))?;
        self.review(name, &mut spec);
        let mut policy = Policy {
            mode: spec.mode,
            is_mutating: spec.mutating,
            message: spec.message.clone(),
            name: name.to_owned(),
            ..Policy::default()
        };
        if let Some(module) = module_of(&spec.module) {
            self.notes.extend(policy.configure(module, &Settings::of_policy(source, document))?);
        }
        let profile = policy.pod_settings().map(|settings| settings.profile());
        profile.map_or(Ok(()), |profile| refuse_stale_shortcut(&spec, profile)).map_err(invalid)?;
        let shortcuts = profile.map(shortcuts);
        let own_namespace = own_namespace.map(String::from);
        let webhook = Webhook::new(spec, own_namespace, &shortcuts.unwrap_or_default());
        policy.webhook = Some(webhook.map_err(invalid)?);
        Ok(Some(policy))
    }

    /// Points out where a policy does not do what it seems to.
    fn review(&mut self, name: &str, spec: &mut PolicySpec) {
        if module_of(&spec.module).is_none() {
            let message = format!("{name} uses a module that is not Picket's");
            self.note(NoteKind::NotJudged, path!["spec", "module"], message);
        } else if let Some(tag) = other_release(&spec.module) {
            let own = env!("CARGO_PKG_VERSION");
            let message =
                format!("{name} uses release {tag} of its module, and is judged by v{own}");
            self.note(NoteKind::Assumed, path!["spec", "module"], message);
        }
        for field in spec.unknown_fields() {
            let message = format!("{name}: the unknown field spec.{field} is ignored");
            self.note(NoteKind::Assumed, path!["spec", field], message);
        }
        let labels = &mut spec.namespace_selector.match_labels;
        if !spec.allow_inside_admission_controller_namespace && !labels.is_empty() {
            labels.clear();
            let message = format!(
                "{name}: Kubewarden discards namespaceSelector.matchLabels, so it selects every \
                 namespace here too; use matchExpressions"
            );
            self.note(
                NoteKind::Assumed,
                path!["spec", "namespaceSelector", "matchLabels"],
                message,
            );
        }
    }

    fn note(&mut self, kind: NoteKind, path: FieldPath, message: String) {
        let origin =
            Origin { file: self.source.name.clone(), position: self.document.locate(&path).start };
        self.notes.push(Note { origin: Some(origin), ..Note::new(kind, message) });
    }
}
