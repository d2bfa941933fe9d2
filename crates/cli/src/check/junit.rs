//! The report as JUnit XML: a suite for each file, and a case for each object and policy.

use std::io::{self, Write};

use picket_check::{InputError, Outcome, Report};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use quick_xml::writer::ElementWriter;

use super::wording::{self, safe};

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(&mut *out, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let root = suite(&mut xml, "testsuites", "picket check", &report.results, &report.errors);
    root.write_inner_content(|xml| {
        for results in report.results.chunk_by(|left, right| left.file == right.file) {
            let element = suite(xml, "testsuite", &safe(&results[0].file), results, &[]);
            element.write_inner_content(|xml| results.iter().try_for_each(|it| case(xml, it)))?;
        }
        if !report.errors.is_empty() || !report.notes.is_empty() {
            let element = suite(xml, "testsuite", "input", &[], &report.errors);
            element.write_inner_content(|xml| input(xml, report))?;
        }
        Ok(())
    })?;
    writeln!(out)
}

fn suite<'x, W: Write>(
    xml: &'x mut Writer<W>,
    tag: &'static str,
    name: &str,
    results: &[Outcome],
    errors: &[InputError],
) -> ElementWriter<'x, W> {
    let failures = results.iter().filter(|outcome| !outcome.allowed).count();
    xml.create_element(tag).with_attributes([
        ("name", name),
        ("tests", &(results.len() + errors.len()).to_string()),
        ("failures", &failures.to_string()),
        ("errors", &errors.len().to_string()),
    ])
}

fn case(xml: &mut Writer<impl Write>, outcome: &Outcome) -> io::Result<()> {
    let (file, message) = (safe(&outcome.file), safe(&outcome.message));
    let case = xml.create_element("testcase").with_attributes([
        ("name", &*wording::object(outcome)),
        ("classname", &safe(&outcome.policy)),
        ("file", &file),
        ("line", &outcome.line.to_string()),
    ]);
    if !outcome.has_objection() {
        return case.write_empty().map(drop);
    }
    let findings = outcome.findings.iter().map(|finding| {
        let start = finding.marked.location.start;
        format!("\n{file}:{}:{}: {}", start.line, start.column, wording::finding(finding))
    });
    let details =
        format!("{}: {message}{}", wording::headline(outcome), findings.collect::<String>());
    let written = case.write_inner_content(|xml| {
        let element = if outcome.allowed {
            xml.create_element("system-out")
        } else {
            xml.create_element("failure").with_attribute(("message", &*message))
        };
        element.write_text_content(BytesText::new(&details)).map(drop)
    });
    written.map(drop)
}

fn input(xml: &mut Writer<impl Write>, report: &Report) -> io::Result<()> {
    for error in &report.errors {
        let message = error.to_string();
        let attributes = [("name", &*message), ("classname", "input")];
        xml.create_element("testcase").with_attributes(attributes).write_inner_content(|xml| {
            xml.create_element("error")
                .with_attribute(("message", &*message))
                .write_empty()
                .map(drop)
        })?;
    }
    let notes = report
        .notes
        .iter()
        .map(|it| format!("{}: {}\n", wording::note_label(it), wording::note(it)));
    xml.create_element("system-out")
        .write_text_content(BytesText::new(&notes.collect::<String>()))?;
    Ok(())
}
