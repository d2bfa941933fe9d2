//! Joins what a policy says of an object and of its Pods, and points at the source.

use std::collections::BTreeSet;

use picket::pod_security::{self, Standing, Step};

use crate::admission::Judgement;
use crate::policy::Policy;
use crate::report::{Finding, Marked, Outcome};
use crate::server::{Object, Offspring};
use crate::yaml::Document;
use crate::{Source, join_path};

/// How a module starts the denial of an object with a field of the wrong type.
const UNREADABLE: &str = "cannot read the request: object.";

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
        let unreadable = own_message.strip_prefix(UNREADABLE).and_then(|it| it.split_once(": "));
        let mut outcome = Outcome {
            file: self.source.name.clone(),
            line: self.document.position().line,
            kind: self.object.of.kind.clone(),
            namespace: self.object.namespace().to_owned(),
            name: self.name.to_owned(),
            policy: policy.name.clone(),
            mode: policy.mode,
            allowed: !own.is_refused && pods.iter().all(|(_, judgement)| !judgement.is_refused),
            subject: self.mark(unreadable.map_or("metadata.name", |(path, _)| path)),
            message: if is_own { own_message.clone() } else { pod_message.clone() },
            pod_message: if pod_message == own_message { String::new() } else { pod_message },
            findings: Vec::new(),
            assumptions: own.assumptions,
            mutated_object: own.verdict.mutated_object,
        };
        let mut seen = BTreeSet::new();
        for mut finding in own.findings.into_iter().filter(stands) {
            if !pods.is_empty() {
                seen.insert((finding.control, std::mem::take(&mut finding.steps)));
            }
            outcome.findings.push(self.finding(finding, self.object, ""));
        }
        for (Offspring { pod, template, .. }, judgement) in pods {
            let is_new = |finding: &pod_security::Finding| {
                stands(finding)
                    && seen.insert((finding.control, [&template[..], &finding.steps].concat()))
            };
            let prefix = path_of(template);
            let findings = judgement.findings.into_iter().filter(is_new);
            outcome.findings.extend(findings.map(|finding| self.finding(finding, pod, &prefix)));
            outcome.assumptions.extend(judgement.assumptions);
        }
        outcome.findings.shrink_to_fit();
        outcome.assumptions.sort_unstable();
        outcome.assumptions.dedup();
        outcome
    }

    /// `finding` is about `judged`, which is written at `prefix`.
    fn finding(&self, finding: pod_security::Finding, judged: &Object, prefix: &str) -> Finding {
        let defaulted = judged.defaulted.get(&finding.path);
        let origin = defaulted.map_or(&finding.path, |field| &field.origin);
        Finding {
            control: finding.control,
            container: finding.container,
            marked: self.mark(&join_path(prefix, origin)),
            field: join_path(prefix, &finding.path),
            field_name: finding.field,
            value: finding.value,
            remedy: defaulted.map_or(finding.remedy, |field| field.remedy),
            pod_only: !prefix.is_empty(),
            exception: finding.suggestion,
        }
    }

    fn mark(&self, path: &str) -> Marked {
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

fn path_of(steps: &[Step]) -> String {
    steps.iter().fold(String::new(), |path, step| match step {
        Step::Key(key) => join_path(&path, key),
        Step::Index(index) => format!("{path}[{index}]"),
    })
}
