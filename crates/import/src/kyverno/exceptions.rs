//! PolicyExceptions: which rules each one names, and what became of it.

use std::collections::HashMap;

use picket_yaml::objects::Object;

use super::conditions::in_order;
use super::matching::MatchContext;
use super::schema::ExceptionSpec;
use crate::account::{Account, Changes, Outcome, Status};
use crate::condition::Condition;
use crate::error::{Result, RuleError};
use crate::fields::{items, parse, without};
use crate::output::located;
use crate::patterns::Patterns;
use crate::target::Call;

/// Kyverno cuts the names of generated rules to this length.
const LONGEST_RULE_NAME: usize = 63;

struct Entry<'o> {
    object: &'o Object,
    spec: Result<ExceptionSpec>,
    /// The rules that the exception is now a part of.
    results: Vec<String>,
    status: Status,
    error: Option<RuleError>,
}

/// All the exceptions of the input.
pub struct Exceptions<'o> {
    entries: Vec<Entry<'o>>,
    /// For each `policyName`, positions in `entries` with their `ruleNames`.
    by_policy: HashMap<&'o str, Vec<(usize, Patterns)>>,
}

pub struct Exception<'e> {
    pub position: usize,
    pub object: &'e Object,
    spec: &'e Result<ExceptionSpec>,
    /// Whether the exception names the rule, its copy for controllers, and its copy for CronJobs.
    names: [bool; 3],
}

impl<'o> Exceptions<'o> {
    pub fn new(objects: &[&'o Object]) -> Self {
        let mut by_policy: HashMap<&str, Vec<(usize, Patterns)>> = HashMap::new();
        for (position, object) in objects.iter().enumerate() {
            for named in items(&object.value["spec"]["exceptions"]) {
                let rules = items(&named["ruleNames"]).iter();
                let rules = rules.filter_map(|name| name.as_str()).collect();
                let list =
                    by_policy.entry(named["policyName"].as_str().unwrap_or_default()).or_default();
                match list.last_mut() {
                    Some((last, earlier)) if *last == position => earlier.extend(rules),
                    _ => list.push((position, rules)),
                }
            }
        }
        let entries = objects.iter().map(|&object| Entry {
            object,
            spec: parse(&without(&object.value["spec"], &["background", "exceptions"])),
            results: Vec::new(),
            status: Status::Exact,
            error: None,
        });
        Self { entries: entries.collect(), by_policy }
    }

    /// The exceptions that name one rule.
    pub fn for_rule(&self, policy: &Object, rule: &str) -> Vec<Exception<'_>> {
        let key = match policy.kind() {
            "Policy" => format!("{}/{}", policy.namespace(), policy.name()),
            _ => policy.name().to_owned(),
        };
        let generated = |prefix: &str| -> String {
            prefix.chars().chain(rule.chars()).take(LONGEST_RULE_NAME).collect()
        };
        let names = [rule.to_owned(), generated("autogen-"), generated("autogen-cronjob-")];
        let candidates = self.by_policy.get(key.as_str()).into_iter().flatten();
        let exceptions = candidates.map(|(position, rules)| {
            let Entry { object, spec, .. } = &self.entries[*position];
            let names = names.each_ref().map(|name| rules.matches(name));
            Exception { position: *position, object, spec, names }
        });
        exceptions.filter(|it| it.names.contains(&true)).collect()
    }

    /// Records what became of the exceptions of `rule`, whose own status is given if it has one.
    pub fn record(&mut self, positions: Vec<usize>, rule: &str, status: Option<Status>) {
        for position in positions {
            let entry = &mut self.entries[position];
            if let Some(status) = status {
                entry.results.push(format!("a part of {rule}, which states any changes"));
                entry.status = entry.status.max(status);
            } else {
                let advice = "keep it for as long as that rule stays in Kyverno";
                entry.error = Some(RuleError::new(format!("{rule} is not carried over"), advice));
            }
        }
    }

    pub fn account(self, account: &mut Account) {
        for Entry { object, results, status, error, .. } in self.entries {
            let outcome = match error {
                Some(error) => Outcome::Failed(error),
                None if results.is_empty() => Outcome::Failed(RuleError::new(
                    "it names no rule that is in the input",
                    "import it together with its policy",
                )),
                None => Outcome::Imported { status, results, changes: Changes::default() },
            };
            account.entries.push((located(object), outcome));
        }
    }
}

/// When one of its `exceptions` makes Kyverno skip a rule that is not about pod security.
pub fn skipping(
    exceptions: &[Exception<'_>],
    call: &Call,
    changes: &mut Changes,
) -> Result<Condition> {
    let each = exceptions.iter().map(|it| it.blame(it.scope(call, false, changes)));
    Ok(Condition::any(each.collect::<Result<Vec<_>>>()?))
}

impl<'e> Exception<'e> {
    pub fn spec(&self) -> Result<&'e ExceptionSpec> {
        self.spec.as_ref().map_err(RuleError::clone)
    }

    /// When the exception applies to a call of the rule, or of its generated copy.
    pub fn scope(
        &self,
        call: &Call,
        is_generated: bool,
        changes: &mut Changes,
    ) -> Result<Condition> {
        let spec = self.spec()?;
        if spec.r#match.resources().any(|resources| !resources.operations.is_empty()) {
            changes
                .note(format!("as in Kyverno, the operations of {} have no effect", self.object));
        }
        let copy =
            usize::from(is_generated) + usize::from(is_generated && call.target.kind == "CronJob");
        let context = MatchContext { call, is_generated: false, checks_operations: false };
        let parts = [
            Condition::constant(self.names[copy]),
            spec.r#match.matches(context)?,
            spec.conditions.condition(call.operation, changes)?,
        ];
        in_order(parts).infallible()
    }

    /// Names this exception in an error. Its rule fails too, or it would deny what was excused.
    pub fn blame<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| {
            RuleError::new(
                format!("it depends on {}, where {}", self.object, error.reason),
                "import the rule without that exception, and excuse the same objects in the new \
                 policy before it protects",
            )
        })
    }
}
