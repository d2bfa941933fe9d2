//! Takes objects through admission, wherever they came from.

use std::collections::{BTreeMap, BTreeSet};

use picket::{FieldError, Operation};
use picket_deploy::kinds::Catalog;
use serde_json::Value;

use crate::options::{Options, Requester};
use crate::outcome;
use crate::policies::Policies;
use crate::policy::{Decision, Policy, Response};
use crate::report::{NoteKind, Report, Review};
use crate::server::kind::GroupVersionKind;
use crate::server::object::{Labels, Object};
use crate::server::pods;
use crate::server::request::AdmissionRequest;

const INJECTED_LATER: &str =
    "containers that a webhook adds later, such as a mesh's sidecars, are not in the manifests";

/// Gives the verdicts of a cluster that has some policies. Threads can share it.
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
        let mut object = Object::read(object, &self.catalog, namespace)?;
        let own = self.admit(&mut object, *operation, requester);
        let routes = self.policies.routes(&object.gvk);
        let mut pods = match operation {
            Operation::Delete => Vec::new(),
            _ => pods::of_templates(&object, &routes, &self.catalog),
        };
        let of_pods =
            pods.iter_mut().map(|it| self.admit(&mut it.pod, Operation::Create, &it.creator));
        let mut of_pods: Vec<_> = of_pods.map(Vec::into_iter).collect();

        let mut review = Review::default();
        for (policy, own) in self.policies.iter().zip(own) {
            let own = response(own, policy, &object, &mut review);
            let pods = pods.iter().zip(&mut of_pods).filter_map(|(pod, decisions)| {
                Some((pod, response(decisions.next()?, policy, &pod.pod, &mut review)?))
            });
            let pods: Vec<_> = pods.collect();
            if own.is_some() || !pods.is_empty() {
                review.outcomes.push(outcome::join(&object, policy, own.unwrap_or_default(), pods));
            }
        }
        let has_template = object.value()["spec"]["template"]["spec"]["containers"].is_array();
        if has_template && routes.is_empty() && self.policies.pod_security().next().is_some() {
            let GroupVersionKind { group, kind, .. } = &object.gvk;
            let message = format!(
                "the Pods of {kind} in group \"{group}\"; name it in the workloads setting"
            );
            review.note(NoteKind::NotJudged, message);
        }
        Ok(review)
    }

    /// Adds the notes about the policies themselves to the report on all objects.
    pub fn finish(&self, report: &mut Report) {
        let mut notes = self.policies.notes.clone();
        notes.append(&mut report.notes);
        if report.summary.objects > 0 && self.options.operation != Operation::Delete {
            for Policy { name, if_unused, .. } in self.policies.iter() {
                let results = report.results.iter().filter(|outcome| outcome.policy == *name);
                let used: BTreeSet<_> =
                    results.flat_map(|it| &it.excused).flat_map(|it| &it.by).collect();
                let unused =
                    if_unused.iter().enumerate().filter(|(index, _)| !used.contains(index));
                notes.extend(unused.map(|(_, note)| note.clone()));
            }
        }
        report.notes = notes;
    }

    /// One decision for each policy, in order. `object` is left as it would be stored.
    fn admit(&self, object: &mut Object, operation: Operation, by: &Requester) -> Vec<Decision> {
        let decide = |policy: &Policy| {
            if !policy.is_mutating || operation != Operation::Create {
                object.generate_name();
            }
            let decision = policy.decide(&self.request(object, operation, by));
            if let Decision::Judged(Response { verdict, .. }) = &decision
                && let Some(mutated) = &verdict.mutated_object
            {
                object.replace(mutated.clone());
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

/// The response in a decision, if there is one. What limits it is noted in `review`.
fn response(
    decision: Decision,
    policy: &Policy,
    object: &Object,
    review: &mut Review,
) -> Option<Response> {
    match decision {
        Decision::NotAsked => {}
        Decision::NotJudged(reason) => review.note(NoteKind::NotJudged, reason),
        Decision::Judged(response) => {
            for assumption in &response.assumptions {
                review.note(NoteKind::Assumed, format!("{}: {assumption}", policy.name));
            }
            if object.gvk.is("", "Pod") && policy.pod_security().is_some() {
                review.note(NoteKind::NotJudged, INJECTED_LATER.into());
            }
            return Some(response);
        }
    }
    None
}
