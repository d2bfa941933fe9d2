//! Asks one policy about an object and then about its Pods, and joins the responses into an answer.

use std::collections::BTreeSet;

use picket::pod_security::{Control, Explanation, Finding, Standing};
use picket::{FieldPath, Verdict, path};
use picket_deploy::Mode;
use serde_json::value::RawValue;

use crate::coverage::{Gap, GapKind};
use crate::judgement::{Answer, Judgement, Mutation, Objection, Unasked};
use crate::policy::AdmissionPolicy;
use crate::server::object::Object;
use crate::server::request::AdmissionRequest;
use crate::webhook::Match;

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

    /// Sends a request about the object, or about the Pod of the template at `template`. It gives
    /// the request's object, if the policy changes that.
    pub fn ask(
        &mut self,
        request: &AdmissionRequest<'_>,
        template: &FieldPath,
    ) -> Option<Box<RawValue>> {
        let policy @ AdmissionPolicy { name, spec, .. } = self.policy;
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
                self.add_verdict(Verdict { denial: Some(cause), ..Verdict::default() }, template);
            }
            (Match::Yes(assumptions), Some(module)) => {
                let Explanation { mut verdict, findings, ignored_fields, is_abridged } =
                    policy.respond(module, request);
                let (changed, answer) = (verdict.mutated_object.take(), self.answer());
                answer.allowed &= verdict.is_allowed() || spec.mode == Mode::Monitor;
                answer.assumptions.extend(assumptions);
                answer.is_abridged |= is_abridged;
                if let Some(after) = changed.clone().filter(|_| answer.mutation.is_none()) {
                    let (before, is_pod_only) =
                        (request.object.json().to_owned(), !template.is_empty());
                    answer.mutation = Some(Mutation { before, after, is_pod_only });
                }
                if answer.ignored_fields.is_empty() {
                    answer.ignored_fields = ignored_fields;
                    answer
                        .ignored_fields
                        .iter_mut()
                        .for_each(|it| it.path = template.join(&it.path));
                }
                self.add_verdict(verdict, template);
                findings.into_iter().for_each(|it| self.add_finding(it, request.object, template));
                return changed;
            }
        }
        None
    }

    /// The answer, if the policy was asked. `judgement` learns what limits it, or why there is none.
    pub fn finish(self, judgement: &mut Judgement) -> Option<Answer> {
        let name = &self.policy.name;
        judgement.gaps.extend(self.unjudged.into_iter().map(|it| Gap::new(GapKind::NotJudged, it)));
        let Some(mut answer) = self.answer else {
            judgement
                .unasked
                .extend(self.filter.map(|reason| Unasked { policy: name.clone(), reason }));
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
        if !answer.objections.is_empty() {
            answer.warnings = answer.ignored_fields.iter().map(ToString::to_string).collect();
        }
        answer.objections.shrink_to_fit();
        answer.assumptions.sort_unstable();
        answer.assumptions.dedup();
        let assumed = |text| Gap::new(GapKind::Assumed, format!("{name}: {text}"));
        judgement.gaps.extend(answer.assumptions.iter().map(assumed));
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

    fn add_verdict(&mut self, verdict: Verdict, template: &FieldPath) {
        self.denies_object |= template.is_empty() && !verdict.is_allowed();
        let answer = self.answer();
        let message =
            if template.is_empty() { &mut answer.message } else { &mut answer.pod_message };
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
    }

    /// `finding` is about `object`, which the manifest has at `template`.
    fn add_finding(&mut self, mut finding: Finding, object: &Object, template: &FieldPath) {
        let (defaulted, is_pod_only) = (object.defaulted.get(&finding.path), !template.is_empty());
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
                let objection =
                    Objection { finding, is_pod_only, derived_from, may_be_excused: false };
                self.answer().objections.push(objection);
            }
        }
    }
}
