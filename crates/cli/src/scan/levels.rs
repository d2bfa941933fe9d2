//! The strictest level at which all the workloads of a namespace pass.

use std::collections::HashMap;

use kube::api::ApiResource;
use picket::pod_security::{Controllers, Exempt, Level};
use picket::{GroupKind, Operation, PodSecurity, Policy, Request, User};
use picket_check::Policies;
use serde_json::value::RawValue;

/// Exceptions count, since they would hold at any level. Exemptions do not: an exempt namespace
/// would pass every level, which says nothing about what runs there.
pub struct Levels {
    /// Each pod-security policy at each level above `privileged`, the strictest first.
    standards: Vec<PodSecurity>,
    reached: HashMap<String, Level>,
}

impl Levels {
    pub fn new(policies: &Policies) -> Self {
        let mut modules: Vec<_> = policies.pod_security().map(|(_, it)| it.clone()).collect();
        if modules.is_empty() {
            modules.push(PodSecurity::default());
        }
        let at_level = |level| {
            modules.iter().cloned().map(move |mut module| {
                module.level = level;
                module.exempt = Exempt::default();
                module.controllers = Controllers::Deny;
                module
            })
        };
        let standards = [Level::Restricted, Level::Baseline].into_iter().flat_map(at_level);
        Self { standards: standards.collect(), reached: HashMap::new() }
    }

    pub fn of(&self, namespace: &str) -> Level {
        self.reached.get(namespace).copied().unwrap_or(Level::Restricted)
    }

    /// Lowers the namespace's level until `object` passes it.
    pub fn lower_for(&mut self, namespace: &str, resource: &ApiResource, object: &RawValue) {
        let request = Request {
            kind: GroupKind {
                group: resource.group.as_str().into(),
                kind: resource.kind.as_str().into(),
            },
            operation: Operation::Create,
            namespace: namespace.into(),
            sub_resource: "".into(),
            user: User::default(),
            object: Some(object),
            old_object: None,
        };
        let before = self.of(namespace);
        let knows_kind = |module: &&PodSecurity| !module.routes(&request.kind).is_empty();
        let mut open = self.standards.iter().filter(|it| it.level <= before).filter(knows_kind);
        let passed = open.find(|module| module.review(request.clone()).is_allowed());
        let level = passed.map_or(Level::Privileged, |module| module.level);
        if level < before {
            self.reached.insert(namespace.to_owned(), level);
        }
    }
}
