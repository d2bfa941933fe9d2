//! The sentences that the formats share. They hold nothing that a terminal or XML would object to.

use itertools::Itertools;
use picket::quote::printable;
use picket_check::{FilePosition, GapKind, Judged, Note, NoteKind, Objection, Row};

const LONGEST_NAME: usize = 400;

pub fn safe(text: &str) -> String {
    printable(text, usize::MAX)
}

pub fn object(Judged { judgement, origin }: &Judged) -> String {
    let context = origin.context.as_ref().map(|context| format!(" in {context}"));
    printable(&format!("{}{}", judgement.object(), context.unwrap_or_default()), LONGEST_NAME)
}

/// The object, told apart from other renderings of its file.
pub fn rendered_object(judged: &Judged) -> String {
    let rendering = judged.origin.rendered_from.as_deref().map(safe);
    [object(judged)].into_iter().chain(rendering).join(", as rendered from ")
}

pub fn headline(Row { judged, answer, .. }: Row<'_>) -> String {
    let pods = if answer.pod_message == answer.message { "the Pods of " } else { "" };
    let verb = match (answer.allowed, &answer.mutation) {
        (true, Some(_)) => "changes",
        (true, None) => "warns about",
        (false, _) => "denies",
    };
    format!("{} {verb} {pods}{}", safe(&answer.policy), rendered_object(judged))
}

/// The field, its value and the remedy, with the class of its fix or the exception that nearly fits.
pub fn objection(finding: &Objection) -> String {
    let value = finding.value.as_ref().map(|it| format!(" is {}", printable(it, LONGEST_NAME)));
    let value = value.or(finding.lacks.map(|entry| format!(" lacks {entry}"))).unwrap_or_default();
    let pods = if finding.is_pod_only { " in its Pods" } else { "" };
    let owner = match finding.container.as_deref() {
        Some("") => "in a container without a name, ".into(),
        Some(name) => format!("in container {}, ", printable(name, LONGEST_NAME)),
        None => String::new(),
    };
    let mut text = format!("{owner}{}{value}{pods}: {}", finding.field, finding.remedy);
    text.extend(finding.fix.as_ref().map(|fix| format!(" [fix: {}]", fix.class)));
    text.extend(finding.near_misses.iter().map(|miss| format!("; {}", safe(miss))));
    text
}

/// The kind of a note, in words and as JSON has it.
pub fn note_kind(note: &Note) -> (&'static str, &'static str) {
    match note.kind {
        NoteKind::Gap(GapKind::Assumed) => ("assumed", "assumed"),
        NoteKind::Gap(_) => ("not judged", "notJudged"),
        NoteKind::UnusedException => ("unused exception", "unusedException"),
        NoteKind::OpenException => ("open exception", "openException"),
        NoteKind::NoException => ("no exception", "noException"),
    }
}

/// The note, and where it first applies.
pub fn note(note: &Note) -> String {
    // How much went unread matters more than where.
    let is_unread = matches!(note.kind, NoteKind::Gap(it) if it.is_unread()) && note.objects > 0;
    let total = if is_unread { format!(": {} in all", note.objects) } else { String::new() };
    safe(&placed(&format!("{}{total}", note.message), &note.place, note.objects))
}

/// `text`, and the place of the first of the `objects` that it is about.
pub fn placed(text: &str, place: &Option<FilePosition>, objects: usize) -> String {
    let Some(FilePosition { file, position }) = place else { return text.to_owned() };
    let others = if objects > 1 { format!(" and {} more", objects - 1) } else { String::new() };
    format!("{text} ({file}:{}{others})", position.line)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
