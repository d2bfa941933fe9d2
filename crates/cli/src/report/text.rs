//! The report as a compiler would print it.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use picket_check::{
    Enforcer, Finding, InputError, NoException, Note, Outcome, Report, Summary, parallel,
};
use picket_yaml::Excerpt;

use super::wording::{self, count, safe};

/// How many objections are held as text at once.
const BATCH: usize = 512;
const LEAST_PER_THREAD: usize = 64;

pub struct Text(Renderer);

impl Text {
    /// In colour only if the stream is a terminal, and `NO_COLOR` is not set.
    pub fn for_stream(stream: &impl RawStream) -> Self {
        let is_plain = AutoStream::choice(stream) == ColorChoice::Never;
        Self(if is_plain { Renderer::plain() } else { Renderer::styled() })
    }

    pub fn objections<'o>(
        &self,
        out: &mut impl Write,
        outcomes: impl Iterator<Item = &'o Outcome>,
    ) -> io::Result<()> {
        let objections: Vec<_> = outcomes.filter(|outcome| outcome.has_objection()).collect();
        // Drawing the excerpts is slow, so threads share that too.
        objections.chunks(BATCH).try_for_each(|batch| {
            let threads = batch.len().div_ceil(LEAST_PER_THREAD);
            let mut texts =
                parallel::map(batch.iter(), threads, |it| self.0.render(&[objection(it)]));
            texts.try_for_each(|text| writeln!(out, "{text}\n"))
        })
    }

    pub fn errors(&self, out: &mut impl Write, errors: &[InputError]) -> io::Result<()> {
        errors.iter().try_for_each(|error| self.line(out, Level::ERROR, error.to_string()))
    }

    pub fn notes(&self, out: &mut impl Write, notes: &[Note]) -> io::Result<()> {
        notes.iter().try_for_each(|note| {
            self.line(out, Level::NOTE.with_name(wording::note_label(note)), wording::note(note))
        })
    }

    /// The notes and the summary.
    pub fn conclusion(&self, out: &mut impl Write, report: &Report) -> io::Result<()> {
        self.notes(out, &report.notes)?;
        if report.summary.files > 0 {
            writeln!(out, "{}", summary(report))?;
        }
        Ok(())
    }

    fn line(&self, out: &mut impl Write, level: Level<'_>, text: String) -> io::Result<()> {
        writeln!(out, "{}", self.0.render(&[Group::with_title(level.primary_title(text))]))
    }
}

fn objection<'o>(outcome: &'o Outcome) -> Group<'o> {
    let level = if outcome.allowed { Level::WARNING } else { Level::ERROR };
    let mut group = Group::with_title(level.primary_title(wording::headline(outcome)));
    let place =
        |it: &'o Finding| (&it.file, it.source.as_ref().map(|marked| marked.location.start));
    let mut findings: Vec<&Finding> = outcome.findings.iter().collect();
    findings.sort_by_key(|finding| place(finding));
    if findings.is_empty() {
        group = excerpt(group, outcome, None);
    }
    for together in findings.chunk_by(|left, right| {
        place(left) == place(right) && excerpt_of(left) == excerpt_of(right)
    }) {
        let help = |finding: &&Finding| {
            Level::HELP.with_name(finding.control.name()).message(wording::finding(finding))
        };
        group = excerpt(group, outcome, Some(together[0])).elements(together.iter().map(help));
    }
    let note = |label: &'static str, text: &str| Level::NOTE.with_name(label).message(safe(text));
    let assumptions = outcome.assumptions.iter().map(|text| note("assumed", text));
    let is_label = outcome.enforcer == Enforcer::PodSecurityAdmission;
    let label = is_label.then(|| note("note", &NoException::PodSecurityLabel.to_string()));
    group.element(note("message", &outcome.message)).elements(assumptions).elements(label)
}

/// Findings that could not be found in a template share its first line, but not their text.
fn excerpt_of(finding: &Finding) -> Option<&Excerpt> {
    finding.source.as_ref().map(|marked| &marked.excerpt)
}

fn excerpt<'o>(group: Group<'o>, outcome: &'o Outcome, finding: Option<&'o Finding>) -> Group<'o> {
    let source = finding.map_or(&outcome.source, |finding| &finding.source);
    let (Some(file), Some(marked)) = (wording::file(outcome, finding), source) else {
        return group;
    };
    let (file, start) = (safe(file), marked.location.start);
    let (line, column) = (start.line as usize, start.column as usize);
    let Excerpt { text, field, is_aligned } = &marked.excerpt;
    if *is_aligned {
        let underline = AnnotationKind::Primary.span(field.clone());
        group.element(Snippet::source(text).path(file).line_start(line).annotation(underline))
    } else {
        // A snippet would count the column from the start of the excerpt.
        let origin = Origin::path(file).line(line).char_column(column);
        group.element(origin).element(Level::NOTE.with_name("source").message(text.trim_start()))
    }
}

fn summary(report: &Report) -> String {
    let Summary { files, objects, skipped, judged, unread, denied, warned, excused } =
        report.summary;
    let others = objects - judged - unread;
    let mut parts =
        vec![format!("{denied} denied"), format!("{} passed", judged - denied - warned)];
    let optional = [
        (warned, format!("{warned} with warnings only")),
        (unread, format!("{unread} not rendered or decrypted")),
        (others, format!("{others} that no policy applies to")),
        (excused, format!("{} excused", count(excused, "finding"))),
        (skipped, format!("{} skipped as not Kubernetes", count(skipped, "document"))),
        (report.errors.len(), count(report.errors.len(), "input error")),
    ];
    parts.extend(optional.into_iter().filter(|(number, _)| *number > 0).map(|(_, part)| part));
    format!("{} in {}: {}", count(objects, "object"), count(files, "file"), parts.join(", "))
}
