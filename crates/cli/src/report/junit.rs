//! The report as JUnit XML: a suite for each file, and a case for each object and policy.

use std::collections::HashMap;
use std::io::{self, Write};

use itertools::Itertools;
use picket_check::Row;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Printout;
use super::wording::{self, safe};

const PARTIAL: &str = "only a part of it was judged; the notes of the suite input say why";

pub fn write(out: &mut impl Write, printout: &Printout<'_>) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("picket check");
    // GitLab keeps one case for each suite, class and name, so no two may share all three.
    let mut namesakes = HashMap::<_, usize>::new();
    for (file, rows) in &printout.report.rows().chunk_by(|&row| suite_name(row)) {
        let mut suite = TestSuite::new(safe(file));
        for row in rows {
            let name = wording::rendered_object(row.judged);
            let times = namesakes.entry((file, &row.answer.policy, name.clone())).or_default();
            *times += 1;
            let name = if *times == 1 { name } else { format!("{name} ({times})") };
            suite.add_test_case(case(row, name));
        }
        junit.add_test_suite(suite);
    }
    if !printout.report.coverage.errors.is_empty() || !printout.notes.is_empty() {
        junit.add_test_suite(input(printout));
    }
    out.write_all(junit.to_string().map_err(io::Error::other)?.as_bytes())
}

/// An object from a cluster has no file, and goes by its context.
fn suite_name(Row { judged, .. }: Row<'_>) -> &str {
    let file = judged.origin.written_at.as_ref().map(|place| &*place.file);
    file.or(judged.origin.context.as_deref()).unwrap_or_default()
}

fn case(row @ Row { judged, answer, .. }: Row<'_>, name: String) -> TestCase {
    let findings = row.objections().map(|(objection, mark)| {
        let place = row.place_of(mark).map(|(file, it)| (safe(file), it.location.start));
        let place = place.map(|(file, at)| format!("{file}:{}:{}: ", at.line, at.column));
        place.unwrap_or_default() + &wording::objection(objection)
    });
    let first = format!("{}: {}", wording::headline(row), safe(&answer.message));
    let details =
        [first].into_iter().chain(findings).chain(answer.further_warnings().map(safe)).join("\n");
    let mut case = TestCase::new(name, TestCaseStatus::success());
    case.set_classname(safe(&answer.policy));
    if let Some(place) = &judged.origin.written_at {
        case.extra.insert("file".into(), safe(&place.file).into());
        case.extra.insert("line".into(), place.position.line.to_string().into());
    }
    if !answer.allowed {
        case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        case.status.set_message(safe(&answer.message)).set_description(details);
    } else if answer.objects() {
        case.set_system_out(details);
    }
    if answer.allowed && judged.judgement.is_partial() {
        case.status = TestCaseStatus::skipped();
        case.status.set_message(PARTIAL);
    }
    case
}

fn input(Printout { report, notes, .. }: &Printout<'_>) -> TestSuite {
    let mut suite = TestSuite::new("input");
    for message in report.coverage.errors.iter().map(ToString::to_string) {
        let mut case = TestCase::new(&message, TestCaseStatus::non_success(NonSuccessKind::Error));
        case.set_classname("input").status.set_message(message);
        suite.add_test_case(case);
    }
    let line = |note| format!("{}: {}\n", wording::note_kind(note).0, wording::note(note));
    suite.set_system_out(notes.iter().map(line).join(""));
    suite
}
