//! A stock rule as somebody installed it: where it applies, and in which mode.

use picket_yaml::objects::Object;

use super::published::StockRule;
use super::violation::Violation;
use crate::Changes;
use crate::draft::pod_security::exempt_namespaces;
use crate::draft::{Draft, PolicyOptions};
use crate::request::{Attribute, Condition, Patterns, Test};

/// A PolicyException of a stock rule.
#[derive(Clone)]
pub struct Excuse<'o> {
    pub object: &'o Object,
    /// When the exception applies.
    pub condition: Condition,
    /// The day on which the exception would have expired.
    pub review_by: Option<String>,
}

/// Some requests to which a stock rule applies in one mode.
pub struct Reach<'o> {
    pub(super) denies: &'static [Violation],
    pub(super) options: PolicyOptions,
    /// Its condition holds all that no exception set can express.
    pub(super) draft: Draft,
    /// The only namespaces in which it applies, if it lists them without wildcards.
    pub(super) namespaces: Patterns,
    /// The first is the rule's own. Any may be empty.
    pub(super) waivers: Vec<Waiver<'o>>,
    /// How an UPDATE is judged otherwise, which the account states once for a whole policy.
    pub(super) updates: Changes,
}

/// Namespaces in which a rule does not apply, and the exception that says so, unless the rule does.
pub(super) type Waiver<'o> = (Patterns, Option<Excuse<'o>>);

impl StockRule {
    /// Where the rule applies, if it is installed for the requests of `drafts` with these `excuses`.
    pub fn reaches<'o>(
        &self,
        options: &PolicyOptions,
        drafts: Vec<Draft>,
        excuses: &[Excuse<'o>],
        updates: &Changes,
        changes: &mut Changes,
    ) -> Vec<Reach<'o>> {
        self.differences.iter().for_each(|(label, text)| changes.add(*label, *text));
        let options = PolicyOptions { exempt: exempt_namespaces(&drafts), ..options.clone() };
        let (excused, unexcused): (Vec<_>, Vec<_>) =
            excuses.iter().map(|it| split(&!it.condition.clone(), false)).unzip();
        let excused = excused.into_iter().zip(excuses.iter().cloned().map(Some));
        let unexcused = Condition::all(unexcused);
        let reaches = drafts.into_iter().map(|mut draft| {
            let (excluded, rest) = split(&draft.condition, false);
            let (namespaces, rest) = split(&rest, true);
            draft.condition = rest.and(&unexcused);
            let mut waivers = Vec::from_iter([(excluded, None)].into_iter().chain(excused.clone()));
            for (waived, _) in waivers.iter_mut().filter(|_| !namespaces.is_empty()) {
                *waived = namespaces.filter(|name| waived.matches(name));
            }
            let (options, updates) = (options.clone(), updates.clone());
            Reach { denies: self.denies, options, draft, namespaces, waivers, updates }
        });
        reaches.filter(|reach| reach.draft.condition.can_hold()).collect()
    }
}

/// The namespaces that a condition leaves out, or else those that it is `limited` to, and the rest
/// of it. A limit with a wildcard stays in the rest, since no set could list what lies outside it.
fn split(condition: &Condition, limited: bool) -> (Patterns, Condition) {
    let names = condition.clause_on(Attribute::Namespace, limited);
    let names = names.filter(|names| !limited || names.are_literal()).cloned().unwrap_or_default();
    let clause = Condition::Is(Test::Matches(Attribute::Namespace, names.clone()), limited);
    (names, condition.without_clause(&clause))
}
