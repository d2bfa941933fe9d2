//! One top-level owner, with the verdicts on everything under it joined into one.

use picket_check::{Note, Outcome, Review};

use super::item::Reference;
use super::verdict::{Fault, Verdict};

/// A top-level owner in one namespace.
#[derive(Default)]
pub struct Workload {
    pub namespace: String,
    pub owner: Reference,
    /// One for each policy that applies to anything under the owner.
    pub verdicts: Vec<Verdict>,
    pub notes: Vec<Note>,
    /// Whether the owner, or anything under it, has been judged.
    pub is_in_use: bool,
    /// Whether it is in a system namespace, and so does not count.
    pub is_uncounted: bool,
    /// Whether the owner itself has been judged, so that a manifest holds its pods' fields.
    is_owner_judged: bool,
    has_template: bool,
}

/// What it takes to let a denied workload pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cure {
    Fix,
    /// A fix that works only if the image does not run as root.
    FixIfNonRoot,
    /// The fields could be fixed, but an operator or a webhook writes them.
    ChangeOfOperator,
    Exception,
    /// The denial is not about a field of a pod.
    Other,
}

impl Workload {
    pub fn new(namespace: &str, owner: Reference) -> Self {
        Self { namespace: namespace.to_owned(), owner, ..Self::default() }
    }

    /// Adds the verdicts on `object`, which is the owner or is under it.
    pub fn add(&mut self, object: &Reference, is_pod: bool, review: Review, keeps_findings: bool) {
        self.is_owner_judged |= object.uid == self.owner.uid;
        let verdicts = review.outcomes.into_iter().map(|it| Verdict::new(it, keeps_findings));
        self.join(verdicts, review.notes, !is_pod);
        self.is_in_use = true;
    }

    /// Takes over a workload whose owner has turned out to be under this one.
    pub fn adopt(&mut self, other: Self) {
        self.join(other.verdicts.into_iter(), other.notes, other.has_template);
        self.is_in_use |= other.is_in_use;
    }

    fn join(
        &mut self,
        verdicts: impl Iterator<Item = Verdict>,
        mut notes: Vec<Note>,
        has_template: bool,
    ) {
        notes.retain(|note| self.notes.iter().all(|known| known.message != note.message));
        self.notes.extend(notes);
        for mut new in verdicts {
            let known = self.verdicts.iter_mut().find(|it| it.outcome.policy == new.outcome.policy);
            if self.has_template && !has_template {
                new.mark_injected(known.as_deref());
            }
            if let Some(known) = known {
                known.join(new);
            } else {
                // One policy is the rule, and a first push would make room for four.
                self.verdicts.reserve_exact(1);
                self.verdicts.push(new);
            }
        }
        self.has_template |= has_template;
    }

    /// The verdicts that refuse something under the owner.
    pub fn denials(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| !verdict.outcome.allowed)
    }

    /// The hardest thing that any of its findings takes. Absent if nothing is denied.
    pub fn cure(&self) -> Option<Cure> {
        let of_fault = |fault: &Fault| match fault.fix {
            None => Cure::Exception,
            Some(_) if fault.is_injected || !self.is_owner_judged => Cure::ChangeOfOperator,
            Some(class) if class.is_default() => Cure::Fix,
            Some(_) => Cure::FixIfNonRoot,
        };
        let of_denial = |it: &Verdict| it.faults.iter().map(of_fault).max().unwrap_or(Cure::Other);
        self.denials().map(of_denial).max()
    }

    /// `outcome`, made to be about the owner. In a system namespace a denial becomes a warning.
    pub fn about_owner(&self, context: &str, outcome: Outcome) -> Outcome {
        let Reference { api_version, kind, name, .. } = self.owner.clone();
        let (context, namespace) = (Some(context.to_owned()), self.namespace.clone());
        let allowed = outcome.allowed || self.is_uncounted;
        Outcome { context, api_version, kind, namespace, name, allowed, ..outcome }
    }

    /// Takes the verdicts, as one outcome for each policy.
    pub fn take_outcomes(&mut self, context: &str) -> Vec<Outcome> {
        let verdicts = std::mem::take(&mut self.verdicts).into_iter();
        verdicts.map(|verdict| self.about_owner(context, verdict.into_outcome())).collect()
    }
}
