//! Takes objects through admission, wherever they came from.

use std::collections::BTreeMap;

use itertools::Itertools;
use picket::pod_security::Profile;
use picket::{FieldError, FieldPath, Operation, path};
use picket_deploy::SYSTEM_NAMESPACES;
use picket_deploy::kinds::Catalog;
use serde_json::Value;

use crate::coverage::{ANYWHERE, Gap, GapKind};
use crate::inquiry::Inquiry;
use crate::judgement::{Answer, Enforcer, Judgement};
use crate::options::{Options, Requester};
use crate::origin::Fact;
use crate::policies::Policies;
use crate::policy::AdmissionPolicy;
use crate::server::kind::GroupVersionKind;
use crate::server::object::{Labels, Object};
use crate::server::pod_security_label::{self, ENFORCE_LABEL};
use crate::server::pods::{self, TemplatePod};
use crate::server::request::AdmissionRequest;
use crate::server::{fragment, validation};
use crate::unjudged;

/// Gives the verdicts of a cluster that has some policies. Threads can share it.
#[derive(Clone)]
pub struct Judge<'j> {
    policies: &'j Policies,
    pub(crate) options: &'j Options,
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
            let mut inquiries = self.policies.iter().map(Inquiry::new).collect_vec();
            let creation = (Operation::Create, &self.options.requester);
            self.admit(&mut namespace, &path![], creation, &mut inquiries);
            let labels = namespace.labels().cloned().unwrap_or_default();
            // Applied twice, a Namespace is left as the later manifest has it.
            self.namespaces.insert(namespace.name().to_owned(), labels);
        }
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
        let mut object = Object::read(object, &self.catalog, "")?;
        let (templates, mut judgement) = (self.templates(&object), Judgement::default());
        self.decide(&mut object, &templates, requester, Fact::Written, &mut judgement);
        Ok(judgement)
    }

    /// Judges a manifest, which is in `default_namespace` unless it names one. Unlike an object in a
    /// cluster, it may be encrypted, mistyped, or a fragment.
    pub(crate) fn judge_manifest(
        &self,
        manifest: Value,
        default_namespace: &str,
        namespace: Fact,
    ) -> Result<Judgement, FieldError> {
        let mut judgement = Judgement::default();
        if let Some(gap) = unjudged::encrypted(&manifest) {
            judgement.gaps.push(gap);
            return Ok(judgement);
        }
        let mut object = Object::read(manifest, &self.catalog, default_namespace)?;
        let templates = self.templates(&object);
        let invalid = validation::validate(&object, &templates).err().filter(|_| self.is_write());
        if self.is_write() && self.policies.iter().any(|it| it.pod_settings().is_some()) {
            validation::refuse_mistyped(&object)?;
            judgement.is_fragment = fragment::is_fragment(&object, &templates);
            if judgement.is_fragment && fragment::complete(&mut object) {
                judgement.is_partial = true;
                judgement.gaps.push(Gap::new(GapKind::NotJudged, fragment::NOTE));
            }
        }
        self.decide(&mut object, &templates, &self.options.requester, namespace, &mut judgement);
        judgement.answers.extend(invalid.map(Answer::invalid));
        // All judgements are held until the last is made, and a vector starts with room for four.
        judgement.answers.shrink_to_fit();
        Ok(judgement)
    }

    fn is_write(&self) -> bool {
        self.options.operation != Operation::Delete
    }

    fn templates(&self, object: &Object) -> Vec<FieldPath> {
        if self.is_write() { self.policies.templates(object) } else { Vec::new() }
    }

    fn decide(
        &self,
        object: &mut Object,
        templates: &[FieldPath],
        requester: &Requester,
        namespace: Fact,
        judgement: &mut Judgement,
    ) {
        let label = self.pod_security_label(object.namespace());
        let of_kubernetes = label.map(AdmissionPolicy::pod_security_admission);
        let policies = self.policies.iter().chain(&of_kubernetes);
        let mut inquiries = policies.map(Inquiry::new).collect_vec();
        self.admit(object, &path![], (self.options.operation, requester), &mut inquiries);
        let mut pods = pods::of_templates(object, templates, &self.catalog);
        for TemplatePod { pod, template, creator } in &mut pods {
            self.admit(pod, template, (Operation::Create, creator), &mut inquiries);
        }
        for inquiry in inquiries {
            let policy = inquiry.policy;
            let Some(mut answer) = inquiry.finish(judgement) else { continue };
            answer.beyond_exceptions = self.beyond_exceptions(policy, object.namespace());
            answer.is_by_operator = pods::is_by_operator(object);
            if namespace == Fact::Assumed {
                let request = self.request(object, (Operation::Create, requester));
                policy.mark_fixes_that_need_a_namespace(&request, &mut answer.objections);
            }
            if policy.enforcer == Enforcer::Policy || !answer.objections.is_empty() {
                judgement.answers.push(answer);
            }
        }
        judgement.object = object.written_name.clone();
        judgement.containers = self.policies.names_and_images(object, templates);
        if self.is_write() {
            let known =
                if namespace == Fact::Assumed { ANYWHERE } else { object.request_namespace() };
            unjudged::add_gaps(self.policies, object, known, &pods, judgement);
        }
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

    /// Asks each policy about `object`, which is left as it would be stored. If it is the Pod of a
    /// template, that is at `template`.
    fn admit(
        &self,
        object: &mut Object,
        template: &FieldPath,
        action @ (operation, _): (Operation, &Requester),
        inquiries: &mut [Inquiry<'_>],
    ) {
        for inquiry in inquiries {
            if !inquiry.policy.spec.mutating || operation != Operation::Create {
                object.generate_name();
            }
            if let Some(changed) = inquiry.ask(&self.request(object, action), template) {
                object.replace(changed);
            }
        }
        object.generate_name();
    }

    fn request<'r>(
        &'r self,
        object: &'r Object,
        (operation, requester): (Operation, &'r Requester),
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
