//! The report as a compiler would print it.

use std::io::{self, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use picket_check::{Enforcer, InputError, Note, Report, Row, Summary};
use picket_yaml::{Excerpt, Marked, Position};
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::Printout;
use super::wording::{self, count, safe};

/// How many things the threads put into words at once.
pub const BATCH: usize = 512;
/// An excerpt that is indented by more than this is moved left, to [`SHORT_INDENT`].
const LONGEST_INDENT: usize = 26;
const SHORT_INDENT: &str = "...                   ";

/// The style of each part. Without colours, they are all plain.
#[derive(Default)]
pub struct Text {
    error: Style,
    warning: Style,
    note: Style,
    margin: Style,
    bold: Style,
}

impl Text {
    /// In colour only if the stream is a terminal, and `NO_COLOR` is not set.
    pub fn for_stream(stream: &impl RawStream) -> Self {
        use AnsiColor::{BrightBlue, BrightGreen, BrightRed, Yellow};
        if AutoStream::choice(stream) == ColorChoice::Never {
            return Self::default();
        }
        let colours = [BrightRed, Yellow, BrightGreen, BrightBlue];
        let [error, warning, note, margin] = colours.map(|colour| colour.on_default().bold());
        Self { error, warning, note, margin, bold: Style::new().bold() }
    }

    pub fn objections<'r>(
        &self,
        out: &mut impl Write,
        rows: impl Iterator<Item = Row<'r>>,
    ) -> io::Result<()> {
        rows.filter(|row| row.answer.objects()).collect_vec().chunks(BATCH).try_for_each(|batch| {
            let texts: Vec<_> = batch.par_iter().map(|&row| self.lines(row).join("\n")).collect();
            texts.iter().try_for_each(|text| writeln!(out, "{text}\n"))
        })
    }

    pub fn notes(&self, out: &mut impl Write, notes: &[Note]) -> io::Result<()> {
        let line = |note| self.title(self.note, wording::note_kind(note).0, &wording::note(note));
        notes.iter().try_for_each(|note| writeln!(out, "{}", line(note)))
    }

    fn title(&self, style: Style, label: &str, text: &str) -> String {
        format!("{style}{label}{style:#}{0}: {text}{0:#}", self.bold)
    }

    /// One answer, laid out as rustc lays out an error.
    fn lines(&self, row @ Row { answer, .. }: Row<'_>) -> Vec<String> {
        let Self { margin, bold, .. } = self;
        let (style, label) =
            if answer.allowed { (self.warning, "warning") } else { (self.error, "error") };
        let mut parts = row.objections().map(|(it, mark)| (mark, Some(it))).collect_vec();
        parts.sort_by_key(|(mark, _)| mark.map(|mark| (&mark.file, mark.marked.location.start)));
        parts.extend(parts.is_empty().then_some((row.mark(), None)));
        let aligned = parts.iter().filter_map(|it| it.0).filter(|it| it.marked.excerpt.is_aligned);
        let width = aligned.map(|it| it.marked.location.start.line.to_string().len()).max();
        let gutter = " ".repeat(width.unwrap_or_default());
        let bar = format!("{gutter} {margin}|{margin:#}");
        let remark = |label: &str, text: &str| {
            format!("{gutter} {margin}= {margin:#}{bold}{label}{bold:#}: {text}")
        };

        let (mut lines, mut shown) =
            (vec![self.title(style, label, &wording::headline(row))], None);
        for (mark, objection) in parts {
            // Findings that could not be found in a template share its first line, but not their text.
            if let Some((file, Marked { location, excerpt })) = row.place_of(mark)
                && let place = (file, location.start, excerpt)
                && shown.replace(place) != Some(place)
            {
                let (Position { line, column }, is_first) = (location.start, lines.len() == 1);
                let arrow = if is_first { "-->" } else { ":::" };
                lines.extend((excerpt.is_aligned && !is_first).then(|| bar.clone()));
                lines.push(format!(
                    "{gutter}{margin}{arrow} {margin:#}{}:{line}:{column}",
                    safe(file)
                ));
                if excerpt.is_aligned {
                    let (text, carets) = underlined(excerpt);
                    let source = format!("{margin}{line:0$} |{margin:#} {text}", gutter.len());
                    lines.extend([
                        bar.clone(),
                        source,
                        format!("{bar} {style}{carets}{style:#}"),
                        bar.clone(),
                    ]);
                } else {
                    lines.push(remark("source", excerpt.text.trim_start()));
                }
            }
            lines.extend(objection.map(|it| remark(it.control.name(), &wording::objection(it))));
        }
        lines.push(remark("message", &safe(&answer.message)));
        lines.extend(answer.further_warnings().map(|text| remark("warning", &safe(text))));
        lines.extend(answer.assumptions.iter().map(|text| remark("assumed", &safe(text))));
        let label = answer.beyond_exceptions.iter().filter(|_| answer.enforcer != Enforcer::Policy);
        lines.extend(label.map(|reason| remark("note", reason)));
        lines
    }
}

/// The objections among `rows`, the notes and the summary. `out` writes to `stream`.
pub fn write<'r>(
    out: &mut impl Write,
    stream: &impl RawStream,
    rows: impl Iterator<Item = Row<'r>>,
    Printout { report, notes, .. }: &Printout<'_>,
) -> io::Result<()> {
    let text = Text::for_stream(stream);
    text.objections(out, rows)?;
    out.flush()?;
    errors(&report.coverage.errors)?;
    text.notes(out, notes)?;
    if report.coverage.files > 0 {
        writeln!(out, "{}", summary(report))?;
    }
    out.flush()
}

/// Prints to standard error.
pub fn errors(errors: &[InputError]) -> io::Result<()> {
    let (text, mut out) = (Text::for_stream(&io::stderr()), io::stderr().lock());
    let line = |error: &InputError| text.title(text.error, "error", &error.to_string()) + "\n";
    errors.iter().try_for_each(|error| out.write_all(line(error).as_bytes()))
}

/// The excerpt's line, and the line of carets under its field.
fn underlined(Excerpt { text, field, .. }: &Excerpt) -> (String, String) {
    let (before, carets) = (&text[..field.start], "^".repeat(text[field.clone()].width().max(1)));
    let is_far = before.len() - before.trim_start().len() > LONGEST_INDENT;
    let before = if is_far { [SHORT_INDENT, before.trim_start()].concat() } else { before.into() };
    (format!("{before}{}", &text[field.start..]), " ".repeat(before.width()) + &carets)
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
