//! What one policy says of all the objects of a workload, with each finding once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use picket::pod_security::{Control, FixClass};
use picket_check::{Excused, Finding, Outcome};

pub struct Verdict {
    /// Its findings are in `faults`.
    pub outcome: Outcome,
    pub faults: Vec<Fault>,
}

/// What the table needs of a finding. The finding itself takes far more memory.
pub struct Fault {
    pub control: Control,
    pub fix: Option<FixClass>,
    /// Whether only Pods have it, and not the template that they were made from.
    pub is_injected: bool,
    /// Stands for the field and its value. Paths cannot: a Pod's differ from its template's, and
    /// injection shifts the indexes.
    fingerprint: u64,
    finding: Option<Box<Finding>>,
}

impl Fault {
    fn new(finding: Finding, keeps_finding: bool) -> Self {
        let field =
            (finding.control.name(), finding.field_name, &finding.container, &finding.value);
        Self {
            control: finding.control,
            fix: finding.fix.as_ref().map(|fix| fix.class),
            is_injected: false,
            fingerprint: BuildHasherDefault::<DefaultHasher>::default().hash_one(field),
            finding: keeps_finding.then(|| Box::new(finding)),
        }
    }

    /// Each image needs its own exception, also where the field is the same.
    fn repeats(&self, other: &Self) -> bool {
        let [one, another] = [self, other].map(|it| it.finding.as_ref().map(|it| &it.exception));
        self.fingerprint == other.fingerprint && one == another
    }
}

impl Verdict {
    /// Without `keeps_findings`, it is good only for counting.
    pub fn new(mut outcome: Outcome, keeps_findings: bool) -> Self {
        (outcome.change, outcome.pod_change, outcome.warnings) = Default::default();
        if !keeps_findings {
            (outcome.message, outcome.pod_message) = Default::default();
        }
        let findings = std::mem::take(&mut outcome.findings);
        // Collecting would reuse the findings' far larger buffer.
        let mut faults = Vec::with_capacity(findings.len());
        faults.extend(findings.into_iter().map(|it| Fault::new(it, keeps_findings)));
        Self { outcome, faults }
    }

    /// For a verdict on Pods. `template` is the same policy's verdict so far, if it has one.
    pub fn mark_injected(&mut self, template: Option<&Self>) {
        self.outcome.pod_message.clone_from(&self.outcome.message);
        for fault in &mut self.faults {
            let mut known = template.into_iter().flat_map(|verdict| &verdict.faults);
            fault.is_injected =
                !known.any(|it| it.fingerprint == fault.fingerprint && !it.is_injected);
        }
    }

    /// Adds what is new in the same policy's verdict on another object.
    pub fn join(&mut self, Self { outcome: mut new, mut faults }: Self) {
        let known = &mut self.outcome;
        if !known.has_objection() || (known.allowed && !new.allowed) {
            (known.message, known.pod_message) = (new.message, new.pod_message);
        }
        known.allowed &= new.allowed;
        faults.retain(|new| !self.faults.iter().any(|it| it.repeats(new)));
        new.excused.retain(|new| !known.excused.iter().any(|it| is_same_excuse(it, new)));
        new.assumptions.retain(|new| !known.assumptions.contains(new));
        self.faults.extend(faults);
        known.excused.extend(new.excused);
        known.assumptions.extend(new.assumptions);
    }

    /// Whether the policy has found anything, be it excused.
    pub fn has_findings(&self) -> bool {
        !(self.faults.is_empty() && self.outcome.excused.is_empty())
    }

    /// The outcome, with the findings that were kept.
    pub fn into_outcome(self) -> Outcome {
        let findings = self.faults.into_iter().filter_map(|fault| {
            let finding = *fault.finding?;
            Some(Finding { pod_only: finding.pod_only || fault.is_injected, ..finding })
        });
        Outcome { findings: findings.collect(), ..self.outcome }
    }
}

fn is_same_excuse(one: &Excused, other: &Excused) -> bool {
    (one.control, one.field.last(), &one.container, &one.value, &one.by)
        == (other.control, other.field.last(), &other.container, &other.value, &other.by)
}
