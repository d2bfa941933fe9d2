//! Takes objects through admission, wherever they came from.

use std::collections::BTreeMap;

use itertools::Itertools;
use picket::pod_security::Profile;
use picket::{FieldError, Operation};
use picket_deploy::SYSTEM_NAMESPACES;
use picket_deploy::kinds::Catalog;
use serde_json::Value;

use crate::inquiry::Inquiry;
use crate::policy::AdmissionPolicy;
use crate::server::pod_security_label::{self, ENFORCE_LABEL};
use crate::server::{
    AdmissionRequest, GroupVersionKind, Labels, Object, fragment, pods, validation,
};
use crate::{
    Answer, Enforcer, Fact, Gap, GapKind, Judgement, Options, Policies, Requester, unjudged,
};

/// Gives the verdicts of a cluster that has some policies. Threads can share it.
#[derive(Clone)]
pub struct Judge<'j> {
    /// The policies.
    pub policies: &'j Policies,
    pub(crate) options: &'j Options,
    catalog: Catalog,
    namespaces: BTreeMap<String, Labels>,
}

impl<'j> Judge<'j> {
    /// A judge that knows no Namespace and no CustomResourceDefinition yet.
    pub fn new(policies: &'j Policies, options: &'j Options) -> Self {
        Self { policies, options, catalog: Catalog::default(), namespaces: BTreeMap::new() }
    }

    /// The judge that also knows the Namespaces and CustomResourceDefinitions among `objects`, which
    /// bear on the verdicts of others.
    #[must_use]
    pub fn with_objects<'v>(mut self, objects: impl IntoIterator<Item = &'v Value>) -> Self {
        for object in objects {
            let gvk = GroupVersionKind::of(object);
            if gvk.is("apiextensions.k8s.io", "CustomResourceDefinition") {
                self.catalog.define(object);
            } else if gvk.is("", "Namespace")
                && let Ok(mut namespace) = Object::read(object.clone(), &self.catalog, "")
            {
                let mut inquiries = self.policies.iter().map(Inquiry::new).collect_vec();
                self.admit(&mut namespace, &self.options.requester, &mut inquiries);
                let labels = namespace.labels().cloned().unwrap_or_default();
                // Applied twice, a Namespace is left as the later manifest has it.
                self.namespaces.insert(namespace.name().to_owned(), labels);
            }
        }
        self
    }

    /// What Pod Security Admission enforces in a namespace that this judge has learned.
    pub fn pod_security_label(&self, namespace: &str) -> Option<Profile> {
        pod_security_label::enforced(self.namespaces.get(namespace)?)
    }

    /// Whether a module on its own judges a namespace that the chart's policy would never see.
    pub fn is_system(&self, namespace: &str) -> bool {
        (SYSTEM_NAMESPACES.contains(&namespace) || namespace == self.options.kubewarden_namespace)
            && self.policies.iter().all(|policy| policy.webhook.is_none())
    }

    /// Judges an object that a cluster holds, as if `requester` sent it again. The error is for an
    /// object that no API server would take.
    pub fn judge(&self, object: Value, requester: &Requester) -> Result<Judgement, FieldError> {
        Ok(self.decide(self.read(object, "")?, requester, Fact::Written))
    }

    /// Judges a manifest, which is in `namespace` unless it names one, and `fact` says how sure that
    /// is. Unlike an object in a cluster, it may be encrypted, mistyped, or a fragment.
    pub(crate) fn judge_manifest(
        &self,
        manifest: Value,
        namespace: &str,
        fact: Fact,
    ) -> Result<Judgement, FieldError> {
        if let Some(gap) = unjudged::encrypted(&manifest) {
            return Ok(Judgement { gaps: vec![gap], ..Judgement::default() });
        }
        let mut object = self.read(manifest, namespace)?;
        let is_write = object.operation != Operation::Delete;
        let invalid = validation::validate(&object).err().filter(|_| is_write);
        let judges_pods = is_write && self.policies.iter().any(|it| it.pod_settings().is_some());
        if judges_pods {
            validation::refuse_mistyped(&object)?;
        }
        let is_fragment = judges_pods && fragment::is_fragment(&object);
        // The API server takes a custom kind without an image, and the policy judges it as it is.
        let is_completed = is_fragment && object.gvk.built_in_route().is_some();
        if is_completed {
            fragment::complete(&mut object);
        }
        let mut judgement = self.decide(object, &self.options.requester, fact);
        if is_completed {
            judgement.is_partial = true;
            judgement.gaps.insert(0, Gap::new(GapKind::NotJudged, fragment::NOTE));
        }
        judgement.answers.extend(invalid.map(Answer::invalid));
        // All judgements are held until the last is made, and a vector starts with room for four.
        judgement.answers.shrink_to_fit();
        Ok(Judgement { is_fragment, ..judgement })
    }

    fn read(&self, value: Value, namespace: &str) -> Result<Object, FieldError> {
        let mut object = Object::read(value, &self.catalog, namespace)?;
        object.operation = self.options.operation;
        if object.operation != Operation::Delete {
            object.templates = self.policies.templates(&object);
        }
        Ok(object)
    }

    fn decide(&self, mut object: Object, requester: &Requester, namespace: Fact) -> Judgement {
        let label = self.pod_security_label(object.namespace());
        let of_kubernetes = label.map(AdmissionPolicy::pod_security_admission);
        let policies = self.policies.iter().chain(&of_kubernetes);
        let mut inquiries = policies.map(Inquiry::new).collect_vec();
        self.admit(&mut object, requester, &mut inquiries);
        let (mut pods, creator) = pods::of_templates(&object, &self.catalog);
        pods.iter_mut().for_each(|pod| self.admit(pod, &creator, &mut inquiries));

        let mut judgement = Judgement { object: object.written_name.clone(), ..Default::default() };
        for inquiry @ Inquiry { policy, .. } in inquiries {
            let Some(mut answer) = inquiry.finish(&mut judgement) else { continue };
            answer.beyond_exceptions = self.beyond_exceptions(policy, object.namespace());
            answer.is_by_operator = pods::is_by_operator(&object);
            if namespace == Fact::Assumed {
                let request = self.request(&object, requester);
                policy.mark_unsure_fixes(&request, &mut answer.objections);
            }
            if policy.enforcer == Enforcer::Policy || !answer.objections.is_empty() {
                judgement.answers.push(answer);
            }
        }
        judgement.containers = self.policies.names_and_images(&object);
        if object.operation != Operation::Delete {
            let namespace = namespace.or_anywhere(object.request_namespace());
            unjudged::add_gaps(self.policies, &object, &pods, namespace, &mut judgement);
        }
        judgement
    }

    /// Why no exception could help against `policy` in a namespace, if that is so.
    fn beyond_exceptions(&self, policy: &AdmissionPolicy, namespace: &str) -> Option<String> {
        if policy.enforcer == Enforcer::PodSecurityAdmission {
            return Some(format!(
                "the Namespace's label {ENFORCE_LABEL} refuses it, and Pod Security Admission has \
                 no exceptions; relax the label once Picket protects the namespace"
            ));
        }
        self.is_system(namespace).then(|| {
            format!(
                "the namespace is {namespace}, which the chart's policy never judges; list it \
                 under exempt.namespaces, or check with --policies"
            )
        })
    }

    /// Asks each policy about `object`, which is left as it would be stored.
    fn admit(&self, object: &mut Object, requester: &Requester, inquiries: &mut [Inquiry<'_>]) {
        for inquiry in inquiries {
            if !inquiry.policy.spec.mutating || object.operation != Operation::Create {
                object.generate_name();
            }
            if let Some(changed) = inquiry.ask(&self.request(object, requester)) {
                object.replace(changed);
            }
        }
        object.generate_name();
    }

    fn request<'r>(&'r self, object: &'r Object, requester: &'r Requester) -> AdmissionRequest<'r> {
        let namespace = object.request_namespace();
        let namespace_labels = self.namespaces.get(namespace);
        let is_in_kubewarden_namespace = namespace == self.options.kubewarden_namespace;
        AdmissionRequest { object, requester, namespace_labels, is_in_kubewarden_namespace }
    }
}
