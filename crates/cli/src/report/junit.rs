//! The report as JUnit XML: a suite for each file, and a case for each object and policy.

use std::io::{self, Write};

use picket_check::{Finding, Outcome, Report};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::wording::{self, safe};

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("picket check");
    for results in report.results.chunk_by(|left, right| suite_name(left) == suite_name(right)) {
        let mut suite = TestSuite::new(safe(suite_name(&results[0])));
        suite.add_test_cases(results.iter().map(case));
        junit.add_test_suite(suite);
    }
    if !report.errors.is_empty() || !report.notes.is_empty() {
        junit.add_test_suite(input(report));
    }
    out.write_all(junit.to_string().map_err(io::Error::other)?.as_bytes())
}

/// An object from a cluster has no file, and goes by its context or its namespace.
fn suite_name(outcome: &Outcome) -> &str {
    let file = outcome.origin.as_ref().map(|origin| &origin.file);
    file.or(outcome.context.as_ref()).unwrap_or(&outcome.namespace)
}

fn case(outcome: &Outcome) -> TestCase {
    let (file, message) = (safe(suite_name(outcome)), safe(&outcome.message));
    let line = |finding: &Finding| {
        let start = finding.source.as_ref().map(|marked| marked.location.start);
        let place = wording::file(outcome, Some(finding)).zip(start);
        let place = place.map(|(file, at)| format!("{}:{}:{}: ", safe(file), at.line, at.column));
        format!("\n{}{}", place.unwrap_or_default(), wording::finding(finding))
    };
    let findings: String = outcome.findings.iter().map(line).collect();
    let details = format!("{}: {message}{findings}", wording::headline(outcome));
    let mut case = TestCase::new(wording::object(outcome), TestCaseStatus::success());
    case.set_classname(safe(&outcome.policy));
    if let Some(origin) = &outcome.origin {
        case.extra.insert("file".into(), file.into());
        case.extra.insert("line".into(), origin.position.line.to_string().into());
    }
    if !outcome.allowed {
        case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        case.status.set_message(message).set_description(details);
    } else if outcome.has_objection() {
        case.set_system_out(details);
    }
    case
}

fn input(report: &Report) -> TestSuite {
    let mut suite = TestSuite::new("input");
    for message in report.errors.iter().map(ToString::to_string) {
        let mut case = TestCase::new(&message, TestCaseStatus::non_success(NonSuccessKind::Error));
        case.set_classname("input").status.set_message(message);
        suite.add_test_case(case);
    }
    let notes = report.notes.iter();
    let notes = notes.map(|it| format!("{}: {}\n", wording::note_label(it), wording::note(it)));
    suite.set_system_out(notes.collect::<String>());
    suite
}
