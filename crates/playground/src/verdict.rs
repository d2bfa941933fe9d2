//! One object's card. Users' text is cleared of invisible characters.

use std::collections::BTreeSet;

use picket::pod_security::{Control, FixClass};
use picket::quote::printable;
use picket_check::{
    Answer, Coverage, Enforcer, GapKind, Judged, Mark, Mutation, Note, NoteKind, Objection,
};
use picket_yaml::{self as yaml, Location, Position};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tsify::{Tsify, declare};

use crate::fixing::{FindingId, Trials};
use crate::whole;

const LONGEST_VALUE: usize = 300;
const IMAGE_WARNING: &str =
    "Check the image first: if it runs as root, this fix can stop the container.";

/// What it means that one of the chart's match conditions is false.
const PASSES: [(&str, &str); 10] = [
    ("namespace-not-exempt", "its namespace is exempt"),
    ("requester-not-exempt", "the user is exempt"),
    ("runtime-class-not-exempt", "its runtime class is exempt"),
    ("not-handed-over", "the HelmChart is annotated as unmanaged"),
    ("blocked-name", "the settings do not block it"),
    ("misnamed", "it has the name that the settings require"),
    ("guarded", "no rule guards it, or it is unlocked, or this user may delete it"),
    ("not-being-deleted", "it is being deleted already"),
    ("selected-or-hinted", "namespaceSelector does not select it"),
    ("named", "helmReleases does not list it"),
];

/// An object has the first of these that applies.
#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
enum Standing {
    Denied,
    NotJudged,
    PartlyJudged,
    Changed,
    Warned,
    Allowed,
    /// The policy's rules do not cover its kind or the operation.
    Outside,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct VerdictView {
    standing: Standing,
    object: String,
    location: Location,
    /// What the cluster says of the object and of its Pods.
    messages: Vec<String>,
    /// Further sentences, such as why the policy is not asked.
    remarks: Vec<String>,
    findings: Vec<FindingView>,
    /// How many further findings an exception excuses.
    excused: usize,
    mutation: Option<MutationView>,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct FindingView {
    id: FindingId,
    control: Control,
    /// The pod, or one of its containers.
    holder: String,
    pod_only: bool,
    /// What the field holds or lacks.
    state: String,
    remedy: &'static str,
    location: Location,
    /// Warnings, and why something is not offered.
    remarks: Vec<Styled>,
    /// The button of its fix, if one is offered.
    fix: Option<Styled>,
    can_except: bool,
}

/// The class that styles some words, and the words.
#[declare]
type Styled = (&'static str, String);

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct MutationView {
    before: String,
    after: String,
    pod_only: bool,
}

impl VerdictView {
    /// `is_for_pods` says that the policy judges pods. A guard's conditions decide for it, so what they
    /// keep away has passed; a pod that is kept away has not been looked at.
    pub fn new(index: usize, judged: &Judged, is_for_pods: bool, trials: &Trials) -> Self {
        let Judged { judgement, origin } = judged;
        let answers = judgement.answers();
        let mut coverage = Coverage::default();
        coverage.add_object(judgement, origin);
        // A guard judges a HelmRelease itself, not the pods that it deploys.
        let matters = |gap: &Note| is_for_pods || gap.kind != NoteKind::Gap(GapKind::Unrendered);
        let gaps =
            Vec::from_iter(coverage.notes().iter().filter(|it| is_on_card(it) && matters(it)));
        let unasked = judgement.unasked().first().filter(|_| answers.is_empty());
        let mutation = answers.iter().find_map(|it| it.mutation.as_ref());
        let is_passed_over =
            is_for_pods && unasked.is_some() || answers.iter().any(|it| it.is_exempt);
        let standings = [
            (judgement.is_denied(), Standing::Denied),
            (is_passed_over || answers.is_empty() && !gaps.is_empty(), Standing::NotJudged),
            (!gaps.is_empty(), Standing::PartlyJudged),
            (mutation.is_some(), Standing::Changed),
            (answers.iter().any(Answer::objects), Standing::Warned),
            (!answers.is_empty() || unasked.is_some(), Standing::Allowed),
        ];
        let standing = standings.into_iter().find(|it| it.0).map_or(Standing::Outside, |it| it.1);
        let remarks = match unasked {
            Some(it) => vec![format!("The cluster does not ask the policy, since {}.", it.reason)],
            None => gaps.iter().map(|gap| format!("Not judged: {}.", gap.message)).collect(),
        };
        let remarks = remarks.into_iter().chain(answers.iter().flat_map(remarks_on));
        Self {
            standing,
            object: shortened(&judgement.object().to_string()),
            location: location(judged, judged.rows().find_map(|row| row.mark())),
            messages: answers.iter().flat_map(messages).collect(),
            remarks: remarks.map(|it| in_plain_words(&it)).collect(),
            findings: findings(index, judged, trials),
            excused: answers.iter().map(|it| it.excused.len()).sum(),
            mutation: mutation.map(MutationView::new),
        }
    }
}

/// Whether a note says what was not judged of some objects, which their own cards then do.
pub fn is_on_card(note: &Note) -> bool {
    note.objects > 0 && matches!(note.kind, NoteKind::Gap(kind) if kind != GapKind::Assumed)
}

/// Where a field is written, or else where its object starts.
fn location(judged: &Judged, mark: Option<&Mark>) -> Location {
    let written_at = judged.origin.written_at.as_ref();
    let start = written_at.map_or(Position { line: 1, column: 1 }, |place| place.position);
    mark.map_or(Location { start, end: start }, |mark| mark.marked.location)
}

fn in_plain_words(text: &str) -> String {
    PASSES.iter().fold(whole(text), |text, (name, words)| {
        text.replace(&format!("match condition {name} is false"), words)
    })
}

fn messages(answer: &Answer) -> impl Iterator<Item = String> {
    let is_news = !answer.pod_message.is_empty() && answer.pod_message != answer.message;
    let of_pods = is_news.then(|| format!("Its Pods: {}", whole(&answer.pod_message)));
    answer.objects().then(|| whole(&answer.message)).into_iter().chain(of_pods)
}

fn remarks_on(answer: &Answer) -> impl Iterator<Item = String> {
    let warnings = answer.further_warnings();
    let of_kubernetes = (answer.enforcer != Enforcer::Policy)
        .then(|| format!("It is refused by {}, whatever the policy says.", answer.policy));
    let exempt = answer.is_exempt.then(|| "An exemption hides its findings.".to_owned());
    warnings.map(|it| format!("Warning: {it}")).chain(of_kubernetes).chain(exempt)
}

/// The policy's findings, and those that only Pod Security Admission has.
fn findings(index: usize, judged: &Judged, trials: &Trials) -> Vec<FindingView> {
    let all = judged.rows().flat_map(|row| row.objections().map(move |it| (row.answer, it)));
    let mut seen = BTreeSet::new();
    all.enumerate()
        .filter(|(_, (answer, (it, _)))| {
            seen.insert((it.control, &it.path)) || answer.enforcer == Enforcer::Policy
        })
        .map(|(nth, (answer, (it, mark)))| {
            FindingView::new(FindingId(index, nth), answer, it, location(judged, mark), trials)
        })
        .collect()
}

impl FindingView {
    fn new(
        id: FindingId,
        answer: &Answer,
        finding: &Objection,
        location: Location,
        trials: &Trials,
    ) -> Self {
        let refusal = trials.refusals.get(&id).map(|it| whole(it));
        // What only Kubernetes objects to is excused by the policy, and so is never fixed.
        let is_offered = answer.enforcer == Enforcer::Policy && refusal.is_none();
        let fix = finding.fix.as_ref().filter(|_| is_offered);
        let is_risky = fix.is_some_and(|fix| fix.class == FixClass::DependsOnImage);
        let is_asked_for =
            finding.fix.is_none() && finding.value.is_some() && finding.lacks.is_none();
        let why_left =
            finding.why_left.or(is_asked_for.then_some("the workload may need what it asks for"));
        let why_left = why_left.filter(|why| !finding.remedy.contains(why));
        let no_exception = answer.suggestion(finding).err();

        let mut remarks = Vec::from_iter(is_risky.then(|| ("caution", IMAGE_WARNING.into())));
        let muted =
            |label: &str, reason: Option<&str>| Some(("muted", format!("{label}: {}.", reason?)));
        remarks.extend(muted("Risk of the fix", fix.and_then(|fix| fix.risk())));
        let near_misses = finding.near_misses.iter();
        remarks.extend(near_misses.map(|it| ("near-miss", format!("Warning: {}", whole(it)))));
        remarks.extend(muted("No fix is offered", refusal.as_deref().or(why_left)));
        remarks.extend(muted("No exception is offered", no_exception.as_deref()));
        let container = finding.container.as_deref().map(shortened);
        Self {
            id,
            control: finding.control,
            holder: container.map_or("the pod".into(), |name| format!("container {name}")),
            pod_only: finding.is_pod_only,
            state: match (finding.lacks, finding.value.as_deref()) {
                (Some(entry), _) => format!("{} lacks {entry}", finding.field),
                (None, Some(value)) => format!("{}: {}", finding.field, shortened(value)),
                (None, None) => format!("{} is not set", finding.field),
            },
            remedy: finding.remedy,
            location,
            remarks,
            fix: fix.map(|it| {
                (if is_risky { "image-fix" } else { "fix" }, format!("Fix ({})", it.class))
            }),
            can_except: no_exception.is_none(),
        }
    }
}

impl MutationView {
    /// Both sides get their keys in one order, so that only real changes differ.
    fn new(change: &Mutation) -> Self {
        let text = |json: &RawValue| {
            let mut value: Value = serde_json::from_str(json.get()).unwrap_or_default();
            value.sort_all_objects();
            yaml::to_string(&value)
        };
        Self {
            before: text(&change.before),
            after: text(&change.after),
            pod_only: change.is_pod_only,
        }
    }
}

fn shortened(text: &str) -> String {
    printable(text, LONGEST_VALUE)
}
