//! A report as the page shows it.

use picket_check::{GapKind, InputError, Note, NoteKind, Report};
use picket_yaml::Position;
use serde::Serialize;
use tsify::Tsify;

use crate::fixing::Trials;
use crate::verdict::{VerdictView, is_on_card};
use crate::whole;

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct ReportView {
    /// One for each object.
    results: Vec<VerdictView>,
    /// The errors, and then the notes.
    remarks: Vec<Remark>,
    /// How many documents are not Kubernetes objects.
    skipped: usize,
    can_fix_all: bool,
    can_except_all: bool,
}

/// An error or a note.
#[derive(Serialize, Tsify)]
struct Remark {
    #[tsify(type = r#""error" | "notJudged" | "assumed" | "other""#)]
    kind: &'static str,
    #[tsify(type = r#""manifests" | "settings" | null"#)]
    pane: Option<String>,
    position: Option<Position>,
    /// How many objects it concerns. The position is that of the first.
    objects: usize,
    message: String,
}

impl ReportView {
    pub fn new(report: &Report, notes: &[Note], is_for_pods: bool, trials: &Trials) -> Self {
        let notes = notes.iter().filter(|it| !is_on_card(it)).map(Remark::note);
        let objects = report.objects.iter().enumerate();
        Self {
            results: objects
                .map(|(at, it)| VerdictView::new(at, it, is_for_pods, trials))
                .collect(),
            remarks: report.coverage.errors.iter().map(Remark::error).chain(notes).collect(),
            skipped: report.coverage.skipped,
            can_fix_all: trials.can_fix_all,
            can_except_all: report.rows().any(|row| {
                row.answer.objections.iter().any(|it| row.answer.suggestion(it).is_ok())
            }),
        }
    }
}

impl Remark {
    fn error(error: &InputError) -> Self {
        let (pane, message) = (Some(error.file.clone()), whole(&error.message));
        Self { kind: "error", pane, position: error.position, objects: 0, message }
    }

    fn note(note: &Note) -> Self {
        Self {
            kind: match note.kind {
                NoteKind::Gap(GapKind::Assumed) => "assumed",
                NoteKind::Gap(_) => "notJudged",
                _ => "other",
            },
            pane: note.place.as_ref().map(|place| place.file.clone()),
            position: note.place.as_ref().map(|place| place.position),
            objects: note.objects,
            message: whole(&note.message),
        }
    }
}
