//! What every kind of Kyverno rule has: the requests that it applies to, and its action.

use picket::Operation;
use picket_deploy::Mode;

use super::conditions::{self, in_order};
use super::exceptions::Exception;
use super::matching::{Owner, namespace_selected};
use super::schema::{Action, Override, Rule, Spec};
use super::webhook::ONLY_IN_SCANS;
use crate::cel::Reader;
use crate::request::{ANY, Call, Condition, Resource, Test};
use crate::{Changes, Result, RuleError, require};

/// The most entries in a list of overrides; each nests the formula once more.
const MOST_OVERRIDES: usize = 64;
const OVERRIDE_WITHOUT_SCOPE: &str = "an override of its action has neither namespaces nor a \
    namespaceSelector, which means none to some releases of Kyverno, and all to others";
const OUTRANKED_OVERRIDES: &str = "failureAction outranks validationFailureActionOverrides, as in \
    Kyverno's command line, though its webhook honoured them. Move them to failureActionOverrides";

pub struct RuleInPolicy<'p, 'o> {
    /// The only namespace to which the policy applies, if it has one.
    pub namespace: Option<&'p str>,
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
        let webhook = &self.spec.webhook_configuration;
        let called = Reader::new(call.operation, &[]).all(&webhook.match_conditions)?;
        let in_namespace = Condition::within([self.namespace.unwrap_or(ANY)]);
        let matched = in_namespace.and(r#match.matches(call, owner)?);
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
        let mut of_policy = spec.validation_failure_action_overrides.iter();
        if own.failure_action == Some(Action::Enforce)
            && own.failure_action_overrides.is_empty()
            && of_policy.any(|it| it.action == Action::Audit)
        {
            self.changes.stricter(OUTRANKED_OVERRIDES);
        }
        // The first override that matches decides.
        for overrides in [inherited, &own.failure_action_overrides] {
            let reason = format!("it has over {MOST_OVERRIDES} overrides of its action");
            require(overrides.len() <= MOST_OVERRIDES, reason)?;
            for Override { action, namespaces, namespace_selector } in overrides.iter().rev() {
                let has_scope = namespaces.is_some() || namespace_selector.is_some();
                require(has_scope, RuleError::invalid(OVERRIDE_WITHOUT_SCOPE))?;
                let mut matches = namespaces.as_ref().map_or(Condition::TRUE, Condition::within);
                if let Some(selector) = namespace_selector {
                    matches = matches.and(namespace_selected(selector, resource, Owner::Rule)?);
                }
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
