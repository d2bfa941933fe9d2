//! PolicyExceptions: which rules of ClusterPolicies and Policies each one names, and when it applies.

use indexmap::IndexMap;
use picket::Operation;
use picket_yaml::objects::Object;

use super::conditions::{self, in_order};
use super::matching::Owner;
use super::schema::ExceptionSpec;
use crate::fields::{items, parse, text, without};
use crate::request::{Call, Condition, OLD_LABELS_COUNT, Patterns};
use crate::{Changes, Result, RuleError, grouped};

pub const ONLY_SOME_WRITES: &str = "it applies to only some of the writes of one kind";
/// Kyverno cuts the names of generated rules to this length.
const LONGEST_RULE_NAME: usize = 63;

/// The exceptions of the input by each `policyName`, with their `ruleNames` for it.
pub struct Exceptions<'o>(IndexMap<&'o str, Vec<(&'o Object, Patterns)>>);

/// Whether an exception names a rule, its copy for controllers, and its copy for CronJobs.
type Named = [bool; 3];

/// An exception of one rule.
pub struct Exception<'o> {
    pub object: &'o Object,
    pub spec: ExceptionSpec,
    names: Named,
}

impl<'o> Exceptions<'o> {
    pub fn new(objects: &[&'o Object]) -> Self {
        Self(grouped(objects.iter().flat_map(|&object| {
            let named = items(&object.value["spec"]["exceptions"]).iter().flat_map(|entry| {
                items(&entry["ruleNames"])
                    .iter()
                    .map(|rule| (text(&entry["policyName"]), text(rule)))
            });
            let by_policy = grouped(named).into_iter();
            by_policy.map(move |(policy, rules)| (policy, (object, Patterns::from_iter(rules))))
        })))
    }

    /// The exceptions that name one rule.
    pub fn for_rule(&self, policy: &Object, rule: &str) -> Vec<(&'o Object, Named)> {
        let key = match policy.kind() {
            "Policy" => format!("{}/{}", policy.namespace(), policy.name()),
            _ => policy.name().to_owned(),
        };
        let copy =
            |prefix: &str| prefix.chars().chain(rule.chars()).take(LONGEST_RULE_NAME).collect();
        let names: [String; 3] = [rule.to_owned(), copy("autogen-"), copy("autogen-cronjob-")];
        let candidates = self.0.get(key.as_str()).into_iter().flatten();
        let named = candidates
            .map(|(object, rules)| (*object, names.each_ref().map(|it| rules.matches(it))));
        named.filter(|(_, names)| names.contains(&true)).collect()
    }
}

impl<'o> Exception<'o> {
    pub fn read(&(object, names): &(&'o Object, Named)) -> Result<Self> {
        let spec = parse(&without(&object.value["spec"], &["background", "exceptions"]));
        Ok(Self { object, spec: blame(object, spec)?, names })
    }

    /// When the exception applies to a call of the rule, or of its generated copy.
    pub fn scope(&self, call: &Call, of: Owner, changes: &mut Changes) -> Result<Condition> {
        let Self { object, spec, names: [names_rule, names_copy, names_cron_job] } = self;
        if spec.r#match.has_operations() {
            changes.note(format!("as in Kyverno, the operations of {object} have no effect"));
        }
        let is_named = match of {
            Owner::GeneratedRule if call.resource.kind == "CronJob" => names_cron_job,
            Owner::GeneratedRule => names_copy,
            _ => names_rule,
        };
        let matched = blame(object, spec.r#match.matches(call, Owner::Exception))?;
        let holds = conditions::read(&spec.conditions, call.operation, Owner::Exception, changes);
        let scope = in_order([Condition::constant(*is_named), matched, blame(object, holds)?]);
        if call.operation == Operation::Update && scope.reads_object_labels() {
            changes.stricter(OLD_LABELS_COUNT);
        }
        blame(object, scope.infallible())
    }
}

/// Names an exception in an error. Its rule fails too, or it would deny what was excused.
pub fn blame<T>(exception: &Object, outcome: Result<T>) -> Result<T> {
    let advice = "import the rule without that exception, and excuse the same objects in the new \
                  policy before it protects";
    let reason = |it: RuleError| format!("it depends on {exception}, where {}", it.reason);
    outcome.map_err(|error| RuleError::new(reason(error), advice))
}
