//! The report as a compiler would print it.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use picket_check::{Enforcer, InputError, Mark, Note, Objection, Report, Row, Summary};
use picket_yaml::{Excerpt, Marked};
use rayon::prelude::*;

use super::Printout;
use super::wording::{self, count, safe};

/// How many objections are held as text at once.
const BATCH: usize = 512;

pub struct Text(Renderer);

impl Text {
    /// In colour only if the stream is a terminal, and `NO_COLOR` is not set.
    pub fn for_stream(stream: &impl RawStream) -> Self {
        let is_plain = AutoStream::choice(stream) == ColorChoice::Never;
        Self(if is_plain { Renderer::plain() } else { Renderer::styled() })
    }

    pub fn objections<'r>(
        &self,
        out: &mut impl Write,
        rows: impl Iterator<Item = Row<'r>>,
    ) -> io::Result<()> {
        let rows: Vec<_> = rows.filter(|row| row.answer.objects()).collect();
        // Drawing the excerpts is slow, so threads share that too.
        rows.chunks(BATCH).try_for_each(|batch| {
            let texts: Vec<_> = batch.par_iter().map(|&row| self.0.render(&[group(row)])).collect();
            texts.iter().try_for_each(|text| writeln!(out, "{text}\n"))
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
    pub fn conclusion(&self, out: &mut impl Write, printout: &Printout<'_>) -> io::Result<()> {
        self.notes(out, &printout.notes)?;
        if printout.report.coverage.files > 0 {
            writeln!(out, "{}", summary(printout.report))?;
        }
        Ok(())
    }

    fn line(&self, out: &mut impl Write, level: Level<'_>, text: String) -> io::Result<()> {
        writeln!(out, "{}", self.0.render(&[Group::with_title(level.primary_title(text))]))
    }
}

fn group(row @ Row { answer, .. }: Row<'_>) -> Group<'_> {
    let level = if answer.allowed { Level::WARNING } else { Level::ERROR };
    let mut group = Group::with_title(level.primary_title(wording::headline(row)));
    let mut objections = Vec::from_iter(row.objections());
    objections.sort_by_key(|(_, mark)| mark.map(|mark| (&mark.file, mark.marked.location.start)));
    if objections.is_empty() {
        group = excerpt(group, row, row.mark());
    }
    // Findings that could not be found in a template share its first line, but not their text.
    let shown = |mark: Option<&Mark>| {
        mark.map(|it| (it.file.clone(), it.marked.location.start, it.marked.excerpt.clone()))
    };
    for together in objections.chunk_by(|left, right| shown(left.1) == shown(right.1)) {
        let help = |(objection, _): &(&Objection, _)| {
            Level::HELP.with_name(objection.control.name()).message(wording::objection(objection))
        };
        group = excerpt(group, row, together[0].1).elements(together.iter().map(help));
    }
    let note = |label: &'static str, text: &str| Level::NOTE.with_name(label).message(safe(text));
    let warnings = answer.further_warnings().map(|text| note("warning", text));
    let assumptions = answer.assumptions.iter().map(|text| note("assumed", text));
    let label = answer.beyond_exceptions.iter().filter(|_| answer.enforcer != Enforcer::Policy);
    let notes = warnings.chain(assumptions).chain(label.map(|reason| note("note", reason)));
    group.element(note("message", &answer.message)).elements(notes)
}

fn excerpt<'r>(group: Group<'r>, row: Row<'r>, mark: Option<&'r Mark>) -> Group<'r> {
    let Some((file, Marked { location, excerpt })) = row.place_of(mark) else { return group };
    let (line, column) = (location.start.line as usize, location.start.column as usize);
    let Excerpt { text, field, is_aligned } = excerpt;
    if *is_aligned {
        let underline = AnnotationKind::Primary.span(field.clone());
        group.element(Snippet::source(text).path(safe(file)).line_start(line).annotation(underline))
    } else {
        // A snippet would count the column from the start of the excerpt.
        let origin = Origin::path(safe(file)).line(line).char_column(column);
        group.element(origin).element(Level::NOTE.with_name("source").message(text.trim_start()))
    }
}

fn summary(report: &Report) -> String {
    let Summary { files, objects, skipped, judged, unread, denied, warned, partial, excused } =
        report.summary();
    let (others, errors) = (objects - judged - unread, report.coverage.errors.len());
    let optional = [
        (warned, format!("{warned} with warnings only")),
        (partial, format!("{partial} judged only in part")),
        (unread, format!("{unread} not rendered or decrypted")),
        (others, format!("{others} that no policy applies to")),
        (excused, format!("{} excused", count(excused, "finding"))),
        (skipped, format!("{} skipped as not Kubernetes", count(skipped, "document"))),
        (errors, count(errors, "input error")),
    ];
    let rest =
        String::from_iter(optional.iter().filter(|it| it.0 > 0).flat_map(|it| [", ", &it.1]));
    let (input, passed) = (count(files, "file"), judged - denied - warned - partial);
    format!("{} in {input}: {denied} denied, {passed} passed{rest}", count(objects, "object"))
}
