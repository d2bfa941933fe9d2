//! Joins what a policy says of an object and of its Pods, and points at the source.

use std::collections::BTreeSet;

use picket::pod_security::{self, Standing};
use picket::{FieldPath, Step, path};

use crate::Source;
use crate::admission::Judgement;
use crate::policy::Policy;
use crate::report::{Finding, Marked, Outcome};
use crate::server::{Object, Offspring};
use picket_yaml::Document;

/// An object in the input.
pub(crate) struct Subject<'s> {
    pub source: &'s Source,
    pub document: &'s Document<'s>,
    pub object: &'s Object,
    /// As the manifest has it, before one is generated.
    pub name: &'s str,
}

impl Subject<'_> {
    pub fn outcome(
        &self,
        policy: &Policy,
        own: Judgement,
        pods: Vec<(&Offspring, Judgement)>,
    ) -> Outcome {
        let own_message = own.objection();
        let mut pod_messages = pods.iter().map(|(_, judgement)| judgement.objection());
        let pod_message = pod_messages.find(|message| !message.is_empty()).unwrap_or_default();
        let is_own = own.is_refused || !own.verdict.is_allowed() || pod_message.is_empty();
        let unreadable = own.verdict.unreadable.as_ref();
        // The error's first step leads from the request to the object.
        let unreadable = unreadable.and_then(|error| error.path.get(1..));
        let mut outcome = Outcome {
            file: self.source.name.clone(),
            line: self.document.position().line,
            kind: self.object.of.kind.clone(),
            namespace: self.object.namespace().to_owned(),
            name: self.name.to_owned(),
            policy: policy.name.clone(),
            mode: policy.mode,
            allowed: !own.is_refused && pods.iter().all(|(_, judgement)| !judgement.is_refused),
            subject: self.mark(unreadable.unwrap_or(&path!["metadata", "name"])),
            message: if is_own { own_message.clone() } else { pod_message.clone() },
            pod_message: if pod_message == own_message { String::new() } else { pod_message },
            findings: Vec::new(),
            assumptions: own.assumptions,
            mutated_object: own.verdict.mutated_object,
        };
        let mut seen = BTreeSet::new();
        for finding in own.findings.into_iter().filter(stands) {
            if !pods.is_empty() {
                seen.insert((finding.control, finding.path.clone()));
            }
            outcome.findings.push(self.finding(finding, self.object, &path![]));
        }
        for (Offspring { pod, template, .. }, judgement) in pods {
            let is_new = |finding: &pod_security::Finding| {
                stands(finding) && seen.insert((finding.control, template.join(&finding.path)))
            };
            let findings = judgement.findings.into_iter().filter(is_new);
            outcome.findings.extend(findings.map(|finding| self.finding(finding, pod, template)));
            outcome.assumptions.extend(judgement.assumptions);
        }
        outcome.findings.shrink_to_fit();
        outcome.assumptions.sort_unstable();
        outcome.assumptions.dedup();
        outcome
    }

    /// `finding` is about `judged`, which is written at `prefix`.
    fn finding(
        &self,
        finding: pod_security::Finding,
        judged: &Object,
        prefix: &FieldPath,
    ) -> Finding {
        let defaulted = judged.defaulted.get(&finding.path);
        let origin = defaulted.map_or(&finding.path, |field| &field.origin);
        Finding {
            control: finding.control,
            container: finding.container,
            marked: self.mark(&prefix.join(origin)),
            field: prefix.join(&finding.path),
            field_name: finding.field,
            value: finding.value,
            remedy: defaulted.map_or(finding.remedy, |field| field.remedy),
            pod_only: !prefix.is_empty(),
            exception: finding.suggestion,
        }
    }

    fn mark(&self, path: &[Step]) -> Marked {
        Marked { location: self.document.locate(path), excerpt: self.document.excerpt(path) }
    }
}

impl Judgement {
    fn objection(&self) -> String {
        self.verdict.denial.clone().unwrap_or_else(|| self.verdict.warnings.join("; "))
    }
}

fn stands(finding: &pod_security::Finding) -> bool {
    matches!(finding.standing, Standing::Denies | Standing::Warns)
}
