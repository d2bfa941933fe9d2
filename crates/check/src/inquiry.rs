//! Asks one policy about an object and then about its Pods, and joins the responses into an answer.

use std::collections::BTreeSet;

use picket::pod_security::{Control, Explanation, Finding, Standing};
use picket::{FieldPath, Verdict, path};
use picket_deploy::Mode;
use serde_json::value::RawValue;

use crate::policy::AdmissionPolicy;
use crate::server::{AdmissionRequest, Object};
use crate::webhook::Match;
use crate::{Answer, Gap, GapKind, Judgement, Mutation, Objection, Unasked};

pub(crate) struct Inquiry<'p> {
    pub policy: &'p AdmissionPolicy,
    /// Absent until a request reaches the policy.
    answer: Option<Answer>,
    /// Whether the answer's message is a denial of the object itself, be it in monitor mode.
    denies_object: bool,
    /// The first selector or condition that kept a request away.
    filter: Option<String>,
    /// Why some requests were not judged.
    unjudged: BTreeSet<String>,
    /// The findings so far, and whether each is excused. A Pod repeats those of its template.
    seen: BTreeSet<(Control, FieldPath, bool)>,
}

impl<'p> Inquiry<'p> {
    pub fn new(policy: &'p AdmissionPolicy) -> Self {
        let (unjudged, seen) = Default::default();
        Self { policy, answer: None, denies_object: false, filter: None, unjudged, seen }
    }

    /// Sends a request about the object or one of its Pods. It gives that as the policy changes it.
    pub fn ask(&mut self, request: &AdmissionRequest<'_>) -> Option<Box<RawValue>> {
        let policy @ AdmissionPolicy { name, .. } = self.policy;
        match (policy.matches(request), &policy.settings) {
            (Match::No, _) | (Match::Filtered(_) | Match::Missed(_), None) => {}
            (Match::Filtered(reason), _) => _ = self.filter.get_or_insert(reason),
            (Match::Yes(_), None) => _ = self.unjudged.insert(format!("{name} would be asked too")),
            (Match::Missed(reason), Some(module)) => {
                let verdict = policy.explain(module, request).verdict;
                if verdict.is_allowed() && verdict.mutated_object.is_none() {
                    self.filter.get_or_insert(reason);
                } else {
                    self.unjudged.insert(format!("{name} would object, but {reason}"));
                }
            }
            (Match::Refused(cause), _) => {
                self.answer().allowed = false;
                let verdict = Verdict { denial: Some(cause), ..Verdict::default() };
                self.add(Explanation { verdict, ..Explanation::default() }, request.object);
            }
            (Match::Yes(assumptions), Some(module)) => {
                self.answer().assumptions.extend(assumptions);
                return self.add(policy.respond(module, request), request.object);
            }
        }
        None
    }

    /// The answer, if the policy was asked. `judgement` learns what limits it, or why there is none.
    pub fn finish(self, Judgement { gaps, unasked, .. }: &mut Judgement) -> Option<Answer> {
        let name = &self.policy.name;
        gaps.extend(self.unjudged.into_iter().map(|reason| Gap::new(GapKind::NotJudged, reason)));
        let Some(mut answer) = self.answer else {
            unasked.extend(self.filter.map(|reason| Unasked { policy: name.clone(), reason }));
            return None;
        };
        if answer.pod_message == answer.message {
            answer.pod_message = String::new();
        } else if !self.denies_object && !answer.pod_message.is_empty() {
            answer.message.clone_from(&answer.pod_message);
        }
        if answer.field.is_empty() {
            answer.field = path!["metadata", "name"];
        }
        answer.ignored_fields.sort_unstable();
        answer.ignored_fields.dedup();
        if !answer.objections.is_empty() {
            answer.warnings = answer.ignored_fields.iter().map(ToString::to_string).collect();
        }
        answer.objections.shrink_to_fit();
        answer.assumptions.sort_unstable();
        answer.assumptions.dedup();
        let assumed = |text| Gap::new(GapKind::Assumed, format!("{name}: {text}"));
        gaps.extend(answer.assumptions.iter().map(assumed));
        Some(answer)
    }

    fn answer(&mut self) -> &mut Answer {
        self.answer.get_or_insert_with(|| Answer {
            policy: self.policy.name.clone(),
            module: self.policy.module,
            enforcer: self.policy.enforcer,
            mode: self.policy.spec.mode,
            allowed: true,
            ..Answer::default()
        })
    }

    /// Adds the response about `object`, and gives that if it is changed.
    fn add(&mut self, response: Explanation, object: &Object) -> Option<Box<RawValue>> {
        let Explanation { verdict, findings, mut ignored_fields, is_abridged } = response;
        let (template, is_pod_only) = (&object.template, !object.template.is_empty());
        findings.into_iter().for_each(|finding| self.add_finding(finding, object));
        self.denies_object |= !is_pod_only && !verdict.is_allowed();
        let answer = self.answer();
        answer.allowed &= verdict.is_allowed() || answer.mode == Mode::Monitor;
        answer.is_abridged |= is_abridged;
        answer.is_unreadable |= verdict.unreadable.is_some();
        let message = if is_pod_only { &mut answer.pod_message } else { &mut answer.message };
        if message.is_empty() {
            *message = verdict.denial.unwrap_or_else(|| verdict.warnings.join("; "));
        }
        // The error's first step leads from the request to the object.
        let unreadable = verdict.unreadable.as_ref().and_then(|error| error.path.get(1..));
        if let Some(path) = unreadable.filter(|_| answer.field.is_empty()) {
            answer.field = FieldPath([template, path].concat());
        }
        // A Pod repeats most warnings of its controller, with other paths.
        if answer.warnings.is_empty() {
            answer.warnings = verdict.warnings;
        }
        ignored_fields.iter_mut().for_each(|field| field.path = template.join(&field.path));
        answer.ignored_fields.append(&mut ignored_fields);
        let after = verdict.mutated_object?;
        let before = object.json().to_owned();
        answer.mutation.get_or_insert(Mutation { before, after: after.clone(), is_pod_only });
        Some(after)
    }

    fn add_finding(&mut self, mut finding: Finding, object: &Object) {
        let (template, is_pod_only) = (&object.template, !object.template.is_empty());
        let defaulted = object.defaulted.get(&finding.path);
        if is_pod_only {
            finding.path = template.join(&finding.path);
            finding.fix = finding.fix.map(|fix| fix.under(template));
        }
        let is_alone = !is_pod_only && object.gvk.is("", "Pod");
        let key = || (finding.control, finding.path.clone(), finding.standing == Standing::Excused);
        match finding.standing {
            Standing::Exempt => self.answer().is_exempt = true,
            Standing::Defaulted => {}
            _ if !is_alone && !self.seen.insert(key()) => {}
            Standing::Excused => self.answer().excused.push(finding),
            Standing::Denies | Standing::Warns => {
                finding.remedy = defaulted.map_or(finding.remedy, |field| field.remedy);
                let derived_from = defaulted.map(|field| template.join(&field.origin));
                let objections = &mut self.answer().objections;
                objections.push(Objection {
                    finding,
                    is_pod_only,
                    derived_from,
                    may_be_excused: false,
                });
            }
        }
    }
}
