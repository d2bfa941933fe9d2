//! One top-level owner, with the verdicts on everything under it joined into one.

use picket_check::{Excused, Finding, Note, Outcome, Review};

use super::item::Reference;

/// A top-level owner in one namespace.
#[derive(Default)]
pub struct Workload {
    pub namespace: String,
    pub owner: Reference,
    /// One for each policy that applies to anything under the owner.
    pub outcomes: Vec<Outcome>,
    pub notes: Vec<Note>,
    /// Whether the owner, or anything under it, has been judged.
    pub is_in_use: bool,
    /// Whether it is in a system namespace, and so does not count.
    pub is_uncounted: bool,
    /// Whether the owner itself has been judged, so that a manifest holds its pods' fields.
    is_owner_judged: bool,
    has_template: bool,
    /// Whether its Pods have a finding that its templates lack.
    has_injected_findings: bool,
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
    pub fn add(&mut self, object: &Reference, is_pod: bool, review: Review) {
        self.is_owner_judged |= object.uid == self.owner.uid;
        self.join(review.outcomes, review.notes, is_pod && self.has_template);
        self.has_template |= !is_pod;
        self.is_in_use = true;
    }

    /// Takes over a workload whose owner has turned out to be under this one.
    pub fn adopt(&mut self, other: Self) {
        self.join(other.outcomes, other.notes, self.has_template && !other.has_template);
        self.is_in_use |= other.is_in_use;
        self.has_template |= other.has_template;
        self.has_injected_findings |= other.has_injected_findings;
    }

    /// With `follows_template`, the outcomes are of Pods whose template has been judged.
    fn join(&mut self, outcomes: Vec<Outcome>, mut notes: Vec<Note>, follows_template: bool) {
        notes.retain(|note| self.notes.iter().all(|known| known.message != note.message));
        self.notes.extend(notes);
        for mut new in outcomes {
            let position = self.outcomes.iter().position(|known| known.policy == new.policy);
            let position = position.unwrap_or_else(|| {
                let (policy, mode, enforcer) = (new.policy.clone(), new.mode, new.enforcer);
                self.outcomes.reserve_exact(1);
                self.outcomes.push(Outcome {
                    policy,
                    mode,
                    enforcer,
                    allowed: true,
                    ..Outcome::default()
                });
                self.outcomes.len() - 1
            });
            let known = &mut self.outcomes[position];
            if !known.has_objection() || (known.allowed && !new.allowed) {
                known.pod_message =
                    if follows_template { new.message.clone() } else { new.pod_message };
                known.message = new.message;
            }
            known.allowed &= new.allowed;
            // Each image needs its own exception, also where the field is the same.
            new.findings.retain(|new| {
                !known
                    .findings
                    .iter()
                    .any(|it| is_same_field(it, new) && it.exception == new.exception)
            });
            for finding in new.findings.iter_mut().filter(|_| follows_template) {
                let mut in_templates = known.findings.iter().filter(|it| !it.pod_only);
                finding.pod_only = !in_templates.any(|it| is_same_field(it, finding));
                self.has_injected_findings |= finding.pod_only;
            }
            new.excused.retain(|new| !known.excused.iter().any(|it| is_same_excuse(it, new)));
            new.assumptions.retain(|new| !known.assumptions.contains(new));
            known.findings.reserve_exact(new.findings.len());
            known.findings.extend(new.findings);
            known.excused.extend(new.excused);
            known.assumptions.extend(new.assumptions);
        }
    }

    /// The verdicts that refuse something under the owner.
    pub fn denials(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(|outcome| !outcome.allowed)
    }

    /// The hardest thing that any of its findings takes. Absent if nothing is denied.
    pub fn cure(&self) -> Option<Cure> {
        let is_in_manifest = self.is_owner_judged && !self.has_injected_findings;
        let of_finding = |finding: &Finding| match finding.fix.as_ref().map(|fix| fix.class) {
            None => Cure::Exception,
            Some(_) if !is_in_manifest => Cure::ChangeOfOperator,
            Some(class) if class.is_default() => Cure::Fix,
            Some(_) => Cure::FixIfNonRoot,
        };
        let of_denial =
            |it: &Outcome| it.findings.iter().map(of_finding).max().unwrap_or(Cure::Other);
        self.denials().map(of_denial).max()
    }

    /// A passing verdict on the owner, by no policy.
    pub fn blank_outcome(&self, context: &str) -> Outcome {
        let Reference { api_version, kind, name, .. } = self.owner.clone();
        let (context, namespace) = (Some(context.to_owned()), self.namespace.clone());
        Outcome { context, api_version, kind, namespace, name, allowed: true, ..Outcome::default() }
    }

    /// Makes the outcomes name the owner. In a system namespace their denials become warnings.
    pub fn finish(&mut self, context: &str) {
        for outcome in &mut self.outcomes {
            outcome.context = Some(context.to_owned());
            outcome.api_version.clone_from(&self.owner.api_version);
            outcome.kind.clone_from(&self.owner.kind);
            outcome.namespace.clone_from(&self.namespace);
            outcome.name.clone_from(&self.owner.name);
            outcome.allowed |= self.is_uncounted;
        }
    }
}

/// Paths are not compared: a Pod's differ from its template's, and injection shifts the indexes.
fn is_same_field(one: &Finding, other: &Finding) -> bool {
    (one.control, one.field_name, &one.container, &one.value)
        == (other.control, other.field_name, &other.container, &other.value)
}

fn is_same_excuse(one: &Excused, other: &Excused) -> bool {
    (one.control, one.field.last(), &one.container, &one.value, &one.by)
        == (other.control, other.field.last(), &other.container, &other.value, &other.by)
}
