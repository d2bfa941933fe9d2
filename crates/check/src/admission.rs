//! Takes one object through the policies, in the API server's order.

use std::collections::BTreeMap;

use picket::pod_security::Finding;
use picket::{AnyPolicy, Operation, Request, User, Verdict};
use serde_json::{Map, Value};

use crate::policy::{Mode, Policies, Policy, Reach};
use crate::server::{Catalog, Object};
use crate::{Options, Requester};

/// The cluster, as far as the input describes it.
pub(crate) struct Cluster<'c> {
    pub policies: &'c Policies,
    pub options: &'c Options,
    pub catalog: Catalog,
    /// The labels of each known namespace.
    pub namespaces: BTreeMap<String, Map<String, Value>>,
}

/// One request.
pub(crate) struct Attempt<'a> {
    pub object: &'a Object,
    pub operation: Operation,
    requester: &'a Requester,
    cluster: &'a Cluster<'a>,
}

/// What one policy makes of a request.
pub(crate) enum Decision {
    NotAsked,
    /// It would have objected, but is not asked, for this reason.
    Missed(String),
    /// Its module is not one of Picket's.
    Foreign,
    Judged(Judgement),
}

#[derive(Default)]
pub(crate) struct Judgement {
    pub verdict: Verdict,
    /// Whether the request is refused, which in monitor mode a denial is not.
    pub is_refused: bool,
    pub is_about_pod: bool,
    pub findings: Vec<Finding>,
    pub assumptions: Vec<String>,
}

impl Cluster<'_> {
    /// One decision for each policy, in order. `object` is left as it would be stored.
    pub fn admit(
        &self,
        object: &mut Object,
        operation: Operation,
        by: &Requester,
    ) -> Vec<Decision> {
        let mut decide = |policy: &Policy| {
            if !policy.is_mutating || operation != Operation::Create {
                object.generate_name();
            }
            let decision =
                policy.decide(&Attempt { object, operation, requester: by, cluster: self });
            if let Decision::Judged(Judgement { verdict, .. }) = &decision
                && let Some(mutated) = &verdict.mutated_object
            {
                object.replace(mutated.clone());
            }
            decision
        };
        let decisions = self.policies.iter().map(&mut decide).collect();
        object.generate_name();
        decisions
    }
}

impl Policy {
    fn decide(&self, attempt: &Attempt<'_>) -> Decision {
        match (self.reach(attempt), &self.module) {
            (Reach::No, _) | (Reach::Missed(_), None) => Decision::NotAsked,
            (Reach::Refused(cause), _) => {
                let verdict = Verdict { denial: Some(cause), ..Verdict::default() };
                Decision::Judged(Judgement { verdict, is_refused: true, ..Judgement::default() })
            }
            (Reach::Yes(_), None) => Decision::Foreign,
            (Reach::Yes(assumptions), Some(module)) => {
                Decision::Judged(Judgement { assumptions, ..self.judge(module, attempt) })
            }
            (Reach::Missed(reason), Some(module)) => {
                let verdict = module.review(attempt.request());
                let is_content = verdict.is_allowed() && verdict.mutated_object.is_none();
                if is_content { Decision::NotAsked } else { Decision::Missed(reason) }
            }
        }
    }

    /// The module's verdict, as policy-server passes it on.
    fn judge(&self, module: &AnyPolicy, attempt: &Attempt<'_>) -> Judgement {
        let (mut verdict, findings) = match module {
            AnyPolicy::PodSecurity(module) => module.explain(attempt.request()),
            _ => (module.review(attempt.request()), Vec::new()),
        };
        if self.mode == Mode::Monitor {
            verdict.mutated_object = None;
        } else if !self.is_mutating && verdict.mutated_object.take().is_some() {
            verdict.denial = Some("the policy changes the object, but has mutating: false".into());
        }
        if let Some(denial) = verdict.denial.as_mut().filter(|_| !self.message.is_empty()) {
            denial.clone_from(&self.message);
        }
        let is_refused = self.mode == Mode::Protect && !verdict.is_allowed();
        let is_about_pod = attempt.object.of.is("", "Pod");
        Judgement { verdict, is_refused, is_about_pod, findings, assumptions: Vec::new() }
    }
}

impl<'a> Attempt<'a> {
    /// A request about a Namespace counts as being in it.
    pub fn namespace(&self) -> &'a str {
        if self.object.is_namespace() { self.object.name() } else { self.object.namespace() }
    }

    pub fn namespace_labels(&self) -> Option<&'a Map<String, Value>> {
        self.cluster.namespaces.get(self.namespace())
    }

    pub fn is_in_kubewarden_namespace(&self) -> bool {
        self.namespace() == self.cluster.options.kubewarden_namespace
    }

    /// The new object and the old one.
    pub fn sides<T: Copy>(&self, object: T) -> (Option<T>, Option<T>) {
        let (is_gone, is_new) =
            (self.operation == Operation::Delete, self.operation == Operation::Create);
        ((!is_gone).then_some(object), (!is_new).then_some(object))
    }

    fn request(&self) -> Request<'a> {
        let (object, old_object) = self.sides(self.object.json());
        let Requester { username, groups } = self.requester;
        let groups: Vec<_> = groups.iter().map(|group| group.as_str().into()).collect();
        Request {
            kind: self.object.of.group_kind(),
            operation: self.operation,
            namespace: self.namespace().into(),
            sub_resource: "".into(),
            user: User { username: username.as_str().into(), groups: groups.into() },
            object,
            old_object,
        }
    }

    /// The `request` that match conditions read. As in the API server, empty texts are left out.
    #[cfg(feature = "cel")]
    pub fn request_json(&self) -> Value {
        let Object { of, resource, .. } = self.object;
        let kind = serde_json::json!({"group": of.group, "version": of.version, "kind": of.kind});
        let resource = serde_json::json!({"group": of.group, "version": of.version, "resource": resource.plural});
        let mut request = serde_json::json!({
            "uid": "", "kind": kind, "requestKind": kind, "resource": resource,
            "requestResource": resource, "operation": self.operation, "userInfo": self.requester,
            "dryRun": false, "options": {},
        });
        for (key, text) in [("name", self.object.name()), ("namespace", self.namespace())] {
            if !text.is_empty() {
                request[key] = text.into();
            }
        }
        request
    }
}
