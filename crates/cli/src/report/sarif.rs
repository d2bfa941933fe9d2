//! The report as SARIF 2.1.0: a result for each finding, or for each objection that has none.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{MAIN_SEPARATOR, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use picket_check::{Finding, Outcome, Report};
use picket_yaml::{Location, Position};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::wording::{self, safe};

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Serialize)]
struct Log<'r> {
    version: &'static str,
    runs: [Run<'r>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'r> {
    tool: Value,
    column_kind: &'static str,
    invocations: [Value; 1],
    #[serde(serialize_with = "results")]
    results: &'r Report,
}

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let run = Run {
        tool: tool(report),
        column_kind: "unicodeCodePoints",
        invocations: [invocation(report)],
        results: report,
    };
    serde_json::to_writer(&mut *out, &Log { version: "2.1.0", runs: [run] })?;
    writeln!(out)
}

fn objections(report: &Report) -> impl Iterator<Item = (&Outcome, Option<&Finding>)> {
    report.results.iter().filter(|outcome| outcome.has_objection()).flat_map(|outcome| {
        let whole = outcome.findings.is_empty().then_some(None);
        outcome.findings.iter().map(Some).chain(whole).map(move |finding| (outcome, finding))
    })
}

fn rule_id(outcome: &Outcome, finding: Option<&Finding>) -> String {
    finding
        .map_or_else(|| outcome.policy.clone(), |it| format!("{}/{}", outcome.policy, it.control))
}

fn tool(report: &Report) -> Value {
    let rules: BTreeMap<_, _> =
        objections(report).map(|(outcome, it)| (rule_id(outcome, it), (outcome, it))).collect();
    let rules = rules.into_iter().map(|(id, (outcome, finding))| {
        let control = finding.map(|it| format!("The {} control of ", it.control));
        let description = format!("{}{}", control.unwrap_or_default(), outcome.policy);
        json!({"id": id, "shortDescription": message(&description)})
    });
    json!({"driver": {
        "name": "picket", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>(),
    }})
}

/// Written one at a time, since there can be very many.
fn results<S: Serializer>(report: &&Report, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(objections(report).map(|(outcome, finding)| {
        let source = finding.map_or(&outcome.source, |it| &it.source);
        let place = outcome.origin.iter().zip(source).map(|(origin, marked)| {
            let Location { start, end } = marked.location;
            let mut place = location(&origin.file, Some(start));
            place["physicalLocation"]["region"]["endColumn"] = end.column.into();
            place
        });
        let detail = finding.map_or_else(|| safe(&outcome.message), wording::finding);
        json!({
            "ruleId": rule_id(outcome, finding),
            "level": if outcome.allowed { "warning" } else { "error" },
            "message": message(&format!("{}: {detail}", wording::headline(outcome))),
            "locations": place.collect::<Value>(),
        })
    }))
}

fn invocation(report: &Report) -> Value {
    let notification = |level: &str, text: &str, file: &str, position: Option<Position>| {
        let locations = Vec::from_iter((!file.is_empty()).then(|| location(file, position)));
        json!({"level": level, "message": message(text), "locations": locations})
    };
    let errors =
        report.errors.iter().map(|it| notification("error", &it.message, &it.file, it.position));
    let notes = report.notes.iter().map(|note| match &note.origin {
        Some(origin) => notification("note", &note.message, &origin.file, Some(origin.position)),
        None => notification("note", &note.message, "", None),
    });
    json!({
        "executionSuccessful": report.errors.is_empty(),
        "toolExecutionNotifications": errors.chain(notes).collect::<Value>(),
    })
}

/// In a SARIF message, `[text](target)` would be a link, and `{0}` a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (").replace('{', "{{").replace('}', "}}")})
}

fn location(file: &str, position: Option<Position>) -> Value {
    let scheme = if Path::new(file).is_absolute() { "file://" } else { "" };
    let path = file.replace(MAIN_SEPARATOR, "/");
    let uri =
        format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), ESCAPED_IN_URI));
    let mut place = json!({"artifactLocation": {"uri": uri}});
    if let Some(Position { line, column }) = position {
        place["region"] = json!({"startLine": line, "startColumn": column});
    }
    json!({"physicalLocation": place})
}
