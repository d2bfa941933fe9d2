//! One judgement for a top-level owner, made from those on the objects under it.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::mem::take;

use picket::pod_security::Finding;

use super::{Answer, Judgement, ObjectName, Objection};

impl Judgement {
    /// Joins the judgements on an owner's objects, with each finding once. A finding that only Pods
    /// have, and no template, is marked so. Unless the owner `counts`, a denial becomes a warning.
    pub fn of_owner(owner: ObjectName, mut parts: Vec<Self>, counts: bool) -> Self {
        parts.sort_by_key(Self::is_of_pod);
        let has_template = parts.first().is_some_and(|part| !part.is_of_pod());
        let mut joined = Self { object: owner, ..Self::default() };
        let (mut seen, mut in_templates) = (HashSet::new(), HashSet::new());
        for part in parts {
            joined.is_partial |= part.is_partial;
            let is_pod_only = has_template && part.is_of_pod();
            let fingerprints = Vec::from_iter(part.fingerprints());
            for mut new in part.answers {
                if is_pod_only {
                    new.pod_message.clone_from(&new.message);
                } else {
                    in_templates.extend(new.objections.iter().map(Objection::fingerprint));
                }
                let policy = &new.policy;
                new.excused.retain(|it| !seen.contains(&of_finding(policy, it)));
                new.objections.retain_mut(|it| {
                    it.is_pod_only |= is_pod_only && !in_templates.contains(&it.fingerprint());
                    !seen.contains(&of_finding(policy, it))
                });
                new.assumptions.retain(|it| seen.insert(hash((policy, it))));
                new.mutation = None;
                new.allowed |= !counts;
                match joined.answers.iter_mut().find(|it| it.policy == new.policy) {
                    Some(known) => known.join(new),
                    None => joined.answers.push(new),
                }
            }
            // Within one object, two fields may well have the same value.
            seen.extend(fingerprints);
        }
        joined
    }

    /// The same with exactly one answer: the first of the gravest, with the findings of all.
    #[must_use]
    pub fn with_one_answer(mut self) -> Self {
        let join = |mut known: Answer, mut new: Answer| {
            if new.gravity() > known.gravity() {
                (known, new) = (new, known);
            }
            let is_known = |new: &Finding| {
                known.objections.iter().any(|it| it.control == new.control && it.path == new.path)
            };
            new.objections.retain(|it| !is_known(it));
            known.join(new);
            known
        };
        let answer = take(&mut self.answers).into_iter().reduce(join);
        self.answers.push(answer.unwrap_or(Answer { allowed: true, ..Answer::default() }));
        self
    }

    /// A number for each thing that it says. If an owner's other objects have all of them, this one
    /// adds nothing to [`Self::of_owner`]. All have 0, so that an owner's first object always counts.
    pub fn fingerprints(&self) -> impl Iterator<Item = u64> {
        let of_answers = self.answers.iter().flat_map(|answer @ Answer { policy, .. }| {
            let findings = answer.findings().map(|finding| of_finding(policy, finding));
            findings.chain([hash((policy, answer.gravity()))])
        });
        of_answers.chain(self.gaps.iter().map(|gap| hash(&gap.message))).chain([0])
    }

    fn is_of_pod(&self) -> bool {
        self.object.kind == "Pod"
    }
}

impl Answer {
    fn gravity(&self) -> (bool, bool, bool) {
        (!self.allowed, self.objects(), !self.excused.is_empty())
    }

    fn join(&mut self, new: Self) {
        if !self.objects() || (self.allowed && !new.allowed) {
            (self.message, self.pod_message) = (new.message, new.pod_message);
        }
        self.allowed &= new.allowed;
        self.is_by_operator |= new.is_by_operator;
        self.objections.extend(new.objections);
        self.excused.extend(new.excused);
        self.assumptions.extend(new.assumptions);
    }
}

impl Objection {
    /// Stands for the field and its value. Paths cannot: a Pod's differ from its template's, and
    /// injection shifts the indexes.
    pub fn fingerprint(&self) -> u64 {
        of_field(self)
    }
}

fn of_field(finding: &Finding) -> u64 {
    hash((finding.control.name(), finding.field, &finding.container, &finding.value))
}

/// Each image needs its own exception, also where the field is the same.
fn of_finding(policy: &str, finding: &Finding) -> u64 {
    let needed = finding.suggestion.as_ref().ok().filter(|_| finding.excusing.is_empty());
    let needed = needed.map(|it| (&it.images, &it.containers));
    hash((policy, of_field(finding), &finding.excusing, needed))
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
