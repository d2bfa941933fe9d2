//! The sentences that the formats share. They hold nothing that a terminal or XML would object to.

use picket::quote::printable;
use picket_check::{Finding, Note, NoteKind, Origin, Outcome};

const LONGEST_NAME: usize = 400;

pub fn safe(text: &str) -> String {
    printable(text, usize::MAX)
}

pub fn object(outcome: &Outcome) -> String {
    let context = outcome.context.as_ref().map(|context| format!(" in {context}"));
    printable(&(outcome.object() + &context.unwrap_or_default()), LONGEST_NAME)
}

pub fn headline(outcome: &Outcome) -> String {
    let (object, policy) = (object(outcome), safe(&outcome.policy));
    let is_about_pods = outcome.pod_message == outcome.message;
    let mut object = if is_about_pods { format!("the Pods of {object}") } else { object };
    object.extend(
        outcome.rendered_from.as_ref().map(|it| format!(", as rendered from {}", safe(it))),
    );
    if outcome.allowed && outcome.has_change() {
        format!("{policy} changes {object}")
    } else if outcome.allowed {
        format!("{policy} warns about {object}")
    } else {
        format!("{policy} denies {object}")
    }
}

/// The field, its value and the remedy, with the class of its fix or the exception that nearly fits.
pub fn finding(finding: &Finding) -> String {
    let value = finding.value.as_ref().map(|it| format!(" is {}", printable(it, LONGEST_NAME)));
    let value = value.or(finding.lacks.map(|entry| format!(" lacks {entry}"))).unwrap_or_default();
    let pods = if finding.pod_only { " in its Pods" } else { "" };
    let owner = match finding.container.as_deref() {
        Some("") => "in a container without a name, ".into(),
        Some(name) => format!("in container {}, ", printable(name, LONGEST_NAME)),
        None => String::new(),
    };
    let mut text = format!("{owner}{}{value}{pods}: {}", finding.field_name, finding.remedy);
    text.extend(finding.fix.as_ref().map(|fix| format!(" [fix: {}]", fix.class)));
    text.extend(finding.near_misses.iter().map(|miss| format!("; {}", safe(miss))));
    text
}

pub fn note_label(note: &Note) -> &'static str {
    match note.kind {
        NoteKind::NotJudged => "not judged",
        NoteKind::Assumed => "assumed",
        NoteKind::UnusedException => "unused exception",
        NoteKind::NoException => "no exception",
    }
}

/// The note, and where it first applies.
pub fn note(note: &Note) -> String {
    if note.is_unread {
        // How much went unread matters more than where.
        return safe(&placed(
            &format!("{}: {} in all", note.message, note.objects),
            &note.origin,
            note.objects,
        ));
    }
    safe(&placed(&note.message, &note.origin, note.objects))
}

/// The file in which a finding is written, or the object if `finding` is `None`.
pub fn file<'o>(outcome: &'o Outcome, finding: Option<&'o Finding>) -> Option<&'o String> {
    finding.and_then(|it| it.file.as_ref()).or(outcome.origin.as_ref().map(|it| &it.file))
}

/// `text`, and the place of the first of the `objects` that it is about.
pub fn placed(text: &str, origin: &Option<Origin>, objects: usize) -> String {
    let Some(Origin { file, position }) = origin else { return text.to_owned() };
    let others = if objects > 1 { format!(" and {} more", objects - 1) } else { String::new() };
    format!("{text} ({file}:{}{others})", position.line)
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
