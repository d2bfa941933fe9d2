//! Adds converted rules to the output, and accounts for them and for their PolicyExceptions.

use picket_yaml::objects::Object;

use super::{Output, pod_security};
use crate::account::{Label, Status, located};
use crate::draft::pod_security::exempt_namespaces;
use crate::draft::{Draft, PolicyOptions};
use crate::stock::{self, Reach};
use crate::{Changes, Result, RuleError, grouped};

/// A rule of the input, and what it was converted to.
pub struct SourceRule<'o> {
    /// The heading of its entry in the account.
    pub subject: String,
    /// How the entries of its PolicyExceptions name it.
    pub title: String,
    pub exceptions: Vec<&'o Object>,
    pub conversion: Result<Conversion<'o>>,
}

/// A rule that can be carried over.
pub struct Conversion<'o> {
    pub options: PolicyOptions,
    pub changes: Changes,
    /// The policies of its own. A stock rule has none.
    pub drafts: Vec<Draft>,
    /// A stock rule's parts in the policies that it shares with others.
    pub reaches: Vec<Reach<'o>>,
}

impl<'o> SourceRule<'o> {
    /// A rule that no PolicyException names.
    pub fn new(subject: String, conversion: Result<Conversion<'o>>) -> Self {
        Self { subject, title: String::new(), exceptions: Vec::new(), conversion }
    }
}

impl Conversion<'_> {
    pub fn new(options: PolicyOptions) -> Self {
        Self { options, changes: Changes::default(), drafts: Vec::new(), reaches: Vec::new() }
    }
}

impl Output<'_> {
    /// Adds the policies of a rule, and its entry in the account.
    pub fn add_rule(&mut self, subject: String, conversion: Result<Conversion<'_>>) -> Status {
        let outcome = conversion.and_then(|conversion| {
            let Conversion { mut options, drafts, mut changes, .. } = conversion;
            options.exempt = exempt_namespaces(&drafts);
            pod_security::check_reach(&drafts, &self.system)?;
            for policy in self.add(&options, &drafts, &mut changes)? {
                changes.add(Label::Becomes, policy);
            }
            Ok(changes)
        });
        let status = outcome.as_ref().map_or(Status::Failed, |changes| changes.status);
        self.account.add(subject, outcome);
        status
    }

    /// Adds `rules`, and then accounts for every one of `exceptions`.
    pub fn add_rules(&mut self, mut rules: Vec<SourceRule<'_>>, exceptions: &[&Object]) {
        let merged = self.add_stock(&mut rules);
        let mut excepted = Vec::new();
        for SourceRule { subject, title, exceptions, conversion } in rules {
            let status = self.add_rule(subject, conversion);
            excepted.extend(exceptions.iter().map(|it| (it.to_string(), (title.clone(), status))));
        }
        merged.into_iter().for_each(|(subject, changes)| self.account.add(subject, Ok(changes)));
        let excepted = grouped(excepted);
        for exception in exceptions {
            let rules = excepted.get(&exception.to_string());
            self.account.add(located(exception), exception_outcome(rules.map_or(&[], |it| it)));
        }
    }

    /// Adds the policies that the stock rules share, and returns the account's entries for them.
    fn add_stock(&mut self, rules: &mut [SourceRule<'_>]) -> Vec<(String, Changes)> {
        let mut reaches = Vec::new();
        for (position, rule) in rules.iter_mut().enumerate() {
            let Ok(conversion) = &mut rule.conversion else { continue };
            // One rule that cannot be imported must not take the others with it.
            match self.try_alone(conversion) {
                Ok(()) => reaches.extend(conversion.reaches.drain(..).map(|it| (position, it))),
                Err(error) => rule.conversion = Err(error),
            }
        }
        let mut entries = Vec::new();
        for (positions, group) in stock::groups(reaches) {
            let (options, draft, mut shared) = stock::merge(&group);
            let added = self.add(&options, &[draft], &mut shared);
            for position in positions {
                match (&mut rules[position].conversion, &added) {
                    (Ok(rule), Ok(policies)) => join(&mut rule.changes, policies, &shared),
                    (rule, Err(error)) => *rule = Err(error.clone()),
                    (Err(_), Ok(_)) => {}
                }
            }
            shared.status = Status::Merged;
            let policies = added.unwrap_or_default().join(", ");
            entries.extend((!policies.is_empty()).then_some((policies, shared)));
        }
        entries
    }

    fn try_alone(&self, Conversion { options, reaches, .. }: &Conversion<'_>) -> Result<()> {
        let drafts = Vec::from_iter(reaches.chunks(1).map(|alone| stock::merge(alone).1));
        pod_security::check_reach(&drafts, &self.system)?;
        self.specs(options, &drafts, &mut Changes::default()).map(drop)
    }
}

/// Makes a stock `rule` a part of some policies. Without any, no other entry has the `shared` changes.
fn join(rule: &mut Changes, policies: &[String], shared: &Changes) {
    rule.status = rule.status.max(shared.status);
    policies.iter().for_each(|policy| rule.add(Label::Becomes, format!("a part of {policy}")));
    if policies.is_empty() {
        rule.extend(shared);
    }
}

/// What became of a PolicyException, given the title and status of each rule that it names.
fn exception_outcome(rules: &[(String, Status)]) -> Result<Changes> {
    let Some((worst, status)) = rules.iter().max_by_key(|(_, status)| status) else {
        let reason = "it names no rule that is in the input";
        return Err(RuleError::new(reason, "import it together with its policy"));
    };
    if *status == Status::Failed {
        let advice = "keep it for as long as that rule stays in Kyverno";
        return Err(RuleError::new(format!("{worst} is not carried over"), advice));
    }
    let mut changes = Changes::default();
    for (rule, _) in rules {
        changes.add(Label::Becomes, format!("a part of {rule}, which states any changes"));
    }
    changes.status = *status;
    Ok(changes)
}
