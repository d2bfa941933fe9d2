//! Chooses the fixes for each object.

use std::collections::BTreeSet;

use picket::pod_security::{Control, Fix};
use picket_yaml::InputError;

use crate::report::{Enforcer, Finding, Origin, Outcome};

/// One object, and the fixes that it gets.
#[derive(Debug)]
pub struct Plan<'r> {
    /// What each policy says of the object. Never empty.
    pub outcomes: &'r [Outcome],
    /// The fixes, each once. Empty if they could not be made.
    pub fixes: BTreeSet<&'r Fix>,
    /// Why the fixes that were chosen could not be made.
    pub refusal: Option<InputError>,
}

/// A plan for each object in `results`, with the fixes of the findings for which `choose` holds.
pub fn plans<'r>(
    results: &'r [Outcome],
    choose: impl Fn(&Outcome, &Finding) -> bool,
) -> Vec<Plan<'r>> {
    let objects = results.chunk_by(|one, other| one.read_at == other.read_at);
    let plans = objects.map(|outcomes| {
        // Pod Security Admission knows no exceptions, so its findings include the excused ones.
        let of_policies = outcomes.iter().filter(|outcome| outcome.enforcer == Enforcer::Policy);
        let chosen = of_policies.flat_map(|outcome| {
            let is_open = |finding: &Finding| {
                let mut others = outcomes.iter().filter(|other| !std::ptr::eq(*other, outcome));
                !others.any(|other| excuses(other, finding))
            };
            outcome
                .findings
                .iter()
                .filter(|it| choose(outcome, it) && is_open(it))
                .collect::<Vec<_>>()
        });
        let fixes = chosen.filter_map(|finding| finding.fix.as_ref()).collect();
        Plan { outcomes, fixes, refusal: None }
    });
    plans.collect()
}

/// Whether an exception of another policy says that the workload needs what the fix takes away.
fn excuses(other: &Outcome, finding: &Finding) -> bool {
    // The fix for seccomp can be on the pod, where every container inherits it.
    let is_inherited = finding.control == Control::SeccompProfile;
    other
        .excused
        .iter()
        .any(|it| it.control == finding.control && (is_inherited || it.field == finding.field))
}

impl<'r> Plan<'r> {
    /// Where the object's document was read.
    pub fn read_at(&self) -> Option<&'r Origin> {
        self.outcomes[0].read_at.as_ref()
    }

    /// The Kustomization or the chart whose output the object is, if it is rendered.
    pub fn rendered_from(&self) -> Option<&'r str> {
        self.outcomes[0].rendered_from.as_deref()
    }

    /// The document to edit. A rendered object has one only if the edit is sure to have its effect.
    pub fn written_at(&self) -> Option<&'r Origin> {
        if self.rendered_from().is_none() {
            return self.read_at();
        }
        let has_fix = |it: &&Outcome| it.enforcer == Enforcer::Policy && !it.findings.is_empty();
        let is_sure = self.outcomes.iter().filter(has_fix).all(|outcome| outcome.is_editable);
        self.outcomes[0].origin.as_ref().filter(|_| is_sure)
    }

    /// Whether one of the fixes removes `finding`.
    pub fn removes(&self, finding: &Finding) -> bool {
        finding.fix.as_ref().is_some_and(|fix| self.fixes.contains(fix))
    }

    /// Whether the cluster would refuse the object even with the fixes.
    pub fn stays_denied(&self) -> bool {
        let is_settled =
            |it: &Outcome| !it.findings.is_empty() && it.findings.iter().all(|it| self.removes(it));
        self.outcomes.iter().any(|outcome| !outcome.allowed && !is_settled(outcome))
    }

    /// Drops the fixes, because of `problem`.
    pub fn refuse(&mut self, problem: &str) {
        let (outcome, origin) = (&self.outcomes[0], self.outcomes[0].origin.as_ref());
        self.fixes.clear();
        self.refusal = Some(InputError {
            file: origin.map(|origin| origin.file.clone()).unwrap_or_default(),
            position: origin.map(|origin| origin.position),
            message: format!("{} is left as it is: {problem}", outcome.object()),
        });
    }
}
