//! One policy, and what it makes of one request.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, OnceLock, RwLock};

use picket::pod_security::{Controllers, ExceptionId, Exempt, Explanation, Profile};
use picket::{AnyPolicy, FieldPath, Module, PodSecurity};
use picket_deploy::kinds::ADMISSION_GROUP;
use picket_deploy::{Mode, PolicySpec};
use serde_json::Value;

use crate::server::AdmissionRequest;
use crate::webhook::{Match, Webhook};
use crate::{Enforcer, FilePosition, Note, NoteKind, Objection};

/// One of Kubewarden's policies, or a module on its own.
#[derive(Default)]
pub(crate) struct AdmissionPolicy {
    pub name: String,
    pub enforcer: Enforcer,
    /// Once all policies are read, its settings move to `json`, where they take far less memory.
    pub spec: PolicySpec,
    pub json: String,
    /// Which of Picket's modules it uses, if any.
    pub module: Option<Module>,
    /// That module with its settings.
    pub settings: Option<AnyPolicy>,
    /// Where the settings are in the settings files or values files, if they come from such.
    pub root: Option<FieldPath>,
    /// Where each rule, set and exception of the settings is written.
    pub places: BTreeMap<FieldPath, FilePosition>,
    /// Which requests reach the policy. Absent for a module on its own.
    pub webhook: Option<Webhook>,
    /// See [`Policies::abridge`](crate::Policies::abridge).
    pub may_abridge: bool,
    /// pod-security as it would judge a template if each exception applied in every namespace.
    pub everywhere: OnceLock<Option<PodSecurity>>,
    /// Findings that the same entries excuse share one list, which is long where sets overlap.
    pub excusing: RwLock<HashSet<Arc<[ExceptionId]>>>,
}

impl AdmissionPolicy {
    /// Kubernetes' own admission at a profile, which gives the module's verdicts on Pods.
    pub fn pod_security_admission(Profile { level, version }: Profile) -> Self {
        let mut module = PodSecurity::default();
        (module.level, module.version, module.controllers) = (level, version, Controllers::Ignore);
        Self {
            name: "Pod Security Admission".into(),
            enforcer: Enforcer::PodSecurityAdmission,
            settings: Some(AnyPolicy::PodSecurity(module)),
            ..Self::default()
        }
    }

    pub fn pod_security(&self) -> Option<&PodSecurity> {
        self.pod_settings().filter(|_| self.module == Some(Module::PodSecurity))
    }

    /// The settings of pod-security, or those of pod-defaults, which are the same.
    pub fn pod_settings(&self) -> Option<&PodSecurity> {
        match self.settings.as_ref()? {
            AnyPolicy::PodSecurity(module) => Some(module),
            AnyPolicy::PodDefaults(module) => Some(&module.0),
            _ => None,
        }
    }

    /// Where the rule, the set or the exception that holds `setting` is written.
    pub fn place(&self, setting: &FieldPath) -> Option<FilePosition> {
        let mut parents = (1..=setting.len()).rev().map(|depth| setting[..depth].to_vec());
        parents.find_map(|parent| self.places.get(&FieldPath(parent))).cloned()
    }

    /// A note about one of the settings.
    pub fn note(&self, kind: NoteKind, setting: &FieldPath, text: &str) -> Note {
        let note = Note::new(kind, format!("{}: {text}", self.name));
        Note { place: self.place(setting), setting: Some(setting.clone()), ..note }
    }

    /// A module on its own sees what any webhook could, except that those for pods need one.
    pub fn matches(&self, request: &AdmissionRequest<'_>) -> Match {
        let gvk = &request.object.gvk;
        let has_no_pod = |module: &PodSecurity| module.routes(&gvk.group_kind()).is_empty();
        match &self.webhook {
            _ if gvk.group == ADMISSION_GROUP => Match::No,
            Some(webhook) => webhook.matches(&self.spec, request),
            None if self.pod_settings().is_some_and(has_no_pod) => Match::No,
            None => Match::Yes(Vec::new()),
        }
    }

    /// What the policy's own `module` says.
    pub fn explain(&self, module: &AnyPolicy, request: &AdmissionRequest<'_>) -> Explanation {
        let (sent, is_deployer) = (request.for_module(), request.requester.is_unknown());
        match module {
            AnyPolicy::PodSecurity(it) => it.explain_with(sent, is_deployer, self.may_abridge),
            _ => Explanation { verdict: module.review(sent), ..Explanation::default() },
        }
    }

    /// The same, as policy-server passes it on.
    pub fn respond(&self, module: &AnyPolicy, request: &AdmissionRequest<'_>) -> Explanation {
        let mut response = self.explain(module, request);
        let lists = response.findings.iter_mut().map(|finding| &mut finding.excusing);
        for list in lists.filter(|list| !list.is_empty()) {
            let shared = self.excusing.read().expect("no holder panics").get(list).cloned();
            match shared {
                Some(shared) => *list = shared,
                None => _ = self.excusing.write().expect("no holder panics").insert(list.clone()),
            }
        }
        let (verdict, spec) = (&mut response.verdict, &self.spec);
        if spec.mode == Mode::Monitor {
            verdict.mutated_object = None;
        } else if !spec.mutating && verdict.mutated_object.take().is_some() {
            verdict.denial = Some("the policy changes the object, but has mutating: false".into());
        }
        if !verdict.is_allowed() && !spec.message.is_empty() {
            verdict.denial = Some(spec.message.clone());
        }
        response
    }

    /// An object that names no namespace may be deployed to one where an exception applies.
    pub fn mark_unsure_fixes(&self, request: &AdmissionRequest<'_>, objections: &mut [Objection]) {
        if objections.iter().any(|objection| objection.fix.is_some())
            && let Some(module) = self.everywhere.get_or_init(|| self.in_every_namespace())
        {
            let findings = module.explain_with(request.for_module(), true, true).findings;
            let fixes = BTreeSet::from_iter(findings.iter().filter_map(|it| it.fix.as_ref()));
            for objection in objections {
                objection.may_be_excused = objection.fix.iter().any(|it| !fixes.contains(it));
            }
        }
    }

    /// `None` if no exception names a namespace.
    fn in_every_namespace(&self) -> Option<PodSecurity> {
        let module = self.pod_security()?;
        module.entries().find(|entry| entry.narrows_namespaces())?;
        let mut json = serde_json::from_str(&self.json).ok()?;
        picket_deploy::unpack_sets(&mut json);
        remove_namespaces(&mut json);
        let mut wider: PodSecurity = serde_json::from_str(&json.to_string()).ok()?;
        (wider.level, wider.version) = (module.level, module.version);
        (wider.controllers, wider.exempt) = (Controllers::Deny, Exempt::default());
        Some(wider)
    }
}

fn remove_namespaces(settings: &mut Value) {
    match settings {
        Value::Array(items) => items.iter_mut().for_each(remove_namespaces),
        Value::Object(map) => map.retain(|key, value| {
            remove_namespaces(value);
            key != "namespaces" || !value.is_array()
        }),
        _ => {}
    }
}
