//! PolicyExceptions: which rules each one names, and what became of it.

use std::collections::HashMap;

use super::conditions::in_order;
use super::matching::Question;
use super::schema::{ExceptionSpec, without};
use crate::account::{Account, Carried, Changes, Refusal, Status, understand};
use crate::condition::Condition;
use crate::patterns::Patterns;
use crate::target::Call;
use picket_yaml::objects::Object;

/// Kyverno cuts the names of generated rules to this length.
const LONGEST_RULE_NAME: usize = 63;

struct Entry<'o> {
    object: &'o Object,
    spec: Carried<ExceptionSpec>,
    /// The rules that it is now a part of.
    homes: Vec<String>,
    status: Status,
    fault: Option<Refusal>,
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
    spec: &'e Carried<ExceptionSpec>,
    /// Whether it names the rule, its copy for controllers, and its copy for CronJobs.
    names: [bool; 3],
}

impl<'o> Exceptions<'o> {
    pub fn new(objects: &[&'o Object]) -> Self {
        let mut by_policy: HashMap<&str, Vec<(usize, Patterns)>> = HashMap::new();
        for (position, object) in objects.iter().enumerate() {
            for named in object.value["spec"]["exceptions"].as_array().into_iter().flatten() {
                let rules = named["ruleNames"].as_array().into_iter().flatten();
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
            spec: understand(&without(&object.value["spec"], &["background", "exceptions"])),
            homes: Vec::new(),
            status: Status::Exact,
            fault: None,
        });
        Self { entries: entries.collect(), by_policy }
    }

    /// The exceptions that name one rule.
    pub fn naming(&self, policy: &Object, rule: &str) -> Vec<Exception<'_>> {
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
    pub fn settle(&mut self, positions: Vec<usize>, rule: &str, status: Option<Status>) {
        for position in positions {
            let entry = &mut self.entries[position];
            if let Some(status) = status {
                entry.homes.push(format!("a part of {rule}, which states any changes"));
                entry.status = entry.status.max(status);
            } else {
                entry.fault = Some(Refusal {
                    because: format!("{rule} is not carried over"),
                    instead: "keep it for as long as that rule stays in Kyverno",
                });
            }
        }
    }

    pub fn account(&self, account: &mut Account) {
        let orphaned = Refusal {
            because: "it names no rule that is in the input".into(),
            instead: "import it together with its policy",
        };
        for Entry { object, homes, status, fault, .. } in &self.entries {
            let subject = format!("{object} ({})", object.place);
            match fault.as_ref().or(homes.is_empty().then_some(&orphaned)) {
                Some(fault) => account.refused(&subject, fault),
                None => account.open(&subject, *status, homes),
            }
        }
    }
}

/// When one of its `exceptions` makes Kyverno skip a rule that is not about pod security.
pub fn skipping(
    exceptions: &[Exception<'_>],
    call: &Call,
    changes: &mut Changes,
) -> Carried<Condition> {
    let each = exceptions.iter().map(|it| it.needed(it.reach(call, false, changes)));
    Ok(Condition::any(each.collect::<Carried<Vec<_>>>()?))
}

impl<'e> Exception<'e> {
    pub fn spec(&self) -> Carried<&'e ExceptionSpec> {
        self.spec.as_ref().map_err(Refusal::clone)
    }

    /// When it applies to a call of the rule, or of its generated copy.
    pub fn reach(
        &self,
        call: &Call,
        is_generated: bool,
        changes: &mut Changes,
    ) -> Carried<Condition> {
        let spec = self.spec()?;
        if spec.r#match.resources().any(|resources| !resources.operations.is_empty()) {
            changes
                .note(format!("as in Kyverno, the operations of {} have no effect", self.object));
        }
        let copy =
            usize::from(is_generated) + usize::from(is_generated && call.target.kind == "CronJob");
        let question = Question { call, is_generated: false, heeds_operations: false };
        let parts = [
            Condition::constant(self.names[copy]),
            spec.r#match.picks(question)?,
            spec.conditions.condition(call.operation, changes)?,
        ];
        in_order(parts).sound()
    }

    /// An exception that is not understood loses its rule, which would deny what was excused.
    pub fn needed<T>(&self, outcome: Carried<T>) -> Carried<T> {
        outcome.map_err(|refusal| Refusal {
            because: format!("it depends on {}, where {}", self.object, refusal.because),
            instead: "import the rule without that exception, and excuse the same objects in the \
                      new policy before it protects",
        })
    }
}
