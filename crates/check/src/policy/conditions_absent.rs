//! Takes the place of CEL in a build without it: no condition can be evaluated.

use super::spec::MatchCondition;
use super::webhook::Answer;
use crate::admission::Attempt;

#[derive(Default)]
pub(super) struct Compiler(());

pub(super) struct Condition;

impl Compiler {
    pub fn compile(&self, _: &MatchCondition) -> Result<Condition, String> {
        Ok(Condition)
    }
}

pub(super) fn answers(conditions: &[Condition], _: &Attempt<'_>) -> impl Iterator<Item = Answer> {
    conditions.iter().map(|_| Answer::Unknown("this build has no CEL".into()))
}
