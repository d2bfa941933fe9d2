//! What became of each rule.

use std::fmt;

use indexmap::IndexSet;
use itertools::Itertools;
use picket_yaml::objects::{Object, terminal_safe};

use crate::{Result, RuleError};

const KEEP_OR_REWRITE: &str =
    "keep the original, or write the rule for Kubewarden's general cel-policy module";

/// What became of each rule of the input. It displays as the text that the command prints.
#[derive(Debug, Default)]
pub struct Account {
    /// The name and place of each rule or other object, with what is said of it.
    entries: Vec<(String, Changes)>,
    /// Paragraphs about the output as a whole.
    pub(crate) remarks: Vec<String>,
}

/// What a rule became, and how that differs from the rule.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub status: Status,
    lines: IndexSet<(Label, String)>,
}

/// The first word of an entry. A rule has one of the first three, which go from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Exact,
    Changed,
    #[strum(serialize = "not carried over")]
    Failed,
    /// The entry is a policy that stands for several rules, with the changes that they share.
    Merged,
    Skipped,
}

/// The first word of a line. Only `Stricter` and `Looser` say that a verdict changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Label {
    Becomes,
    Stricter,
    Looser,
    Note,
    Because,
    Instead,
}

/// How the account names an object.
pub fn located(object: &Object) -> String {
    format!("{object} ({})", object.place)
}

impl Changes {
    pub fn add(&mut self, label: Label, text: impl Into<String>) {
        if matches!(label, Label::Stricter | Label::Looser) {
            self.status = Status::Changed;
        }
        self.lines.insert((label, text.into()));
    }

    pub fn stricter(&mut self, text: impl Into<String>) {
        self.add(Label::Stricter, text);
    }

    pub fn looser(&mut self, text: impl Into<String>) {
        self.add(Label::Looser, text);
    }

    pub fn either_way(&mut self, text: &str) {
        self.stricter(text);
        self.looser(text);
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.add(Label::Note, text);
    }

    pub fn extend(&mut self, other: &Self) {
        other.lines.iter().for_each(|(label, text)| self.add(*label, text));
    }
}

impl Account {
    /// Whether the input held any rule.
    pub fn has_rules(&self) -> bool {
        self.entries.iter().any(|(_, changes)| changes.status != Status::Skipped)
    }

    /// Whether every rule was carried over.
    pub fn is_complete(&self) -> bool {
        self.entries.iter().all(|(_, changes)| changes.status != Status::Failed)
    }

    pub(crate) fn add(&mut self, subject: String, outcome: Result<Changes>) {
        let mut changes = outcome.unwrap_or_else(|RuleError { reason, advice }| {
            let advice = advice.unwrap_or(KEEP_OR_REWRITE.into());
            let lines = [(Label::Because, reason), (Label::Instead, advice)].into();
            Changes { status: Status::Failed, lines }
        });
        let has_result = changes.lines.iter().any(|(label, _)| *label == Label::Becomes);
        if changes.status < Status::Failed && !has_result {
            changes.add(Label::Becomes, "no policy, since it denies nothing");
        }
        self.entries.push((subject, changes));
    }

    /// Lists an object that is no rule.
    pub(crate) fn skip(&mut self, subject: &str, why: &str) {
        let skipped = Changes { status: Status::Skipped, ..Changes::default() };
        self.entries.push((format!("{subject}: {why}"), skipped));
    }
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (subject, Changes { status, lines }) in &self.entries {
            writeln!(formatter, "{status}: {}", terminal_safe(subject))?;
            for (label, text) in lines.iter().sorted_by_key(|(label, _)| label) {
                writeln!(formatter, "  {label}: {}", terminal_safe(text))?;
            }
        }
        if self.has_rules() {
            let statuses = self.entries.iter().map(|(_, changes)| changes.status);
            let counts = statuses.filter(|it| *it <= Status::Failed).sorted().dedup_with_count();
            let mut counts = counts.map(|(count, status)| format!("{count} {status}"));
            writeln!(formatter, "\n{}", counts.join(", "))?;
        }
        self.remarks.iter().try_for_each(|remark| writeln!(formatter, "{remark}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_listed_by_effect_and_rules_are_counted() {
        let mut changes = Changes::default();
        changes.note("c");
        assert_eq!(changes.status, Status::Exact);
        changes.looser("b");
        changes.stricter("a");
        changes.add(Label::Becomes, "p");
        let mut account = Account::default();
        account.skip("Pod x", "no rule");
        assert!(!account.has_rules());
        account.add("one".into(), Ok(changes));
        assert!(account.is_complete());
        account.add("two".into(), Err(RuleError::new("d", "e")));

        assert!(!account.is_complete());
        assert_eq!(
            account.to_string(),
            "skipped: Pod x: no rule\nchanged: one\n  becomes: p\n  stricter: a\n  looser: b\n  note: c\n\
             not carried over: two\n  because: d\n  instead: e\n\n1 changed, 1 not carried over\n"
        );
    }
}
