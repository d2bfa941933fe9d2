//! A stock rule as somebody installed it: where it applies, and in which mode.

use indexmap::IndexMap;
use picket_deploy::Mode;
use picket_yaml::objects::Object;

use super::published::StockRule;
use crate::account::Changes;
use crate::condition::{Attribute, Condition, Test};
use crate::draft::PolicyOptions;
use crate::patterns::Patterns;
use crate::target::{Call, Case};

/// A stock rule in the input.
pub struct InstalledRule<'o> {
    pub options: PolicyOptions,
    /// How the new policies differ from this rule.
    pub changes: Changes,
    /// The differences that many rules have, which the account states once for their policy.
    pub common_changes: Changes,
    pub(super) rule: &'static StockRule,
    pub(super) scopes: Vec<Scope<'o>>,
}

/// A PolicyException of a stock rule.
pub struct Excuse<'o> {
    pub object: &'o Object,
    /// When the exception applies.
    pub condition: Condition,
    /// The day on which the exception would have expired.
    pub review_by: Option<String>,
}

/// The requests to which a rule applies in one mode.
pub(super) struct Scope<'o> {
    pub mode: Mode,
    pub calls: Vec<Call>,
    /// All that no exception set can express.
    pub condition: Condition,
    pub waivers: Vec<Waiver<'o>>,
}

/// Namespaces in which a rule does not apply.
#[derive(Clone)]
pub(super) struct Waiver<'o> {
    pub namespaces: Patterns,
    /// The PolicyException that says so, unless the rule itself does.
    pub exception: Option<&'o Object>,
    pub review_by: Option<String>,
}

impl<'o> InstalledRule<'o> {
    /// A rule that applies in `cases`, apart from its `excuses`.
    pub fn new(
        rule: &'static StockRule,
        options: PolicyOptions,
        cases: impl IntoIterator<Item = (Mode, Case)>,
        excuses: &[Excuse<'o>],
        mut changes: Changes,
    ) -> Self {
        changes.0.extend(rule.differences.iter().map(|(effect, text)| (*effect, (*text).into())));
        let mut grouped: IndexMap<_, Vec<Call>> = IndexMap::new();
        for (mode, Case { call, condition }) in cases {
            grouped.entry((mode == Mode::Protect, condition)).or_default().push(call);
        }
        let (mut waivers, mut unexcused) = (Vec::new(), Vec::new());
        for Excuse { object, condition, review_by } in excuses {
            let (namespaces, rest) = split(&!condition.clone());
            let (exception, review_by) = (Some(*object), review_by.clone());
            waivers.extend(namespaces.map(|namespaces| Waiver {
                namespaces,
                exception,
                review_by,
            }));
            unexcused.push(rest);
        }
        let unexcused = Condition::all(unexcused);
        let scopes = grouped.into_iter().filter_map(|((protects, condition), calls)| {
            let (excluded, rest) = split(&condition);
            let own =
                excluded.map(|namespaces| Waiver { namespaces, exception: None, review_by: None });
            let condition = rest.and(unexcused.clone());
            (condition != Condition::FALSE).then(|| Scope {
                mode: if protects { Mode::Protect } else { Mode::Monitor },
                calls,
                condition,
                waivers: own.into_iter().chain(waivers.clone()).collect(),
            })
        });
        let scopes = scopes.collect();
        Self { options, changes, common_changes: Changes::default(), rule, scopes }
    }
}

/// The namespaces that a condition leaves out by name, and the rest of it.
fn split(condition: &Condition) -> (Option<Patterns>, Condition) {
    let is_exclusion = |it: &&Condition| {
        matches!(it, Condition::Is(Test::Matches(Attribute::Namespace, _), false))
    };
    let rest = condition.clauses().iter().filter(|clause| !is_exclusion(clause));
    (condition.clause_on(Attribute::Namespace, false).cloned(), Condition::all(rest.cloned()))
}
