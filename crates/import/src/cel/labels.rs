//! CEL's tests of an object's labels, which are read only in PolicyExceptions.
//!
//! Reading a label that is not there is an error in CEL. The conditions made here keep those errors
//! until [`settle`] has seen the whole expression, since another part of it may guard against them.

use picket::{Operator, Requirement};

use crate::request::{Condition, Test};
use crate::{Changes, Result, require};

const MISSING: Condition = Condition::Error("it reads a label that an object may lack");

/// When an object has any labels. No selector can say that, so a key that is never valid stands in.
pub const HAS_LABELS: Condition = Condition::Is(ANY_LABEL, true);
const ANY_LABEL: Test = Test::ObjectLabel(exists(String::new()));

/// The value of one label.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Label {
    pub key: String,
    /// What `orValue` puts in place of an absent label.
    pub default: Option<String>,
    /// Whether the map was reached with `.?labels`, so that it may be absent too.
    pub map_is_optional: bool,
}

const fn exists(key: String) -> Requirement {
    Requirement { key, operator: Operator::Exists, values: Vec::new() }
}

impl Label {
    pub fn is_present(&self) -> Option<Condition> {
        self.meets(exists(self.key.clone()), Condition::FALSE)
    }

    pub fn is_among(&self, texts: &[String]) -> Option<Condition> {
        let if_absent = self.default.as_ref().map(|it| Condition::constant(texts.contains(it)));
        let (key, operator, values) = (self.key.clone(), Operator::In, texts.into());
        self.meets(Requirement { key, operator, values }, if_absent.unwrap_or(MISSING))
    }

    /// Gives nothing for a key or a value that no label could have.
    fn meets(&self, requirement: Requirement, if_absent: Condition) -> Option<Condition> {
        requirement.check().ok()?;
        let without_map = if self.map_is_optional { if_absent.clone() } else { MISSING };
        let is_absent = Condition::Is(Test::ObjectLabel(exists(self.key.clone())), false);
        let otherwise = is_absent.and(HAS_LABELS.choose(&if_absent, &without_map));
        Some(Condition::Is(Test::ObjectLabel(requirement), true).or(otherwise))
    }
}

/// When `condition` is true and not an error.
pub fn settle(condition: &Condition, changes: &mut Changes) -> Result<Condition> {
    let with_map = |is_there| condition.assuming(|test| *test == ANY_LABEL, is_there);
    let is_label = |test: &Test| matches!(test, Test::ObjectLabel(_));
    // What becomes of an object without labels, and of one with only other labels.
    let [none, others] = [false, true].map(|is_there| with_map(is_there).assuming(is_label, false));
    let holds = |it: &Condition| it.replacing(&|leaf| (*leaf == MISSING).then_some(false));
    let is_alike = holds(&none) == holds(&others);
    require(is_alike, "it depends on whether an object has any labels at all")?;
    if none.leaves().chain(others.leaves()).any(|leaf| *leaf == MISSING) {
        changes.looser(
            "an object that lacks a label is judged as usual; a PolicyException that reads the \
             label failed on it, which could deny it",
        );
    }
    Ok(holds(&with_map(true)))
}
