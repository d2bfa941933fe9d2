//! Findings as data, for tools that show them in place.

use std::cell::Cell;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::decision::Case;
use super::exceptions::{Entry, ExceptionId, Index, Suggestion, Unnameable, near_miss};
use super::field::Value;
use super::fix::Fix;
use super::fixer::fixes;
use super::payload::ReadAhead;
use super::rating::{Rated, Rating, Standing};
use super::sender::refusal;
use super::{Control, IgnoredField, Place, Platform, PodSecurity};
use crate::cluster::Offline;
use crate::{Cluster, FieldPath, Request, Verdict};

/// A verdict, and what is behind it.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// What the module would answer.
    pub verdict: Verdict,
    /// Every finding, excused ones included.
    pub findings: Vec<Finding>,
    /// The fields that have no effect, but for those of exempt pods.
    pub ignored_fields: Vec<IgnoredField>,
    /// Whether further entries may excuse the findings, beside those that they name.
    pub is_abridged: bool,
}

/// One value of one field that a control objects to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The control that objects.
    pub control: Control,
    /// Whom it is about.
    pub place: Place,
    /// The container's name, unless it is about the pod.
    pub container: Option<String>,
    /// The container's image, unless it is about the pod.
    pub image: Option<String>,
    /// The field, as an exception names it: `securityContext.capabilities.add`.
    pub field: &'static str,
    /// The field's full path in the object. If the field is not set, its last steps lead nowhere.
    pub path: FieldPath,
    /// `None` if the field is not set.
    pub value: Option<String>,
    /// The entry that a list lacks, if the list is set. `value` is `None` then.
    pub lacks: Option<&'static str>,
    /// What to do about it.
    pub remedy: &'static str,
    /// The change that removes it, if one is known. Several findings may share one.
    pub fix: Option<Fix>,
    /// Why it has no fix, if such findings usually have one.
    pub why_left: Option<&'static str>,
    /// The nodes that its pod may run on.
    pub platform: Arc<Platform>,
    /// What it means for the request.
    pub standing: Standing,
    /// All the entries that excuse it. If it stands all the same, they are for other senders.
    pub excusing: Arc<[ExceptionId]>,
    /// Why the exception that comes closest does not excuse it. There is at most one such text.
    pub near_misses: Vec<String>,
    /// The narrowest exception that excuses it, or why there is none.
    pub suggestion: Result<Suggestion, Unnameable>,
}

impl PodSecurity {
    /// The verdict of [`Policy::review`](crate::Policy::review), and every finding behind it.
    pub fn explain(&self, request: Request<'_>) -> (Verdict, Vec<Finding>) {
        let Explanation { verdict, findings, .. } = self.explain_with(request, false, false);
        (verdict, findings)
    }

    /// The same, as if the sender were a deployer of every set.
    pub fn explain_for_deployer(&self, request: Request<'_>) -> (Verdict, Vec<Finding>) {
        let Explanation { verdict, findings, .. } = self.explain_with(request, true, false);
        (verdict, findings)
    }

    /// With `is_deployer`, the sender counts as a deployer of every set. With `may_abridge`, a request
    /// that very many entries excuse is explained by some of them.
    pub fn explain_with(
        &self,
        request: Request<'_>,
        is_deployer: bool,
        may_abridge: bool,
    ) -> Explanation {
        let cluster = (!is_deployer).then_some(&Offline as &dyn Cluster);
        let case = match Case::open(self, &request, cluster, ReadAhead::default()) {
            Break(verdict) => return Explanation { verdict, ..Explanation::default() },
            Continue(case) => case,
        };
        let is_abridged = Cell::new(false);
        let (verdict, rating) = case.judge(&|| {
            let index = self.index.get_or_init(|| Index::new(self));
            let containers = case.pods.iter().flat_map(|it| it.pod.spec().all_containers());
            let (entries, is_cut) =
                index.entries(self, &request.namespace, containers, may_abridge);
            is_abridged.set(is_cut);
            entries
        });
        let is_settled = |standing| matches!(standing, Standing::Excused | Standing::Exempt);
        if is_abridged.get() && !rating.findings.iter().all(|it| is_settled(it.standing)) {
            return self.explain_with(request.clone(), is_deployer, false);
        }
        let (findings, ignored_fields) = (self.findings(rating, &request), case.ignored_fields());
        Explanation { verdict, findings, ignored_fields, is_abridged: is_abridged.get() }
    }

    fn findings(&self, rating: Rating<'_>, request: &Request<'_>) -> Vec<Finding> {
        let Rating { findings: all, mut matcher } = rating;
        let mut findings = Vec::with_capacity(all.len());
        for of_pod in all.chunk_by(Rated::shares_pod) {
            let platform = Arc::new(Platform::of(of_pod[0].violation.template.pod.spec()));
            for (rated, fix) in of_pod.iter().zip(fixes(of_pod, true)) {
                let (violation, standing) = (&rated.violation, rated.standing);
                let (excusing, nearly) = match (standing, matcher.as_mut()) {
                    (_, Some(matcher)) if rated.is_excusable() => {
                        let withheld = rated.set().filter(|_| standing != Standing::Excused);
                        let why = withheld.map(|set| refusal(set, &request.user).join("; "));
                        (matcher.excusing(violation, |_| false), why)
                    }
                    (Standing::Denies | Standing::Warns, Some(matcher)) => {
                        (Vec::new(), near_miss(matcher, violation))
                    }
                    _ => (Vec::new(), None),
                };
                findings.push(Finding {
                    control: violation.field.control,
                    place: violation.place(),
                    container: violation.container.map(|it| it.name().to_owned()),
                    image: violation.container.map(|it| it.spec.image.to_string()),
                    field: violation.field.name,
                    path: violation.path(),
                    value: violation.value.text().map(Into::into),
                    lacks: if let Value::Lacks(it) = violation.value { Some(it) } else { None },
                    remedy: violation.remedy,
                    why_left: fix.as_ref().err().copied().flatten(),
                    fix: fix.ok(),
                    platform: Arc::clone(&platform),
                    standing,
                    excusing: excusing.iter().map(Entry::id).collect(),
                    near_misses: Vec::from_iter(nearly),
                    suggestion: self.suggest(violation, &request.namespace),
                });
            }
        }
        findings
    }
}
