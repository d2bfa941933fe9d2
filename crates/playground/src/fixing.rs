//! Makes fixes, and tries them beforehand, so that the page offers none that would be refused.

use std::collections::{BTreeMap, BTreeSet};

use picket::pod_security::Fix;
use picket_check::fix::{self, Plan};
use picket_check::gitops::CIPHERTEXT;
use picket_check::{Judged, Objection, Policies, Report, Source};
use serde::{Deserialize, Serialize};
use tsify::Tsify;
use wasm_bindgen::JsError;

use crate::whole;

/// Each trial reads the text again. An object's further fixes are refused only when they are chosen.
const MOST_TRIALS: usize = 32;
/// An anchor, and a value from SOPS. Other texts take the edits, and are spared the time of a trial.
const OBSTACLES: [&str; 2] = ["&", CIPHERTEXT];

/// Names a finding for as long as the scenario stays the same: by its indexes in a report's
/// objects, and in that object's objections.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Tsify)]
pub struct FindingId(pub usize, pub usize);

impl FindingId {
    pub fn find(self, report: &Report) -> Result<&Objection, JsError> {
        let found = report.objects.get(self.0).and_then(|it| objections(it).nth(self.1));
        found.ok_or_else(|| JsError::new("Nothing was done, because the finding is gone."))
    }
}

/// What the Fix buttons would do.
#[derive(Default)]
pub struct Trials {
    /// Why a fix cannot be made on its own.
    pub refusals: BTreeMap<FindingId, String>,
    pub can_fix_all: bool,
}

/// What a Fix button did.
#[derive(Serialize, Tsify)]
pub struct Fixed {
    /// The manifests, if they have changed.
    text: Option<String>,
    /// Sentences on what was fixed, refused and risked.
    outcome: Vec<String>,
}

impl Trials {
    pub fn run(report: &Report, policies: &Policies, manifests: &Source) -> Self {
        let may_be_refused = OBSTACLES.iter().any(|it| manifests.text.contains(it));
        let try_out = |plans: &mut [Plan<'_>]| {
            if may_be_refused {
                fix::apply(manifests, plans);
            }
        };
        let mut all = plans(report, policies, is_fixed_with_all);
        try_out(&mut all);
        let can_fix_all = all.iter().any(|plan| !plan.fixes.is_empty());
        // Objects are edited apart from each other, so one trial serves a fix of each.
        let mut refusals = BTreeMap::new();
        for trial in 0..MOST_TRIALS {
            let next = report.objects.iter().enumerate().filter_map(|(index, judged)| {
                let mut fixable = objections(judged).enumerate().filter(|it| it.1.fix.is_some());
                let (nth, own) = fixable.nth(trial)?;
                Some((
                    FindingId(index, nth),
                    Plan::new(judged, policies, |it| std::ptr::eq(it, own)),
                ))
            });
            let (ids, mut plans): (Vec<_>, Vec<_>) = next.unzip();
            try_out(&mut plans);
            let each = ids.into_iter().zip(plans);
            refusals.extend(each.filter_map(|(id, mut it)| Some((id, it.refusals.pop()?.message))));
        }
        Self { refusals, can_fix_all }
    }
}

impl Fixed {
    /// Without `only` this is "Fix all", which also says what it left.
    pub fn new(
        report: &Report,
        policies: &Policies,
        manifests: &Source,
        only: Option<&Objection>,
    ) -> Self {
        let mut plans = match only {
            Some(only) => plans(report, policies, |it| std::ptr::eq(it, only)),
            None => plans(report, policies, is_fixed_with_all),
        };
        let text = fix::apply(manifests, &mut plans);
        let (mut fixed, mut depend_on_image, mut without_fix, mut risks) =
            (0, 0, 0, BTreeSet::new());
        for plan in &plans {
            // One fix can make another's change too.
            let edits = BTreeSet::from_iter(plan.fixes.iter().flat_map(|fix| fix.edits()));
            let is_made = |fix: &Fix| fix.edits().iter().all(|it| edits.contains(it));
            for finding in plan.judged.judgement.of_policies().flat_map(|it| &it.objections) {
                match &finding.fix {
                    Some(fix) if is_made(fix) => {
                        fixed += 1;
                        risks.extend(fix.risk());
                    }
                    Some(fix) => depend_on_image += usize::from(!fix.class.is_default()),
                    None => without_fix += 1,
                }
            }
        }
        let mut outcome = vec![match fixed {
            0 => "Fixed nothing.".into(),
            1 => "Fixed 1 finding.".into(),
            _ => format!("Fixed {fixed} findings."),
        }];
        let left =
            [(depend_on_image, "whose fix depends on the image"), (without_fix, "without a fix")];
        let left = Vec::from_iter(
            left.iter().filter(|it| it.0 > 0).map(|it| format!("{} {}", it.0, it.1)),
        );
        if only.is_none() && !left.is_empty() {
            outcome[0] += &format!(" Left {}.", left.join(" and "));
        }
        outcome.extend(plans.iter().flat_map(|it| &it.refusals).map(|it| whole(&it.message) + "."));
        outcome.extend(risks.iter().map(|risk| format!("Risk: {risk}.")));
        Self { text, outcome }
    }
}

/// Whether "Fix all" takes a finding. A fix that depends on the image is chosen on its own.
fn is_fixed_with_all(finding: &Objection) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.class.is_default())
}

/// The objections of all answers, in order.
fn objections(judged: &Judged) -> impl Iterator<Item = &Objection> {
    judged.judgement.answers().iter().flat_map(|answer| &answer.objections)
}

fn plans<'r>(
    report: &'r Report,
    policies: &Policies,
    is_chosen: impl Fn(&Objection) -> bool,
) -> Vec<Plan<'r>> {
    report.objects.iter().map(|judged| Plan::new(judged, policies, &is_chosen)).collect()
}
