//! What every kind of Kyverno rule has: the requests that it applies to, and its action.

use picket::Operation;
use picket_deploy::Mode;
use picket_yaml::objects::Object;

use super::conditions::{self, in_order};
use super::exceptions::Exception;
use super::matching::{Owner, namespace_selected};
use super::schema::{Action, Override, Rule, Spec};
use super::webhook::ONLY_IN_SCANS;
use crate::cel::Reader;
use crate::request::{ANY, Call, Condition, Resource, Test};
use crate::{Changes, Result, require};

/// The most entries in a list of overrides; each nests the formula once more.
const MOST_OVERRIDES: usize = 64;

pub struct RuleInPolicy<'p, 'o> {
    pub policy: &'p Object,
    pub spec: &'p Spec,
    pub rule: &'p Rule,
    /// The kinds for which Kyverno generates copies of the policy's rules about Pods.
    pub controllers: &'p [&'static str],
    pub exceptions: &'p [Exception<'o>],
    pub changes: Changes,
}

impl RuleInPolicy<'_, '_> {
    /// Whether Kyverno makes a copy of this rule for a kind of controller.
    pub fn is_generated_for(&self, kind: &str) -> bool {
        let Rule { r#match, exclude, .. } = self.rule;
        self.controllers.contains(&kind)
            && r#match.kinds().any(|it| it.kind == "Pod")
            && (exclude.kinds().next().is_none() || exclude.kinds().any(|it| it.kind == "Pod"))
    }

    /// When the rule, or its generated copy, applies to a call.
    pub fn applies(&mut self, call: &Call, owner: Owner) -> Result<Condition> {
        let Rule { r#match, exclude, preconditions, .. } = self.rule;
        let namespace = if self.policy.kind() == "Policy" { self.policy.namespace() } else { ANY };
        let webhook = &self.spec.webhook_configuration;
        let called = Reader::new(call.operation, &[]).all(&webhook.match_conditions)?;
        let matched = Condition::within([namespace]).and(r#match.matches(call, owner)?);
        let matched = matched.and_not(exclude.matches(call, owner)?);
        // What cannot happen is still read, so that nothing in it is passed over unknown.
        let mut unseen = Changes::default();
        let is_possible = called.can_hold() && matched.can_hold();
        let changes = if is_possible { &mut self.changes } else { &mut unseen };
        let preconditions = conditions::read(preconditions, call.operation, owner, changes)?;
        for expression in [&called, &preconditions] {
            call.resource.report_missing_namespace(expression, changes);
        }
        let is_selector = |it: &Condition| matches!(it, Condition::Is(Test::ObjectLabel(_), _));
        if call.operation == Operation::Update && matched.clauses().iter().any(is_selector) {
            changes.stricter("an UPDATE is judged if the old labels match too, not only the new");
        }
        Ok(in_order([called, matched, preconditions]))
    }

    /// Where the rule enforces, and where it audits.
    pub fn modes(&mut self, resource: &Resource) -> Result<[(Mode, Condition); 2]> {
        let (spec, own) = (self.spec, &self.rule.validate);
        let (action, inherited) = match own.failure_action {
            None => (spec.validation_failure_action, &spec.validation_failure_action_overrides[..]),
            action => (action, &[][..]),
        };
        let mut enforces = Condition::constant(action == Some(Action::Enforce));
        if spec.admission == Some(false) {
            self.changes.note(ONLY_IN_SCANS);
            return Ok([(Mode::Protect, Condition::FALSE), (Mode::Monitor, Condition::TRUE)]);
        }
        // The first override that matches decides.
        for overrides in [inherited, &own.failure_action_overrides] {
            let reason = format!("it has over {MOST_OVERRIDES} overrides of its action");
            require(overrides.len() <= MOST_OVERRIDES, reason)?;
            for Override { action, namespaces, namespace_selector } in overrides.iter().rev() {
                let named = namespaces.as_ref().map_or(Condition::TRUE, Condition::within);
                let matches = named.and(namespace_selected(namespace_selector, resource)?);
                enforces = match action {
                    Action::Enforce => matches.or(enforces),
                    Action::Audit => enforces.and_not(matches),
                };
            }
        }
        Ok([(Mode::Protect, enforces.clone()), (Mode::Monitor, !enforces)])
    }

    /// Whether Kyverno skips an UPDATE when the old object fails too.
    pub fn spares_old_violations(&self) -> bool {
        self.rule.validate.allow_existing_violations != Some(false)
    }
}
