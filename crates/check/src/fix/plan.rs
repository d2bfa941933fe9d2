//! Chooses the fixes for each object.

use std::collections::BTreeSet;

use picket::pod_security::{Control, Fix};
use picket_yaml::InputError;

use crate::coverage::error_at;
use crate::judgement::{Answer, Objection};
use crate::policies::Policies;
use crate::report::Judged;

/// One object, and the fixes that it gets.
#[derive(Debug)]
pub struct Plan<'r> {
    /// The object.
    pub judged: &'r Judged,
    /// The fixes, each once.
    pub fixes: BTreeSet<&'r Fix>,
    /// Why some fixes that were chosen are not made.
    pub refusals: Vec<InputError>,
}

impl<'r> Plan<'r> {
    /// The fixes of the objections for which `choose` holds, except those that rest on a guess.
    pub fn new(
        judged: &'r Judged,
        policies: &Policies,
        choose: impl Fn(&Objection) -> bool,
    ) -> Self {
        // Pod Security Admission knows no exceptions, so its findings include the excused ones.
        let answers = judged.judgement.of_policies();
        let is_open = |objection: &Objection, own: &Answer| {
            !answers.clone().any(|other| other.policy != own.policy && excuses(other, objection))
        };
        let all = answers.clone().flat_map(|own| own.objections.iter().map(move |it| (it, own)));
        let chosen = all.filter(|(it, own)| choose(it) && is_open(it, own));
        let chosen = Vec::from_iter(chosen.filter_map(|(it, _)| Some((it, it.fix.as_ref()?))));
        let mut plan =
            Self { judged, fixes: chosen.iter().map(|it| it.1).collect(), refusals: Vec::new() };
        for (objection, fix) in chosen {
            if let Some(problem) = guess(judged, objection, policies) {
                plan.withhold(|it| it == fix, &problem);
            }
        }
        plan
    }

    /// Whether one of the fixes removes `objection`.
    pub fn removes(&self, objection: &Objection) -> bool {
        objection.fix.as_ref().is_some_and(|fix| self.fixes.contains(fix))
    }

    /// Whether the cluster would refuse the object even with the fixes.
    pub fn stays_denied(&self) -> bool {
        let is_settled = |it: &Answer| {
            !it.objections.is_empty() && it.objections.iter().all(|it| self.removes(it))
        };
        self.judged.judgement.answers.iter().any(|answer| !answer.allowed && !is_settled(answer))
    }

    /// Drops the fixes for which `is_withheld` holds, because of `problem`.
    pub fn withhold(&mut self, is_withheld: impl Fn(&Fix) -> bool, problem: &str) {
        let withheld =
            Vec::from_iter(self.fixes.extract_if(.., |fix| is_withheld(fix)).map(Fix::edits));
        if withheld.is_empty() {
            return;
        }
        // One fix can make another's change too.
        self.fixes.retain(|fix| {
            !withheld.iter().any(|edits| edits.iter().all(|it| fix.edits().contains(it)))
        });
        let Judged { judgement, origin } = self.judged;
        let extent =
            if self.fixes.is_empty() { "is left as it is" } else { "is not fixed in full" };
        self.refusals.retain(|refusal| !refusal.message.ends_with(problem));
        let message = format!("{} {extent}: {problem}", judgement.object);
        self.refusals.push(error_at(origin.written_at.clone(), message));
    }

    /// Drops all the fixes, because of `problem`.
    pub fn refuse(&mut self, problem: &str) {
        self.withhold(|_| true, problem);
    }
}

/// What would have to be guessed to make the fix for `objection`, if anything.
fn guess(judged: &Judged, objection: &Objection, policies: &Policies) -> Option<String> {
    let may_be_excused = || {
        let mut entries = policies.pod_security().flat_map(|(_, module)| module.entries());
        entries.any(|entry| entry.exception.is_about(objection))
    };
    let mut variables = judged.origin.variables.iter();
    if judged.judgement.is_fragment {
        Some(
            "it lacks a selector, containers or an image, so it is only a part of a workload"
                .into(),
        )
    } else if objection.may_be_excused {
        let advice = "name its namespace with --namespace";
        Some(format!("its namespace is not known, and in some an exception applies; {advice}"))
    } else {
        let variable = variables
            .find(|it| it.decides_fix(objection) || it.is_in_identity && may_be_excused())?;
        Some(format!("a fix would rest on the value of the variable ${{{}}}", variable.name))
    }
}

/// Whether an exception of another policy says that the workload needs what the fix takes away.
fn excuses(other: &Answer, objection: &Objection) -> bool {
    // The fix for seccomp can be on the pod, where every container inherits it.
    let is_inherited = objection.control == Control::SeccompProfile;
    let is_edited = |path: &picket::FieldPath| {
        objection.fix.iter().flat_map(Fix::edits).any(|(edited, _)| edited == *path)
    };
    let mut excused = other.excused.iter();
    excused.any(|it| {
        is_edited(&it.path)
            || it.control == objection.control && (is_inherited || it.path == objection.path)
    })
}
