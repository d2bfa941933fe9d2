//! Reads Kubewarden policies, from files or from a cluster.

use picket::{FieldError, FieldPath, Pattern, path};
use picket_deploy::kinds::ADMISSION_GROUP;
use picket_deploy::pod_security::shortcuts;
use picket_deploy::{KUBEWARDEN_GROUP, Validated, exec, other_release, reservation, validate};
use picket_yaml::{InputError, Source};
use serde_json::Value;

use super::{Locate, Policies};
use crate::coverage::error_at;
use crate::policy::AdmissionPolicy;
use crate::server::GroupVersionKind;
use crate::webhook::Webhook;
use crate::{FilePosition, GapKind, Note, NoteKind};

/// Kinds that take part in admission, and that Picket cannot evaluate.
const OTHER_POLICIES: &[(&str, &[&str])] = &[
    (KUBEWARDEN_GROUP, &["AdmissionPolicyGroup", "ClusterAdmissionPolicyGroup"]),
    (ADMISSION_GROUP, &["MutatingAdmissionPolicy", "MutatingWebhookConfiguration"]),
    (ADMISSION_GROUP, &["ValidatingAdmissionPolicy", "ValidatingWebhookConfiguration"]),
    ("kyverno.io", &["ClusterPolicy", "Policy"]),
    ("policies.kyverno.io", &["ImageValidatingPolicy", "MutatingPolicy", "ValidatingPolicy"]),
];

impl Policies {
    /// Reads the ClusterAdmissionPolicies and AdmissionPolicies in `sources`, and validates them. At
    /// least one must use a module of Picket's. An AdmissionPolicy that names no namespace is in
    /// `default_namespace`.
    pub fn read(sources: &[Source], default_namespace: &str) -> Result<Self, Vec<InputError>> {
        let (mut policies, mut errors) = (Self::default(), Vec::new());
        for source in sources {
            let added = source.documents().map(|document| {
                let document = document?;
                let locate = |path: &FieldPath| Some(FilePosition::of(source, &document, path));
                policies.add(&document.value, &locate, default_namespace)
            });
            errors.extend(added.filter_map(Result::err));
        }
        policies.unless(errors)
    }

    /// As [`Self::read`], for objects that are in no file.
    pub fn of_objects(objects: &[Value]) -> Result<Self, Vec<InputError>> {
        let mut policies = Self::default();
        let errors =
            objects.iter().filter_map(|it| policies.add(it, &|_| None, "").err()).collect();
        policies.unless(errors)
    }

    fn unless(self, mut errors: Vec<InputError>) -> Result<Self, Vec<InputError>> {
        if errors.is_empty() && self.iter().all(|policy| policy.module.is_none()) {
            let message = "found no policy: no ClusterAdmissionPolicy uses a module of Picket's";
            errors.push(InputError::of_file("", message.into()));
        }
        if errors.is_empty() { Ok(self.finished()) } else { Err(errors) }
    }

    pub(super) fn add(
        &mut self,
        object: &Value,
        locate: Locate<'_>,
        namespace: &str,
    ) -> Result<(), InputError> {
        if let Some(patterns) = reservation::reserved_by(object) {
            self.reserved.extend(patterns.into_iter().map(Pattern::from));
            return Ok(());
        }
        let GroupVersionKind { group, kind, .. } = GroupVersionKind::of(object);
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let note = |kind, path: &FieldPath, message| {
            Note::new(NoteKind::Gap(kind), message).at(locate(path))
        };
        if OTHER_POLICIES.iter().any(|it| it.0 == group && it.1.contains(&&*kind)) {
            let message = format!("{name} is a {kind}, which picket cannot evaluate");
            self.notes.push(note(GapKind::NotJudged, &path!["kind"], message));
        }
        let own_namespace = match (&*group, &*kind) {
            (KUBEWARDEN_GROUP, "ClusterAdmissionPolicy") => None,
            (KUBEWARDEN_GROUP, "AdmissionPolicy") => {
                Some(object["metadata"]["namespace"].as_str().unwrap_or(namespace).to_owned())
            }
            _ => return Ok(()),
        };
        if name.is_empty() {
            return Err(error_at(locate(&path!["metadata"]), "metadata.name: is missing".into()));
        }
        let settings = path!["spec", "settings"];
        let invalid = |mut error: FieldError| {
            let (place, is_in_settings) = (locate(&error.path), error.path.starts_with(&settings));
            error.path.0.drain(..if is_in_settings { settings.len() } else { 0 });
            let what = if is_in_settings { "settings for" } else { "policy" };
            error_at(place, format!("invalid {what} {name}: {error}"))
        };
        let validated = validate(object).map_err(invalid)?;
        for (kind, path, message) in surprises(name, &validated) {
            self.notes.push(note(kind, &path!["spec"].join(&path), message));
        }
        let Validated { spec, module } = validated;
        let mut policy = AdmissionPolicy { name: name.into(), spec, ..AdmissionPolicy::default() };
        if let Some((module, parsed)) = module {
            self.notes.extend(policy.configure(module, parsed, &|it| locate(&settings.join(it))));
        }
        let shortcuts = policy.pod_settings().map(|settings| shortcuts(settings.profile()));
        let webhook = Webhook::new(&policy.spec, &shortcuts.unwrap_or_default());
        let webhook = policy.webhook.insert(webhook.map_err(|it| invalid(it.under("spec")))?);
        webhook.own_namespace = own_namespace;
        self.all.push(policy);
        Ok(())
    }
}

/// Where a policy does not do what it seems to. Each path starts at the spec.
fn surprises(name: &str, policy: &Validated) -> Vec<(GapKind, FieldPath, String)> {
    let (spec, mut all) = (&policy.spec, Vec::new());
    all.extend(exec::missing_guard(name, policy).map(|it| (GapKind::Assumed, path!["rules"], it)));
    if policy.module.is_none() {
        let message = format!("{name} uses a module that is not Picket's");
        all.push((GapKind::NotJudged, path!["module"], message));
    } else if let Some(tag) = other_release(&spec.module) {
        let own = env!("CARGO_PKG_VERSION");
        let message = format!("{name} uses release {tag} of its module, and is judged by v{own}");
        all.push((GapKind::Assumed, path!["module"], message));
    }
    for field in spec.unknown_fields() {
        let message = format!("{name}: the unknown field spec.{field} is ignored");
        all.push((GapKind::Assumed, path![field], message));
    }
    let has_labels = !spec.namespace_selector.match_labels.is_empty();
    if has_labels && !spec.allow_inside_admission_controller_namespace {
        let message = format!(
            "{name}: namespaceSelector.matchLabels is taken to apply, but Kubewarden 1.36 discards \
             it and selects every namespace; matchExpressions works in every release"
        );
        all.push((GapKind::Assumed, path!["namespaceSelector", "matchLabels"], message));
    }
    all
}
