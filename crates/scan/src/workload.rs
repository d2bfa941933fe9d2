//! One top-level owner, with as little as the table needs of the judgements under it.

use std::collections::BTreeSet;
use std::ops::Range;

use picket::pod_security::{Control, FixClass};
use picket_check::Judgement;

use crate::object::Reference;

/// A top-level owner in one namespace, with something in use.
#[derive(Default)]
pub struct Workload {
    pub(crate) namespace: String,
    pub(crate) owner: Reference,
    /// Whether it is in a system namespace, and so does not count.
    pub is_system: bool,
    /// Whether anything under the owner would be refused.
    pub is_denied: bool,
    /// Whether an exception excuses anything under the owner.
    pub(crate) is_excused: bool,
    /// Where the spool has the objects whose judgements together say all that there is to say.
    pub(crate) spooled: Vec<Range<u64>>,
    fingerprints: BTreeSet<u64>,
    objections: Vec<BriefObjection>,
    /// Whether a denial is not about a field of a pod.
    has_other_denial: bool,
    /// Whether the owner itself has been judged, so that a manifest holds its pods' fields.
    pub(crate) is_owner_judged: bool,
    has_template: bool,
}

/// An objection to something that is denied. The objection itself takes far more memory.
struct BriefObjection {
    control: Control,
    fix: Option<FixClass>,
    fingerprint: u64,
    is_in_pod: bool,
}

/// What it takes to let a denied workload pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cure {
    /// `picket fix` with no further flag.
    Fix,
    /// A fix that works only if the image does not run as root.
    FixIfNonRoot,
    /// The fields could be fixed, but an operator or a webhook writes them.
    ChangeOfOperator,
    /// A finding has no fix.
    Exception,
    /// The denial is not about a field of a pod.
    Other,
}

impl Workload {
    pub(crate) fn new(namespace: &str, owner: Reference) -> Self {
        Self { namespace: namespace.to_owned(), owner, ..Self::default() }
    }

    /// Adds the judgement on `object`, which is the owner or is under it. True if it says anything new.
    pub(crate) fn add(&mut self, object: &Reference, judgement: &Judgement) -> bool {
        let (is_in_pod, known) = (object.kind == "Pod", self.fingerprints.len());
        self.is_owner_judged |= object.uid == self.owner.uid;
        self.has_template |= !is_in_pod;
        self.fingerprints.extend(judgement.fingerprints());
        if self.fingerprints.len() == known {
            return false;
        }
        self.is_denied |= judgement.is_denied();
        self.is_excused |= judgement.is_excused();
        for denial in judgement.denials() {
            self.has_other_denial |= denial.objections.is_empty();
            self.objections.extend(denial.objections.iter().map(|it| BriefObjection {
                control: it.control,
                fix: it.fix.as_ref().map(|fix| fix.class),
                fingerprint: it.fingerprint(),
                is_in_pod,
            }));
        }
        true
    }

    /// Takes over a workload whose owner has turned out to be under this one.
    pub(crate) fn adopt(&mut self, other: Self) {
        self.is_denied |= other.is_denied;
        self.is_excused |= other.is_excused;
        self.has_other_denial |= other.has_other_denial;
        self.has_template |= other.has_template;
        self.spooled.extend(other.spooled);
        self.fingerprints.extend(other.fingerprints);
        self.objections.extend(other.objections);
    }

    /// The controls that deny it.
    pub(crate) fn controls(&self) -> BTreeSet<Control> {
        self.objections.iter().map(|objection| objection.control).collect()
    }

    /// The hardest thing that any of its findings takes. Absent if nothing is denied.
    pub fn cure(&self) -> Option<Cure> {
        let written = self.objections.iter().filter(|it| !(it.is_in_pod && self.has_template));
        let written = BTreeSet::from_iter(written.map(|it| it.fingerprint));
        let of_objection = |objection: &BriefObjection| match objection.fix {
            None => Cure::Exception,
            Some(_) if !self.is_owner_judged || !written.contains(&objection.fingerprint) => {
                Cure::ChangeOfOperator
            }
            Some(class) if class.is_default() => Cure::Fix,
            Some(_) => Cure::FixIfNonRoot,
        };
        self.objections
            .iter()
            .map(of_objection)
            .chain(self.has_other_denial.then_some(Cure::Other))
            .max()
    }
}
