//! Takes objects through admission, wherever they came from.

use std::collections::BTreeMap;

use picket::pod_security::Profile;
use picket::{FieldError, Operation, PodSecurity};
use picket_deploy::SYSTEM_NAMESPACES;
use picket_deploy::kinds::Catalog;
use serde_json::Value;

use crate::exceptions::usage;
use crate::options::{Options, Requester};
use crate::outcome;
use crate::policies::Policies;
use crate::policy::{Decision, Policy};
use crate::report::{NoException, NoteKind, Report, Review, Scope, Unasked};
use crate::server::kind::GroupVersionKind;
use crate::server::object::{Labels, Object};
use crate::server::pods::{self, TemplatePod};
use crate::server::request::AdmissionRequest;
use crate::server::{pod_security_label, validation};
use crate::unjudged;

/// Gives the verdicts of a cluster that has some policies. Threads can share it.
#[derive(Clone)]
pub struct Judge<'j> {
    policies: &'j Policies,
    options: &'j Options,
    catalog: Catalog,
    namespaces: BTreeMap<String, Labels>,
}

impl<'j> Judge<'j> {
    /// A judge that knows no Namespace and no CustomResourceDefinition yet.
    pub fn new(policies: &'j Policies, options: &'j Options) -> Self {
        Self { policies, options, catalog: Catalog::default(), namespaces: BTreeMap::new() }
    }

    /// Takes note of a Namespace or a CustomResourceDefinition, and ignores any other object.
    /// Those two bear on the verdicts of others, so they should all come first.
    pub fn learn(&mut self, object: &Value) {
        let gvk = GroupVersionKind::of(object);
        if gvk.is("apiextensions.k8s.io", "CustomResourceDefinition") {
            self.catalog.define(object);
        } else if gvk.is("", "Namespace")
            && let Ok(mut namespace) = Object::read(object.clone(), &self.catalog, "")
        {
            self.admit(&mut namespace, Operation::Create, &self.options.requester);
            let labels = namespace.labels().cloned().unwrap_or_default();
            // Applied twice, a Namespace is left as the later manifest has it.
            self.namespaces.insert(namespace.name().to_owned(), labels);
        }
    }

    /// Judges an object and the Pods that it would produce. The error is for an object that no
    /// API server would take.
    pub fn review(&self, object: Value) -> Result<Review, FieldError> {
        self.review_as(object, &self.options.requester)
    }

    /// As [`Self::review`], for an object that `requester` sends.
    pub fn review_as(&self, object: Value, requester: &Requester) -> Result<Review, FieldError> {
        let Options { namespace, operation, .. } = self.options;
        let mut review = Review::default();
        if unjudged::is_encrypted(&object) {
            review.note_unread(unjudged::ENCRYPTED.into());
            return Ok(review);
        }
        let mut object = Object::read(object, &self.catalog, namespace)?;
        let own = self.admit(&mut object, *operation, requester);
        let is_write = *operation != Operation::Delete;
        let routes = if is_write { self.policies.routes(&object.gvk) } else { Vec::new() };
        let mut pods = pods::of_templates(&object, &routes, &self.catalog);
        let of_pods =
            pods.iter_mut().map(|it| self.admit(&mut it.pod, Operation::Create, &it.creator));
        let mut of_pods: Vec<_> = of_pods.map(Vec::into_iter).collect();
        for (policy, own) in self.policies.iter().zip(own) {
            let of_pods = pods.iter().zip(of_pods.iter_mut().filter_map(Iterator::next));
            record(policy, (&object, own), of_pods, &mut review);
        }
        if is_write {
            review.notes.extend(self.policies.reservation_of(&object));
            self.withhold_needless_suggestions(&object, &mut review);
            self.note_unjudged_containers(&object, &pods, &mut review);
            self.apply_pod_security_label(&object, &pods, &mut review);
            let invalid = validation::validate(&object, &routes).err();
            review.outcomes.extend(invalid.map(|error| outcome::invalid(&object, error)));
        }
        Ok(review)
    }

    /// What Pod Security Admission enforces in a namespace that this judge has learned.
    pub fn pod_security_label(&self, namespace: &str) -> Option<Profile> {
        pod_security_label::enforced(self.namespaces.get(namespace)?)
    }

    /// A module on its own judges every namespace, but as a policy it never sees some of them.
    fn withhold_needless_suggestions(&self, object: &Object, review: &mut Review) {
        let namespace = object.namespace();
        let is_spared = SYSTEM_NAMESPACES.contains(&namespace)
            || namespace == self.options.kubewarden_namespace;
        if is_spared && self.policies.iter().all(|policy| policy.webhook.is_none()) {
            for finding in review.outcomes.iter_mut().flat_map(|outcome| &mut outcome.findings) {
                finding.exception = Err(NoException::SystemNamespace(namespace.to_owned()));
            }
        }
    }

    /// Adds the verdict of Pod Security Admission, if that is a refusal.
    fn apply_pod_security_label(&self, object: &Object, pods: &[TemplatePod], review: &mut Review) {
        let Some(profile) = self.pod_security_label(object.namespace()) else { return };
        let (policy, mut own) = (Policy::pod_security_admission(profile), Review::default());
        let decide =
            |it| policy.decide(&self.request(it, Operation::Create, &self.options.requester));
        record(
            &policy,
            (object, decide(object)),
            pods.iter().map(|it| (it, decide(&it.pod))),
            &mut own,
        );
        review.outcomes.extend(own.outcomes.into_iter().filter(|it| !it.findings.is_empty()));
    }

    fn note_unjudged_containers(&self, object: &Object, pods: &[TemplatePod], review: &mut Review) {
        let is_workload = object.gvk.built_in_route().is_some();
        let has_reason = review.notes.iter().any(|note| note.kind == NoteKind::NotJudged);
        let names: Vec<_> = self.policies.pod_security().map(|(name, _)| name).collect();
        let is_judged = review.outcomes.iter().any(|it| names.contains(&&*it.policy));
        if names.is_empty() {
            return;
        }
        if (is_workload || !pods.is_empty()) && !is_judged && !has_reason {
            let unasked = review.unasked.iter().find(|it| names.contains(&&*it.policy));
            let (policy, reason) = unasked
                .map_or((names[0], "its rules do not cover them"), |it| (&it.policy, &it.reason));
            let message = format!("workloads that {policy} is not asked about, since {reason}");
            review.note(NoteKind::NotJudged, message);
        }
        // A stored object is from a cluster, which has the injected Pods too.
        let is_stored = object.value()["metadata"].get("uid").is_some();
        let mut injected = [object].into_iter().chain(pods.iter().map(|it| &it.pod));
        if !is_stored && injected.any(unjudged::asks_for_injection) {
            review.note_unjudged_pods(unjudged::INJECTED.into(), object.request_namespace());
        }
        if let Some(reason) = unjudged::unrendered(object) {
            return review.note_unread(reason.into());
        }
        if unjudged::is_flux_overlay(object) {
            // It may move a workload to any namespace.
            return review.note_unjudged_pods(unjudged::FLUX_OVERLAY.into(), "*");
        }
        let templates: Vec<_> = pods.iter().map(|pod| &pod.template).collect();
        let has_own_pod = object.gvk.is("", "Pod") || object.gvk.is("", "PodTemplate");
        let is_covered = has_own_pod || is_workload && !pods.is_empty();
        if !is_covered && let Some(reason) = unjudged::reason(object, &templates) {
            review.note_unjudged_pods(reason, object.namespace());
        }
    }

    /// Adds the notes about the policies themselves to the report on all objects.
    pub fn finish(&self, report: &mut Report) {
        report.prepend_notes(&self.policies.notes);
        let is_write = self.options.operation != Operation::Delete;
        for policy in self.policies.iter() {
            let notes = usage::notes(policy, is_write.then_some(report));
            report.notes.extend(notes);
            let sets = policy.pod_security().into_iter().flat_map(PodSecurity::exception_sets);
            let scopes = sets.map(|set| (set.name.clone(), Scope::of_set(set)));
            report.exception_sets.insert(policy.name.clone(), scopes.collect());
        }
    }

    /// One decision for each policy, in order. `object` is left as it would be stored.
    fn admit(&self, object: &mut Object, operation: Operation, by: &Requester) -> Vec<Decision> {
        let decide = |policy: &Policy| {
            if !policy.is_mutating || operation != Operation::Create {
                object.generate_name();
            }
            let decision = policy.decide(&self.request(object, operation, by));
            if let Decision::Judged(response) = &decision
                && let Some(change) = &response.change
            {
                object.replace(change.after.clone());
            }
            decision
        };
        let decisions = self.policies.iter().map(decide).collect();
        object.generate_name();
        decisions
    }

    fn request<'r>(
        &'r self,
        object: &'r Object,
        operation: Operation,
        requester: &'r Requester,
    ) -> AdmissionRequest<'r> {
        let namespace = object.request_namespace();
        AdmissionRequest {
            object,
            operation,
            requester,
            namespace_labels: self.namespaces.get(namespace),
            is_in_kubewarden_namespace: namespace == self.options.kubewarden_namespace,
        }
    }
}

/// Adds to `review` what one policy decided about an object and about its Pods.
fn record<'p>(
    policy: &Policy,
    (object, own): (&Object, Decision),
    of_pods: impl Iterator<Item = (&'p TemplatePod, Decision)>,
    review: &mut Review,
) {
    let mut filter = None;
    let mut response = |decision| {
        match decision {
            Decision::NotAsked => {}
            Decision::Filtered(reason) => drop(filter.get_or_insert(reason)),
            Decision::NotJudged(reason) => review.note(NoteKind::NotJudged, reason),
            Decision::Judged(response) => {
                for assumption in &response.assumptions {
                    review.note(NoteKind::Assumed, format!("{}: {assumption}", policy.name));
                }
                return Some(*response);
            }
        }
        None
    };
    let own = response(own);
    let pods: Vec<_> =
        of_pods.filter_map(|(it, decision)| Some((it, response(decision)?))).collect();
    if own.is_some() || !pods.is_empty() {
        review.outcomes.push(outcome::join(object, policy, own.unwrap_or_default(), pods));
    } else if let Some(reason) = filter {
        review.unasked.push(Unasked {
            kind: object.gvk.kind.clone(),
            namespace: object.namespace().to_owned(),
            name: object.written_name.clone(),
            policy: policy.name.clone(),
            reason,
            location: None,
        });
    }
}
