//! A report as the page shows it. Users' text is cleared of invisible characters.

use std::collections::BTreeSet;

use picket::pod_security::Control;
use picket::quote::printable;
use picket_check::fix::Fixed;
use picket_check::{
    Change, Enforcer, Finding, InputError, Note, NoteKind, Outcome, Report, Unasked,
};
use picket_yaml::{self as yaml, Location, Position};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::scenario::{FindingId, is_fixed_with_all};

const LONGEST_VALUE: usize = 300;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportView<'r> {
    results: Vec<VerdictView<'r>>,
    errors: Vec<Remark<'r>>,
    notes: Vec<Remark<'r>>,
    counts: Counts,
    can_fix_all: bool,
    can_except_all: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    /// Objects, of which one can be denied twice: by the policy and by Kubernetes itself.
    denied: usize,
    excused: usize,
    not_judged: usize,
    /// Objects that the policy's rules do not cover.
    outside: usize,
    skipped: usize,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Standing {
    Denied,
    Warned,
    Changed,
    #[default]
    Allowed,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct VerdictView<'r> {
    standing: Standing,
    object: String,
    location: Option<Location>,
    message: String,
    pod_message: String,
    remarks: Vec<String>,
    findings: Vec<FindingView<'r>>,
    mutation: Option<Mutation>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingView<'r> {
    id: FindingId,
    control: Control,
    container: Option<String>,
    field: &'r str,
    value: Option<String>,
    remedy: &'r str,
    pod_only: bool,
    location: Option<Location>,
    near_misses: Vec<String>,
    fix_class: Option<String>,
    no_exception: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Mutation {
    before: String,
    after: String,
    pod_only: bool,
}

/// An error or a note.
#[derive(Serialize)]
struct Remark<'r> {
    kind: &'static str,
    pane: Option<&'r str>,
    position: Option<Position>,
    objects: usize,
    message: String,
}

#[derive(Serialize)]
pub struct FixedView<'r> {
    text: &'r str,
    left: Vec<Remark<'r>>,
}

impl<'r> ReportView<'r> {
    pub fn new(report: &'r Report) -> Self {
        let Report { results, unasked, summary, .. } = report;
        let (of_policy, of_kubernetes): (Vec<_>, Vec<_>) =
            results.iter().partition(|outcome| outcome.enforcer == Enforcer::Policy);
        // What Kubernetes itself refuses is not shown as admitted too.
        let refused: BTreeSet<_> = of_kubernetes.iter().map(|it| shortened(&it.object())).collect();
        let is_shown =
            |it: &VerdictView<'_>| it.standing == Standing::Denied || !refused.contains(&it.object);
        let judged = results.iter().enumerate().map(|(index, it)| VerdictView::judged(index, it));
        let unasked: Vec<_> = unasked.iter().map(VerdictView::unasked).filter(is_shown).collect();
        let unjudged = summary.objects.saturating_sub(summary.judged + unasked.len());
        let not_judged = summary.unread.min(unjudged);
        let mut findings = of_policy.iter().flat_map(|outcome| &outcome.findings);
        Self {
            results: judged.filter(is_shown).chain(unasked).collect(),
            errors: report.errors.iter().map(Remark::error).collect(),
            notes: report.notes.iter().map(Remark::note).collect(),
            counts: Counts {
                denied: summary.denied,
                excused: summary.excused,
                not_judged,
                outside: unjudged - not_judged,
                skipped: summary.skipped,
            },
            can_fix_all: findings.clone().any(is_fixed_with_all),
            can_except_all: findings.any(|finding| finding.exception.is_ok()),
        }
    }
}

impl<'r> VerdictView<'r> {
    fn judged(index: usize, outcome: &'r Outcome) -> Self {
        let mutation = match (&outcome.change, &outcome.pod_change) {
            (Some(change), _) => Some(Mutation::new(change, false)),
            (None, change) => change.as_ref().map(|change| Mutation::new(change, true)),
        };
        let standing = if !outcome.allowed {
            Standing::Denied
        } else if mutation.is_some() {
            Standing::Changed
        } else if outcome.has_objection() {
            Standing::Warned
        } else {
            Standing::Allowed
        };
        // Beside findings, the warnings only repeat their remedies and near misses.
        let is_news = |it: &&String| outcome.findings.is_empty() && !outcome.message.contains(*it);
        let warnings = outcome.warnings.iter().filter(is_news);
        let mut remarks = Vec::from_iter(warnings.map(|it| whole(&format!("Warning: {it}"))));
        let findings = outcome.findings.iter().enumerate();
        let mut findings =
            Vec::from_iter(findings.map(|(nth, it)| FindingView::new((index, nth), it)));
        if outcome.enforcer != Enforcer::Policy {
            remarks
                .push(format!("This refusal comes from {}, not from the policy.", outcome.policy));
            // These include what an exception excuses, which is never fixed.
            findings.iter_mut().for_each(|finding| finding.fix_class = None);
        }
        Self {
            standing,
            object: shortened(&outcome.object()),
            location: outcome.source.as_ref().map(|marked| marked.location),
            message: whole(&outcome.message),
            pod_message: whole(&outcome.pod_message),
            remarks,
            findings,
            mutation,
        }
    }

    fn unasked(unasked: &Unasked) -> Self {
        let reason = whole(&unasked.reason);
        Self {
            object: shortened(&unasked.object()),
            location: unasked.location,
            remarks: vec![format!("The cluster does not ask the policy, since {reason}.")],
            ..Self::default()
        }
    }
}

impl<'r> FindingView<'r> {
    fn new(id: FindingId, finding: &'r Finding) -> Self {
        Self {
            id,
            control: finding.control,
            container: finding.container.as_deref().map(shortened),
            field: finding.field_name,
            value: finding.value.as_deref().map(shortened),
            remedy: finding.remedy,
            pod_only: finding.pod_only,
            location: finding.source.as_ref().map(|marked| marked.location),
            near_misses: finding.near_misses.iter().map(|it| whole(it)).collect(),
            fix_class: finding.fix.as_ref().map(|fix| fix.class.to_string()),
            no_exception: finding.exception.as_ref().err().map(ToString::to_string),
        }
    }
}

impl Mutation {
    /// Both sides get their keys in one order, so that only real changes differ.
    fn new(change: &Change, pod_only: bool) -> Self {
        let text = |json: &RawValue| {
            let mut value: Value = serde_json::from_str(json.get()).unwrap_or_default();
            value.sort_all_objects();
            yaml::to_string(&value)
        };
        Self { before: text(&change.before), after: text(&change.after), pod_only }
    }
}

impl<'r> Remark<'r> {
    fn error(error: &'r InputError) -> Self {
        let (pane, message) = (Some(error.file.as_str()), whole(&error.message));
        Self { kind: "error", pane, position: error.position, objects: 0, message }
    }

    fn note(note: &'r Note) -> Self {
        Self {
            kind: match note.kind {
                NoteKind::NotJudged => "notJudged",
                NoteKind::Assumed => "assumed",
                _ => "other",
            },
            pane: note.origin.as_ref().map(|origin| origin.file.as_str()),
            position: note.origin.as_ref().map(|origin| origin.position),
            objects: note.objects,
            message: whole(&note.message),
        }
    }
}

impl<'r> FixedView<'r> {
    pub fn new(fixed: &'r Fixed) -> Self {
        Self { text: &fixed.text, left: fixed.left.iter().map(Remark::error).collect() }
    }
}

fn whole(text: &str) -> String {
    printable(text, usize::MAX)
}

fn shortened(text: &str) -> String {
    printable(text, LONGEST_VALUE)
}
